//! The services of the contract, and the daemon that serves them on a socket.
//!
//! A handler validates its request, calls the engine and maps the errors.

mod api;
pub mod daemon;
mod inspector;

pub use self::api::Services;
