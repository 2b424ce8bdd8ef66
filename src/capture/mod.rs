//! Turns what the browser says through two taps, CDP and NetLog, into exchanges in the store.

pub mod assembler;
mod barrier;
mod decode;
mod headers;
pub mod netlog;
mod prefetch;
pub mod protocol;
mod queries;
mod recorder;
mod visits;

pub use recorder::{Recorder, Taps};
