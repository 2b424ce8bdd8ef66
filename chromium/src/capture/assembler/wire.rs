//! The hops that NetLog saw, until a request that CDP reported claims them.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use proto::model::{Header, Side};

use super::io::{Output, WireKey};
use crate::capture::headers::ResponseHead;
use crate::capture::netlog::{Job, RequestEvent, Step};
use crate::capture::protocol::Ticks;

/// The browser asks for a web font from the cache alone, and after this error asks again from the network.
const CACHE_MISS: &str = "net::ERR_CACHE_MISS";

/// How much of a body NetLog has shown.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Logged {
    pub len: u64,
    pub is_whole: bool,
}

/// One attempt to send a request. A login challenge or a retry makes several for one URL.
#[derive(Clone, Debug)]
pub(super) struct WireHop {
    pub key: WireKey,
    pub job: Job,
    pub seen: Instant,
    pub started: Ticks,
    pub address: String,
    pub protocol: &'static str,
    pub request: Option<(Ticks, Vec<Header>)>,
    pub response: Option<(Ticks, ResponseHead)>,
    pub end: Option<WireEnd>,
    /// Whether the browser tried the same URL again within the same request.
    pub retried: bool,
    pub sent: Logged,
    pub received: Logged,
    /// When the request's or the response's body last grew.
    pub grown: Option<Instant>,
}

#[derive(Clone, Debug)]
pub(super) struct WireEnd {
    pub time: Ticks,
    pub seen: Instant,
    pub error: Option<String>,
}

#[derive(Default)]
pub(super) struct WireLog {
    hops: BTreeMap<WireKey, WireHop>,
    unclaimed: HashMap<String, Vec<WireKey>>,
    /// The hop that each live source is at, and how to start another like it.
    current: HashMap<u64, (WireKey, Job, Ticks)>,
    last_number: u64,
}

impl WireLog {
    pub(super) fn apply(&mut self, RequestEvent { source, time, step }: RequestEvent, now: Instant) -> Option<Output> {
        let ended = |error| WireEnd { time, seen: now, error };
        match step {
            Step::Started(job) => {
                self.end(source, ended(None));
                self.begin(source, job, time, now);
            }
            Step::Connected { address } => {
                if let Some(hop) = self.unsent(source, time, now) {
                    hop.address = address.clone();
                }
            }
            Step::Sent { protocol, headers } => {
                if let Some(hop) = self.unsent(source, time, now) {
                    hop.protocol = protocol;
                    hop.request = Some((time, headers));
                }
            }
            Step::Answered(ResponseHead {
                status: 100 | 102..200, ..
            }) => {}
            Step::Answered(head) => self.hop_of(source)?.response = Some((time, head)),
            Step::Bytes(side, bytes) => {
                // Bytes that are read before the server has answered come from the cache.
                let hop = self
                    .hop_of(source)
                    .filter(|hop| side == Side::Request || hop.response.is_some())?;
                let logged = if side == Side::Request {
                    &mut hop.sent
                } else {
                    &mut hop.received
                };
                logged.len += bytes.len() as u64;
                hop.grown = Some(now);
                return Some(Output::Logged {
                    key: hop.key,
                    side,
                    bytes,
                });
            }
            Step::Uploaded => self.hop_of(source)?.sent.is_whole = true,
            Step::Failed(error) => self.end(source, ended(Some(error))),
            Step::Ended => {
                // A request whose body is not read to its end is logged as cancelled.
                if let Some(hop) = self.hop_of(source) {
                    hop.received.is_whole = true;
                }
                self.end(source, ended(None));
            }
        }
        None
    }

    /// Ends every hop that is still open.
    pub(super) fn cut_off(&mut self, reason: &str, now: Instant) {
        for source in self.current.keys().copied().collect::<Vec<_>>() {
            self.end(
                source,
                WireEnd {
                    time: 0.0,
                    seen: now,
                    error: Some(reason.to_owned()),
                },
            );
        }
    }

    pub(super) fn get(&self, key: WireKey) -> Option<&WireHop> {
        self.hops.get(&key)
    }

    pub(super) fn unclaimed_for(&self, url: &str) -> impl Iterator<Item = (WireKey, &WireHop)> {
        self.unclaimed
            .get(url)
            .into_iter()
            .flatten()
            .map(|key| (*key, &self.hops[key]))
    }

    pub(super) fn unclaimed(&self) -> impl Iterator<Item = (WireKey, &WireHop)> {
        self.unclaimed.values().flatten().map(|key| (*key, &self.hops[key]))
    }

    pub(super) fn is_live(&self, key: WireKey) -> bool {
        self.current.contains_key(&key.0)
    }

    /// The hop goes on being updated until it is taken.
    pub(super) fn claim(&mut self, key: WireKey) {
        let Some(url) = self.hops.get(&key).map(|hop| &hop.job.url) else {
            return;
        };
        if let Some(keys) = self.unclaimed.get_mut(url) {
            keys.retain(|other| *other != key);
            if keys.is_empty() {
                self.unclaimed.remove(url);
            }
        }
    }

    pub(super) fn take(&mut self, key: WireKey) -> Option<WireHop> {
        self.claim(key);
        self.hops.remove(&key)
    }

    /// The earlier hops of the same request that are still here.
    pub(super) fn take_predecessors(&mut self, key: WireKey) -> Vec<WireHop> {
        let keys: Vec<WireKey> = self.hops.range(WireKey(key.0, 0)..key).map(|(key, _)| *key).collect();
        keys.into_iter().filter_map(|key| self.take(key)).collect()
    }

    pub(super) fn put_back(&mut self, hop: WireHop) {
        self.unclaimed.entry(hop.job.url.clone()).or_default().push(hop.key);
        self.hops.insert(hop.key, hop);
    }

    fn hop_of(&mut self, source: u64) -> Option<&mut WireHop> {
        self.hops.get_mut(&self.current.get(&source)?.0)
    }

    fn begin(&mut self, source: u64, job: Job, started: Ticks, seen: Instant) -> WireKey {
        self.last_number += 1;
        let key = WireKey(source, self.last_number);
        self.current.insert(source, (key, job.clone(), started));
        self.put_back(WireHop {
            key,
            job,
            seen,
            started,
            address: String::new(),
            protocol: "",
            request: None,
            response: None,
            end: None,
            retried: false,
            sent: Logged::default(),
            received: Logged::default(),
            grown: None,
        });
        key
    }

    /// The source's current hop, or a new one if that has been sent already.
    fn unsent(&mut self, source: u64, time: Ticks, now: Instant) -> Option<&mut WireHop> {
        let (key, job, started) = self.current.get(&source)?;
        let mut key = *key;
        if self.hops.get(&key).is_none_or(|hop| hop.request.is_some()) {
            if let Some(hop) = self.hops.get_mut(&key) {
                hop.retried = true;
                hop.end = Some(WireEnd {
                    time,
                    seen: now,
                    error: None,
                });
            }
            key = self.begin(source, job.clone(), *started, now);
        }
        self.hops.get_mut(&key)
    }

    fn end(&mut self, source: u64, end: WireEnd) {
        let Some((key, ..)) = self.current.remove(&source) else {
            return;
        };
        let Some(hop) = self.hops.get_mut(&key) else { return };
        // A hop that was neither sent nor failed to connect was the cache's, or was called off.
        if hop.request.is_none() && matches!(end.error.as_deref(), None | Some(super::ABORTED | CACHE_MISS)) {
            self.take(key);
        } else {
            hop.end = Some(end);
        }
    }
}
