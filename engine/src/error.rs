//! Why a call of the engine failed.

use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Browser(#[from] chromium::Error),
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error(transparent)]
    BadRule(#[from] BadRule),
    #[error(transparent)]
    Recording(#[from] crate::RecordingError),
    #[error("cannot start the relay: {0}")]
    RelayFailed(String),
    /// The caller asked for something that makes no sense.
    #[error("{0}")]
    Invalid(String),
    #[error("{0:?} is not a CSS selector")]
    BadSelector(String),
    #[error("{0:?} is not an http:// or https:// origin")]
    BadOrigin(String),
    #[error("there is no rule {0:?}")]
    NoRule(String),
    #[error("there is no mirror {0:?} in this session")]
    NoMirror(String),
    #[error("this session has no relay: launch one with `launch.relay`, or `--relay`")]
    NoRelay,
    #[error("capture is stopped, so no exchange would be seen")]
    CaptureStopped,
    #[error("the session ended first")]
    EndedFirst,
    #[error("nothing matched within {}", humantime::format_duration(*.0))]
    NoMatch(Duration),
    #[error("a frame does not answer")]
    SilentFrame,
    #[error("the page closed before its tree was sent")]
    PageClosed,
    #[error("the mirror's batches do not fit together: {0}")]
    Mismatch(String),
    #[error("the result is nested over {0} deep: return JSON.stringify of it")]
    TooDeep(usize),
    #[error("node {0} is stale: it or its document has gone")]
    Stale(u64),
    #[error("the input was sent, but the page has not finished with it")]
    Frozen,
    /// Trying again may help. It says what the element is: absent, hidden, covered, moving and so on.
    #[error("{0}")]
    NotReady(String),
    #[error("after {}: {why}", humantime::format_duration(*.waited))]
    Timeout { waited: Duration, why: String },
}

/// Names the place in the request, such as `rules[2].mock.status`.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct BadRule {
    pub place: String,
    pub cause: String,
}

impl BadRule {
    pub(crate) fn at(place: &str, cause: impl ToString) -> Self {
        Self {
            place: place.to_owned(),
            cause: cause.to_string(),
        }
    }

    pub(crate) fn within(self, outer: &str) -> Self {
        Self {
            place: format!("{outer}.{}", self.place),
            ..self
        }
    }
}
