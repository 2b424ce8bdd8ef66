//! The body of a document prefetched by speculation rules shows only when a navigation uses it.

use std::collections::VecDeque;

use proto::model::body::State;
use proto::model::{Exchange, Side, Source};
use storage::Extents;

/// Chromium itself keeps at most 50 prefetches.
const REMEMBERED: usize = 128;

#[derive(Default)]
pub(super) struct Prefetches {
    /// Prefetches without a body, and navigations that completed before their prefetch did.
    unpaired: VecDeque<(Exchange, Extents)>,
}

impl Prefetches {
    /// Takes a completed exchange, and returns a prefetch that has its body now.
    pub(super) fn pair(&mut self, exchange: &Exchange, extents: Extents) -> Option<(Exchange, Extents)> {
        if !lacks_body(exchange) && !has_prefetched_body(exchange) {
            return None;
        }
        let is_counterpart = |other: &Exchange| {
            let same_response = other.header(Side::Response, "date") == exchange.header(Side::Response, "date");
            lacks_body(other) != lacks_body(exchange) && other.url() == exchange.url() && same_response
        };
        let this = (exchange.clone(), extents);
        let Some(other) = self
            .unpaired
            .iter()
            .rposition(|(other, _)| is_counterpart(other))
            .and_then(|at| self.unpaired.remove(at))
        else {
            self.unpaired.drain(..self.unpaired.len().saturating_sub(REMEMBERED));
            self.unpaired.push_back(this);
            return None;
        };
        let ((mut prefetch, _), (navigation, extents)) = if lacks_body(exchange) {
            (this, other)
        } else {
            (other, this)
        };
        *prefetch.body_mut(Side::Response)? = navigation.body(Side::Response)?.clone();
        Some((prefetch, extents))
    }
}

fn lacks_body(exchange: &Exchange) -> bool {
    let is_unavailable = exchange
        .body(Side::Response)
        .is_some_and(|body| body.state() == State::Unavailable);
    exchange.resource_type == "prefetch"
        && exchange.source() == Source::Network
        && exchange.next_hop == 0
        && is_unavailable
}

fn has_prefetched_body(exchange: &Exchange) -> bool {
    exchange.source() == Source::PrefetchCache
        && exchange.resource_type == "document"
        && exchange.body_size(Side::Response) > 0
}
