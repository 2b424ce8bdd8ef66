//! Finds the rules that can never apply, because something before them takes all of their requests.
//!
//! One pattern covers another if it matches that one's text, since only a `*` can match a `*`.

use std::sync::Arc;

use util::pattern::{MOST_PATTERNS, Patterns};

use super::{Action, BLOCKLIST, Rule, RuleSet};

/// Of the earlier rules with a pattern that covers a rule's, only so many are compared in full.
/// Otherwise thousands of mocks for one URL would each be compared with all the others.
const MOST_CANDIDATES: usize = 64;

/// For each of the set's rules, the id of what hides it.
pub(super) fn hiders(set: &RuleSet) -> Vec<Option<&str>> {
    let mut answering: Vec<(usize, &Arc<Rule>)> = set
        .rules
        .iter()
        .enumerate()
        .filter(|(_, rule)| always_answers(rule))
        .collect();
    answering.sort_by_key(|&(at, rule)| turn(at, rule));
    let mut owners = Vec::new();
    let mut texts = Vec::new();
    for &(at, rule) in &answering {
        for text in rule.matcher.url_patterns() {
            owners.push((at, rule));
            texts.push(text);
        }
    }
    // Every pattern has passed this check before, as part of its rule.
    let index = Patterns::new(&texts[..texts.len().min(MOST_PATTERNS)]).unwrap_or_default();

    let hider = |(at, rule): (usize, &Arc<Rule>)| {
        let urls = rule.matcher.url_patterns();
        if set
            .blocklist
            .as_ref()
            .is_some_and(|blocklist| urls.iter().all(|url| blocklist.has_pattern_for(url)))
        {
            return Some(BLOCKLIST);
        }
        if matches!(rule.action, Action::Modify(_)) {
            return None;
        }
        let candidates = index
            .first_matches(urls[0], MOST_CANDIDATES)
            .into_iter()
            .map(|found| owners[found]);
        let mut earlier = candidates.filter(|&(other_at, other)| turn(other_at, other) < turn(at, rule));
        earlier
            .find(|(_, other)| other.matcher.covers(&rule.matcher))
            .map(|(_, other)| other.id())
    };
    set.rules.iter().enumerate().map(hider).collect()
}

/// Whether it answers every request that it matches, for good.
fn always_answers(rule: &Rule) -> bool {
    let answers = match &rule.action {
        Action::Mock { .. } => true,
        Action::Replay(replay) => !replay.passes_misses,
        Action::Modify(_) | Action::Cache(_) => false,
    };
    answers && rule.shown.times == 0
}

/// Mocks are asked before replays, and those before the cache, each kind in the order of the list.
fn turn(at: usize, rule: &Rule) -> (u8, usize) {
    match rule.action {
        Action::Modify(_) | Action::Mock { .. } => (0, at),
        Action::Replay(_) => (1, at),
        Action::Cache(_) => (2, at),
    }
}
