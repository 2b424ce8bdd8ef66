//! What the rules in force make of one request, in the order that `docs/rules.md` gives.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use chromium::intercept::{Answer, Decision, EarlierPauses, Paused, Requester, ResponseEdit};
use proto::model::{Header, Miss};
use proto::v1::mock::Failure;
use traffic::headers::{is_among, redirect_target, without_framing};
use traffic::redact;

use super::replay::Replay;
use super::{Action, BLOCKLIST, OFFLINE, Rule, RuleSet, header_edits};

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
        let by = |id: &str, answer| Decision {
            rules: vec![id.to_owned()],
            answer: Some(answer),
            ..Decision::default()
        };
        let mut for_response = Vec::new();
        if let Some(blocklist) = self
            .blocklist
            .as_ref()
            .filter(|blocklist| blocklist.blocks(paused, requester))
        {
            blocklist.hits.fetch_add(1, Ordering::Relaxed);
            return by(BLOCKLIST, Answer::Fail(Failure::BlockedByClient));
        }
        let counted = earlier.font_rules.clone();
        let is_counted = |rule: &Arc<Rule>| counted.iter().any(|id| id == rule.id());
        let live = || self.rules.iter().filter(|rule| !rule.is_used_up() || is_counted(rule));
        let preflighted = paused.preflighted_method();
        if let Some(method) = preflighted {
            let will_answer = |rule: &&Arc<Rule>| {
                rule.matcher.matches_target(method, paused.url())
                    && match &rule.action {
                        Action::Replay(replay) => replay.allows_preflight(method, paused.url()),
                        other => matches!(other, Action::Mock { .. }),
                    }
            };
            if let Some(rule) = live().find(will_answer) {
                return by(rule.id(), allow_preflight(paused, method));
            }
            let changes_cors =
                |rule: &&Arc<Rule>| rule.edits_cors() && rule.matcher.matches_target(method, paused.url());
            for_response = live().filter(changes_cors).cloned().collect();
        }
        let matching: Vec<&Arc<Rule>> = live().filter(|rule| rule.matcher.matches(paused)).collect();
        let mut decision = Decision::default();
        for rule in matching.iter().filter(|_| preflighted.is_none()) {
            let Action::Modify(modify) = &rule.action else { continue };
            decision.rules.push(rule.id().to_owned());
            if !is_counted(rule) {
                rule.count_hit();
                earlier
                    .font_rules
                    .extend((paused.resource_type == "Font").then(|| rule.id().to_owned()));
            }
            if let Some(edits) = &modify.request_headers {
                if earlier.origins.iter().all(|(id, _)| id != rule.id()) {
                    earlier.origins.push((rule.id().to_owned(), paused.origin().to_owned()));
                }
                let is_home = earlier
                    .origins
                    .iter()
                    .any(|(id, origin)| id == rule.id() && origin == paused.origin());
                let headers = decision
                    .request_headers
                    .get_or_insert_with(|| paused.headers().to_vec());
                header_edits::apply(headers, edits, |header| {
                    is_home || !redact::is_credential_header(&header.name)
                });
            }
            if modify.response_headers.is_some() || modify.status.is_some() || modify.body.is_some() {
                for_response.push((*rule).clone());
            }
        }
        // Mocks come before replays, and those before the cache.
        for turn in 0..3 {
            for rule in &matching {
                let answer = match (&rule.action, turn) {
                    (Action::Mock { answer, delay }, 0) => {
                        decision.delay = *delay;
                        Some(answer.clone())
                    }
                    (Action::Replay(replay), 1) => ask_replay(&mut decision, replay, paused),
                    (Action::Cache(cache), 2) => {
                        cache.answer(paused, decision.request_headers.as_deref().unwrap_or(paused.headers()))
                    }
                    _ => None,
                };
                if let Some(answer) = answer {
                    rule.count_hit();
                    decision.rules.push(rule.id().to_owned());
                    let answer = change_response(answer, &for_response, paused).0;
                    // A recorded or cached response keeps the server's own word on who may read it.
                    let answer = if turn == 0 {
                        allow_cross_origin(answer, paused)
                    } else {
                        answer
                    };
                    return Decision {
                        answer: Some(answer),
                        ..decision
                    };
                }
            }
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
    /// Such edits can work only if they also apply to the preflight.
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
