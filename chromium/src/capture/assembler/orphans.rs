//! Requests that no page or worker reported: beacons sent on leaving, the browser's own traffic.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use proto::model::{Body, Exchange, Header, Side};

use super::chain::Chain;
use super::copies::Copies;
use super::hop::{CLOCK_SLACK, Hop, START_DELAY};
use super::io::{Clock, Content, Finished, Output};
use super::wire::{WireHop, WireKey, WireLog};
use super::{World, describe};
use crate::capture::headers::{self, url_as_sent};

/// How long an ended hop is left for CDP to report.
const GRACE: Duration = Duration::from_secs(1);
/// NetLog holds back the last events of a quiet browser, so an open hop has it flushed this often.
const FLUSH_EVERY: Duration = Duration::from_secs(1);
/// How many reported orphans are kept, in case a worker that was busy still tells of them.
const REMEMBERED: usize = 256;

#[derive(Default)]
pub struct Orphans {
    reported: VecDeque<(WireHop, u64)>,
}

impl Orphans {
    /// If `hop` has been reported as an orphan, makes it replace that exchange.
    pub fn revive(&mut self, hop: &mut Hop, wire: &mut WireLog) -> bool {
        let is_same = |orphan: &WireHop| {
            let in_time =
                hop.started > 0.0 && (-CLOCK_SLACK..GRACE.as_secs_f64()).contains(&(orphan.started - hop.started));
            in_time && orphan.job.url == hop.url && orphan.job.method == hop.method
        };
        let found = self.reported.iter().position(|(orphan, _)| is_same(orphan));
        let Some((orphan, id)) = found.and_then(|at| self.reported.remove(at)) else {
            return false;
        };
        (hop.exchange_id, hop.amends) = (id, true);
        wire.put_back(orphan);
        true
    }
}

/// Reports the hops that have ended and that no chain can still claim.
pub fn report(world: &mut World, chains: &HashMap<String, Chain>, clock: &mut Clock) {
    let awaited = |wire: &WireHop| {
        chains.values().any(|chain| {
            let by_extra = || {
                chain
                    .request_extras
                    .iter()
                    .filter_map(|extra| extra.started)
                    .any(|at| (at - wire.started).abs() < START_DELAY)
            };
            let by_hop =
                |hop: &Hop| hop.wire.is_none() && hop.url == wire.job.url && hop.started <= wire.started + CLOCK_SLACK;
            chain.hops.iter().any(by_hop) || by_extra()
        })
    };
    let mut due = Vec::new();
    for (key, wire) in world.wire.unclaimed() {
        let ended = wire.end.as_ref().filter(|_| !world.wire.is_live(key));
        match ended.map(|end| clock.waited(end.seen, GRACE)) {
            Some(false) => {}
            Some(true) if !awaited(wire) => due.push(key),
            None if wire.seen + FLUSH_EVERY <= clock.settled && awaited(wire) => {}
            _ => drop(clock.waited(clock.settled.max(wire.seen), FLUSH_EVERY)),
        }
    }
    emit(due, world, clock);
}

pub fn emit(mut keys: Vec<WireKey>, world: &mut World, clock: &Clock) {
    keys.sort();
    for request in keys.chunk_by(|a, b| a.same_request(*b)) {
        let mut hops: Vec<_> = request.iter().filter_map(|&key| world.wire.take(key)).collect();
        // What starts after a stop, CDP is no longer asked about.
        hops.retain(|wire| clock.stopped.is_none_or(|stopped| wire.seen <= stopped));
        let ids: Vec<u64> = hops.iter().map(|_| world.next_id()).collect();
        for (at, wire) in hops.into_iter().enumerate() {
            if world.orphans.reported.len() == REMEMBERED {
                world.orphans.reported.pop_front();
            }
            world.orphans.reported.push_back((wire.clone(), ids[at]));
            let previous_hop = at.checked_sub(1).map_or(0, |before| ids[before]);
            let copies = Copies::of(&wire, world.netlog);
            let exchange = Exchange {
                previous_hop,
                next_hop: ids.get(at + 1).copied().unwrap_or(0),
                ..exchange(ids[at], wire)
            };
            let mut finished = Finished {
                request_id: String::new(),
                exchange,
                request: Content::Nowhere,
                response: Content::Nowhere,
            };
            copies.into_iter().for_each(|copies| copies.fill(&mut finished));
            world.outputs.push(Output::Completed(finished));
        }
    }
}

