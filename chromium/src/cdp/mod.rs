//! One ordered, session-aware connection to a browser's DevTools protocol.

mod addressing;
pub mod cbor;
mod connection;
mod framing;
mod json;
mod message;
mod replies;
mod targets;
mod transport;
mod tunnel;
mod worlds;

pub use connection::Cdp;
pub(crate) use connection::{Command, Reader};
#[cfg(feature = "internals")]
pub use framing::Framer;
pub(crate) use message::{Binary, CallId, Event, Payload};
pub use message::{Incoming, SessionId};
pub(crate) use replies::{BackendNodeId, ContextId, Described, DomNode, RemoteObject, Resolved, ScriptResult};
pub(crate) use targets::{Target, TargetKind, Targets};
pub use transport::Transport;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the browser has gone")]
    Closed,
    #[error("the page, frame or worker has gone")]
    Detached,
    #[error("the page has crashed")]
    Crashed,
    /// The browser's own words for why it refused a command.
    #[error("{0}")]
    Refused(String),
    #[error("the browser sent something unreadable: {0}")]
    Malformed(String),
    #[error("cannot attach to {endpoint}: {cause}")]
    Attach { endpoint: String, cause: String },
}

impl serde::de::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self::Malformed(message.to_string())
    }
}
