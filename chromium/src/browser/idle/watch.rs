//! Decides when a page's traffic has come to rest. It does no I/O and reads no clock.
//!
//! Polling is judged only by what happens during one wait. A request that a click repeats is
//! therefore waited for each time.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::capture::assembler::{OpenRequest, Phase};

/// How long nothing that counts may be in flight.
pub(super) const QUIET: Duration = Duration::from_millis(500);
/// A slow API and a long poll look the same. Few APIs take this long, and few long polls are shorter.
/// The same goes for a slow reply of unknown length and a stream.
const LONG_POLL: Duration = Duration::from_secs(10);
/// The very same request is a poll from its fourth time, so that a few retries are still waited for.
const SAME_REQUEST: Polling = Polling {
    from_count: 4,
    span: Duration::from_secs(1),
};
/// One path with changing queries or bodies must last longer, since that is also how a list is fetched page by page.
const SAME_PATH: Polling = Polling {
    from_count: 3,
    span: Duration::from_secs(10),
};
/// A number in a query that is this close to the time is there to defeat caches. An id or a cursor is not.
const CLOCK_SLACK_SECONDS: f64 = 10.0;

/// A script that holds a page's thread this long keeps it from making its next requests, as JupyterLab's start does.
const LONG_TASK: Duration = Duration::from_millis(100);
/// Long tasks count for this long after the last request, since a game or a frozen page never runs out of them.
const LONG_TASKS_SPAN: Duration = Duration::from_secs(5);

/// How often and for how long requests must have been repeated to be polling.
struct Polling {
    from_count: u32,
    span: Duration,
}

/// A request that began during the wait.
pub(super) struct Start<'a> {
    pub request_id: &'a str,
    pub method: &'a str,
    pub url: &'a str,
    pub body: &'a [u8],
    pub is_document: bool,
    pub wall_time: SystemTime,
}

pub(super) struct IdleWatch {
    last_busy: Instant,
    last_long_task: Instant,
    /// By the hash of what the requests have in common.
    streaks: HashMap<blake3::Hash, Streak>,
    /// The ids of the requests that were taken for polls.
    polls: HashSet<String>,
}

struct Streak {
    first: Instant,
    count: u32,
}

impl IdleWatch {
    /// The requests that are in flight already may be the first of a streak.
    pub(super) fn new(open: &[OpenRequest], now: Instant) -> Self {
        let mut watch = Self {
            last_busy: now,
            last_long_task: now,
            streaks: HashMap::new(),
            polls: HashSet::new(),
        };
        for request in open {
            let path = request.url.split('?').next().unwrap_or_default();
            watch.extend_streak(&[path.as_bytes()], &SAME_PATH, request.since);
        }
        watch
    }

    pub(super) fn started(&mut self, start: &Start, now: Instant) {
        let method = start.method.as_bytes();
        let (path, query) = start.url.split_once('?').unwrap_or((start.url, ""));
        let query = without_cache_busters(query, start.wall_time);
        let same_request = [method, path.as_bytes(), query.as_bytes(), start.body];
        let repeats_request = self.extend_streak(&same_request, &SAME_REQUEST, now);
        let repeats_path = self.extend_streak(&[path.as_bytes()], &SAME_PATH, now);
        if !start.is_document && (repeats_request || repeats_path) {
            self.polls.insert(start.request_id.to_owned());
        } else {
            self.last_busy = now;
        }
    }

    /// Takes the requests that are in flight, and returns those that keep the page busy.
    pub(super) fn look(&mut self, mut open: Vec<OpenRequest>, now: Instant) -> Vec<OpenRequest> {
        open.retain(|request| {
            let is_long = request.since + LONG_POLL <= now;
            match request.phase {
                _ if self.polls.contains(&request.request_id) => false,
                Phase::Unanswered => request.is_document || !is_long,
                Phase::Receiving => true,
                Phase::Open { last_data } => !is_long && now < last_data + QUIET,
            }
        });
        if !open.is_empty() {
            self.last_busy = now;
        }
        open
    }

    /// Takes note that the page has not answered a question since `asked`.
    pub(super) fn unanswered(&mut self, asked: Instant, now: Instant) {
        if asked + LONG_TASK <= now && now <= self.last_busy + LONG_TASKS_SPAN {
            self.last_long_task = now;
        }
    }

    /// When the page will be idle, unless something else happens first.
    pub(super) fn idle_at(&self) -> Instant {
        self.last_busy.max(self.last_long_task) + QUIET
    }

    /// Counts a request, and returns whether its streak has lasted long enough to be polling.
    fn extend_streak(&mut self, shared: &[&[u8]], polling: &Polling, now: Instant) -> bool {
        let mut hasher = blake3::Hasher::new();
        for part in shared {
            hasher.update(part).update(b"\0");
        }
        let streak = self
            .streaks
            .entry(hasher.finalize())
            .or_insert(Streak { first: now, count: 0 });
        streak.count += 1;
        streak.count >= polling.from_count && streak.first + polling.span <= now
    }
}

