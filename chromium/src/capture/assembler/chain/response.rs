//! The last hop of a chain: when to stream its body, when it has ended, and where to look for it.

use std::time::{Duration, Instant};

use proto::model::body::State;
use proto::model::{Body, Exchange, Source};

use super::{Chain, REPORT_TIMEOUT};
use crate::capture::assembler::body::{Ending, forbids_body};
use crate::capture::assembler::handover::Handover;
use crate::capture::assembler::hop::Hop;
use crate::capture::assembler::io::{BodySource, Clock, Content, OpenRequest, Output, Phase};
use crate::capture::assembler::wire::WireHop;
use crate::capture::assembler::{ABORTED, STOPPED, SharedState, describe};
use crate::capture::headers;
use crate::capture::netlog::Mode;

/// A body of this size is streamed. Asking for it whole costs the browser more, and its buffers are bounded.
pub(super) const STREAM_FROM: u64 = 1 << 20;
/// A response that stays open this long is streamed: it may never end, or be aborted.
const STREAM_AFTER: Duration = Duration::from_millis(100);
/// A streamed body of unknown length is checked against the network service's copy up to this size.
const CHECKED_UP_TO: u64 = 1 << 20;
/// How often the network service is asked for a body whose end no renderer will report.
const POLL_EVERY: Duration = Duration::from_millis(200);
/// After a stop, how long a request may stay silent, how long a response of unknown length may,
/// and how long either may go on at all.
const STOP_SILENCE: Duration = Duration::from_secs(3);
const STOP_SILENCE_IF_ENDLESS: Duration = Duration::from_millis(300);
const STOP_LIMIT: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub(crate) struct Progress {
    /// Why its end is no longer waited for.
    pub given_up: Option<&'static str>,
    /// How much the page had got when the network service was last asked whether it has all.
    probed_at: Option<u64>,
    /// When it was last asked, if no renderer will report the end.
    polled: Option<Instant>,
    searching: bool,
    wire_end_wanted: Option<Instant>,
    reported_open: bool,
}

impl Chain {
    pub(crate) fn open_request(&self) -> Option<OpenRequest> {
        let hop = self.hops.back()?;
        let phase = match &hop.response {
            _ if self.download.is_some() => Phase::Receiving,
            None => Phase::Unanswered,
            Some(page)
                if matches!(
                    &*page.response.mime_type,
                    "text/event-stream" | "multipart/x-mixed-replace"
                ) =>
            {
                return None;
            }
            Some(page) if self.progress.reported_open && self.declared_length().is_none() => Phase::Open {
                last_data: self.body.last_data.unwrap_or(page.seen),
            },
            Some(_) if self.progress.probed_at == Some(self.body.received) => return None,
            Some(_) => Phase::Receiving,
        };
        Some(OpenRequest {
            request_id: self.request_id.clone(),
            url: hop.url.clone(),
            since: self.first_seen,
            phase,
            is_document: self.resource_type == "document",
        })
    }

    /// Moves the search for the body on, and returns the body once nothing more can be learnt.
    pub(super) fn advance_response(&mut self, shared: &mut SharedState, clock: &mut Clock) -> Option<(Body, Content)> {
        if self.hops.back().is_some_and(Hop::was_replaced) {
            return self.advance_replaced(shared, clock);
        }
        if !self.progress.searching {
            if self.awaits_network_copy() {
                self.end.take_if(|end| end.error.is_none());
            }
            if !self.has_ended(shared, clock) {
                self.watch_open_response(shared, clock);
                return None;
            }
            self.progress.searching = true;
            let sources = self.sources();
            self.body.search.look_in(sources);
        }
        if let Some(source) = self.body.search.next(clock) {
            self.ask(source, shared);
        }
        if !self.body.search.is_idle() {
            return None;
        }
        let hop = self.hops.back()?;
        if self.is_bodiless(hop) {
            return Some((Body::complete(0), Content::Nowhere));
        }
        let ending = self.ending(shared, clock)?;
        let charset = self
            .hops
            .back()?
            .response
            .as_ref()
            .map_or("", |page| &page.response.charset);
        Some(self.body.judge(
            &ending,
            self.declared_length(),
            charset.to_ascii_lowercase().starts_with("utf-16"),
        ))
    }

