//! Live DOM mirrors, from a script in an isolated world of each document that someone has opened.
//!
//! The protocol's DOM domain sends an event for every mutation, even below a collapsed node, so it
//! is used only for what a script cannot reach: closed shadow roots and the frames behind iframes.

mod backlog;
mod documents;
mod pieces;
pub(crate) mod report;
mod running;
mod subscription;
mod view;

pub(crate) use self::documents::Op;
pub(crate) use self::running::Mirrors;
pub(crate) use self::subscription::Options;
