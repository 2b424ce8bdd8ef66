//! Launches a Chromium or attaches to one, records it, and offers what the engine needs of its pages.
//!
//! This is the only crate that speaks the DevTools protocol (CDP). It offers:
//!
//! - a [`Browser`], which is recorded on a thread of its own;
//! - a [`Tab`] of it, and the [`Agent`] that calls the page script in one document;
//! - [`intercept`], which carries out what rules decide.

// What `internals` exports has to be `pub`, also when it is off.
#![cfg_attr(not(feature = "internals"), allow(unreachable_pub))]

mod browser;
mod capture;
mod cdp;
mod error;
pub mod intercept;
mod launch;
mod script;
mod tab;
mod task;

pub use self::browser::{AwaitedDialog, BegunDownload, DialogAnswer, DownloadProgress, DownloadWatch};
pub use self::browser::{
    Browser, BrowserSource, BrowserUsage, Conduct, Config, CookieRefusal, DEEPEST_VALUE, Emulation, End, Evaluated,
    Frame, IDLE_TIMEOUT, NodeHandle, Position, SpareTab, Status, Step, Stored, UserAgent, Viewport, WaitUntil,
    parse_url,
};
pub use self::capture::Policy;
pub use self::capture::netlog::Mode as NetLogMode;
pub use self::cdp::Error as CommandError;
pub use self::error::Error;
pub use self::launch::{Error as LaunchError, Options as LaunchOptions};
pub use self::script::{Agent, FileInput, HostScope, IdMapper, NodeId};
pub use self::tab::{Area, Chooser, ChooserTrap, Departures, Layout, Picture, Tab};

/// The parsers and the raw connection, for fuzz targets, tests and benchmarks only.
#[cfg(feature = "internals")]
pub mod internals {
    pub use crate::capture::{assembler, netlog, protocol};
    pub use crate::cdp::{Cdp, Framer, Incoming, SessionId, Transport, cbor};
    pub use crate::launch::find_browser;
}
