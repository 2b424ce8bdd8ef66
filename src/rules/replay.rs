//! Answering from a stored session.

use std::collections::HashMap;
use std::sync::Mutex;

use super::compile::LARGEST_BODY;
use super::request::Paused;
use super::{Answer, BadRule, without_framing};
use crate::api::v1;
use crate::cdp::protocol::network::ErrorReason;
use crate::model::{Exchange, Header, Side, Source, body::State};
use crate::pattern::Patterns;
use crate::storage::{self, Store};
use crate::sync::Lock;

pub struct Replay {
    store: Store,
    ignored: Patterns,
    pub passes_misses: bool,
    /// By method and URL, in the order in which they were recorded.
    recorded: Mutex<HashMap<String, Vec<Recorded>>>,
}

struct Recorded {
    exchange_id: u64,
    request_body: blake3::Hash,
    is_used: bool,
}

impl Replay {
    pub fn new(store: Store, asked: &v1::Replay) -> Result<Self, BadRule> {
        let ignored = Patterns::new(&asked.ignore_params).map_err(|error| BadRule::at("ignore_params", error))?;
        let replay = Self { store, ignored, passes_misses: asked.pass_misses, recorded: Mutex::default() };
        replay.index().map_err(|error| BadRule::at("session_id", error))?;
        Ok(replay)
    }

    pub fn answers(&self, method: &str, url: &str) -> bool {
        self.recorded.locked().contains_key(&self.key(method, url))
    }

    pub fn answer(&self, paused: &Paused) -> Option<Answer> {
        let found = self
            .next_for(paused)
            .and_then(|id| self.load(id).inspect_err(|error| tracing::warn!(%error, "cannot replay")).ok());
        found.or((!self.passes_misses).then_some(Answer::Fail(ErrorReason::InternetDisconnected)))
    }

    fn index(&self) -> storage::Result<()> {
        for entry in self.store.exchanges(0) {
            let entry = entry?;
            let Some(exchange) = entry.exchange().filter(|exchange| is_replayable(exchange)) else { continue };
            let mut hasher = blake3::Hasher::new();
            hasher
                .update_reader(self.store.body(&entry, Side::Request)?)
                .map_err(|error| storage::Error::Damaged(error.to_string()))?;
            let recorded = Recorded { exchange_id: exchange.id, request_body: hasher.finalize(), is_used: false };
            self.recorded.locked().entry(self.key(exchange.method(), exchange.url())).or_default().push(recorded);
        }
        Ok(())
    }

    fn key(&self, method: &str, url: &str) -> String {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let is_kept = |pair: &&str| {
            url::form_urlencoded::parse(pair.as_bytes()).next().is_some_and(|(name, _)| !self.ignored.matches(&name))
        };
        format!("{method} {path}?{}", query.split('&').filter(is_kept).collect::<Vec<_>>().join("&"))
    }

    fn next_for(&self, paused: &Paused) -> Option<u64> {
        let mut recorded = self.recorded.locked();
        let all = recorded.get_mut(&self.key(&paused.request.method, paused.url()))?;
        let body = blake3::hash(&paused.body());
        // A body can differ by a nonce or a boundary alone, so it only narrows the choice.
        let has_same_body = all.iter().any(|one| one.request_body == body);
        let is_candidate = |one: &Recorded| !has_same_body || one.request_body == body;
        let at = all
            .iter()
            .position(|one| !one.is_used && is_candidate(one))
            .or_else(|| all.iter().rposition(is_candidate))?;
        all[at].is_used = true;
        Some(all[at].exchange_id)
    }

    fn load(&self, id: u64) -> storage::Result<Answer> {
        let entry = self.store.exchange(id)?;
        let (body, exchange) = (self.store.body(&entry, Side::Response)?, entry.into_exchange()?);
        if exchange.status() == 0 {
            return Ok(Answer::Fail(ErrorReason::Failed));
        }
        let mut headers = without_framing(exchange.header_entries(Side::Response));
        // A 304 has the cached body, but few of its headers.
        let status = if exchange.status() == 304 { 200 } else { exchange.status() };
        if exchange.body(Side::Response).is_some_and(|body| body.state() == State::Transcoded) {
            headers.retain(|header| !header.is("content-type"));
            headers.push(Header::new("Content-Type", format!("{}; charset=utf-8", exchange.mime_type())));
        } else if exchange.status() == 304 && Header::find(&headers, "content-type").is_none() {
            headers.push(Header::new("Content-Type", exchange.mime_type()));
        }
        // An imported HAR may join repeated headers, or hold what is no header at all.
        let lines = headers.iter().flat_map(|header| {
            header
                .value
                .lines()
                .chain(header.value.is_empty().then_some(""))
                .map(|value| Header::new(&header.name, value))
        });
        let headers = lines.filter(|header| http::HeaderName::try_from(&header.name).is_ok()).collect();
        Ok(Answer::Respond { status, headers, body: body.read_range(0, body.size())?.into() })
    }
}

/// What a service worker or the memory cache answers is never paused, and a login challenge never reaches the page.
fn is_replayable(exchange: &Exchange) -> bool {
    let is_paused = !matches!(exchange.source(), Source::ServiceWorker | Source::MemoryCache | Source::Browser)
        && !exchange.browser_internal;
    let has_body = exchange
        .body(Side::Response)
        .is_none_or(|body| body.state() != State::Unavailable && body.size <= LARGEST_BODY);
    is_paused
        && !exchange.in_flight
        && match exchange.status() {
            0 => !exchange.error.contains("ERR_ABORTED") && exchange.next_hop == 0,
            304 => exchange.body_size(Side::Response) > 0,
            401 | 407 if exchange.next_hop != 0 => false,
            300..400 => true,
            200..600 => has_body,
            _ => false,
        }
}
