//! What the rules in force make of one request, in the order that `docs/rules.md` gives.

#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use chromium::intercept::{Answer, Decision, EarlierPauses, Paused, Requester, ResponseEdit};
use proto::model::{Header, Miss};
use proto::v1::mock::Failure;
use traffic::headers::{is_among, redirect_target, without_framing};
use traffic::redact;

use super::replay::Replay;
use super::{Action, BLOCKLIST, Modify, OFFLINE, Rule, RuleSet, header_edits};

/// The `modify` rules that are to change one response, in order.
struct Edits(Vec<Arc<Rule>>);

impl ResponseEdit for Edits {
    fn drops_server_cookies(&self) -> bool {
        self.0.iter().any(|rule| rule.drops_server_cookies())
    }

    fn apply(&self, response: Answer, paused: &Paused) -> (Answer, bool) {
        change_response(response, &self.0, paused)
    }
}

impl RuleSet {
    pub(super) fn decide_in_order(
        &self,
        paused: &Paused,
        earlier: &mut EarlierPauses,
        requester: impl FnOnce() -> Requester,
    ) -> Decision {
        if let Some(blocklist) = &self.blocklist
            && blocklist.blocks(paused, requester)
        {
            blocklist.hits.fetch_add(1, Ordering::Relaxed);
            return answered_by(BLOCKLIST, Answer::Fail(Failure::BlockedByClient));
        }
        let live = || {
            self.rules
                .iter()
                .filter(|rule| !rule.is_used_up() || has_counted(rule, earlier))
        };
        let matching: Vec<&Arc<Rule>> = live().filter(|rule| rule.matcher.matches(paused)).collect();
        let mut decision = Decision::default();
        let mut for_response = Vec::new();
        if let Some(method) = paused.preflighted_method() {
            for rule in live().filter(|rule| rule.matcher.matches_target(method, paused.url())) {
                if rule.answers_preflight(method, paused.url()) {
                    return answered_by(rule.id(), allow_preflight(paused, method));
                }
                if rule.edits_cors() {
                    for_response.push(rule.clone());
                }
            }
        } else {
            for &rule in &matching {
                let Action::Modify(modify) = &rule.action else { continue };
                modify_request(rule, modify, paused, earlier, &mut decision);
                if modify.response_headers.is_some() || modify.status.is_some() || modify.body.is_some() {
                    for_response.push(rule.clone());
                }
            }
        }
        if let Some((rule, answer)) = first_answer(matching, paused, &mut decision) {
            rule.count_hit();
            decision.rules.push(rule.id().to_owned());
            let (mut answer, _) = change_response(answer, &for_response, paused);
            // A recorded or cached response keeps the server's own word on who may read it.
            if matches!(rule.action, Action::Mock { .. }) {
                answer = allow_cross_origin(answer, paused);
            }
            decision.answer = Some(answer);
            return decision;
        }
        if self.is_offline() {
            decision.rules.push(OFFLINE.to_owned());
            decision.miss = decision.miss.map(|miss| Miss { passed: false, ..miss });
            decision.answer = Some(Answer::Fail(Failure::InternetDisconnected));
        }
        if !for_response.is_empty() {
            decision.response_edit = Some(Box::new(Edits(for_response)));
        }
        decision
    }
}

fn answered_by(rule_id: &str, answer: Answer) -> Decision {
    Decision {
        rules: vec![rule_id.to_owned()],
        answer: Some(answer),
        ..Decision::default()
    }
}

/// Whether an earlier pause of the same web font has counted as this rule's hit.
fn has_counted(rule: &Rule, earlier: &EarlierPauses) -> bool {
    earlier.font_rules.iter().any(|id| id == rule.id())
}

/// Counts the hit of a `modify` rule, and applies its edits to the request's headers.
fn modify_request(rule: &Rule, modify: &Modify, paused: &Paused, earlier: &mut EarlierPauses, decision: &mut Decision) {
    decision.rules.push(rule.id().to_owned());
    if !has_counted(rule, earlier) {
        rule.count_hit();
        if paused.resource_type == "Font" {
            earlier.font_rules.push(rule.id().to_owned());
        }
    }
    let Some(edits) = &modify.request_headers else { return };
    // A credential goes only to the origin of the first hop that the rule matched.
    let is_first_origin = match earlier.origins.iter().find(|(id, _)| id == rule.id()) {
        Some((_, origin)) => origin == paused.origin(),
        None => {
            earlier.origins.push((rule.id().to_owned(), paused.origin().to_owned()));
            true
        }
    };
    let headers = decision
        .request_headers
        .get_or_insert_with(|| paused.headers().to_vec());
    header_edits::apply(headers, edits, |header| {
        is_first_origin || !redact::is_credential_header(&header.name)
    });
}