/// An exchange from NetLog alone, without its bodies.
pub fn exchange(id: u64, wire: WireHop) -> Exchange {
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
    exchange
        .response
        .iter_mut()
        .zip([body])
        .for_each(|(response, body)| response.body = Some(body));
    if job.has_upload && headers::content_length(exchange.header_entries(Side::Request)) != Some(0) {
        let body = Body::unavailable("only NetLog saw this request, and it did not show the body");
        exchange
            .request
            .iter_mut()
            .zip([body])
            .for_each(|(request, body)| request.body = Some(body));
    }
    exchange
}

/// The body of a response that nobody was given.
pub fn unread_body(exchange: &Exchange) -> Body {
    match exchange.status() {
        _ if is_bodiless(exchange) => Body::complete(0),
        301..=303 | 307 | 308 => Body::unavailable("the browser does not read the body of a redirect"),
        401 | 407 => Body::unavailable("the browser does not read the body of a login challenge"),
        _ => Body::unavailable("only NetLog saw this response, and it did not show the body"),
    }
}

pub fn is_bodiless(exchange: &Exchange) -> bool {
    let from_browser = matches!(
        exchange.source(),
        proto::model::Source::Browser | proto::model::Source::Rule
    ) && exchange.next_hop != 0;
    let is_empty = headers::content_length(exchange.header_entries(Side::Response)) == Some(0);
    let is_cached = exchange.source() == proto::model::Source::Revalidated && exchange.next_hop == 0;
    !is_cached && (from_browser || is_empty || forbids_body(exchange.method(), exchange.status()))
}

pub fn forbids_body(method: &str, status: u32) -> bool {
    method == "HEAD" || matches!(status, 101 | 204 | 205 | 304)
}

/// Makes up the hop of a chain whose request was never announced: it began before we attached,
/// or its renderer died first.
pub fn reconstruct(chain: &Chain, world: &World) -> Option<Hop> {
    let sent = chain.request_extras.front();
    let response = chain.response.as_ref().map(|page| &page.response);
    let started = sent
        .and_then(|extra| extra.started)
        .or(response.and_then(|response| Some(response.timing?.request_time)));
    let sent_headers = sent.map_or(&[][..], |extra| &extra.head.headers);
    let distance = |wire: &WireHop| started.map_or(f64::MAX, |started| (wire.started - started).abs());
    let on_wire = world.wire.unclaimed().map(|(_, wire)| wire).filter(|wire| {
        let same_url = response
            .filter(|_| sent.is_none())
            .is_none_or(|response| response.url == wire.job.url);
        distance(wire) < START_DELAY
            && same_url
            && wire
                .request
                .as_ref()
                .is_some_and(|(_, on_wire)| headers::agree(sent_headers, on_wire))
    });
    let header = |name| Header::find(sent_headers, name);
    let (method, url) = match on_wire.min_by(|a, b| distance(a).total_cmp(&distance(b))) {
        Some(wire) => (wire.job.method.clone(), wire.job.url.clone()),
        None => {
            let from_pseudo_headers = || {
                Some(format!(
                    "{}://{}{}",
                    header(":scheme")?,
                    header(":authority")?,
                    header(":path")?
                ))
            };
            let url = response
                .map(|response| url_as_sent(response.url.clone()))
                .or_else(from_pseudo_headers);
            (
                header(":method").unwrap_or("UNKNOWN").to_owned(),
                url.or_else(|| Some(format!("unknown://{}/", header("host")?)))?,
            )
        }
    };
    let started = started.unwrap_or_default();
    Some(Hop {
        method,
        url,
        started,
        wall_time: world.wall_time(started),
        ..Hop::default()
    })
}
