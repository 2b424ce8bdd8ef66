//! Responses that all sessions share, as files in the data directory.
//!
//! It is filled from captured exchanges rather than from paused responses: only those have the
//! wire's headers, which tell whose response it is.

mod files;
mod language;
mod sharing;

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use futures::future::BoxFuture;

pub use self::files::clear;
use self::files::{Files, Head};
use self::language::Language;
use super::request::Paused;
use super::{Action, Answer, Enforcer, RuleSet, without_framing};
use crate::session::Session;
use proto::model::{Header, Side, event::Kind};
use storage::{Entry, Store};
use util::sync::blocking;

pub struct StaticCache {
    files: Files,
    max_age: Duration,
    /// The Accept-Language that the session's browser adds to a request that has none.
    language: OnceLock<Arc<Language>>,
}

impl StaticCache {
    pub(super) fn new(data_dir: &Path, max_age: Duration, max_bytes: u64) -> Self {
        Self { files: Files::new(data_dir, max_bytes), max_age, language: OnceLock::new() }
    }

    /// `headers` are those of the request once other rules have changed them.
    pub(super) fn answer(&self, paused: &Paused, headers: &[Header]) -> Option<Answer> {
        if !sharing::may_use_cache(&paused.request.method, headers) || sharing::forbids_reuse(headers) {
            return None;
        }
        let request = self.as_on_wire(paused, headers);
        let fits = |name: &str, head: &Head| {
            head.is_fresh(self.max_age)
                && sharing::variant(&head.headers, &request, head.is_for_everyone).is_some_and(|own| own == name)
        };
        let (head, body) = self.files.find(paused.url(), fits)?;
        Some(Answer::Respond { status: 200, headers: head.headers, body })
    }

    /// Adds the headers that the network service adds after the pause, as far as they can be known.
    /// A response that varies by any other of them fits no request.
    fn as_on_wire(&self, paused: &Paused, headers: &[Header]) -> Vec<Header> {
        let mut headers = headers.to_vec();
        if Header::find(&headers, "accept-language").is_none() {
            let language = self.language.get().and_then(|language| language.header());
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
        let Some(terms) = sharing::terms(&exchange) else { return Ok(()) };
        let head = Head {
            headers: without_framing(exchange.header_entries(Side::Response)),
            stored: Some(SystemTime::now().into()),
            lifetime_seconds: terms.lifetime_seconds,
            is_for_everyone: terms.is_for_everyone,
        };
        Ok(self.files.put(exchange.url(), &terms.variant, &head, &body.read_range(0, body.size())?)?)
    }
}

/// Has the `cache` rules learn what they need to know of the session's browser. Returns the replies to await.
pub(super) fn prepare(session: &Session, rules: &RuleSet) -> Vec<BoxFuture<'static, ()>> {
    let language = session.state::<Language>();
    let mut has_cache = false;
    for rule in &rules.rules {
        if let Action::Cache(cache) = &rule.action {
            cache.language.get_or_init(|| language.clone());
            has_cache = true;
        }
    }
    if has_cache { language.learn(session) } else { Vec::new() }
}

/// Follows a session's log, and keeps what its `cache` rules match.
pub(super) async fn fill(session: Session, enforcer: Arc<Enforcer>) {
    let store = session.store().clone();
    let mut status = session.status();
    let Ok(mut cursor) = store.cursor_after(store.progress().last_sequence) else { return };
    while status.changed().await.is_ok() {
        while let Ok(Some(entry)) = store.next_event(&mut cursor) {
            let Some(Kind::Completed(exchange)) = &entry.event().kind else { continue };
            let current = enforcer.current();
            let matching = current.rules.iter().find(|rule| {
                matches!(rule.action, Action::Cache(_))
                    && rule.matcher.matches_target(exchange.method(), exchange.url())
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
}
