//! Assembles exchanges from the events of both taps. It does no I/O and reads no clock.

mod body;
mod chain;
mod copies;
mod describe;
mod handover;
mod hop;
mod io;
mod orphans;
#[cfg(test)]
mod tests;
mod unseen;
mod wire;

use std::collections::HashMap;
use std::time::Instant;

use proto::model::Side;
use util::recent::RecentMap;

use self::chain::{Chain, Download, End, REPORT_TIMEOUT};
pub use self::describe::timestamp;
use self::hop::{Hop, PageResponse};
use self::io::Clock;
pub use self::io::{
    Answer, BodySource, Content, EventOrigin, Finished, FormPost, Input, OpenRequest, Output, Phase, Query, Scope,
    Stored, WireKey,
};
use super::netlog::{Mode, RequestEvent};
use super::protocol::{self, Ticks};

const ABORTED: &str = "net::ERR_ABORTED";
const STOPPED: &str = "the recording stopped first";
/// Request ids are remembered for this many completions, and then as many again, to ignore late events.
const CLOSED_GENERATION: usize = 4096;

pub struct Assembler {
    chains: HashMap<String, Chain>,
    closed: RecentMap<String, ()>,
    /// A service worker's navigation preload has a request id of its own, but its extra info
    /// comes under the navigation's. This maps the latter to the former, for each side.
    preloads: [HashMap<String, String>; 2],
    shared: SharedState,
    stopped: Option<Instant>,
    orphan_deadline: Option<Instant>,
}

/// What all chains share.
struct SharedState {
    netlog: Mode,
    wire: wire::WireLog,
    orphans: orphans::Orphans,
    outputs: Vec<Output>,
    last_id: u64,
    settled: Instant,
    /// Seconds from 1970 to the zero of `Ticks`.
    clock_offset: f64,
}

impl SharedState {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn is_overdue(&self, since: Option<Instant>) -> bool {
        since.is_some_and(|since| since + REPORT_TIMEOUT <= self.settled)
    }

    fn wall_time(&self, ticks: Ticks) -> f64 {
        ticks + self.clock_offset
    }
}

impl Assembler {
    pub fn new(netlog: Mode, now: Instant) -> Self {
        let (wire, orphans, outputs) = Default::default();
        Self {
            chains: HashMap::new(),
            closed: RecentMap::new(CLOSED_GENERATION),
            preloads: Default::default(),
            shared: SharedState {
                netlog,
                wire,
                orphans,
                outputs,
                last_id: 0,
                settled: now,
                clock_offset: 0.0,
            },
            stopped: None,
            orphan_deadline: None,
        }
    }

