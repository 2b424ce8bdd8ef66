//! Writes to the store as much of what was captured as the policy asks for.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use proto::model::event::Kind;
use proto::model::{Body, Exchange, Loss, Message, Side, Visit, message};
use storage::{Extent, Extents, Writer};

use super::Policy;
use super::assembler::{Content, Finished, Stored, WireKey};
use super::gaps::Gap;
use super::headers::{is_probe, url_as_sent};
use super::prefetch::Prefetches;
use super::rule_outcomes::RuleOutcomes;
use super::shortfall::{LEFT_OUT, not_stored, stored};
use super::spool::Spool;

/// A larger payload is stored like a body, which keeps events small.
const INLINE_MESSAGE: usize = 64 << 10;

pub(crate) struct PolicyWriter {
    pub writer: Writer,
    /// `None` while capture is stopped.
    pub policy: Option<Arc<Policy>>,
    /// An exchange stays under the policy that it started under; `None` leaves it out.
    in_flight: HashMap<u64, Option<Kept>>,
    skipped_sockets: HashSet<u64>,
    /// The visits that were left out when they began, until they have loaded.
    skipped_visits: HashSet<String>,
    prefetches: Prefetches,
    pub(super) spool: Spool,
    pub rule_outcomes: Arc<RuleOutcomes>,
}

struct Kept {
    policy: Arc<Policy>,
    grown: u64,
    /// Why its growing body stopped being written.
    cut: Option<String>,
}

impl PolicyWriter {
    pub(crate) fn new(writer: Writer, policy: Option<Arc<Policy>>) -> Self {
        Self {
            writer,
            policy,
            in_flight: HashMap::new(),
            skipped_sockets: HashSet::new(),
            skipped_visits: HashSet::new(),
            prefetches: Prefetches::default(),
            spool: Spool::default(),
            rule_outcomes: Arc::default(),
        }
    }

    pub(crate) fn loss(&mut self, reason: String) {
        tracing::warn!(reason, "loss");
        self.writer.append(Kind::Loss(Loss::now(reason)), Extents::default());
    }

    /// Nothing is missed while capture is stopped, so only lasting gaps are logged then.
    pub(super) fn gap(&mut self, gap: &Gap) {
        if self.policy.is_some() || *gap != Gap::EarlyPage && *gap != Gap::EarlyResponse {
            self.loss(gap.to_string());
        }
    }

    pub(crate) fn notice(&mut self, mut notice: proto::model::Notice) {
        if self.policy.is_some() {
            if !self.admits_page(&notice.url) {
                notice.url.clear();
            }
            self.writer.append(Kind::Notice(notice), Extents::default());
        }
    }

    pub(super) fn visit(&mut self, visit: Visit) {
        let was_skipped = self.skipped_visits.remove(&visit.id);
        if !was_skipped && self.admits_page(&visit.url) {
            self.writer.append(Kind::Visit(visit), Extents::default());
        } else if visit.loaded_ms.is_none() {
            self.skipped_visits.insert(visit.id);
        }
    }

    fn admits_page(&self, url: &str) -> bool {
        self.policy
            .as_ref()
            .is_some_and(|policy| policy.admits(&url_as_sent(url.to_owned())))
    }

    pub(super) fn pending(&mut self, exchange: Exchange) {
        if !self.in_flight.contains_key(&exchange.id) {
            self.in_flight.insert(exchange.id, self.admit(&exchange));
        }
        if self.in_flight[&exchange.id].is_some() {
            self.writer.append(Kind::Pending(exchange), Extents::default());
        } else if exchange.resource_type == "websocket" {
            self.skipped_sockets.insert(exchange.id);
        }
    }

    pub(super) fn completed(
        &mut self,
        Finished {
            request_id,
            mut exchange,
            request,
            response,
        }: Finished,
        amends: bool,
    ) {
        self.rule_outcomes.complete(&request_id, &mut exchange);
        let id = exchange.id;
        let kept = self.in_flight.remove(&id).unwrap_or_else(|| self.admit(&exchange));
        let Some(Kept { mut cut, policy, .. }) = kept else {
            return;
        };
        let mut earlier = None;
        if amends {
            let Some(stored) = self.stored(id) else { return };
            exchange.miss = exchange.miss.or(stored.0.miss.clone());
            exchange.rules.append(&mut earlier.insert(stored).0.rules);
        }
        let mut extents = Extents::default();
        for (side, content) in Side::BOTH.into_iter().zip([request, response]) {
            *extents.side(side) = match (content, exchange.body_mut(side)) {
                (Content::At(extent), Some(_)) => Some(extent),
                (Content::Grown, Some(body)) => {
                    let extent = self
                        .writer
                        .seal(id)
                        .inspect_err(|error| cut = Some(not_stored(error)))
                        .unwrap_or_default();
                    if let Some(reason) = cut.take() {
                        *body = Body::cut(extent.len, reason);
                    }
                    Some(extent)
                }
                (Content::Logged(key), Some(body)) => {
                    let (kept, extent) = self
                        .keep_logged(key, side, body, &policy)
                        .or_else(|| {
                            let (exchange, extents) = earlier.as_mut()?;
                            Some((exchange.body(side)?.clone(), *extents.side(side)))
                        })
                        .unwrap_or((Body::unavailable(LEFT_OUT), None));
                    *body = kept;
                    extent
                }
                _ => None,
            };
        }
        self.writer.discard(id);
        let prefetch = self.prefetches.pair(&exchange, extents);
        self.writer.append(
            if amends {
                Kind::Amended(exchange)
            } else {
                Kind::Completed(exchange)
            },
            extents,
        );
        if let Some((prefetch, extents)) = prefetch {
            self.writer.append(Kind::Amended(prefetch), extents);
        }
    }

