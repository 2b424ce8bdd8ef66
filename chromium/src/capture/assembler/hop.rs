//! One hop as CDP tells it, and the search for its counterpart on the wire.

use std::time::Instant;

use proto::model::{Header, Source};

use super::io::WireKey;
use super::wire::{WireHop, WireLog};
use crate::capture::headers::{self, ResponseHead};
use crate::capture::protocol::{ExtraInfo, Initiator, Response, Ticks};

/// NetLog rounds to milliseconds, and notes a start a little after the moment that CDP gives.
pub(super) const CLOCK_SLACK: Ticks = 0.003;
/// How much later still, when the network thread loses the processor in between.
pub(super) const START_DELAY: Ticks = 0.05;

#[derive(Clone, Debug, Default)]
pub(super) struct Hop {
    pub exchange_id: u64,
    /// Whether that exchange has been completed before, from NetLog alone.
    pub amends: bool,
    pub method: String,
    pub url: String,
    pub page_headers: Vec<Header>,
    pub has_upload: bool,
    /// Its response is said to be from the prefetch cache, though it is what fills that.
    pub is_prefetch: bool,
    /// 0 where the browser does not say.
    pub started: Ticks,
    pub wall_time: f64,
    pub initiator: Initiator,
    pub response: Option<PageResponse>,
    /// When the next hop began.
    pub redirected: Option<Ticks>,
    pub request_extra: Option<Extra>,
    pub response_extra: Option<Extra>,
    pub wire: Option<WireKey>,
}

/// A response as the page got it.
#[derive(Clone, Debug)]
pub(super) struct PageResponse {
    pub response: Response,
    pub has_extra: bool,
    pub from_memory: bool,
    pub time: Ticks,
    pub seen: Instant,
}

/// The network service's view of one head.
#[derive(Clone, Debug)]
pub(super) struct Extra {
    pub head: ResponseHead,
    pub wire_order: bool,
    /// When the network service started the hop.
    pub started: Option<Ticks>,
}

impl From<ExtraInfo> for Extra {
    fn from(info: ExtraInfo) -> Self {
        let started = info
            .connect_timing
            .map(|timing| timing.request_time)
            .filter(|&time| time > 0.0);
        // The text has the wire's order, but not its bytes unless it is ASCII.
        let text =
            (info.headers_text.is_ascii() && !info.headers_text.contains("\n ") && !info.headers_text.contains("\n\t"))
                .then(|| ResponseHead::parse(info.headers_text.lines()))
                .filter(|head| head.status == info.status_code && head.status != 0);
        let wire_order = text.is_some();
        let head = text.unwrap_or_else(|| {
            let mut headers = info.headers.0;
            headers.retain(|header| header.name != ":status");
            ResponseHead {
                status: info.status_code,
                status_text: String::new(),
                headers,
            }
        });
        Self {
            head,
            wire_order,
            started,
        }
    }
}

impl Hop {
    /// Who answered, if it was not the network.
    pub(super) fn local_source(&self) -> Option<Source> {
        let page = self.response.as_ref();
        match page.map(|page| (page, &page.response)) {
            _ if !headers::is_network_url(&self.url) => Some(Source::Browser),
            Some((_, response)) if response.from_rule => Some(Source::Rule),
            Some((page, _)) if page.from_memory => Some(Source::MemoryCache),
            Some((_, response)) if response.from_service_worker => Some(Source::ServiceWorker),
            Some((_, response)) if response.from_prefetch_cache && !self.is_prefetch => Some(Source::PrefetchCache),
            Some((_, response)) if Header::find(&response.headers.0, "non-authoritative-reason").is_some() => {
                Some(Source::Browser)
            }
            Some((page, response)) if response.from_disk_cache && !page.has_extra => Some(Source::DiskCache),
            _ => None,
        }
    }

    /// Whether extra info is on its way. A copy from a cache repeats the original's promise.
    pub(super) fn announces_extras(&self) -> bool {
        let is_copy = matches!(
            self.local_source(),
            Some(Source::MemoryCache | Source::PrefetchCache | Source::ServiceWorker | Source::Rule)
        );
        self.response.as_ref().is_some_and(|page| page.has_extra) && !is_copy || self.was_replaced()
    }

