//! The page script: `page/` runs in an isolated world of each document that someone looks at, and an
//! [`Agent`] calls it.

mod accessibility;
mod agent;
mod file_input;
mod geometry;
mod highlight;
mod shadows;

pub use self::agent::Agent;
pub(crate) use self::agent::Agents;
pub use self::file_input::FileInput;
pub use self::shadows::HostScope;

/// A node's id: its document's number, and its own within that document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub u64);

impl NodeId {
    /// Each document's own local id.
    pub const DOCUMENT: u32 = 1;

    pub fn new(document: u32, local: u32) -> Self {
        Self(if local == 0 {
            0
        } else {
            u64::from(document) << 32 | u64::from(local)
        })
    }

    pub fn document(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub fn local(self) -> u32 {
        self.0 as u32
    }
}