    /// The browser's copies are of what the rule gave the page, so only the rule's own copy is the server's.
    fn advance_replaced(&mut self, shared: &mut SharedState, clock: &mut Clock) -> Option<(Body, Content)> {
        if !std::mem::replace(&mut self.progress.searching, true) {
            self.body.search.look_in([BodySource::Rule]);
        }
        if let Some(source) = self.body.search.next(clock) {
            self.ask(source, shared);
        }
        let search = &self.body.search;
        match &search.found {
            _ if !search.is_idle() => None,
            Some((_, stored)) => Some(stored.describe(Body::complete(stored.extent.len))),
            None => Some((
                Body::unavailable(search.why_missing("a rule replaced it before it ended")),
                Content::Nowhere,
            )),
        }
    }

    /// Lets readers follow a body that is being streamed from its start.
    pub(super) fn report_open_response(&mut self, shared: &mut SharedState) {
        let Some(hop) = self.hops.front().filter(|hop| !hop.amends) else {
            return;
        };
        if self.progress.reported_open || self.progress.searching || self.body.streamed().is_none() {
            return;
        }
        self.progress.reported_open = true;
        let wire = hop.wire.and_then(|key| shared.wire.get(key)).cloned();
        let mut exchange = self.label(Exchange {
            in_flight: true,
            ..describe::exchange(hop.clone(), wire, None)
        });
        if let Some(response) = &mut exchange.response {
            response.body = Some(Body {
                state: State::Growing.into(),
                ..Body::default()
            });
        }
        shared.outputs.push(Output::Pending(exchange));
    }

    /// Whether NetLog may yet show more of a body that CDP has not given whole.
    pub(super) fn awaits_logged_bytes(&mut self, body: &Body, shared: &SharedState, clock: &mut Clock) -> bool {
        let wire = self.hops.front().and_then(|hop| shared.wire.get(hop.wire?));
        let Some(wire) = wire.filter(|wire| shared.netlog == Mode::Bytes && wire.end.is_none()) else {
            return false;
        };
        if !body.is_incomplete() {
            return false;
        }
        self.wants_wire = true;
        let since = *self.progress.wire_end_wanted.get_or_insert(clock.now);
        let grown = wire.grown.filter(|_| clock.stopped.is_none());
        !clock.waited(grown.map_or(since, |grown| grown.max(since)), REPORT_TIMEOUT)
    }

    pub(super) fn error(&self, hop: &Hop, wire: Option<&WireHop>, body: Option<&Body>) -> Option<String> {
        let on_wire = wire.and_then(|wire| wire.end.as_ref()).map(|end| end.error.clone());
        let is_whole =
            body.is_some_and(|body| body.state() == State::Complete) && (hop.response.is_some() || wire.is_some());
        match (&self.download, &self.end, self.progress.given_up) {
            (Some(download), ..) if download.ended.is_some_and(|(_, whole)| whole) => None,
            (Some(_), _, given_up) => Some(given_up.unwrap_or("the download was cancelled or failed").into()),
            // The page drops a response that it has no use for, such as a 204, by aborting it.
            (_, Some(end), _) => end.error.clone().filter(|error| error != ABORTED || !is_whole),
            (_, None, Some(given_up)) if !is_whole => on_wire.unwrap_or_else(|| Some(given_up.into())),
            (_, None, _) => on_wire.flatten().filter(|_| !is_whole),
        }
    }

    fn has_ended(&mut self, shared: &SharedState, clock: &mut Clock) -> bool {
        let Some(hop) = self.hops.back() else { return false };
        let ended = match (&self.download, &self.end) {
            (Some(download), _) => download
                .ended
                .is_some_and(|(at, _)| download.file.is_some() || clock.waited(at, REPORT_TIMEOUT)),
            // A navigation that turns into a download is reported as aborted.
            (None, Some(end)) if end.error.as_deref() == Some(ABORTED) && self.resource_type == "document" => {
                hop.response.is_none() || self.is_bodiless(hop) || clock.waited(end.seen, 4 * REPORT_TIMEOUT)
            }
            // A worker's session can report the end before the page's session reports the last hop.
            (None, Some(_)) => true,
            (None, None) if self.awaits_network_copy() => {
                let has_left_wire = hop
                    .wire
                    .and_then(|key| shared.wire.get(key))
                    .is_some_and(|wire| wire.end.is_some());
                let is_dropped = self.handover() == Handover::Dropped
                    && hop
                        .response
                        .as_ref()
                        .is_some_and(|page| clock.waited(page.seen, 4 * REPORT_TIMEOUT));
                self.body.search.found.is_some() || self.body.search.is_hopeless() || has_left_wire || is_dropped
            }
            (None, None) => {
                self.body.search.found.is_some() || hop.response.as_ref().is_some_and(|page| page.response.from_rule)
            }
        };
        if !ended && self.progress.given_up.is_none() {
            let abandoned = self.abandoned.filter(|_| self.download.is_none());
            let abandoned = abandoned
                .filter(|&(since, _)| clock.waited(since, REPORT_TIMEOUT))
                .map(|(_, why)| why);
            self.progress.given_up = abandoned.or_else(|| self.outlasted_stop(clock).then_some(STOPPED));
        }
        ended || self.progress.given_up.is_some()
    }

