//! The page script: `page/` runs in an isolated world of each document that someone looks at, and an
//! [`Agent`] calls it.

mod accessibility;
mod agent;
mod file_input;
mod geometry;
mod highlight;
mod ids;
mod listeners;
mod shadows;

pub use self::agent::Agent;
pub(crate) use self::agent::Agents;
pub use self::file_input::FileInput;
pub use self::ids::{IdMapper, NodeId};
pub use self::shadows::HostScope;