    pub(super) fn add_unshown_misses(&mut self, mut next_id: impl FnMut() -> u64) {
        for exchange in self.rule_outcomes.take_unshown_misses() {
            if self.admit(&exchange).is_some() {
                self.writer.append(
                    Kind::Completed(Exchange {
                        id: next_id(),
                        ..exchange
                    }),
                    Extents::default(),
                );
            }
        }
    }

    pub(super) fn message(&mut self, mut message: Message) {
        let id = message.exchange_id;
        let is_skipped = self.skipped_sockets.contains(&id) || matches!(self.in_flight.get(&id), Some(None));
        if message.kind() == message::Kind::Close {
            self.skipped_sockets.remove(&id);
        }
        let Some(policy) = self.policy.as_ref().filter(|_| !is_skipped) else {
            return;
        };
        let size = message.text.len() + message.binary.len();
        let is_left_out = policy
            .without_bodies
            .contains(if message.sent { &Side::Request } else { &Side::Response });
        let mut extents = Extents::default();
        if message.kind() != message::Kind::Error
            && (is_left_out && size > 0 || size as u64 > self.cap(id).min(INLINE_MESSAGE as u64))
        {
            let payload = [
                std::mem::take(&mut message.text).into_bytes(),
                std::mem::take(&mut message.binary),
            ]
            .concat();
            let stored = if is_left_out {
                Stored {
                    shortfall: Some(LEFT_OUT.into()),
                    ..Stored::default()
                }
            } else {
                self.put(id, &payload)
            };
            message.body = Some(stored.describe(Body::complete(stored.extent.len)).0);
            extents.response = Some(stored.extent);
        }
        self.writer.append(Kind::Message(message), extents);
    }

    /// Why that body is not wanted, if it is not.
    pub(super) fn withholds(&self, exchange_id: u64, side: Side) -> Option<&'static str> {
        self.policy_of(exchange_id)
            .is_none_or(|policy| policy.without_bodies.contains(&side))
            .then_some(LEFT_OUT)
    }

    pub(super) fn put(&mut self, exchange_id: u64, bytes: &[u8]) -> Stored {
        let wanted = &bytes[..self.cap(exchange_id).min(bytes.len() as u64) as usize];
        stored(self.writer.put(wanted), wanted.len() < bytes.len())
    }

    pub(super) fn logged(&mut self, key: WireKey, side: Side, bytes: &[u8]) {
        match self
            .policy
            .as_ref()
            .filter(|policy| !policy.without_bodies.contains(&side))
        {
            Some(policy) => self.spool.add(key, side, bytes, policy.cap(), &mut self.writer),
            None => self.spool.skip(key, side, LEFT_OUT, &mut self.writer),
        }
    }

    /// Moves NetLog's copy of `body` into the store, unless that has been done.
    fn keep_logged(
        &mut self,
        key: WireKey,
        side: Side,
        body: &Body,
        policy: &Policy,
    ) -> Option<(Body, Option<Extent>)> {
        let copy = self.spool.take(key, side)?;
        if policy.without_bodies.contains(&side) {
            return Some((Body::unavailable(LEFT_OUT), None));
        }
        // The cap may have been raised since the exchange began.
        let is_capped = copy.bytes.size() > policy.cap();
        let mut stored = stored(self.writer.keep_start(copy.bytes, policy.cap()), is_capped);
        stored.shortfall = stored.shortfall.or(copy.cut.filter(|_| stored.extent.len < body.size));
        Some((
            stored.describe(body.clone()).0,
            Some(stored.extent).filter(|extent| extent.len > 0),
        ))
    }

    pub(super) fn grow(&mut self, exchange_id: u64, bytes: &[u8]) {
        let cap = self.cap(exchange_id);
        // An exchange that amends an earlier one was never pending.
        let policy = self.policy.clone();
        let kept = self
            .in_flight
            .entry(exchange_id)
            .or_insert_with(|| policy.map(Kept::new));
        let Some(kept) = kept.as_mut().filter(|kept| kept.cut.is_none()) else {
            return;
        };
        let wanted = &bytes[..(cap - kept.grown).min(bytes.len() as u64) as usize];
        kept.grown += wanted.len() as u64;
        kept.cut = stored(
            self.writer.grow(exchange_id, wanted).map(|()| Extent::default()),
            wanted.len() < bytes.len(),
        )
        .shortfall;
    }

    fn admit(&self, exchange: &Exchange) -> Option<Kept> {
        self.policy
            .clone()
            .filter(|policy| policy.admits(exchange.url()) && !is_probe(exchange.url()))
            .map(Kept::new)
    }

    fn stored(&mut self, exchange_id: u64) -> Option<(Exchange, Extents)> {
        let entry = self
            .writer
            .commit()
            .and_then(|_| self.writer.store().exchange(exchange_id))
            .ok()?;
        let extents = entry.extents();
        Some((entry.into_exchange().ok()?, extents))
    }

    fn policy_of(&self, exchange_id: u64) -> Option<&Policy> {
        match self.in_flight.get(&exchange_id) {
            Some(kept) => kept.as_ref().map(|kept| &*kept.policy),
            None => self.policy.as_deref(),
        }
    }

    pub(super) fn cap(&self, exchange_id: u64) -> u64 {
        self.policy_of(exchange_id).map_or(u64::MAX, Policy::cap)
    }
}

impl Kept {
    fn new(policy: Arc<Policy>) -> Self {
        Self {
            policy,
            grown: 0,
            cut: None,
        }
    }
}
