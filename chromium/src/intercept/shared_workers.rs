//! Keeps shared workers within the rules.
//!
//! Chromium makes a shared worker's loaders once, as soon as its script has arrived, and waits for no
//! debugger (`SharedWorkerHost::Start`). They pass every interceptor by that had no patterns at that moment.
//! So each worker is sent an interceptor of its own at once, and is tested when rules come. One that was
//! too quick, or older than the session, is cut off from every URL that a rule may apply to.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use futures::future::{BoxFuture, FutureExt};
use proto::model::Header;
use serde_json::json;
use util::sync::Lock;

use super::{Answer, NO_URL, acknowledged, pausing};
use crate::capture::headers::WORKER_PROBE_PATH;
use crate::cdp::{Cdp, ScriptResult, SessionId, Target};

/// No server or cache gives this status, so it shows that the interceptor answered.
const PROBE_STATUS: u32 = 299;

#[derive(Clone, Default)]
pub(super) struct SharedWorkers(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// The patterns of the requests that the browser pauses, in the form that users give them.
    patterns: Vec<String>,
    /// The workers that started while nothing was paused.
    with_own_interceptor: HashSet<SessionId>,
    out_of_reach: HashSet<SessionId>,
}

impl SharedWorkers {
    pub(super) fn started(&self, cdp: &Cdp, worker: &Target) {
        let mut state = self.0.locked();
        if state.patterns.is_empty() {
            state.with_own_interceptor.insert(worker.session.clone());
            cdp.send(&worker.session, "Fetch.enable", pausing(&[NO_URL.into()]));
        }
    }

    /// A worker that starts again keeps its session but gets new loaders, which the rules in force reach.
    pub(super) fn restarted(&self, cdp: &Cdp, session: &SessionId) {
        if self.0.locked().out_of_reach.remove(session) {
            crate::task::spawn(block(cdp, session, &[]));
        }
    }

    pub(super) fn is_out_of_reach(&self, session: &SessionId) -> bool {
        self.0.locked().out_of_reach.contains(session)
    }

    /// Brings the running workers in line with new patterns. `paused` is their form for `Fetch.enable`.
    pub(super) fn apply(
        &self,
        cdp: &Cdp,
        workers: &[Arc<Target>],
        patterns: &[String],
        paused: &[String],
    ) -> Vec<BoxFuture<'static, ()>> {
        let mut state = self.0.locked();
        let is_first_rule = state.patterns.is_empty() && !patterns.is_empty();
        state.patterns = patterns.to_vec();
        let is_running = |session: &SessionId| workers.iter().any(|worker| worker.session == *session);
        state.with_own_interceptor.retain(is_running);
        state.out_of_reach.retain(is_running);
        let mut replies = Vec::new();
        for session in workers.iter().map(|worker| &worker.session) {
            if state.with_own_interceptor.contains(session) {
                // With no pattern at all, a worker that starts again would be out of reach.
                let paused = if paused.is_empty() { &[NO_URL.into()] } else { paused };
                replies.push(acknowledged(cdp, session, "Fetch.enable", pausing(paused)));
            }
            if state.out_of_reach.contains(session) {
                replies.push(block(cdp, session, patterns));
            } else if is_first_rule {
                // The test goes on even if a busy worker makes the caller give up on it.
                let test = crate::task::spawn(self.clone().test(cdp.clone(), session.clone()));
                replies.push(test.map(drop).boxed());
            }
        }
        replies
    }

    async fn test(self, cdp: Cdp, session: SessionId) {
        let path = WORKER_PROBE_PATH.as_str();
        // Neither request can leave the browser: one may use only the cache, and the other's port is refused.
        let expression = format!(
            "(/^http/.test(origin) \
                ? fetch(origin + '{path}', {{ mode: 'same-origin', cache: 'only-if-cached' }}) \
                : fetch('https://wiremirror.invalid:1{path}')) \
             .then((response) => response.status, () => 0)"
        );
        let params = json!({ "expression": expression, "awaitPromise": true, "silent": true });
        let Ok(reply) = cdp
            .call::<ScriptResult<u32>>(&session, "Runtime.evaluate", params)
            .await
        else {
            return;
        };
        if reply
            .into_result()
            .is_ok_and(|status| status.value == Some(PROBE_STATUS))
        {
            return;
        }
        let blocked = {
            let mut state = self.0.locked();
            if state.patterns.is_empty() {
                return;
            }
            state.out_of_reach.insert(session.clone());
            block(&cdp, &session, &state.patterns)
        };
        tracing::warn!(
            "a shared worker started before rules could reach it, so its requests that a rule may apply to \
             will fail; close the pages that use it to have it start again"
        );
        blocked.await;
    }
}

pub(super) fn probe_answer() -> Answer {
    let headers = vec![
        Header::new("Access-Control-Allow-Origin", "*"),
        Header::new("Cache-Control", "no-store"),
    ];
    Answer::Respond {
        status: PROBE_STATUS,
        headers,
        body: Default::default(),
    }
}

fn block(cdp: &Cdp, session: &SessionId, patterns: &[String]) -> BoxFuture<'static, ()> {
    acknowledged(cdp, session, "Network.setBlockedURLs", json!({ "urls": patterns }))
}
