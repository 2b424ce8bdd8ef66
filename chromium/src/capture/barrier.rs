//! Finds out that nothing more is on its way, instead of guessing from the clock.
//!
//! A command's reply comes after every event that the browser had sent. NetLog needs more:
//! Chromium writes it only in batches of 15 events (net/log/file_net_log_observer.cc). Setting and expiring a cookie
//! on a reserved
//! domain makes such a batch without any traffic, and the cookie's value marks the place.

use std::time::{Duration, Instant};

use serde_json::json;

use super::Taps;
use super::netlog::{MARKER_DOMAIN, Mode};
use crate::cdp::{CallId, Cdp, SessionId};

/// Barriers start at least this far apart, which keeps their cost negligible under any load.
const SPACING: Duration = Duration::from_millis(50);
/// How long NetLog may stay silent after the reply, and lag behind it, before we go on without it.
const NETLOG_TIMEOUT: Duration = Duration::from_secs(2);
const NETLOG_LAG: Duration = Duration::from_secs(60);
/// NetLog counts as silent when this many markers in a row have not come. One may be merely late.
const MISSES_UNTIL_SILENT: u32 = 2;
/// A network service that crashes takes the reply with it, so the barrier is then sent again.
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);
/// This many cookies follow the marker. Each is logged when it is added and when it is replaced, which fills a batch.
const COOKIES: usize = 8;

pub(super) struct Barrier {
    taps: Taps,
    number: u64,
    started: Instant,
    state: State,
    /// How many barriers have passed without their markers since the last marker came.
    misses: u32,
}

#[derive(PartialEq)]
enum State {
    Idle,
    Sent { call: CallId, marker_seen: bool },
    Replied(Instant),
    Passed,
}

impl Barrier {
    pub(super) fn new(taps: Taps, now: Instant) -> Self {
        Self {
            taps,
            number: 0,
            started: now,
            state: State::Idle,
            misses: 0,
        }
    }

    /// When `poll` should next be called, if a barrier is wanted at `wanted`.
    pub(super) fn deadline(&self, wanted: Option<Instant>) -> Option<Instant> {
        match self.state {
            State::Idle if self.doubts_netlog() => Some(self.started + SPACING),
            State::Idle => wanted.map(|wanted| wanted.max(self.started + SPACING)),
            State::Sent { .. } => Some(self.started + REPLY_TIMEOUT),
            State::Replied(at) => Some((at + NETLOG_TIMEOUT).min(self.started + NETLOG_LAG)),
            State::Passed => Some(self.started),
        }
    }

    /// Starts a barrier that is due. Once it has passed, returns when it started.
    pub(super) fn poll(&mut self, cdp: &Cdp, wanted: Option<Instant>, now: Instant) -> Option<Instant> {
        self.deadline(wanted).filter(|&deadline| deadline <= now)?;
        if matches!(self.state, State::Replied(_) | State::Passed) {
            self.misses += u32::from(self.state != State::Passed);
            self.state = State::Idle;
            return Some(self.started);
        }
        self.number += 1;
        self.started = now;
        let call = if self.taps.launched {
            self.set_marker(cdp)
        } else {
            cdp.send(&SessionId::browser(), "Browser.getVersion", json!({}))
        };
        self.state = State::Sent {
            call,
            marker_seen: self.taps.netlog == Mode::Off || self.netlog_is_silent(),
        };
        None
    }

    pub(super) fn replied(&mut self, to: CallId, now: Instant) {
        if let State::Sent { call, marker_seen } = self.state
            && call == to
        {
            self.state = if marker_seen {
                State::Passed
            } else {
                State::Replied(now)
            };
        }
    }

    pub(super) fn cancel(&mut self) {
        self.state = State::Idle;
    }

    pub(super) fn netlog_heard(&mut self, now: Instant) {
        if let State::Replied(last_heard) = &mut self.state {
            *last_heard = now;
        }
    }

    /// Until a marker comes again, barriers do not wait for one.
    pub(super) fn netlog_is_silent(&self) -> bool {
        self.misses >= MISSES_UNTIL_SILENT
    }

    /// Whether a marker has not come, and the next barrier will tell what that means.
    pub(super) fn doubts_netlog(&self) -> bool {
        self.misses > 0 && !self.netlog_is_silent()
    }

    pub(super) fn marker(&mut self, number: u64) {
        self.misses = 0;
        match &mut self.state {
            _ if number != self.number => {}
            State::Sent { marker_seen, .. } => *marker_seen = true,
            State::Replied(_) => self.state = State::Passed,
            State::Idle | State::Passed => {}
        }
    }

    fn set_marker(&self, cdp: &Cdp) -> CallId {
        let cookie = |value: String| json!({ "name": "marker", "value": value, "domain": MARKER_DOMAIN, "path": "/" });
        let mut cookies = vec![cookie(self.number.to_string())];
        cookies.extend((1..=COOKIES).map(|at| cookie(format!("filler{at}"))));
        // The last one has expired, which takes the cookie out of the jar again.
        cookies[COOKIES]["expires"] = json!(1.0);
        cdp.send(
            &SessionId::browser(),
            "Storage.setCookies",
            json!({ "cookies": cookies }),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cdp::Transport;

    #[tokio::test]
    async fn one_whose_reply_is_lost_is_sent_again() {
        let (commands, messages) = platform::pipes::pipe().unwrap();
        let (cdp, _reader) = Cdp::new(Transport::pipes(messages, commands, std::env::temp_dir()));
        let start = Instant::now();
        let mut barrier = Barrier::new(
            Taps {
                netlog: Mode::Off,
                launched: true,
            },
            start,
        );
        assert_eq!(barrier.poll(&cdp, Some(start), start + SPACING), None);

        let later = barrier.deadline(Some(start)).unwrap();
        assert_eq!(barrier.poll(&cdp, Some(start), later), None);
        let State::Sent { call, .. } = barrier.state else {
            panic!("nothing was sent")
        };
        barrier.replied(call, later);
        assert_eq!(barrier.poll(&cdp, Some(start), later), Some(later));
    }
}
