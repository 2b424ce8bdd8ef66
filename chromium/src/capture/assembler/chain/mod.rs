//! Everything said under one request id: its hops, one after another.
//!
//! The facts arrive in any order. `advance` looks only at which are there, so the order does not
//! change the result.

mod response;
mod unannounced;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use proto::model::headers::State;
use proto::model::{Body, Exchange, Header, Side};

use super::body::{ResponseBody, Search, check_against_wire, judge_upload};
use super::copies::Copies;
use super::hop::{Extra, Hop, PageResponse};
use super::io::{BodySource, Clock, Content, EventOrigin, Finished, FormPost, Output, Query};
use super::{SharedState, describe, unseen};
use crate::capture::gaps::Gap;
use crate::capture::headers::{self, url_as_sent};
use crate::capture::netlog::Mode;
use crate::capture::protocol::{RequestWillBeSent, Response, Ticks};

/// After this long without its wire headers, a hop has the browser flush its log.
const FLUSH_AFTER: Duration = Duration::from_millis(20);
/// The browser reports the last facts of a hop within this time of its response or end, or never.
pub(super) const REPORT_TIMEOUT: Duration = Duration::from_millis(250);
/// A busy renderer reports its requests late, so the network service's word alone is not taken at once.
const UNANNOUNCED_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(super) struct Chain {
    pub request_id: String,
    pub origin: EventOrigin,
    pub loader_id: String,
    pub resource_type: String,
    pub first_seen: Instant,
    /// The hops that have not been completed yet.
    pub hops: VecDeque<Hop>,
    pub request_extras: VecDeque<Extra>,
    pub response_extras: VecDeque<Extra>,
    /// Goes to the last hop. A worker's session can report it before the page's reports the request.
    pub response: Option<PageResponse>,
    pub from_memory: bool,
    /// Whether it had messages before it had an exchange.
    pub lost_messages: bool,
    pub end: Option<End>,
    /// Since when, and why, its end cannot be expected to be reported.
    pub abandoned: Option<(Instant, &'static str)>,
    pub download: Option<Download>,
    /// The id under which the network service keeps the body, if it keeps this one.
    pub durable_id: Option<String>,
    pub upload: Search,
    pub body: ResponseBody,
    pub progress: response::Progress,
    pub deadline: Option<Instant>,
    /// Whether news from NetLog could move it on.
    pub wants_wire: bool,
    waiting_since: Option<Instant>,
    previous: Option<Finished>,
}

#[derive(Clone, Debug)]
pub(super) struct End {
    pub time: Ticks,
    pub seen: Instant,
    pub error: Option<String>,
    pub transfer_size: u64,
}

#[derive(Debug, Default)]
pub(super) struct Download {
    pub guid: String,
    /// When it ended, and whether it got everything.
    pub ended: Option<(Instant, bool)>,
    pub file: Option<PathBuf>,
}

impl Chain {
    pub(super) fn new(request_id: String, now: Instant) -> Self {
        Self {
            durable_id: Some(request_id.clone()),
            request_id,
            origin: EventOrigin::default(),
            loader_id: String::new(),
            resource_type: String::new(),
            first_seen: now,
            hops: VecDeque::new(),
            request_extras: VecDeque::new(),
            response_extras: VecDeque::new(),
            response: None,
            from_memory: false,
            lost_messages: false,
            end: None,
            abandoned: None,
            download: None,
            upload: Search::default(),
            body: ResponseBody::default(),
            progress: Default::default(),
            deadline: None,
            wants_wire: false,
            waiting_since: None,
            previous: None,
        }
    }

    pub(super) fn request(
        &mut self,
        event: RequestWillBeSent,
        origin: EventOrigin,
        shared: &mut SharedState,
        now: Instant,
    ) {
        let RequestWillBeSent {
            request,
            timestamp,
            redirect_response,
            ..
        } = event;
        match (self.hops.back_mut(), redirect_response) {
            (Some(previous), Some(response)) => {
                let has_extra = event.redirect_has_extra_info;
                previous.response = Some(PageResponse {
                    response,
                    has_extra,
                    from_memory: false,
                    time: timestamp,
                    seen: now,
                });
                previous.redirected = Some(timestamp);
            }
            // The browser and the renderer can both announce one request.
            (Some(_), None) => return,
            (None, _) => {
                let entries = request
                    .post_data_entries
                    .into_iter()
                    .map(|entry| entry.bytes.map(|bytes| bytes.0));
                let inline = entries.collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty());
                let content_type = Header::find(&request.headers.0, "content-type").unwrap_or_default();
                if let Some(boundary) = content_type.strip_prefix("multipart/form-data; boundary=")
                    && event.r#type == "Document"
                    && inline.is_none()
                {
                    self.upload.look_in([BodySource::Form(FormPost {
                        url: url_as_sent(request.url.clone()),
                        frame_id: event.frame_id,
                        boundary: boundary.to_owned(),
                        started: if timestamp > 0.0 {
                            timestamp
                        } else {
                            event.wall_time - shared.clock_offset
                        },
                    })]);
                }
                let source = inline.map_or(BodySource::PostData, |parts| BodySource::Inline(parts.concat()));
                self.upload.look_in(request.has_post_data.then_some(source));
                let session = self
                    .response
                    .as_ref()
                    .map_or(origin.session, |_| self.origin.session.clone());
                self.origin = EventOrigin {
                    session,
                    requester: origin.requester,
                };
                self.loader_id = event.loader_id;
            }
        }
        if self.resource_type.is_empty() {
            self.resource_type = event.r#type.to_ascii_lowercase();
        }
        self.announce(
            Hop {
                method: request.method,
                url: url_as_sent(request.url),
                page_headers: request.headers.0,
                has_upload: request.has_post_data,
                is_prefetch: self.resource_type == "prefetch",
                started: timestamp,
                wall_time: event.wall_time,
                initiator: event.initiator,
                ..Hop::default()
            },
            shared,
        );
    }

    pub(super) fn announce(&mut self, mut hop: Hop, shared: &mut SharedState) {
        if !shared.orphans.revive(&mut hop, &mut shared.wire) {
            hop.exchange_id = shared.next_id();
            shared
                .outputs
                .push(Output::Pending(self.label(describe::pending(&hop))));
        }
        self.hops.push_back(hop);
    }

    /// Does whatever the facts allow, and returns whether the last hop has been completed.
    pub(super) fn advance(&mut self, shared: &mut SharedState, clock: &mut Clock) -> bool {
        self.wants_wire = false;
        if self.hops.is_empty() {
            let since = self.abandoned.map(|(since, _)| since).or(clock.stopped);
            if !since.is_some_and(|since| clock.waited(since, REPORT_TIMEOUT))
                && !clock.waited(self.first_seen, UNANNOUNCED_TIMEOUT)
            {
                return false;
            }
            let hop = unannounced::reconstruct(self, shared);
            // A document that a page makes, such as a `srcdoc`, also has data without a request.
            // Its id is a loader's, which has no dot in it.
            let is_resource = self.request_id.contains('.');
            if self.lost_messages {
                shared.outputs.push(Output::Gap(Gap::EarlySocket));
            } else if hop.is_none() && is_resource && self.body.received > 0 && shared.netlog == Mode::Off {
                shared.outputs.push(Output::Gap(Gap::EarlyResponse));
            }
            let Some(hop) = hop else { return true };
            self.abandoned
                .get_or_insert((self.first_seen, "the page did not report this request"));
            self.announce(hop, shared);
        }
        if let Some((hop, mut page)) = self.hops.back_mut().and_then(|hop| Some((hop, self.response.take()?))) {
            page.from_memory |= self.from_memory;
            hop.response = Some(page);
        }
        if let Some(source) = self.upload.next(clock) {
            self.ask(source, shared);
        }
        let body = self.advance_response(shared, clock);
        while self.resolve_heads(shared, clock) && self.upload.is_idle() {
            if self.hops[0].redirected.is_some() {
                self.complete(None, shared);
            } else if let Some(body) = body.or_else(|| self.advance_response(shared, clock)) {
                if self.awaits_logged_bytes(&body.0, shared, clock) {
                    break;
                }
                self.complete(Some(body), shared);
                return true;
            } else {
                self.report_open_response(shared);
                break;
            }
        }
        false
    }

    pub(super) fn ask(&self, source: BodySource, shared: &mut SharedState) {
        let hop = if source.side() == Side::Request {
            self.hops.front()
        } else {
            self.hops.back()
        };
        let exchange_id = hop.map_or(0, |hop| hop.exchange_id);
        let query = Query {
            request_id: self.request_id.clone(),
            exchange_id,
            session: self.origin.session.clone(),
            source,
        };
        shared.outputs.push(Output::Query(query));
    }

    pub(super) fn label(&self, exchange: Exchange) -> Exchange {
        Exchange {
            resource_type: if self.resource_type.is_empty() {
                "other".into()
            } else {
                self.resource_type.clone()
            },
            requester: Some(self.origin.requester.clone()),
            previous_hop: self.previous.as_ref().map_or(0, |previous| previous.exchange.id),
            browser_internal: ["chrome:", "chrome-", "devtools:"]
                .iter()
                .any(|scheme| exchange.url().starts_with(scheme)),
            ..exchange
        }
    }

    /// Finds the first hop's wire headers, and returns whether there is nothing more to wait for.
    fn resolve_heads(&mut self, shared: &mut SharedState, clock: &mut Clock) -> bool {
        let hop = &self.hops[0];
        let is_over = self.end.is_some() || self.download.is_some() || self.progress.given_up.is_some();
        if hop.response.is_none() && !is_over {
            self.waiting_since = None;
            return false;
        }
        let since = *self.waiting_since.get_or_insert(clock.now);
        let overdue = since + REPORT_TIMEOUT <= clock.settled;
        let has_extras = self.pair_extras(shared);
        let ended = self.end.as_ref().map(|end| end.time);
        let hop = &mut self.hops[0];
        let seeks_wire = shared.netlog != Mode::Off && hop.wire.is_none() && hop.local_source().is_none();
        if seeks_wire && (has_extras || overdue) {
            hop.wire = hop.find_on_wire(&shared.wire, ended, overdue);
            hop.wire.inspect(|&key| shared.wire.claim(key));
        }
        let seeks_wire = seeks_wire && hop.wire.is_none();
        self.wants_wire |= seeks_wire;
        // A keepalive request outlives its page, and then only NetLog tells how it went.
        let still_open = |hop: &Hop| {
            hop.candidates(&shared.wire)
                .any(|(_, wire)| wire.end.is_none() && wire.response.is_none())
        };
        if seeks_wire && hop.response.is_none() && ended.is_none() && clock.stopped.is_none() && still_open(hop) {
            return false;
        }
        has_extras && !seeks_wire || clock.waited(since, FLUSH_AFTER) && clock.waited(since, REPORT_TIMEOUT)
    }

    /// Gives the first hop its extra info, and returns whether it has all that it will get.
    ///
    /// Extra info pairs with hops by position. The renderer hides some hops, such as the
    /// redirects of a worker's script: those are made up here from their extra info.
    fn pair_extras(&mut self, shared: &mut SharedState) -> bool {
        let hop = &mut self.hops[0];
        let page = hop.response.as_ref().map(|page| &page.response);
        let expects_none = if page.is_some() {
            !hop.announces_extras()
        } else {
            hop.local_source().is_some()
        };
        if hop.response_extra.is_some() || expects_none {
            return true;
        }
        let started = page
            .and_then(|page| page.timing)
            .map(|timing| timing.request_time)
            .filter(|&time| time > 0.0);
        let status = page.map(|page| page.status);
        if hop.request_extra.is_none() {
            hop.request_extra = self.request_extras.pop_front();
        }
        let Some(sent) = &hop.request_extra else { return false };
        let Some(answer) = self.response_extras.front() else {
            return false;
        };
        let is_hidden = match (sent.started, started) {
            (Some(sent), Some(started)) => sent < started - 1e-4,
            _ if answer.head.location().is_none() => false,
            _ => status.map_or(!self.request_extras.is_empty(), |status| status != answer.head.status),
        };
        // Without a response of its own, a redirect may be the hop's last word or a hidden hop.
        let undecided = !is_hidden
            && status.is_none()
            && answer.head.location().is_some()
            && !shared.is_overdue(self.waiting_since);
        if undecided {
            return false;
        }
        let answer = self.response_extras.pop_front();
        if !is_hidden {
            hop.response_extra = answer;
            return true;
        }
        let head = answer.as_ref().map(|answer| answer.head.clone()).unwrap_or_default();
        let response = Response {
            status: head.status,
            ..Response::default()
        };
        let hidden = Hop {
            exchange_id: shared.next_id(),
            amends: false,
            response: Some(PageResponse {
                response,
                has_extra: true,
                from_memory: false,
                time: 0.0,
                seen: self.first_seen,
            }),
            redirected: Some(0.0),
            response_extra: answer,
            ..hop.clone()
        };
        hop.request_extra = None;
        if let Some(next) = head
            .location()
            .and_then(|location| url::Url::parse(&hop.url).ok()?.join(location).ok())
        {
            hop.url = url_as_sent(next.into());
        }
        self.hops.push_front(hidden);
        true
    }

    /// Emits the first hop. `body` is absent for a redirect.
    fn complete(&mut self, body: Option<(Body, Content)>, shared: &mut SharedState) {
        let Some(hop) = self.hops.pop_front() else { return };
        self.waiting_since = None;
        // A login challenge, a retry, or a redirect that only NetLog saw.
        let mut hidden = hop
            .wire
            .map(|key| shared.wire.take_predecessors(key))
            .unwrap_or_default()
            .into_iter()
            .peekable();
        let mut id = if hidden.peek().is_some() { shared.next_id() } else { 0 };
        while let Some(wire) = hidden.next() {
            let next_hop = if hidden.peek().is_some() {
                shared.next_id()
            } else {
                hop.exchange_id
            };
            let copies = Copies::of(&wire, shared.netlog);
            let exchange = Exchange {
                next_hop,
                ..unseen::exchange(id, wire)
            };
            self.emit(exchange, hop.has_upload, Content::Nowhere, copies, false, shared);
            id = next_hop;
        }

        let wire = hop.wire.and_then(|key| shared.wire.take(key));
        let is_last = hop.redirected.is_none();
        let error = if is_last {
            self.error(&hop, wire.as_ref(), body.as_ref().map(|(body, _)| body))
        } else {
            None
        };
        let ended = hop.redirected.or(self
            .end
            .as_ref()
            .filter(|_| self.download.is_none())
            .map(|end| end.time));
        let has_upload = hop.has_upload || wire.as_ref().is_some_and(|wire| wire.job.has_upload);
        let amends = hop.amends;
        let copies = wire.as_ref().and_then(|wire| Copies::of(wire, shared.netlog));
        let mut exchange = describe::exchange(hop, wire, ended);
        exchange.error = error.unwrap_or_default();
        exchange.next_hop = self.hops.front().map_or(0, |next| next.exchange_id);
        let (body, content) = match body {
            _ if self.download.is_some() && exchange.response.is_none() => {
                let headers = headers::provisional(Vec::new(), "CDP does not show the headers of a download");
                exchange.response = Some(proto::model::Response {
                    headers: Some(headers),
                    ..Default::default()
                });
                body.unwrap_or_default()
            }
            Some((body, content)) if body.size > 0 || !unseen::is_bodiless(&exchange) => (body, content),
            _ => (unseen::unread_body(&exchange), Content::Nowhere),
        };
        let body = check_against_wire(body, &exchange);
        if let Some(response) = &mut exchange.response {
            response.body = Some(body);
            let reported = self.end.as_ref().filter(|_| is_last).map_or(0, |end| end.transfer_size);
            response.transfer_size = response.transfer_size.max(reported);
        }
        self.emit(exchange, has_upload, content, copies, amends, shared);
    }

    fn emit(
        &mut self,
        exchange: Exchange,
        has_upload: bool,
        response: Content,
        copies: Option<Copies>,
        amends: bool,
        shared: &mut SharedState,
    ) {
        let mut exchange = self.label(exchange);
        let sent = exchange.header_entries(Side::Request);
        let declared = headers::content_length(sent).filter(|_| !exchange.lacks_wire_headers());
        // CDP does not mention a streamed body, but these methods are sent without a length only if they have one.
        let has_upload = has_upload
            || matches!(exchange.method(), "POST" | "PUT")
                && exchange
                    .headers(Side::Request)
                    .is_some_and(|headers| headers.state() == State::Wire);
        let (body, request) = match declared {
            Some(0) => (None, Content::Nowhere),
            None if !has_upload => (None, Content::Nowhere),
            declared => {
                let (body, content) = judge_upload(&self.upload, declared);
                (Some(body), content)
            }
        };
        if let Some(request) = &mut exchange.request {
            request.body = body;
        }
        if let Some(mut previous) = self
            .previous
            .take()
            .filter(|previous| previous.exchange.next_hop != exchange.id)
        {
            previous.exchange.next_hop = exchange.id;
            shared.outputs.push(Output::Amended(previous));
        }
        let mut finished = Finished {
            request_id: self.request_id.clone(),
            exchange,
            request,
            response,
        };
        if let Some(copies) = copies {
            copies.fill(&mut finished);
        }
        self.previous = (finished.exchange.next_hop != 0).then(|| finished.clone());
        shared.outputs.push(if amends {
            Output::Amended(finished)
        } else {
            Output::Completed(finished)
        });
    }
}
