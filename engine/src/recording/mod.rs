//! Reading a session, whether or not it is running, and making one from a HAR.
//!
//! Nothing here waits for the disk on an async thread, and no caller that stalls holds up another.

mod body;
mod exchanges;
mod export;
mod import;
mod paging;
mod subscription;
mod workers;

use proto::v1;
use proto::v1::session::State;
use storage::{Manifest, Store};

pub(crate) use self::import::Imports;
pub(crate) use self::paging::{bad_page_token, page_size, take_page};
use crate::session::Session;
use crate::{Error, RecordingError};

const LONGEST_LABEL: usize = 500;

/// A session to read.
#[derive(Clone)]
pub struct Recording {
    pub store: Store,
    /// The browser's side of it, if this process records it.
    pub session: Option<Session>,
}

impl From<Session> for Recording {
    fn from(session: Session) -> Self {
        Self {
            store: session.store().clone(),
            session: Some(session),
        }
    }
}

impl Recording {
    /// The session, if it is running in this process.
    pub fn running(&self) -> Result<&Session, Error> {
        match &self.session {
            Some(session) if session.status().borrow().end.is_none() => Ok(session),
            _ => Err(chromium::Error::NotRunning(self.id()).into()),
        }
    }

    pub fn id(&self) -> String {
        self.store.manifest().id
    }

    pub fn describe(&self) -> v1::Session {
        let mut described = describe(self.store.manifest());
        if let Some(session) = &self.session
            && described.end_time.is_none()
        {
            described.capture = session.capture();
            described.cdp_endpoint = session.cdp_endpoint().unwrap_or_default().to_owned();
        }
        described
    }

    /// Stopping the capture of a session that has ended is no error.
    pub async fn stop_capture(&self) -> Result<v1::CaptureState, Error> {
        let manifest = self.store.manifest();
        if manifest.end_time.is_none() {
            return self.running()?.set_capture(None).await;
        }
        Ok(v1::CaptureState {
            session_id: manifest.id,
            capture: None,
            sequence: manifest.progress.last_sequence,
        })
    }
}

/// What the manifest alone tells of a session.
pub(crate) fn describe(manifest: Manifest) -> v1::Session {
    let state = match manifest.end_time {
        None => State::Recording,
        Some(_) if manifest.failed => State::Failed,
        Some(_) => State::Ended,
    };
    v1::Session {
        state: state.into(),
        id: manifest.id,
        label: manifest.label,
        end_reason: manifest.end_reason,
        browser: manifest.browser,
        start_time: Some(manifest.start_time.into()),
        end_time: manifest.end_time.map(Into::into),
        totals: Some(manifest.progress.totals),
        last_sequence: manifest.progress.last_sequence,
        ..Default::default()
    }
}

/// A label is shown to any reader and in every list, so credentials in a URL stay out of it.
pub(crate) fn clean_label(text: &str) -> String {
    let shortened: String = util::address::trim(text).chars().take(LONGEST_LABEL).collect();
    traffic::redact::urls_in(&shortened)
}
