//! Turns what the browser says through two taps, CDP and NetLog, into exchanges in the store.

pub mod assembler;
mod barrier;
mod base64_reader;
mod decode;
mod downloads;
mod forms;
mod gaps;
pub(crate) mod headers;
mod large_bodies;
pub mod netlog;
mod policy;
mod policy_writer;
mod prefetch;
pub mod protocol;
mod queries;
mod rebuilt_forms;
mod recorder;
mod refusals;
pub(crate) mod rule_outcomes;
mod shortfall;
mod spool;
mod visits;

pub use policy::Policy;
pub(crate) use policy_writer::PolicyWriter;
pub(crate) use recorder::Recorder;

/// What capture can draw on besides CDP.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Taps {
    pub netlog: netlog::Mode,
    /// Whether the browser is ours, and with it its cookie jar and the files that it names.
    pub launched: bool,
}