/// Leaves out the parameters that hold the time, in seconds or milliseconds, or the result of `Math.random()`.
fn without_cache_busters(query: &str, wall_time: SystemTime) -> String {
    let seconds = wall_time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    let is_cache_buster = |pair: &str| {
        let value = pair.rsplit('=').next().unwrap_or_default();
        let Ok(number) = value.parse::<f64>() else { return false };
        let is_time = [number, number / 1000.0]
            .iter()
            .any(|time| (time - seconds).abs() < CLOCK_SLACK_SECONDS);
        is_time || value.starts_with("0.") && value.len() >= 12
    };
    query
        .split('&')
        .filter(|pair| !is_cache_buster(pair))
        .collect::<Vec<_>>()
        .join("&")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts a request every 300 ms for a minute, and returns after how many milliseconds the page is idle.
    fn idle_after(is_document: bool, request: impl Fn(u64) -> (String, String)) -> Option<u128> {
        let began = Instant::now();
        let mut watch = IdleWatch::new(&[], began);
        for number in 0..200 {
            let now = began + Duration::from_millis(300 * number);
            if watch.idle_at() <= now {
                return Some((watch.idle_at() - began).as_millis());
            }
            let (url, body) = request(number);
            let request_id = &number.to_string();
            let wall_time = UNIX_EPOCH + Duration::from_secs(1_700_000_000);
            let body = body.as_bytes();
            watch.started(
                &Start {
                    request_id,
                    method: "POST",
                    url: &url,
                    body,
                    is_document,
                    wall_time,
                },
                now,
            );
        }
        None
    }

    fn open(since: Instant, phase: Phase) -> Vec<OpenRequest> {
        let request_id = "1".to_owned();
        vec![OpenRequest {
            request_id,
            url: "/wait".into(),
            since,
            phase,
            is_document: false,
        }]
    }

    #[test]
    fn the_same_request_again_and_again_is_polling() {
        assert_eq!(idle_after(false, |_| ("/tick".into(), "a".into())), Some(1400));
        assert_eq!(
            idle_after(false, |n| (format!("/tick?a=1&_={}", 1_700_000_000_000 + n), "".into())),
            Some(1400)
        );
        assert_eq!(
            idle_after(false, |n| (format!("/tick?0.{n}1234567891"), "".into())),
            Some(1400)
        );
    }

    #[test]
    fn one_path_with_changing_requests_is_waited_for_longer() {
        assert_eq!(
            idle_after(false, |n| (format!("/list?page={n}"), "".into())),
            Some(10_400)
        );
        assert_eq!(
            idle_after(false, |n| (format!("/item?id={}", 4_000_000_000 + n), "".into())),
            Some(10_400)
        );
        assert_eq!(
            idle_after(false, |n| ("/graphql".into(), format!("query {n}"))),
            Some(10_400)
        );
    }

    #[test]
    fn new_paths_and_reloads_are_never_polling() {
        assert_eq!(idle_after(false, |n| (format!("/item/{n}"), "".into())), None);
        assert_eq!(idle_after(true, |_| ("/".into(), "".into())), None);
    }

    #[test]
    fn a_long_task_counts_but_a_frozen_page_not_for_ever() {
        let began = Instant::now();
        let mut watch = IdleWatch::new(&[], began);

        watch.unanswered(began, began + LONG_TASK / 2);
        assert_eq!(watch.idle_at(), began + QUIET);
        watch.unanswered(began, began + LONG_TASKS_SPAN);
        watch.unanswered(began, began + 2 * LONG_TASKS_SPAN);
        assert_eq!(watch.idle_at(), began + LONG_TASKS_SPAN + QUIET);
    }

    #[test]
    fn a_reply_of_unknown_length_counts_while_it_flows_but_not_for_ever() {
        let began = Instant::now();
        let mut watch = IdleWatch::new(&[], began);
        let mut is_busy = |last_data: Duration, now: Duration| {
            !watch
                .look(
                    open(
                        began,
                        Phase::Open {
                            last_data: began + last_data,
                        },
                    ),
                    began + now,
                )
                .is_empty()
        };

        assert!(is_busy(5 * QUIET, 5 * QUIET));
        assert!(!is_busy(5 * QUIET, 6 * QUIET));
        assert!(!is_busy(LONG_POLL, LONG_POLL));
    }

    #[test]
    fn long_polls_that_are_answered_early_are_polling_from_the_third() {
        let began = Instant::now();
        let mut watch = IdleWatch::new(&open(began, Phase::Unanswered), began);
        for (request_id, seconds) in [("2", 9), ("3", 18)] {
            let url = &format!("/wait?after={request_id}");
            let start = Start {
                request_id,
                method: "GET",
                url,
                body: b"",
                is_document: false,
                wall_time: UNIX_EPOCH,
            };
            watch.started(&start, began + Duration::from_secs(seconds));
        }
        assert_eq!(watch.polls, HashSet::from(["3".to_owned()]));
    }

    #[test]
    fn only_a_request_without_an_answer_becomes_a_long_poll() {
        let began = Instant::now();
        let mut watch = IdleWatch::new(&[], began);
        let later = began + LONG_POLL;

        assert_eq!(watch.look(open(began, Phase::Unanswered), later - QUIET).len(), 1);
        assert_eq!(watch.look(open(began, Phase::Unanswered), later).len(), 0);
        assert_eq!(watch.idle_at(), later);
        assert_eq!(watch.look(open(began, Phase::Receiving), later).len(), 1);
        assert_eq!(watch.idle_at(), later + QUIET);
    }
}
