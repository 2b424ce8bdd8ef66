//! What rules have done to requests, until their exchanges are completed.

use std::sync::{Mutex, OnceLock};
use std::time::SystemTime;

use bytes::Bytes;
use proto::model::{Exchange, Miss, Request};
use util::recent::RecentMap;
use util::sync::Lock;

use super::assembler::Input;
use super::headers::{BLOCKED_SOCKET, provisional, url_as_sent};
use super::protocol::Response;
use super::rebuilt_forms::RebuiltForms;

/// Some paused requests never become exchanges, so old notes are dropped, a generation at a time.
const GENERATION: usize = 4096;

#[derive(Clone, Debug, Default)]
pub(crate) struct RuleOutcome {
    pub url: String,
    pub rules: Vec<String>,
    /// The body with which a rule answered.
    pub answer: Option<Bytes>,
    pub missed: Option<Missed>,
    /// Present if the server answered, but a rule gave the page another response in its place.
    pub replaced: Option<Replaced>,
}

#[derive(Clone, Debug)]
pub(crate) struct Replaced {
    /// Absent if it was not read to its end.
    server_body: Option<Bytes>,
}

/// A replay's miss, with what it takes to make an exchange of it if the browser never shows one.
#[derive(Clone, Debug)]
pub(crate) struct Missed {
    miss: Miss,
    method: String,
    time: SystemTime,
}

impl Missed {
    pub(crate) fn now(method: &str, miss: Miss) -> Self {
        Self {
            miss,
            method: method.to_owned(),
            time: SystemTime::now(),
        }
    }
}

impl RuleOutcome {
    /// A miss that was passed on has crossed the wire, and so has an exchange of its own.
    fn into_failed_exchange(self) -> Option<Exchange> {
        let Missed { miss, method, time } = self.missed.filter(|missed| !missed.miss.passed)?;
        let headers = Some(provisional(Vec::new(), "the browser does not show this request"));
        Some(Exchange {
            start_time: Some(time.into()),
            request: Some(Request {
                method,
                url: self.url,
                headers,
                body: None,
            }),
            error: "net::ERR_INTERNET_DISCONNECTED".into(),
            resource_type: "other".into(),
            rules: self.rules,
            miss: Some(miss),
            ..Exchange::default()
        })
    }
}

type SocketJudge = Box<dyn Fn(&Exchange) -> Option<Miss> + Send + Sync>;

pub(crate) struct RuleOutcomes {
    /// By request id, which is empty for requests that only NetLog sees.
    notes: Mutex<RecentMap<String, Vec<RuleOutcome>>>,
    /// The misses among the notes that have been dropped, up to a generation of them.
    unshown: Mutex<Vec<Exchange>>,
    socket_judge: OnceLock<SocketJudge>,
    pub forms: RebuiltForms,
}

impl Default for RuleOutcomes {
    fn default() -> Self {
        Self {
            notes: Mutex::new(RecentMap::new(GENERATION)),
            unshown: Mutex::default(),
            socket_judge: OnceLock::new(),
            forms: RebuiltForms::default(),
        }
    }
}

impl RuleOutcomes {
    /// No WebSocket is paused, so the rules are asked afterwards whether it was a replay's miss.
    pub(crate) fn judge_sockets_with(&self, judge: impl Fn(&Exchange) -> Option<Miss> + Send + Sync + 'static) {
        self.socket_judge.get_or_init(|| Box::new(judge));
    }

    pub(crate) fn note(&self, request_id: &str, outcome: RuleOutcome) {
        let mut notes = self.notes.locked();
        let mut hops = notes.remove(request_id).unwrap_or_default();
        hops.drain(..hops.len().saturating_sub(GENERATION));
        hops.push(outcome);
        let forgotten = notes.insert(request_id.to_owned(), hops);
        self.keep_misses(forgotten.into_values().flatten());
    }

    /// Adds to the note of a request's latest hop to `url`.
    pub(crate) fn note_replaced(&self, request_id: &str, url: &str, server_body: Option<Bytes>) {
        self.with_latest(request_id, Some(url), |outcome| {
            outcome.replaced = Some(Replaced { server_body })
        });
    }

