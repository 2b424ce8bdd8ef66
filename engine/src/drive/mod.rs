//! Driving a page: finding a target, waiting until it is ready, and sending it real input.

mod actions;
mod aim;
mod attempts;
mod chain;
mod changes;
mod documents;
mod drag;
mod fields;
mod find;
mod guard;
mod happenings;
mod input;
mod keys;
mod layout;
mod limits;
mod locate;
mod matches;
mod miss;
mod observe;
mod outline;
mod pointer;
mod prompts;
mod reactions;
mod ready;
mod records;
mod screenshot;
mod wait;

use std::sync::Arc;
use std::time::Duration;

use chromium::Tab;

pub use self::actions::ActError;
pub(crate) use self::happenings::Marks;
pub(crate) use self::input::InputState;
pub(crate) use self::limits::{check_locator, check_point};
use crate::Error;
use crate::lookup::Lookup;

/// However short the timeout, a page has this long to handle input or to draw a picture.
const SHORTEST_WORK_TIMEOUT: Duration = Duration::from_secs(5);

/// Drives one tab, through whatever documents it shows.
pub struct Driver {
    tab: Tab,
    input: Arc<InputState>,
    marks: Arc<Marks>,
    /// How long a target may take to become ready.
    timeout: Duration,
}

impl Driver {
    pub(crate) fn new(tab: Tab, input: Arc<InputState>, marks: Arc<Marks>, timeout: Duration) -> Self {
        Self {
            tab,
            input,
            marks,
            timeout,
        }
    }

    fn lookup(&self) -> Lookup<'_> {
        Lookup::new(&self.tab)
    }

    /// How long the page may take over input or a picture, once the target is ready.
    fn work_timeout(&self) -> Duration {
        self.timeout.max(SHORTEST_WORK_TIMEOUT)
    }
}
