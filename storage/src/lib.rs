//! The session store: one folder a session, with a numbered log of events and their bodies.
//!
//! The log and the bodies are append-only files, and they are the truth. sled indexes them. Bytes
//! are written before anything names them, so after a crash the index is rebuilt from the log.

mod bodies;
mod candidate;
mod catalog;
mod error;
mod index;
mod known;
mod listing;
mod log;
mod manifest;
mod naming;
mod recovery;
mod staged;
mod store;
mod tail;
mod writer;

pub use bodies::{BodyReader, Extent};
pub use candidate::{Candidate, Candidates};
pub use catalog::Catalog;
pub use error::{Error, Result};
pub use listing::Listed;
pub use log::{Entry, Extents};
pub use manifest::{FORMAT, Manifest, Progress};
pub use naming::Purpose;
pub use staged::StagedBody;
pub use store::Store;
pub use tail::{Changes, LogTail, short_read};
pub use writer::Writer;
