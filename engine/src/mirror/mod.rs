//! Live DOM mirrors, from a script in an isolated world of each document that someone has opened.
//!
//! The protocol's DOM domain sends an event for every mutation, even below a collapsed node, so it
//! is used only for what a script cannot reach: closed shadow roots and the frames behind iframes.

mod lookup;
mod pieces;
mod report;
mod subscription;
mod view;

pub(crate) use self::lookup::Found;
pub use self::lookup::Lookup;
pub(crate) use self::subscription::{Mirrors, Options};
pub(crate) use self::view::Op;
