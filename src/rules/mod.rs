//! Blocking, mocking, modifying and replaying requests, through `Fetch` on the browser target.

mod blocklist;
mod browser_headers;
mod compile;
mod cookies;
mod decide;
mod enforce;
mod filter_list;
mod frames;
mod header_edits;
mod hidden;
mod intercept;
mod local_network;
mod matcher;
mod partitioned;
mod paused_request;
mod replay;
mod request;
mod response;
mod shared_workers;
mod socket_table;
mod sockets;
pub mod static_cache;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;

use self::blocklist::Blocklist;
pub use self::compile::Compiler;
pub use self::enforce::{Enforcer, Error};
use self::matcher::Matcher;
use crate::cdp::protocol::network::ErrorReason;
use proto::model::Header;
use proto::v1;

/// The names under which what is not a `Rule` shows among an exchange's rules.
const BLOCKLIST: &str = "blocklist";
const OFFLINE: &str = "offline";

/// Names the place in the request, such as `rules[2].mock.status`.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct BadRule {
    pub place: String,
    pub cause: String,
}

impl BadRule {
    pub fn at(place: &str, cause: impl ToString) -> Self {
        Self { place: place.to_owned(), cause: cause.to_string() }
    }

    fn within(self, outer: &str) -> Self {
        Self { place: format!("{outer}.{}", self.place), ..self }
    }
}

/// Everything in force at one moment. A change makes a new one, which shares the rules that stay.
#[derive(Clone, Default)]
pub struct RuleSet {
    pub blocklist: Option<Arc<Blocklist>>,
    pub rules: Vec<Arc<Rule>>,
    pub throttle: Option<v1::Throttle>,
}

pub struct Rule {
    /// As it is listed.
    shown: v1::Rule,
    matcher: Matcher,
    action: Action,
    hits: AtomicU64,
    /// Set for the length of one call, and not listed.
    pub is_temporary: bool,
}

enum Action {
    Mock { answer: Answer, delay: Duration },
    Modify(Box<Modify>),
    Replay(replay::Replay),
    Cache(static_cache::StaticCache),
}

struct Modify {
    request_headers: Option<v1::modify::HeaderEdits>,
    response_headers: Option<v1::modify::HeaderEdits>,
    status: Option<u32>,
    body: Option<Bytes>,
}

#[derive(Clone, Debug, PartialEq)]
enum Answer {
    Respond { status: u32, headers: Vec<Header>, body: Bytes },
    Fail(ErrorReason),
}

impl Rule {
    pub fn id(&self) -> &str {
        &self.shown.id
    }

    fn is_used_up(&self) -> bool {
        self.shown.times > 0 && self.hits.load(Ordering::Relaxed) >= self.shown.times.into()
    }

    /// Whether it removes or replaces the `Set-Cookie` headers of a response.
    fn drops_server_cookies(&self) -> bool {
        let Action::Modify(modify) = &self.action else { return false };
        let Some(edits) = &modify.response_headers else { return false };
        let mut names = edits.remove.iter().chain(edits.set.iter().map(|header| &header.name));
        names.any(|name| name.eq_ignore_ascii_case("set-cookie"))
    }

    fn count_hit(&self) {
        self.hits.fetch_add(1, Ordering::Relaxed);
    }
}

impl RuleSet {
    pub fn listing(&self) -> v1::Rules {
        let shown = |(rule, hider): (&Arc<Rule>, Option<&str>)| v1::Rule {
            hits: rule.hits.load(Ordering::Relaxed),
            hidden_by: hider.unwrap_or_default().to_owned(),
            ..rule.shown.clone()
        };
        let rules = self.rules.iter().zip(hidden::hiders(self));
        v1::Rules {
            blocklist: self.blocklist.as_ref().map(|blocklist| blocklist.listing()),
            rules: rules.filter(|(rule, _)| !rule.is_temporary).map(shown).collect(),
            throttle: self.throttle,
        }
    }

    /// Takes a request that has failed because a rule might apply to its URL, and returns that rule's id.
    /// It is a hit only for the blocklist, since no other rule has done its work.
    fn count_cut_off(&self, url: &str) -> Option<&str> {
        let is_covered = |blocklist: &&Arc<Blocklist>| blocklist.has_lists() || blocklist.has_pattern_for(url);
        if let Some(blocklist) = self.blocklist.as_ref().filter(is_covered) {
            blocklist.hits.fetch_add(1, Ordering::Relaxed);
            return Some(BLOCKLIST);
        }
        let rule = self.rules.iter().find(|rule| !rule.is_used_up() && rule.matcher.matches_url(url));
        rule.map(|rule| rule.id()).or(self.is_offline().then_some(OFFLINE))
    }

    /// Whether one URL can get another verdict in the next document, so that no copy in memory may stand in for it.
    fn may_change_its_verdict(&self) -> bool {
        self.rules.iter().any(|rule| rule.shown.times > 0 || rule.matcher.has_headers())
    }

    fn is_offline(&self) -> bool {
        self.throttle.is_some_and(|throttle| throttle.offline)
    }

    /// The patterns of every URL that something here may apply to.
    fn url_patterns(&self) -> Vec<&str> {
        let of_rules = self.rules.iter().filter(|rule| !rule.is_used_up()).flat_map(|rule| rule.matcher.url_patterns());
        let of_blocklist = self.blocklist.iter().flat_map(|blocklist| blocklist.url_patterns());
        of_rules.chain(of_blocklist).chain(self.is_offline().then_some("*")).collect()
    }
}

/// What a recorded response's headers say of its transfer does not hold for its decoded body.
fn without_framing(headers: &[Header]) -> Vec<Header> {
    let is_framing = |header: &Header| {
        ["content-encoding", "content-length", "transfer-encoding"].iter().any(|name| header.is(name))
    };
    headers.iter().filter(|header| !header.name.starts_with(':') && !is_framing(header)).cloned().collect()
}
