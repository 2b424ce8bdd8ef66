//! What wiremirror does, apart from how it is called and how the browser is spoken to.
//!
//! - The [`Registry`] has all sessions of a data directory. Each is a [`Recording`] that can be read.
//! - A [`Session`] is one that is running here. It has rules, and a [`Page`] for each tab.
//! - A page has mirrors of its DOM, and a [`Driver`] that acts on it.

mod deadline;
mod drive;
mod error;
mod json_value;
mod lookup;
mod mirror;
mod page;
mod proxy;
mod recording;
mod registry;
mod rules;
mod session;

pub use chromium::{
    BrowserSource, CommandError, Conduct, Config as BrowserConfig, Emulation, Error as BrowserError, IDLE_TIMEOUT,
    LaunchError, LaunchOptions, NetLogMode, Picture, Position, Step, UserAgent, Viewport, WaitUntil, parse_url,
};

pub use self::drive::{ActError, Driver};
pub use self::error::{BadRule, Error, Obstacle, Problem, PromptError, RecordingError};
pub use self::page::{Batches, Page};
pub use self::proxy::start_relay;
pub use self::recording::Recording;
pub use self::registry::Registry;
pub use self::rules::{Compiler, Enforcer};
pub use self::session::{Awaited, CheckedState, Config, Session};
