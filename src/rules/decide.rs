//! What the rules in force make of one request, in the order that `docs/rules.md` gives.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;

use super::frames::Requester;
use super::header_edits::{self, is_among};
use super::replay::Replay;
use super::request::Paused;
use super::response::Awaited;
use super::{Action, Answer, BLOCKLIST, OFFLINE, Rule, RuleSet};
use crate::cdp::protocol::network::ErrorReason;
use proto::model::{Header, Miss};
use traffic::redact;

#[derive(Default)]
pub struct Decision {
    /// The ids of the rules that had a part in it.
    pub rules: Vec<String>,
    /// `None` sends it on.
    pub answer: Option<Answer>,
    pub delay: Duration,
    /// If they have changed.
    pub request_headers: Option<Vec<Header>>,
    /// Why a replay did not answer.
    pub miss: Option<Miss>,
}

/// What is remembered of a request from one pause to the next.
#[derive(Default)]
pub struct Memory {
    /// The rules that have matched a hop, each with the origin of the first such hop.
    origins: Vec<(String, String)>,
    /// The rules that are to change the current hop's response.
    pub for_response: Vec<Arc<Rule>>,
    pub awaited: Option<Awaited>,
    /// The `modify` rules that a web font has matched. Chromium asks for it from the cache alone and
    /// then again from the network, and both are paused.
    of_font: Vec<Arc<Rule>>,
}

impl Memory {
    pub fn is_empty(&self) -> bool {
        self.origins.is_empty() && self.for_response.is_empty() && self.of_font.is_empty()
    }
}

impl RuleSet {
    pub(super) fn decide(
        &self,
        paused: &Paused,
        memory: &mut Memory,
        requester: impl FnOnce() -> Requester,
    ) -> Decision {
        let by =
            |id: &str, answer| Decision { rules: vec![id.to_owned()], answer: Some(answer), ..Decision::default() };
        memory.for_response.clear();
        if crate::capture::headers::is_probe(paused.url()) {
            return Decision::default();
        }
        if let Some(blocklist) = self.blocklist.as_ref().filter(|blocklist| blocklist.blocks(paused, requester)) {
            blocklist.hits.fetch_add(1, Ordering::Relaxed);
            return by(BLOCKLIST, Answer::Fail(ErrorReason::BlockedByClient));
        }
        let counted = memory.of_font.clone();
        let is_counted = |rule: &Arc<Rule>| counted.iter().any(|other| Arc::ptr_eq(other, rule));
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
            memory.for_response = live().filter(changes_cors).cloned().collect();
        }
        let matching: Vec<&Arc<Rule>> = live().filter(|rule| rule.matcher.matches(paused)).collect();
        let mut decision = Decision::default();
        for rule in matching.iter().filter(|_| preflighted.is_none()) {
            let Action::Modify(modify) = &rule.action else { continue };
            decision.rules.push(rule.id().to_owned());
            if !is_counted(rule) {
                rule.count_hit();
                memory.of_font.extend((paused.resource_type == "Font").then(|| (*rule).clone()));
            }
            if let Some(edits) = &modify.request_headers {
                if memory.origins.iter().all(|(id, _)| id != rule.id()) {
                    memory.origins.push((rule.id().to_owned(), paused.origin().to_owned()));
                }
                let is_home = memory.origins.iter().any(|(id, origin)| id == rule.id() && origin == paused.origin());
                let headers = decision.request_headers.get_or_insert_with(|| paused.headers().to_vec());
                header_edits::apply(headers, edits, |header| is_home || !redact::is_credential_header(&header.name));
            }
            if modify.response_headers.is_some() || modify.status.is_some() || modify.body.is_some() {
                memory.for_response.push((*rule).clone());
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
                    (Action::Replay(replay), 1) => decision.ask_replay(replay, paused),
                    (Action::Cache(cache), 2) => {
                        cache.answer(paused, decision.request_headers.as_deref().unwrap_or(paused.headers()))
                    }
                    _ => None,
                };
                if let Some(answer) = answer {
                    decision.take_part(rule);
                    let answer = change_response(answer, &std::mem::take(&mut memory.for_response), paused).0;
                    // A recorded or cached response keeps the server's own word on who may read it.
                    let answer = if turn == 0 { allow_cross_origin(answer, paused) } else { answer };
                    return Decision { answer: Some(answer), ..decision };
                }
            }
        }
        if self.is_offline() {
            decision.rules.push(OFFLINE.to_owned());
            decision.miss = decision.miss.map(|miss| Miss { passed: false, ..miss });
            decision.answer = Some(Answer::Fail(ErrorReason::InternetDisconnected));
        }
        decision
    }
}

impl Decision {
    /// `None` is a miss that goes on, perhaps to another replay.
    fn ask_replay(&mut self, replay: &Replay, paused: &Paused) -> Option<Answer> {
        match replay.answer(paused, self.request_headers.as_deref().unwrap_or(paused.headers())) {
            Ok(answer) => {
                self.miss = None;
                Some(answer)
            }
            Err(miss) => {
                let failure = (!miss.passed).then_some(Answer::Fail(ErrorReason::InternetDisconnected));
                self.miss = Some(miss);
                failure
            }
        }
    }

    fn take_part(&mut self, rule: &Rule) {
        rule.count_hit();
        self.rules.push(rule.id().to_owned());
    }
}

impl Rule {
    /// Such edits can work only if they also apply to the preflight.
    fn edits_cors(&self) -> bool {
        let Action::Modify(modify) = &self.action else { return false };
        let Some(edits) = &modify.response_headers else { return false };
        edits.set.iter().chain(&edits.add).any(is_cors_header)
    }
}

fn is_cors_header(header: &Header) -> bool {
    is_among(&header.name, &["access-control-*"])
}

/// Applies `modify` rules to the response to `paused`, and also returns whether its body has been replaced.
pub fn change_response(mut answer: Answer, rules: &[Arc<Rule>], paused: &Paused) -> (Answer, bool) {
    let Answer::Respond { status, headers, body } = &mut answer else { return (answer, false) };
    let is_preflight = paused.preflighted_method().is_some();
    let is_redirect = redirect_target(*status, headers).is_some();
    let mut has_new_body = false;
    for rule in rules {
        let Action::Modify(modify) = &rule.action else { continue };
        if !is_redirect && !is_preflight {
            if let Some(new_body) = &modify.body {
                *body = new_body.clone();
                *headers = super::without_framing(headers);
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

pub fn redirect_target(status: u32, headers: &[Header]) -> Option<&str> {
    Header::find(headers, "location").filter(|_| matches!(status, 301..=303 | 307 | 308))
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
    let foreign =
        paused.header("origin").filter(|origin| *origin != paused.origin() && paused.resource_type != "Document");
    if let (Answer::Respond { headers, .. }, Some(origin)) = (&mut answer, foreign)
        && Header::find(headers, "access-control-allow-origin").is_none()
    {
        let names = headers.iter().map(|header| header.name.as_str()).collect::<Vec<_>>().join(", ");
        let added = [
            ("Access-Control-Allow-Origin", origin),
            ("Access-Control-Allow-Credentials", "true"),
            ("Access-Control-Expose-Headers", &names),
        ];
        headers.extend(added.map(|(name, value)| Header::new(name, value)));
    }
    answer
}
