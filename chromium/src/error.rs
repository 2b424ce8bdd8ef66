//! Why something that was asked of the browser failed.

use url::{Position, Url};

use crate::{cdp, launch};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Launch(#[from] launch::Error),
    #[error("the browser did not start: {0}")]
    NoStart(String),
    #[error(transparent)]
    Command(#[from] cdp::Error),
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error(transparent)]
    BadUrl(#[from] util::address::BadPageUrl),
    #[error("cannot load {url}: {cause}")]
    Load { url: String, cause: String },
    #[error("there is no page {0:?}")]
    NoPage(String),
    #[error("there is no frame {0:?} in this page")]
    NoFrame(String),
    #[error("the script threw {0}")]
    Threw(String),
    /// An origin's storage could not be read or written.
    #[error("{0}")]
    SiteData(String),
    #[error("session {0} is not running here")]
    NotRunning(String),
    #[error("this session does not allow {0}")]
    Forbidden(String),
    #[error("the page's history goes no further that way")]
    NoHistory,
    #[error("the frame's document has gone")]
    DocumentGone,
    #[error("the mirror's script failed: {0}")]
    Script(String),
    #[error("cannot make a folder for downloads: {0}")]
    NoDownloadFolder(std::io::Error),
    #[error("an input event needs a type")]
    UntypedInput,
    #[error("the page was not idle within {}: {cause}", humantime::format_duration(*timeout))]
    NotIdle {
        timeout: std::time::Duration,
        cause: String,
    },
}

/// A URL for a message: without its login and its query, which may hold credentials.
pub(crate) fn without_secrets(url: &str) -> String {
    match Url::parse(url) {
        Ok(url) if url.cannot_be_a_base() => format!("a {}: URL", url.scheme()),
        Ok(url) => [
            &url[..Position::BeforeUsername],
            &url[Position::BeforeHost..Position::AfterPath],
        ]
        .concat(),
        Err(_) => "a URL that cannot be read".into(),
    }
}
