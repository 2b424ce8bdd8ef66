//! The ways in which traffic can escape capture without leaving an exchange. Each is logged as a loss.

/// Its text is the loss's reason, so it names no URL: the capture's policy may exclude that.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Gap {
    #[error("a WebSocket or event stream was opened before capture was on, so messages of it are missing")]
    EarlySocket,
    #[error("a response was arriving before capture was on, so its exchange is missing")]
    EarlyResponse,
    #[error("a new tab or popup ran before capture was on in it; only NetLog would show all its requests")]
    EarlyPage,
    #[error("the browser's NetLog is silent or unreadable, so requests that only it shows may be missing")]
    SilentNetLog,
    #[error("part of the browser's NetLog is unreadable, so requests that only it shows may be missing")]
    UnreadableNetLog,
    #[error("the browser refused {method}, so part of what a page or worker did is missing: {words}")]
    Refused { method: String, words: String },
}