/// Asks the mocks, then the replays, then the cache. Rules of one kind are asked in their own order.
fn first_answer<'a>(
    mut matching: Vec<&'a Arc<Rule>>,
    paused: &Paused,
    decision: &mut Decision,
) -> Option<(&'a Rule, Answer)> {
    matching.sort_by_key(|rule| match rule.action {
        Action::Mock { .. } => 0,
        Action::Replay(_) => 1,
        Action::Cache(_) | Action::Modify(_) => 2,
    });
    for rule in matching {
        let answer = match &rule.action {
            Action::Mock { answer, delay } => {
                decision.delay = *delay;
                Some(answer.clone())
            }
            Action::Replay(replay) => ask_replay(decision, replay, paused),
            Action::Cache(cache) => {
                cache.answer(paused, decision.request_headers.as_deref().unwrap_or(paused.headers()))
            }
            Action::Modify(_) => None,
        };
        if let Some(answer) = answer {
            return Some((rule, answer));
        }
    }
    None
}

/// `None` is a miss that goes on, perhaps to another replay.
fn ask_replay(decision: &mut Decision, replay: &Replay, paused: &Paused) -> Option<Answer> {
    match replay.answer(paused, decision.request_headers.as_deref().unwrap_or(paused.headers())) {
        Ok(answer) => {
            decision.miss = None;
            Some(answer)
        }
        Err(miss) => {
            let failure = (!miss.passed).then_some(Answer::Fail(Failure::InternetDisconnected));
            decision.miss = Some(miss);
            failure
        }
    }
}

impl Rule {
    /// A server may not know a request that a rule answers, so its preflight is answered as well.
    fn answers_preflight(&self, method: &str, url: &str) -> bool {
        match &self.action {
            Action::Mock { .. } => true,
            Action::Replay(replay) => replay.allows_preflight(method, url),
            Action::Modify(_) | Action::Cache(_) => false,
        }
    }

    /// Edits of CORS headers can work only if they also apply to the preflight.
    fn edits_cors(&self) -> bool {
        let Action::Modify(modify) = &self.action else {
            return false;
        };
        let Some(edits) = &modify.response_headers else {
            return false;
        };
        edits.set.iter().chain(&edits.add).any(is_cors_header)
    }
}

fn is_cors_header(header: &Header) -> bool {
    is_among(&header.name, &["access-control-*"])
}

/// Applies `modify` rules to the response to `paused`, and also returns whether its body has been replaced.
fn change_response(mut answer: Answer, rules: &[Arc<Rule>], paused: &Paused) -> (Answer, bool) {
    let Answer::Respond { status, headers, body } = &mut answer else {
        return (answer, false);
    };
    let is_preflight = paused.preflighted_method().is_some();
    let is_redirect = redirect_target(*status, headers).is_some();
    let mut has_new_body = false;
    for rule in rules {
        let Action::Modify(modify) = &rule.action else { continue };
        if !is_redirect && !is_preflight {
            if let Some(new_body) = &modify.body {
                *body = new_body.clone();
                *headers = without_framing(headers);
                has_new_body = true;
            }
            *status = modify.status.unwrap_or(*status);
        }
        if let Some(edits) = &modify.response_headers {
            header_edits::apply(headers, edits, |header| !is_preflight || is_cors_header(header));
        }
    }
    (answer, has_new_body)
}

fn allow_preflight(paused: &Paused, method: &str) -> Answer {
    let asked = paused.header("access-control-request-headers").unwrap_or_default();
    // The browser must not remember this for when the rule has gone.
    let headers = [
        ("Access-Control-Allow-Methods", method),
        ("Access-Control-Allow-Headers", asked),
        ("Access-Control-Max-Age", "0"),
    ];
    allow_cross_origin(
        Answer::Respond {
            status: 204,
            headers: headers.map(|(name, value)| Header::new(name, value)).into(),
            body: Bytes::new(),
        },
        paused,
    )
}

fn allow_cross_origin(mut answer: Answer, paused: &Paused) -> Answer {
    let foreign = paused
        .header("origin")
        .filter(|origin| *origin != paused.origin() && paused.resource_type != "Document");
    if let (Answer::Respond { headers, .. }, Some(origin)) = (&mut answer, foreign)
        && Header::find(headers, "access-control-allow-origin").is_none()
    {
        let names = headers
            .iter()
            .map(|header| header.name.as_str())
            .collect::<Vec<_>>()
            .join(", ");
        let added = [
            ("Access-Control-Allow-Origin", origin),
            ("Access-Control-Allow-Credentials", "true"),
            ("Access-Control-Expose-Headers", &names),
        ];
        headers.extend(added.map(|(name, value)| Header::new(name, value)));
    }
    answer
}