    pub fn input(&mut self, input: Input, now: Instant) {
        let request_id = self.route(&input);
        if !self.chains.contains_key(&request_id) {
            let opens = !matches!(input, Input::Answer { .. } | Input::DownloadEnded(_));
            if !opens || self.stopped.is_some() || self.closed.get(&request_id).is_some() {
                return;
            }
            self.chains
                .insert(request_id.clone(), Chain::new(request_id.clone(), now));
        }
        let preloaded = if let Input::Request(event, _) = &input {
            self.link_preload(event)
        } else {
            None
        };
        let Some(chain) = self.chains.get_mut(&request_id) else {
            return;
        };
        let shared = &mut self.shared;
        let mut grown = None;
        match input {
            Input::Request(event, origin) => {
                if event.timestamp > 0.0 {
                    shared.clock_offset = event.wall_time - event.timestamp;
                }
                chain.durable_id = preloaded.or(chain.durable_id.take());
                chain.request(event, origin, shared, now);
            }
            Input::RequestExtra(info, origin) => {
                let extra = hop::Extra::from(info);
                if chain.hops.is_empty() && chain.response.is_none() {
                    chain.origin = origin;
                }
                // A request that is sent again on a new connection repeats its extra info.
                let known = chain
                    .hops
                    .iter()
                    .filter_map(|hop| hop.request_extra.as_ref())
                    .chain(&chain.request_extras);
                if known
                    .last()
                    .is_none_or(|last| last.started.is_none() || last.started != extra.started)
                {
                    chain.request_extras.push_back(extra);
                }
            }
            Input::Response(event, origin) => {
                let protocol::ResponseReceived {
                    response,
                    has_extra_info: has_extra,
                    timestamp: time,
                    ..
                } = event;
                chain.response = Some(PageResponse {
                    response,
                    has_extra,
                    from_memory: false,
                    time,
                    seen: now,
                });
                if chain.resource_type.is_empty() || chain.resource_type == "other" {
                    chain.resource_type = event.r#type.to_ascii_lowercase();
                }
                chain.origin = if chain.hops.is_empty() {
                    origin
                } else {
                    EventOrigin {
                        session: origin.session,
                        ..chain.origin.clone()
                    }
                };
            }
            Input::ResponseExtra(info) => chain.response_extras.push_back(info.into()),
            Input::ServedFromMemory { .. } => chain.from_memory = true,
            Input::Data(event) => grown = chain.body.data(event.data_length, event.data.map(|data| data.0), now),
            Input::StrayMessage { .. } => chain.lost_messages = true,
            Input::Ended(event) => {
                let transfer_size = event.encoded_data_length as u64;
                chain.end.get_or_insert(End {
                    time: event.timestamp,
                    seen: now,
                    transfer_size,
                    error: error_text(event),
                });
            }
            Input::DownloadBegan(download, origin) => {
                chain.download.get_or_insert(Download {
                    guid: download.guid,
                    ..Download::default()
                });
                if chain.hops.is_empty() {
                    chain.origin = origin;
                    chain.durable_id = None;
                    chain.resource_type = "download".into();
                    let wall_time = download.wall_time;
                    chain.announce(
                        Hop {
                            method: "GET".into(),
                            url: download.url,
                            wall_time,
                            ..Hop::default()
                        },
                        shared,
                    );
                }
            }
            Input::DownloadEnded(event) => {
                if let Some(download) = &mut chain.download {
                    download.ended.get_or_insert((now, event.state == "completed"));
                    download.file = event.file_path.or(download.file.take());
                }
            }
            Input::Answer { source, answer, .. } if source.side() == Side::Request => {
                chain.upload.answer(source, answer)
            }
            Input::Answer { source, answer, .. } => grown = chain.body.answer(source, answer),
        }
        if let Some((bytes, hop)) = grown.zip(chain.hops.back()) {
            shared.outputs.push(Output::Grow {
                exchange_id: hop.exchange_id,
                bytes,
            });
        }
        self.advance(&request_id, now);
    }

    /// Passes over whatever else is said of a request that is not in flight.
    pub fn ignore(&mut self, request_id: String) {
        self.closed.insert(request_id, ());
    }

    /// Takes NetLog's next events.
    pub fn wire(&mut self, events: impl IntoIterator<Item = RequestEvent>, now: Instant) {
        let mut any = false;
        for event in events {
            self.shared.outputs.extend(self.shared.wire.apply(event, now));
            any = true;
        }
        if any {
            self.advance_all(now, |chain| chain.wants_wire);
            self.orphan_deadline.get_or_insert(now + REPORT_TIMEOUT);
        }
    }

    /// NetLog will say no more of the hops that are open.
    pub fn wire_lost(&mut self, reason: &str, now: Instant) {
        self.shared.wire.cut_off(reason, now);
        self.orphan_deadline.get_or_insert(now);
    }

