//! Decides when a page's traffic has come to rest. It does no I/O and reads no clock.
//!
//! Polling is judged only by what happens during one wait. A request that a click repeats is
//! therefore waited for each time.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use crate::capture::assembler::OpenRequest;

/// How long nothing that counts may be in flight.
pub const QUIET: Duration = Duration::from_millis(500);
/// A slow API and a long poll look the same. Few APIs take this long, and few long polls are shorter.
const LONG_POLL: Duration = Duration::from_secs(10);
/// A request is a poll only after this many like it, so that a few retries are still waited for.
const REPEATS_BEFORE_POLL: u32 = 3;
/// How long the very same request must have been repeated.
const SAME_REQUEST_SPAN: Duration = Duration::from_secs(1);
/// How long one path must have been asked with changing queries or bodies, which is also how a
/// list is fetched page by page.
const SAME_PATH_SPAN: Duration = Duration::from_secs(10);

/// A script that holds a page's thread this long keeps it from making its next requests, as JupyterLab's start does.
const LONG_TASK: Duration = Duration::from_millis(100);
/// Long tasks count for this long after the last request, since a game or a frozen page never runs out of them.
const LONG_TASKS_SPAN: Duration = Duration::from_secs(5);

/// A request that began during the wait.
pub struct Start<'a> {
    pub request_id: &'a str,
    pub method: &'a str,
    pub url: &'a str,
    pub body: &'a [u8],
    pub is_document: bool,
}

pub struct IdleWatch {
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
    pub fn new(now: Instant) -> Self {
        Self { last_busy: now, last_long_task: now, streaks: HashMap::new(), polls: HashSet::new() }
    }

    pub fn started(&mut self, start: &Start, now: Instant) {
        let method = start.method.as_bytes();
        let (path, query) = start.url.split_once('?').unwrap_or((start.url, ""));
        let query = without_cache_busters(query);
        let same_request = [method, path.as_bytes(), query.as_bytes(), start.body];
        let repeats_request = self.extend_streak(&same_request, SAME_REQUEST_SPAN, now);
        let repeats_path = self.extend_streak(&[method, path.as_bytes()], SAME_PATH_SPAN, now);
        if !start.is_document && (repeats_request || repeats_path) {
            self.polls.insert(start.request_id.to_owned());
        } else {
            self.last_busy = now;
        }
    }

    /// Takes the requests that are in flight, and returns those that keep the page busy.
    pub fn look(&mut self, mut open: Vec<OpenRequest>, now: Instant) -> Vec<OpenRequest> {
        open.retain(|request| {
            let is_long_poll = !request.is_document && !request.is_answered && request.since + LONG_POLL <= now;
            !is_long_poll && !self.polls.contains(&request.request_id)
        });
        if !open.is_empty() {
            self.last_busy = now;
        }
        open
    }

    /// Takes note that the page has not answered a question since `asked`.
    pub fn unanswered(&mut self, asked: Instant, now: Instant) {
        if asked + LONG_TASK <= now && now <= self.last_busy + LONG_TASKS_SPAN {
            self.last_long_task = now;
        }
    }

    /// When the page will be idle, unless something else happens first.
    pub fn idle_at(&self) -> Instant {
        self.last_busy.max(self.last_long_task) + QUIET
    }

    /// Counts a request, and returns whether its streak has lasted long enough to be polling.
    fn extend_streak(&mut self, shared: &[&[u8]], span: Duration, now: Instant) -> bool {
        let mut hasher = blake3::Hasher::new();
        for part in shared {
            hasher.update(part).update(b"\0");
        }
        let streak = self.streaks.entry(hasher.finalize()).or_insert(Streak { first: now, count: 0 });
        streak.count += 1;
        streak.count > REPEATS_BEFORE_POLL && streak.first + span <= now
    }
}

/// Leaves out the parameters that hold a time or a random number, as `_=1700000000000` does.
fn without_cache_busters(query: &str) -> String {
    let is_cache_buster = |pair: &str| {
        let value = pair.rsplit('=').next().unwrap_or_default();
        value.len() >= 10 && value.parse::<f64>().is_ok()
    };
    query.split('&').filter(|pair| !is_cache_buster(pair)).collect::<Vec<_>>().join("&")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts a request every 300 ms for a minute, and returns after how many milliseconds the page is idle.
    fn idle_after(is_document: bool, request: impl Fn(u64) -> (String, String)) -> Option<u128> {
        let began = Instant::now();
        let mut watch = IdleWatch::new(began);
        for number in 0..200 {
            let now = began + Duration::from_millis(300 * number);
            if watch.idle_at() <= now {
                return Some((watch.idle_at() - began).as_millis());
            }
            let (url, body) = request(number);
            let request_id = &number.to_string();
            watch.started(&Start { request_id, method: "POST", url: &url, body: body.as_bytes(), is_document }, now);
        }
        None
    }

    fn open(since: Instant, is_answered: bool) -> Vec<OpenRequest> {
        let request_id = "1".to_owned();
        vec![OpenRequest { request_id, url: "/wait".into(), since, is_answered, is_document: false }]
    }

    #[test]
    fn the_same_request_again_and_again_is_polling() {
        assert_eq!(idle_after(false, |_| ("/tick".into(), "a".into())), Some(1400));
        assert_eq!(idle_after(false, |n| (format!("/tick?a=1&_={}", 1_700_000_000_000 + n), "".into())), Some(1400));
        assert_eq!(idle_after(false, |n| (format!("/tick?0.{n}1234567891"), "".into())), Some(1400));
    }

    #[test]
    fn one_path_with_changing_requests_is_waited_for_longer() {
        assert_eq!(idle_after(false, |n| (format!("/list?page={n}"), "".into())), Some(10_400));
        assert_eq!(idle_after(false, |n| ("/graphql".into(), format!("query {n}"))), Some(10_400));
    }

    #[test]
    fn new_paths_and_reloads_are_never_polling() {
        assert_eq!(idle_after(false, |n| (format!("/item/{n}"), "".into())), None);
        assert_eq!(idle_after(true, |_| ("/".into(), "".into())), None);
    }

    #[test]
    fn a_long_task_counts_but_a_frozen_page_not_for_ever() {
        let began = Instant::now();
        let mut watch = IdleWatch::new(began);

        watch.unanswered(began, began + LONG_TASK / 2);
        assert_eq!(watch.idle_at(), began + QUIET);
        watch.unanswered(began, began + LONG_TASKS_SPAN);
        watch.unanswered(began, began + 2 * LONG_TASKS_SPAN);
        assert_eq!(watch.idle_at(), began + LONG_TASKS_SPAN + QUIET);
    }

    #[test]
    fn only_a_request_without_an_answer_becomes_a_long_poll() {
        let began = Instant::now();
        let mut watch = IdleWatch::new(began);
        let later = began + LONG_POLL;

        assert_eq!(watch.look(open(began, false), later - QUIET).len(), 1);
        assert_eq!(watch.look(open(began, false), later).len(), 0);
        assert_eq!(watch.idle_at(), later);
        assert_eq!(watch.look(open(began, true), later).len(), 1);
        assert_eq!(watch.idle_at(), later + QUIET);
    }
}
