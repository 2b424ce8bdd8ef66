//! Requests that no page or worker reported: beacons sent on leaving, the browser's own traffic.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use proto::model::Exchange;

use super::chain::Chain;
use super::copies::Copies;
use super::hop::{CLOCK_SLACK, Hop, START_DELAY};
use super::io::{Clock, Content, Finished, Output, WireKey};
use super::wire::{WireHop, WireLog};
use super::{SharedState, unseen};

/// How long an ended hop is left for CDP to report.
const GRACE: Duration = Duration::from_secs(1);
/// NetLog holds back the last events of a quiet browser, so an open hop has it flushed this often.
const FLUSH_EVERY: Duration = Duration::from_secs(1);
/// How many reported orphans are kept, in case a worker that was busy still tells of them.
const REMEMBERED: usize = 256;

#[derive(Default)]
pub(super) struct Orphans {
    reported: VecDeque<(WireHop, u64)>,
}

impl Orphans {
    /// If `hop` has been reported as an orphan, makes it replace that exchange.
    pub(super) fn revive(&mut self, hop: &mut Hop, wire: &mut WireLog) -> bool {
        let is_same = |orphan: &WireHop| {
            let in_time =
                hop.started > 0.0 && (-CLOCK_SLACK..GRACE.as_secs_f64()).contains(&(orphan.started - hop.started));
            in_time && orphan.job.url == hop.url && orphan.job.method == hop.method
        };
        let found = self.reported.iter().position(|(orphan, _)| is_same(orphan));
        let Some((orphan, id)) = found.and_then(|at| self.reported.remove(at)) else {
            return false;
        };
        hop.exchange_id = id;
        hop.amends = true;
        wire.put_back(orphan);
        true
    }
}

/// Reports the hops that have ended and that no chain can still claim.
pub(super) fn report(shared: &mut SharedState, chains: &HashMap<String, Chain>, clock: &mut Clock) {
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
    for (key, wire) in shared.wire.unclaimed() {
        let ended = wire.end.as_ref().filter(|_| !shared.wire.is_live(key));
        match ended.map(|end| clock.waited(end.seen, GRACE)) {
            Some(false) => {}
            Some(true) if !awaited(wire) => due.push(key),
            None if wire.seen + FLUSH_EVERY <= clock.settled && awaited(wire) => {}
            _ => drop(clock.waited(clock.settled.max(wire.seen), FLUSH_EVERY)),
        }
    }
    emit(due, shared, clock);
}

pub(super) fn emit(mut keys: Vec<WireKey>, shared: &mut SharedState, clock: &Clock) {
    keys.sort();
    for request in keys.chunk_by(|a, b| a.same_request(*b)) {
        let mut hops: Vec<_> = request.iter().filter_map(|&key| shared.wire.take(key)).collect();
        // What starts after a stop, CDP is no longer asked about.
        hops.retain(|wire| clock.stopped.is_none_or(|stopped| wire.seen <= stopped));
        let ids: Vec<u64> = hops.iter().map(|_| shared.next_id()).collect();
        for (at, wire) in hops.into_iter().enumerate() {
            if shared.orphans.reported.len() == REMEMBERED {
                shared.orphans.reported.pop_front();
            }
            shared.orphans.reported.push_back((wire.clone(), ids[at]));
            let previous_hop = at.checked_sub(1).map_or(0, |before| ids[before]);
            let copies = Copies::of(&wire, shared.netlog);
            let exchange = Exchange {
                previous_hop,
                next_hop: ids.get(at + 1).copied().unwrap_or(0),
                ..unseen::exchange(ids[at], wire)
            };
            let mut finished = Finished {
                request_id: String::new(),
                exchange,
                request: Content::Nowhere,
                response: Content::Nowhere,
            };
            if let Some(copies) = copies {
                copies.fill(&mut finished);
            }
            shared.outputs.push(Output::Completed(finished));
        }
    }
}
