//! Exchanges and bodies that no page was given.

use proto::model::{Body, Exchange, Side};

use super::body::forbids_body;
use super::describe;
use super::hop::Hop;
use super::wire::WireHop;
use crate::capture::headers;

/// An exchange from NetLog alone, without its bodies.
pub(super) fn exchange(id: u64, wire: WireHop) -> Exchange {
    let job = wire.job.clone();
    let retried = (wire.retried && wire.response.is_none())
        .then(|| "the connection failed, and the browser tried again".to_owned());
    let error = wire.end.as_ref().and_then(|end| end.error.clone()).or(retried);
    let hop = Hop {
        exchange_id: id,
        method: job.method,
        url: job.url,
        wall_time: job.wall_time,
        ..Hop::default()
    };
    let mut exchange = describe::exchange(hop, Some(wire), None);
    exchange.resource_type = if job.is_document { "document" } else { "other" }.into();
    exchange.browser_internal = !job.from_web;
    let body = unread_body(&exchange);
    exchange.error = error
        .filter(|error| error != super::ABORTED || body.is_incomplete() || exchange.response.is_none())
        .unwrap_or_default();
    if let Some(response) = &mut exchange.response {
        response.body = Some(body);
    }
    if job.has_upload && headers::content_length(exchange.header_entries(Side::Request)) != Some(0) {
        let body = Body::unavailable("only NetLog saw this request, and it did not show the body");
        if let Some(request) = &mut exchange.request {
            request.body = Some(body);
        }
    }
    exchange
}

/// The body of a response that nobody was given.
pub(super) fn unread_body(exchange: &Exchange) -> Body {
    match exchange.status() {
        _ if is_bodiless(exchange) => Body::complete(0),
        301..=303 | 307 | 308 => Body::unavailable("the browser does not read the body of a redirect"),
        401 | 407 => Body::unavailable("the browser does not read the body of a login challenge"),
        _ => Body::unavailable("only NetLog saw this response, and it did not show the body"),
    }
}

pub(super) fn is_bodiless(exchange: &Exchange) -> bool {
    let from_browser = matches!(
        exchange.source(),
        proto::model::Source::Browser | proto::model::Source::Rule
    ) && exchange.next_hop != 0;
    let is_empty = headers::content_length(exchange.header_entries(Side::Response)) == Some(0);
    let is_cached = exchange.source() == proto::model::Source::Revalidated && exchange.next_hop == 0;
    !is_cached && (from_browser || is_empty || forbids_body(exchange.method(), exchange.status()))
}
