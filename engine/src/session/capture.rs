//! What a session captures.

use std::sync::Arc;

use chromium::Policy;
use proto::model::Side;
use proto::v1::capture_config::Bodies;
use proto::v1::{self};
use util::pattern::Patterns;
use util::sync::Lock;

use super::Session;
use crate::Error;

impl Session {
    /// What is captured, in the words in which it was asked for. `None` while capture is stopped.
    pub fn capture(&self) -> Option<v1::CaptureConfig> {
        self.0.capture.locked().clone()
    }

    /// `None` stops capture. The change is carried through even if the caller leaves.
    pub async fn set_capture(&self, capture: Option<v1::CaptureConfig>) -> Result<v1::CaptureState, Error> {
        let policy = capture.as_ref().map(policy).transpose()?;
        let changed = {
            // The change is queued under the lock, so that two of them reach the browser in the same order.
            let mut current = self.0.capture.locked();
            current.clone_from(&capture);
            self.0.browser.set_policy(policy)
        };
        Ok(v1::CaptureState {
            session_id: self.id(),
            capture,
            sequence: changed.await?,
        })
    }
}

pub(super) fn policy(config: &v1::CaptureConfig) -> Result<Arc<Policy>, Error> {
    let patterns = |patterns: &[String], field: &str| {
        Patterns::new(patterns).map_err(|error| Error::Invalid(format!("{field}: {error}")))
    };
    Ok(Arc::new(Policy {
        included: patterns(&config.url_patterns, "url_patterns")?,
        excluded: patterns(&config.exclude_url_patterns, "exclude_url_patterns")?,
        without_bodies: match config.bodies() {
            Bodies::All => Vec::new(),
            Bodies::Requests => vec![Side::Response],
            Bodies::Responses => vec![Side::Request],
            Bodies::None => Side::BOTH.into(),
        },
        max_body_bytes: Some(config.max_body_bytes).filter(|&cap| cap > 0),
    }))
}
