//! Live DOM mirrors, from a script in an isolated world of each document that someone has opened.
//!
//! The protocol's DOM domain sends an event for every mutation, even below a collapsed node, so it
//! is used only for what a script cannot reach: closed shadow roots and the frames behind iframes.

mod agent;
mod lookup;
mod pieces;
mod report;
mod shadows;
mod subscription;
mod view;

pub use self::agent::Agent;
pub use self::lookup::{Found, Lookup};
pub use self::subscription::{Mirrors, Options};
pub use self::view::Op;
use crate::cdp;
use crate::session;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Session(#[from] session::Error),
    #[error("there is no mirror {0:?} in this session")]
    NoMirror(String),
    #[error("{0:?} is not a CSS selector")]
    BadSelector(String),
    #[error("the frame's document has gone")]
    DocumentGone,
    #[error("the mirror's script failed: {0}")]
    Script(String),
}

impl From<cdp::Error> for Error {
    fn from(error: cdp::Error) -> Self {
        Self::Session(error.into())
    }
}

/// A node's id: its document's number, and its own within that document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub u64);

impl NodeId {
    /// Each document's own local id.
    const DOCUMENT: u32 = 1;

    fn new(document: u32, local: u32) -> Self {
        Self(if local == 0 { 0 } else { u64::from(document) << 32 | u64::from(local) })
    }

    fn document(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn local(self) -> u32 {
        self.0 as u32
    }
}
