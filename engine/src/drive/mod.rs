//! Driving a page: one locator and one action core, on the mirror's page-side script.

mod actions;
mod happenings;
mod input;
mod locate;
mod observe;
mod reactions;
mod wait;

use std::sync::Arc;
use std::time::Duration;

use chromium::Tab;

pub(crate) use self::input::InputState;
use crate::Error;
use crate::mirror::Lookup;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Drives one tab, through whatever documents it shows.
pub struct Driver {
    tab: Tab,
    input: Arc<InputState>,
    /// How long a target may take to become ready.
    timeout: Duration,
}

impl Driver {
    pub(crate) fn new(tab: Tab, input: Arc<InputState>, timeout: Option<Duration>) -> Self {
        Self {
            tab,
            input,
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
        }
    }

    fn lookup(&self) -> Lookup {
        Lookup { tab: self.tab.clone() }
    }
}