    pub fn gone(&mut self, scope: Scope, reason: &'static str, now: Instant) {
        for chain in self.chains.values_mut() {
            let in_frame = |id: &str| chain.origin.requester.frame_id == id;
            let is_navigation =
                || chain.resource_type == "document" && chain.hops.back().is_some_and(|hop| hop.response.is_none());
            let is_gone = match scope {
                // A navigation goes on in the frame's next process.
                Scope::Target(session) => chain.origin.session == *session && !is_navigation(),
                Scope::Frame(frame_id) => in_frame(frame_id),
                Scope::Document {
                    frame_id,
                    new_loader_id,
                    whole,
                } => {
                    let inside =
                        whole.is_some_and(|session| chain.origin.session == *session) && !chain.hops.is_empty();
                    let is_next_page = in_frame(frame_id) && is_navigation() || chain.loader_id == new_loader_id;
                    (in_frame(frame_id) || inside) && !is_next_page
                }
                Scope::Page(page_id) => chain.origin.requester.page_id == page_id,
            };
            if is_gone {
                chain.abandoned.get_or_insert((now, reason));
            }
        }
        self.advance_all(now, |chain| chain.abandoned.is_some_and(|(since, _)| since == now));
    }

    /// The moment after which `settle` should be called.
    pub fn deadline(&self) -> Option<Instant> {
        self.chains
            .values()
            .filter_map(|chain| chain.deadline)
            .chain(self.orphan_deadline)
            .min()
    }

    /// Says that everything that the browser knew at `settled` has been given to the assembler.
    pub fn settle(&mut self, settled: Instant, now: Instant) {
        self.shared.settled = settled;
        self.advance_all(now, |chain| chain.deadline.is_some_and(|deadline| deadline <= settled));
        let mut clock = self.clock(now);
        orphans::report(&mut self.shared, &self.chains, &mut clock);
        self.orphan_deadline = clock.deadline;
    }

    /// Takes no new requests, and gives those in flight a little time to end.
    pub fn stop(&mut self, now: Instant) {
        self.stopped.get_or_insert(now);
        self.advance_all(now, |_| true);
    }

    /// Completes everything with what is known. No query is answered after this.
    pub fn finish(&mut self, reason: &'static str, now: Instant) {
        self.shared.wire.cut_off(reason, now);
        self.stopped.get_or_insert(now);
        for chain in self.chains.values_mut() {
            chain.abandoned.get_or_insert((now, reason));
            for search in [&mut chain.upload, &mut chain.body.search] {
                search.withheld.get_or_insert_with(|| reason.to_owned());
            }
        }
        self.shared.settled = now + std::time::Duration::from_secs(3600);
        self.advance_all(now, |_| true);
        let keys = self.shared.wire.unclaimed().map(|(key, _)| key).collect();
        let clock = self.clock(now);
        orphans::emit(keys, &mut self.shared, &clock);
    }

    pub fn take_outputs(&mut self) -> Vec<Output> {
        std::mem::take(&mut self.shared.outputs)
    }

    pub fn holds(&self, key: WireKey) -> bool {
        self.shared.wire.get(key).is_some()
    }

    /// The id for an exchange that is made elsewhere.
    pub fn next_id(&mut self) -> u64 {
        self.shared.next_id()
    }

    pub fn in_flight(&self) -> usize {
        self.chains.len()
    }

