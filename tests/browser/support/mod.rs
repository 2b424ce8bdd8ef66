//! What every real-browser test builds on: an origin that knows what crossed the wire, a place
//! to run wiremirror in, and a check of one against the other.

mod browser;
mod daemon;
mod devtools;
mod echo;
mod fidelity;
mod ledger;
mod origin;
mod outcome;
mod payload;
mod processes;
mod recorder;
mod recording;
mod reply;
mod responder;
mod sandbox;
mod stage;
mod tap;
mod tls;
mod wait;

pub use browser::{RunningBrowser, WRAPPER};
pub use daemon::{Daemon, assert_reason};
pub use devtools::Tab;
pub use ledger::Row;
pub use origin::Origin;
pub use outcome::Outcome;
pub use payload::noise;
pub use processes::signal;
pub use recorder::Recorder;
pub use recording::{Recording, record, record_with};
pub use reply::{Reply, bytes, generated, html, page, page_with, redirect, script, status, text, typed};
pub use sandbox::Sandbox;
pub use stage::Stage;
pub use tls::trusting_flag;
pub use wait::{eventually, patiently};