    /// The body that the rules hold for a request's latest hop: their answer, or the server's that they replaced.
    pub(super) fn body(&self, request_id: &str) -> Option<Bytes> {
        let body = |outcome: &mut RuleOutcome| {
            outcome
                .answer
                .clone()
                .or_else(|| outcome.replaced.as_ref()?.server_body.clone())
        };
        self.with_latest(request_id, None, body).flatten()
    }

    /// Calls `visit` with the note of a request's latest hop to `url`, or to any URL.
    fn with_latest<T>(
        &self,
        request_id: &str,
        url: Option<&str>,
        visit: impl FnOnce(&mut RuleOutcome) -> T,
    ) -> Option<T> {
        let mut notes = self.notes.locked();
        let mut hops = notes.get_mut(request_id)?.iter_mut().rev();
        hops.find(|outcome| url.is_none_or(|url| outcome.url == url)).map(visit)
    }

    /// Tells the assembler what the browser cannot: that a rule answered, or that a socket was diverted.
    pub(super) fn annotate(&self, input: &mut Input) {
        let mark = |request_id: &str, response: &mut Response| {
            if response.from_service_worker {
                return;
            }
            let effects = |outcome: &mut RuleOutcome| (outcome.answer.is_some(), outcome.replaced.is_some());
            (response.from_rule, response.replaced_by_rule) = self
                .with_latest(request_id, Some(&response.url), effects)
                .unwrap_or_default();
        };
        match input {
            Input::Response(event, _) => mark(&event.request_id, &mut event.response),
            Input::Request(event, _) => {
                if let Some(response) = &mut event.redirect_response {
                    mark(&event.request_id, response);
                }
                if let Some((rule, url)) = blocked_socket(&event.request.url) {
                    event.request.url = url_as_sent(url);
                    self.note(
                        &event.request_id,
                        RuleOutcome {
                            url: event.request.url.clone(),
                            rules: vec![rule],
                            ..RuleOutcome::default()
                        },
                    );
                }
            }
            Input::Ended(event)
                if event.error_text.ends_with("net::ERR_UNSAFE_PORT")
                    && self.notes.locked().get(&event.request_id).is_some() =>
            {
                event.error_text = "net::ERR_BLOCKED_BY_CLIENT".into();
            }
            _ => {}
        }
    }

    /// Moves what was noted of a request's hop into its exchange.
    pub(super) fn complete(&self, request_id: &str, exchange: &mut Exchange) {
        let outcome = self.take(request_id, exchange.url()).unwrap_or_default();
        exchange.rules = outcome.rules;
        exchange.miss = outcome.missed.map(|missed| missed.miss);
        if exchange.resource_type == "websocket" {
            exchange.miss = self.socket_judge.get().and_then(|judge| judge(exchange));
        }
    }

    /// At a session's end, the misses that have no exchange. The browser shows none for a beacon that
    /// is failed while its page is left.
    pub(super) fn take_unshown_misses(&self) -> Vec<Exchange> {
        self.keep_misses(self.notes.locked().drain().flat_map(|(_, hops)| hops));
        let mut unshown = std::mem::take(&mut *self.unshown.locked());
        unshown.sort_by_key(|exchange| exchange.start_time.map(|time| (time.seconds, time.nanos)));
        unshown
    }

    fn keep_misses(&self, dropped: impl Iterator<Item = RuleOutcome>) {
        let mut unshown = self.unshown.locked();
        let room = GENERATION - unshown.len();
        unshown.extend(dropped.filter_map(RuleOutcome::into_failed_exchange).take(room));
    }

    fn take(&self, request_id: &str, url: &str) -> Option<RuleOutcome> {
        let mut notes = self.notes.locked();
        let hops = notes.get_mut(request_id)?;
        let at = hops.iter().position(|outcome| outcome.url == url)?;
        let outcome = hops.remove(at);
        if hops.is_empty() {
            notes.remove(request_id);
        }
        Some(outcome)
    }
}

/// The rule that blocked a WebSocket, and the URL that the page asked for.
pub(crate) fn blocked_socket(url: &str) -> Option<(String, String)> {
    let (rule, url) = url.strip_prefix(BLOCKED_SOCKET)?.split_once('/')?;
    let decode = |text| {
        percent_encoding::percent_decode_str(text)
            .decode_utf8_lossy()
            .into_owned()
    };
    Some((decode(rule), decode(url)))
}