    /// Whether the server answered, but a rule gave the page another response.
    pub(super) fn was_replaced(&self) -> bool {
        self.response
            .as_ref()
            .is_some_and(|page| page.response.replaced_by_rule)
    }

    pub(super) fn network_start(&self) -> Option<Ticks> {
        let timing = self.response.as_ref().and_then(|page| page.response.timing);
        let from_timing = timing.map(|timing| timing.request_time).filter(|&time| time > 0.0);
        from_timing.or(self.request_extra.as_ref().and_then(|extra| extra.started))
    }

    /// The hop on the wire that this one is. NetLog has no request ids, so among equal requests
    /// the heads and the start time decide. `ended` is when the page gave up on it, if it did.
    /// Once `overdue`, the nearest candidate is better than reporting the hop twice.
    pub(super) fn find_on_wire(&self, wire: &WireLog, ended: Option<Ticks>, overdue: bool) -> Option<WireKey> {
        let start = self.network_start();
        let distance = |hop: &WireHop| (hop.started - start.unwrap_or(self.started)).abs();
        let on_time = |hop: &WireHop| start.is_none() || distance(hop) < START_DELAY;
        let was_answered = self.response.is_some() && !self.is_refused_socket() || self.response_extra.is_some();
        let was_sent = self.response.is_some() || self.response_extra.is_some() || self.request_extra.is_some();
        let fits = |hop: &WireHop| match was_sent {
            true => (hop.response.is_some() || hop.end.is_some() && !was_answered) && on_time(hop) && self.agrees(hop),
            // Perhaps it never left, and the candidate belongs to a second attempt by the page.
            false => {
                overdue
                    && (hop.end.is_some() || ended.is_some())
                    && ended.is_none_or(|end| hop.started <= end + START_DELAY)
                    && self.agrees(hop)
            }
        };
        let plausible = |hop: &WireHop| {
            overdue && was_sent && hop.response.is_some() == was_answered && (on_time(hop) || self.agrees(hop))
        };
        // A network service that crashes takes the last lines of one tap or the other with it.
        let interrupted = |hop: &WireHop| overdue && start.is_some() && on_time(hop) && self.request_agrees(hop);
        let nearest = |wanted: &dyn Fn(&WireHop) -> bool| {
            let candidates = self.candidates(wire).filter(|(_, hop)| wanted(hop));
            candidates
                .min_by(|(a_key, a), (b_key, b)| distance(a).total_cmp(&distance(b)).then(a_key.cmp(b_key)))
                .map(|(key, _)| key)
        };
        nearest(&|hop| !hop.retried && fits(hop))
            .or_else(|| nearest(&plausible))
            .or_else(|| nearest(&interrupted))
    }

    pub(super) fn candidates<'a>(&'a self, wire: &'a WireLog) -> impl Iterator<Item = (WireKey, &'a WireHop)> {
        let earliest = self.network_start().unwrap_or(self.started) - CLOCK_SLACK;
        wire.unclaimed_for(&self.url)
            .filter(move |(_, hop)| hop.job.method == self.method && hop.started >= earliest)
    }

    fn is_refused_socket(&self) -> bool {
        self.url.starts_with("ws") && self.response.as_ref().is_some_and(|page| page.response.status != 101)
    }

    fn request_agrees(&self, wire: &WireHop) -> bool {
        let sent = wire.request.as_ref().map_or(&[][..], |(_, headers)| headers);
        headers::agree(
            self.request_extra
                .as_ref()
                .map_or(&self.page_headers, |extra| &extra.head.headers),
            sent,
        )
    }

    fn agrees(&self, wire: &WireHop) -> bool {
        let same_head = |status: u32, view: &[Header]| {
            // After a 304 the page sees the cached status, and cached headers updated by the new ones.
            wire.response.as_ref().is_some_and(|(_, head)| {
                head.status == status && headers::agree(view, &head.headers)
                    || head.status == 304 && self.response_extra.is_none()
            })
        };
        self.request_agrees(wire)
            && match (&self.response_extra, &self.response) {
                (Some(extra), _) => same_head(extra.head.status, &extra.head.headers),
                (None, Some(page)) => {
                    self.is_refused_socket() || same_head(page.response.status, &page.response.headers.0)
                }
                (None, None) => true,
            }
    }
}
