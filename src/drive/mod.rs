//! Driving a page: one locator and one action core, on the mirror's page-side script.

mod actions;
mod happenings;
mod input;
mod locate;
mod observe;
mod reactions;
mod wait;

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::cdp::{self, Target};
use crate::mirror::{self, Lookup};
use crate::session::{self, Session};

pub use self::reactions::set_reactions;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Mirror(#[from] mirror::Error),
    #[error("{0}")]
    Invalid(String),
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

impl From<session::Error> for Error {
    fn from(error: session::Error) -> Self {
        Self::Mirror(error.into())
    }
}

impl From<cdp::Error> for Error {
    fn from(error: cdp::Error) -> Self {
        Self::Mirror(error.into())
    }
}

/// Drives one tab, through whatever documents it shows.
pub struct Driver {
    session: Session,
    page_id: String,
    /// How long a target may take to become ready.
    pub timeout: Duration,
}

impl Driver {
    pub fn new(session: Session, page_id: &str) -> Result<Self, Error> {
        let page_id = session.page(page_id)?.page_id().to_owned();
        Ok(Self { session, page_id, timeout: Duration::from_secs(30) })
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    fn page(&self) -> Result<Arc<Target>, Error> {
        Ok(self.session.page(&self.page_id)?)
    }

    fn lookup(&self) -> Result<Lookup, Error> {
        Ok(Lookup { session: self.session.clone(), page: self.page()? })
    }

    async fn command<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, Error> {
        Ok(self.session.cdp().call_raw(&self.page()?.session, method, params).await?)
    }
}
