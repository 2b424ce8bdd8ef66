//! The answers of a rule set to what interception asks.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use chromium::intercept::{Decision, EarlierPauses, Paused, Requester, Rules, SocketRules};
use proto::model::{Exchange, Miss};
use proto::v1;

use super::blocklist::Blocklist;
use super::{Action, BLOCKLIST, OFFLINE, RuleSet};

impl Rules for RuleSet {
    fn decide(&self, paused: &Paused, earlier: &mut EarlierPauses, requester: &dyn Fn() -> Requester) -> Decision {
        self.decide_in_order(paused, earlier, requester)
    }

    fn reads_disk(&self, paused: &Paused) -> bool {
        self.rules.iter().any(|rule| {
            matches!(rule.action, Action::Replay(_) | Action::Cache(_))
                && rule.matcher.matches_target(paused.method(), paused.url())
        })
    }

    fn compares_files(&self, paused: &Paused) -> bool {
        let mut replays = self
            .rules
            .iter()
            .filter(|rule| matches!(rule.action, Action::Replay(_)));
        replays.any(|rule| rule.matcher.matches_target(paused.method(), paused.url()))
    }

    fn needs_language(&self) -> bool {
        self.has_cache()
    }

    /// It is a hit only for the blocklist, since no other rule has done its work.
    fn count_cut_off(&self, url: &str) -> Option<&str> {
        let is_covered = |blocklist: &&Arc<Blocklist>| blocklist.has_lists() || blocklist.has_pattern_for(url);
        if let Some(blocklist) = self.blocklist.as_ref().filter(is_covered) {
            blocklist.hits.fetch_add(1, Ordering::Relaxed);
            return Some(BLOCKLIST);
        }
        let rule = self
            .rules
            .iter()
            .find(|rule| !rule.is_used_up() && rule.matcher.matches_url(url));
        rule.map(|rule| rule.id()).or(self.is_offline().then_some(OFFLINE))
    }

    fn may_change_its_verdict(&self) -> bool {
        self.rules
            .iter()
            .any(|rule| rule.shown.times > 0 || rule.matcher.has_headers())
    }

    fn url_patterns(&self) -> Vec<&str> {
        let of_rules = self
            .rules
            .iter()
            .filter(|rule| !rule.is_used_up())
            .flat_map(|rule| rule.matcher.url_patterns());
        let of_blocklist = self.blocklist.iter().flat_map(|blocklist| blocklist.url_patterns());
        of_rules
            .chain(of_blocklist)
            .chain(self.is_offline().then_some("*"))
            .collect()
    }

    fn socket_rules(&self) -> Option<SocketRules<'_>> {
        let blocked = self
            .blocklist
            .iter()
            .flat_map(|blocklist| blocklist.patterns())
            .map(|pattern| (pattern.as_str(), BLOCKLIST));
        // A replay has no answer for a WebSocket, which makes it a miss.
        let strict_replays = self
            .rules
            .iter()
            .filter(|rule| matches!(&rule.action, Action::Replay(replay) if !replay.passes_misses));
        let missed = strict_replays.flat_map(|rule| {
            rule.matcher
                .url_patterns()
                .into_iter()
                .map(|pattern| (pattern, rule.id()))
        });
        let mut patterns: Vec<_> = blocked
            .chain(missed)
            .chain(self.is_offline().then_some(("*", OFFLINE)))
            .collect();
        patterns.retain(|(pattern, _)| pattern.starts_with(['*', 'w']));
        let hosts = self.blocklist.as_ref().map_or("", |blocklist| &blocklist.socket_table);
        if patterns.is_empty() && hosts.is_empty() {
            return None;
        }
        Some(SocketRules {
            patterns,
            hosts,
            list_rule: BLOCKLIST,
        })
    }

    fn count_blocked_socket(&self, rule_id: &str) {
        if let Some(blocklist) = self.blocklist.as_ref().filter(|_| rule_id == BLOCKLIST) {
            blocklist.hits.fetch_add(1, Ordering::Relaxed);
        }
        self.rules
            .iter()
            .filter(|rule| rule.id() == rule_id)
            .for_each(|rule| rule.count_hit());
    }

    fn miss_of_socket(&self, socket: &Exchange) -> Option<Miss> {
        self.socket_miss(socket)
    }

    fn throttle(&self) -> Option<v1::Throttle> {
        self.throttle
    }
}
