//! Responses that all sessions share, as files in the data directory.
//!
//! It is filled from captured exchanges rather than from paused responses: only those have the
//! wire's headers, which tell whose response it is.

mod files;
mod sharing;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use chromium::Browser;
use chromium::intercept::{Answer, Paused};
use proto::model::event::Kind;
use proto::model::{Header, Side};
use storage::{Entry, Store};
use tokio::sync::watch;
use traffic::headers::without_framing;
use util::sync::blocking;

pub(crate) use self::files::clear;
use self::files::{Files, Head};
use super::{Action, RuleSet};

pub(super) struct StaticCache {
    files: Files,
    max_age: Duration,
}

impl StaticCache {
    pub(super) fn new(data_dir: &Path, max_age: Duration, max_bytes: u64) -> Self {
        Self {
            files: Files::new(data_dir, max_bytes),
            max_age,
        }
    }

    /// `headers` are those of the request once other rules have changed them.
    pub(super) fn answer(&self, paused: &Paused, headers: &[Header]) -> Option<Answer> {
        if !sharing::may_use_cache(paused.method(), headers) || sharing::forbids_reuse(headers) {
            return None;
        }
        let request = self.as_on_wire(paused, headers);
        let fits = |name: &str, head: &Head| {
            head.is_fresh(self.max_age)
                && sharing::variant(&head.headers, &request, head.is_for_everyone).is_some_and(|own| own == name)
        };
        let (head, body) = self.files.find(paused.url(), fits)?;
        Some(Answer::Respond {
            status: 200,
            headers: head.headers,
            body,
        })
    }

    /// Adds the headers that the network service adds after the pause, as far as they can be known.
    /// A response that varies by any other of them fits no request.
    fn as_on_wire(&self, paused: &Paused, headers: &[Header]) -> Vec<Header> {
        let mut headers = headers.to_vec();
        if Header::find(&headers, "accept-language").is_none() {
            let language = paused.default_language.as_deref();
            headers.extend(language.map(|language| Header::new("Accept-Language", language)));
        }
        let destination = match paused.resource_type.as_str() {
            "Stylesheet" => Some("style"),
            "Image" => Some("image"),
            "Font" => Some("font"),
            "Script" => Some("script"),
            "Fetch" | "XHR" => Some("empty"),
            _ => None,
        };
        headers.extend(destination.map(|destination| Header::new("Sec-Fetch-Dest", destination)));
        headers
    }

    fn keep(&self, store: &Store, entry: Entry) -> Result<(), Box<dyn std::error::Error>> {
        let body = store.body(&entry, Side::Response)?;
        let exchange = entry.into_exchange()?;
        let Some(terms) = sharing::terms(&exchange) else {
            return Ok(());
        };
        let head = Head {
            headers: without_framing(exchange.header_entries(Side::Response)),
            stored: Some(SystemTime::now().into()),
            lifetime_seconds: terms.lifetime_seconds,
            is_for_everyone: terms.is_for_everyone,
        };
        Ok(self
            .files
            .put(exchange.url(), &terms.variant, &head, &body.read_range(0, body.size())?)?)
    }
}

/// Follows a session's log, and keeps what its `cache` rules match.
pub(super) async fn fill(browser: Browser, rules: watch::Receiver<Arc<RuleSet>>) {
    let store = browser.store().clone();
    let mut tail = store.tail_after(u64::MAX);
    while let Ok(Some(entry)) = tail.next().await {
        let Some(Kind::Completed(exchange)) = &entry.event().kind else {
            continue;
        };
        let current = rules.borrow().clone();
        let matching = current.rules.iter().find(|rule| {
            matches!(rule.action, Action::Cache(_)) && rule.matcher.matches_target(exchange.method(), exchange.url())
        });
        let Some(rule) = matching.cloned() else { continue };
        let store = store.clone();
        blocking(move || {
            if let Action::Cache(cache) = &rule.action
                && let Err(error) = cache.keep(&store, entry)
            {
                tracing::warn!(%error, "cannot fill the static cache");
            }
        })
        .await;
    }
}
