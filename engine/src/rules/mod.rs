//! Blocking, mocking, modifying and replaying requests. `docs/rules.md` gives the order in which rules apply.

mod blocklist;
mod browser_headers;
mod compile;
mod decide;
mod enforcer;
mod filter_list;
mod header_edits;
mod hidden;
mod matcher;
mod replay;
mod socket_table;
mod static_cache;
mod verdicts;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use chromium::intercept::Answer;
use proto::v1;

use self::blocklist::Blocklist;
pub use self::compile::Compiler;
pub(crate) use self::enforcer::ConfirmedBy;
pub use self::enforcer::Enforcer;
use self::matcher::Matcher;
pub(crate) use self::static_cache::clear as clear_static_cache;
use crate::BadRule;

/// The names under which what is not a `Rule` shows among an exchange's rules.
const BLOCKLIST: &str = "blocklist";
const OFFLINE: &str = "offline";

/// Everything in force at one moment. A change makes a new one, which shares the rules that stay.
#[derive(Clone, Default)]
struct RuleSet {
    blocklist: Option<Arc<Blocklist>>,
    rules: Vec<Arc<Rule>>,
    throttle: Option<v1::Throttle>,
}

struct Rule {
    /// The rule as `ListRules` shows it.
    shown: v1::Rule,
    matcher: Matcher,
    action: Action,
    hits: AtomicU64,
    /// A temporary rule lasts for one call, and is not listed.
    is_temporary: bool,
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

impl Rule {
    pub(crate) fn id(&self) -> &str {
        &self.shown.id
    }

    fn is_used_up(&self) -> bool {
        self.shown.times > 0 && self.hits.load(Ordering::Relaxed) >= self.shown.times.into()
    }

    /// Whether it removes or replaces the `Set-Cookie` headers of a response.
    fn drops_server_cookies(&self) -> bool {
        let Action::Modify(modify) = &self.action else {
            return false;
        };
        let Some(edits) = &modify.response_headers else {
            return false;
        };
        let mut names = edits.remove.iter().chain(edits.set.iter().map(|header| &header.name));
        names.any(|name| name.eq_ignore_ascii_case("set-cookie"))
    }

    fn count_hit(&self) {
        self.hits.fetch_add(1, Ordering::Relaxed);
    }
}

impl RuleSet {
    pub(crate) fn listing(&self) -> v1::Rules {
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

    fn has_cache(&self) -> bool {
        self.rules.iter().any(|rule| matches!(rule.action, Action::Cache(_)))
    }

    fn is_offline(&self) -> bool {
        self.throttle.is_some_and(|throttle| throttle.offline)
    }
}