    fn outlasted_stop(&self, clock: &mut Clock) -> bool {
        let Some(stopped) = clock.stopped else { return false };
        let responded = self
            .hops
            .back()
            .and_then(|hop| hop.response.as_ref())
            .map(|page| page.seen);
        let last_heard = self.body.last_data.max(responded);
        match last_heard.filter(|_| self.declared_length().is_none() && self.download.is_none()) {
            Some(last_heard) => {
                clock.waited(last_heard, STOP_SILENCE_IF_ENDLESS) || clock.waited(stopped, STOP_SILENCE / 2)
            }
            None => {
                clock.waited(last_heard.unwrap_or(stopped).max(stopped), STOP_SILENCE)
                    || clock.waited(stopped, STOP_LIMIT)
            }
        }
    }

    fn watch_open_response(&mut self, shared: &mut SharedState, clock: &mut Clock) {
        let Some((hop, page)) = self.hops.back().and_then(|hop| Some((hop, hop.response.as_ref()?))) else {
            return;
        };
        if self.end.is_some() || self.download.is_some() {
            return;
        }
        let handover = self.handover();
        let quiet_since: Instant = self.body.last_data.unwrap_or(page.seen);
        let is_large = self.declared_length().unwrap_or(0).max(self.body.received) >= STREAM_FROM;
        // Only the renderer has what a service worker made up, and later only as decoded text
        // (third_party/blink/renderer/core/inspector/inspector_network_agent.cc).
        let at_once = is_large
            || page.response.mime_type == "text/event-stream"
            || hop.local_source() == Some(Source::ServiceWorker)
            || handover == Handover::EndsEarly;
        let may_stream = !self.body.stream_asked && matches!(handover, Handover::Faithful | Handover::EndsEarly);
        if may_stream && (at_once || clock.waited(page.seen, STREAM_AFTER)) {
            self.body.stream_asked = true;
            self.ask(BodySource::Stream, shared);
        }
        // A fetch that the page does not read never finishes, though the network service has all of it.
        let may_be_unread = self.resource_type == "fetch" && self.progress.probed_at != Some(self.body.received);
        if may_be_unread && self.body.search.is_idle() && clock.waited(quiet_since, REPORT_TIMEOUT) {
            self.progress.probed_at = Some(self.body.received);
            let sources = self.network_source();
            self.body.search.look_in(sources);
        }
        if self.awaits_network_copy()
            && self.body.search.is_idle()
            && self
                .progress
                .polled
                .is_none_or(|polled| clock.waited(polled, POLL_EVERY))
        {
            self.progress.polled = Some(clock.now);
            let sources = self.network_source();
            self.body.search.look_in(sources);
        }
        if let Some(source) = self.body.search.next(clock) {
            self.ask(source, shared);
        }
    }

    fn handover(&self) -> Handover {
        let page = self.hops.back().and_then(|hop| hop.response.as_ref());
        page.map_or(Handover::Faithful, |page| {
            Handover::of(&self.resource_type, &page.response)
        })
    }

    /// Whether only the network service can tell when the response has ended.
    fn awaits_network_copy(&self) -> bool {
        self.handover() != Handover::Faithful
            && self.download.is_none()
            && self.network_source().is_some()
            && self.hops.back().is_some_and(|hop| !self.is_bodiless(hop))
    }