    /// `is_wanted` is asked about the id of each request's page.
    pub fn open_requests(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<OpenRequest> {
        let chains = self
            .chains
            .values()
            .filter(|chain| is_wanted(&chain.origin.requester.page_id));
        chains.filter_map(Chain::open_request).collect()
    }

    /// The exchange of a request's last hop, while that is in flight.
    pub fn exchange_id(&self, request_id: &str) -> Option<u64> {
        Some(self.chains.get(request_id)?.hops.back()?.exchange_id)
    }

    pub fn wall_time(&self, ticks: Ticks) -> f64 {
        self.shared.wall_time(ticks)
    }

    /// Whether a download that is in flight may still be asked for in this file.
    pub fn needs_file(&self, path: &std::path::Path) -> bool {
        let mut downloads = self.chains.values().filter_map(|chain| chain.download.as_ref());
        downloads.any(|download| download.file.as_deref() == Some(path))
    }

    /// The id of the chain that an input belongs to.
    fn route(&mut self, input: &Input) -> String {
        let of_download = |guid: &String| {
            self.chains
                .values()
                .find(|chain| chain.download.as_ref().is_some_and(|d| d.guid == *guid))
        };
        match input {
            Input::Request(event, _) => event.request_id.clone(),
            Input::Response(event, _) => event.request_id.clone(),
            Input::RequestExtra(info, _) | Input::ResponseExtra(info) => {
                let preloads = &mut self.preloads[usize::from(matches!(input, Input::ResponseExtra(_)))];
                preloads
                    .remove(&info.request_id)
                    .unwrap_or_else(|| info.request_id.clone())
            }
            Input::Data(event) => event.request_id.clone(),
            Input::Ended(event) => event.request_id.clone(),
            Input::ServedFromMemory { request_id }
            | Input::StrayMessage { request_id }
            | Input::Answer { request_id, .. } => request_id.clone(),
            Input::DownloadBegan(download, _) | Input::DownloadEnded(download) => {
                let navigations = self
                    .chains
                    .values()
                    .filter(|chain| chain.download.is_none() && chain.resource_type == "document");
                let mut navigations =
                    navigations.filter(|chain| chain.hops.back().is_some_and(|hop| hop.url == download.url));
                let chain = of_download(&download.guid).or_else(|| navigations.next());
                chain.map_or(&download.guid, |chain| &chain.request_id).clone()
            }
        }
    }

    /// If the request is a navigation preload, returns the id of its navigation.
    fn link_preload(&mut self, event: &protocol::RequestWillBeSent) -> Option<String> {
        event.request_id.starts_with("preload-").then_some(())?;
        let navigation = self.chains.values_mut().find(|chain| {
            let is_waiting = chain
                .hops
                .back()
                .is_some_and(|hop| hop.url == event.request.url && hop.response.is_none());
            is_waiting && chain.resource_type == "document" && chain.durable_id.is_some()
        })?;
        for preloads in &mut self.preloads {
            preloads.insert(navigation.request_id.clone(), event.request_id.clone());
        }
        navigation.durable_id.take()
    }

    fn clock(&self, now: Instant) -> Clock {
        Clock {
            now,
            settled: self.shared.settled,
            stopped: self.stopped,
            deadline: None,
        }
    }

    fn advance_all(&mut self, now: Instant, is_due: impl Fn(&Chain) -> bool) {
        let due = self.chains.values().filter(|chain| is_due(chain));
        let mut due: Vec<_> = due
            .map(|chain| (chain.hops.front().map(|hop| hop.exchange_id), chain.request_id.clone()))
            .collect();
        due.sort();
        due.iter().for_each(|(_, request_id)| self.advance(request_id, now));
    }

    fn advance(&mut self, request_id: &str, now: Instant) {
        let mut clock = self.clock(now);
        let Some(chain) = self.chains.get_mut(request_id) else {
            return;
        };
        let is_done = chain.advance(&mut self.shared, &mut clock);
        chain.deadline = clock.deadline;
        if let Some((request_id, _)) = is_done.then(|| self.chains.remove_entry(request_id)).flatten() {
            self.preloads
                .iter_mut()
                .for_each(|preloads| preloads.retain(|_, preload| *preload != request_id));
            self.ignore(request_id);
        }
    }
}

fn error_text(event: protocol::LoadingEnded) -> Option<String> {
    let cors = event
        .cors_error_status
        .map(|status| format!("CORS: {}", status.cors_error));
    let blocked = (!event.blocked_reason.is_empty()).then(|| format!("blocked: {}", event.blocked_reason));
    match (event.error_text, cors.or(blocked)) {
        (text, Some(detail)) if text.is_empty() => Some(detail),
        (text, Some(detail)) => Some(format!("{text} ({detail})")),
        (text, None) => Some(text).filter(|text| !text.is_empty()),
    }
}