    /// Where to look for the body of a response that has ended, best first.
    fn sources(&mut self) -> Vec<BodySource> {
        let Some(hop) = self.hops.back().filter(|hop| !self.is_bodiless(hop)) else {
            return Vec::new();
        };
        if let Some(download) = &self.download {
            return download
                .file
                .clone()
                .map(BodySource::DownloadedFile)
                .into_iter()
                .chain(self.network_source())
                .collect();
        }
        let Some(page) = &hop.response else {
            return self
                .network_source()
                .into_iter()
                .filter(|_| self.end.as_ref().is_none_or(|end| end.error.is_none()))
                .collect();
        };
        if page.response.from_rule {
            return vec![BodySource::Rule];
        }
        if self.handover() != Handover::Faithful {
            return self.network_source().into_iter().collect();
        }
        let delivered = self.end.as_ref().is_some_and(|end| end.error.is_none());
        match self.body.streamed().filter(|&size| size > 0) {
            Some(size) if self.declared_length() == Some(size) || delivered && size > CHECKED_UP_TO => Vec::new(),
            Some(_) => self.network_source().into_iter().collect(),
            None => {
                // Under this id, the renderer's place gives the preloaded response, used or not.
                let is_shadowed = self.durable_id.is_none()
                    && page.response.from_service_worker
                    && page.response.service_worker_response_source != "network";
                let in_renderer = match delivered {
                    true => (!is_shadowed).then_some(BodySource::Renderer),
                    false => (!self.body.stream_asked && self.body.received > 0).then_some(BodySource::Stream),
                };
                self.network_source().into_iter().chain(in_renderer).collect()
            }
        }
    }

    fn network_source(&self) -> Option<BodySource> {
        let passed_through = matches!(self.hops.back()?.local_source(), None | Some(Source::DiskCache));
        self.durable_id
            .clone()
            .filter(|_| passed_through)
            .map(BodySource::Network)
    }

    /// `None` while NetLog may still tell.
    fn ending(&mut self, shared: &SharedState, clock: &mut Clock) -> Option<Ending> {
        let error = self.end.as_ref().and_then(|end| end.error.as_deref());
        let cut = match (&self.download, error) {
            _ if matches!(self.body.search.found, Some((BodySource::Rule, _))) => return Some(Ending::Received),
            (Some(download), _) if download.ended.is_some_and(|(_, whole)| whole) => return Some(Ending::Received),
            (Some(_), _) => return Some(Ending::Cut("the download did not finish".into())),
            (None, None) if self.end.is_some() => return Some(Ending::Delivered),
            (None, Some(ABORTED)) => Ending::Cut("the page stopped reading it, or was not allowed to".into()),
            (None, Some(error)) => return Some(Ending::Cut(format!("the request failed: {error}"))),
            // A copy of a body that was cut off looks like any other. The cache gives only whole ones.
            (None, None) if self.awaits_network_copy() && self.hops.back()?.local_source().is_none() => {
                let unsure = match self.body.search.found {
                    Some(_) => "the browser does not say whether it got all of it",
                    None => "the browser stopped reading it, and kept no copy",
                };
                Ending::Cut(self.progress.given_up.unwrap_or(unsure).into())
            }
            (None, None) => self
                .progress
                .given_up
                .map_or(Ending::Received, |why| Ending::Cut(why.into())),
        };
        let found = self.body.search.found.as_ref().map(|(_, stored)| stored.extent.len);
        let hop = self.hops.back()?;
        if shared.netlog == Mode::Off
            || found.is_none()
            || found == self.declared_length()
            || hop.local_source().is_some()
        {
            return Some(cut);
        }
        // The network service also keeps what it got of a response that was cut short.
        match hop.wire.and_then(|key| shared.wire.get(key)?.end.as_ref()) {
            Some(end) => Some(end.error.as_ref().map_or(Ending::Received, |error| {
                Ending::Cut(format!("the request failed: {error}"))
            })),
            None => {
                self.wants_wire = true;
                let since = *self.progress.wire_end_wanted.get_or_insert(clock.now);
                clock.waited(since, REPORT_TIMEOUT).then_some(cut)
            }
        }
    }

    fn declared_length(&self) -> Option<u64> {
        let hop = self.hops.back()?;
        // A service worker's headers can say anything.
        let page = hop
            .response
            .as_ref()
            .filter(|page| !page.response.from_service_worker)?;
        headers::decoded_length(&page.response.headers.0)
    }

    fn is_bodiless(&self, hop: &Hop) -> bool {
        let empty = self.declared_length() == Some(0);
        hop.response
            .as_ref()
            .is_some_and(|page| empty || forbids_body(&hop.method, page.response.status))
    }
}
