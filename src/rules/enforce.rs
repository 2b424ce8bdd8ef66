//! Puts a session's rules in force in its browser.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt, join_all};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::task::AbortHandle;

use super::{Action, BadRule, RuleSet, intercept, sockets, static_cache};
use crate::api::v1;
use crate::cdp::{self, Cdp, SessionId, Target, TargetKind};
use crate::session::Session;
use crate::sync::Lock;

/// The browser tries each pattern in turn on every request. Beyond this many, pausing all is cheaper.
const MOST_PATTERNS: usize = 1000;
const NO_URL: &str = "none:";
/// A frozen page takes a change when it thaws, before it does anything else.
const TARGET_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    BadRule(#[from] BadRule),
    #[error(transparent)]
    Browser(#[from] cdp::Error),
}

#[derive(Default)]
pub struct Enforcer {
    current: Mutex<Arc<RuleSet>>,
    /// Held through a change, so that changes reach the browser in order.
    applied: tokio::sync::Mutex<Applied>,
    /// Of the requests that the browser pauses.
    patterns: Mutex<Vec<String>>,
    /// The shared workers that started while nothing was paused.
    own_interceptors: Mutex<HashSet<SessionId>>,
    pub(super) socket_guard: sockets::Guard,
}

#[derive(Default)]
struct Applied {
    is_listening: bool,

    throttle: Option<v1::Throttle>,
    cache_filler: Option<AbortHandle>,
}

impl Enforcer {
    /// A shared worker's loaders cannot be renewed, so each gets an interceptor from its start, with
    /// nothing to pause until there are rules.
    pub fn prepare(session: &Session) {
        let (enforcer, cdp) = (session.state::<Self>(), session.cdp().clone());
        let rules = Arc::downgrade(&enforcer);
        session.touches().judge_sockets_with(move |socket| rules.upgrade()?.current().miss_of_socket(socket));
        session.targets().on_each("rules", move |target| {
            if target.kind == TargetKind::SharedWorker && enforcer.patterns.locked().is_empty() {
                enforcer.own_interceptors.locked().insert(target.session.clone());
                cdp.send_raw(&target.session, "Fetch.enable", pausing(&[NO_URL.into()]));
            }
        });
    }

    pub fn current(&self) -> Arc<RuleSet> {
        self.current.locked().clone()
    }

    /// Changes the rules, and returns when the change is in force. It is carried through even if the caller leaves.
    pub async fn change(
        session: &Session,
        edit: impl FnOnce(&mut RuleSet) -> Result<(), BadRule> + Send + 'static,
    ) -> Result<Arc<RuleSet>, Error> {
        let (enforcer, own) = (session.state::<Self>(), session.clone());
        let change = session.spawn(async move {
            let mut applied = enforcer.applied.lock().await;
            let mut rules = RuleSet::clone(&enforcer.current());
            edit(&mut rules)?;
            let rules = Arc::new(rules);
            *enforcer.current.locked() = rules.clone();
            if !std::mem::replace(&mut applied.is_listening, true) {
                tokio::spawn(intercept::run(own.clone(), enforcer.clone(), own.cdp().listen(intercept::EVENTS)));
            }
            let mut replies = enforcer.intercept(&own, &rules).await?;
            replies.extend(enforcer.socket_guard.set(&own, &rules));
            if std::mem::replace(&mut applied.throttle, rules.throttle) != rules.throttle {
                replies.extend(throttle(&own, rules.throttle));
            }
            replies.extend(static_cache::prepare(&own, &rules));
            applied.fill_cache(&own, &enforcer, &rules);
            drop(tokio::time::timeout(TARGET_PATIENCE, join_all(replies)).await);
            Ok(rules)
        });
        change.await.unwrap_or(Err(cdp::Error::Closed.into()))
    }

    async fn intercept(&self, session: &Session, rules: &RuleSet) -> Result<Vec<BoxFuture<'static, ()>>, cdp::Error> {
        let (cdp, browser) = (session.cdp(), &SessionId::browser());
        let mut patterns: Vec<String> =
            rules.url_patterns().into_iter().map(|pattern| pattern.replace('\\', r"\\").replace('?', r"\?")).collect();
        if patterns.len() > MOST_PATTERNS || patterns.iter().any(|pattern| pattern == "*") {
            patterns = vec!["*".into()];
        }
        let was_on = {
            let mut in_force = self.patterns.locked();
            if *in_force == patterns {
                return Ok(Vec::new());
            }
            !std::mem::replace(&mut *in_force, patterns.clone()).is_empty()
        };
        // It is never disabled: that would let a request go out that is waiting for its mock, and cut off
        // the shared workers that started meanwhile. Without patterns, new loaders pass it by.
        cdp.call_raw::<IgnoredAny>(browser, "Fetch.enable", pausing(&patterns)).await?;
        cdp.set_hurried(!patterns.is_empty());
        let mut replies = Vec::new();
        for target in session.targets().all() {
            match target.kind {
                TargetKind::SharedWorker if self.own_interceptors.locked().contains(&target.session) => {
                    replies.push(acknowledged(cdp, &target.session, "Fetch.enable", pausing(&patterns)));
                }
                TargetKind::Tab | TargetKind::SharedWorker => {}
                _ if was_on == patterns.is_empty() => replies.extend(renew_loaders(cdp, &target)),
                _ => {}
            }
        }
        Ok(replies)
    }
}

fn pausing(patterns: &[String]) -> Value {
    json!({ "patterns": patterns.iter().map(|pattern| json!({ "urlPattern": pattern })).collect::<Value>() })
}

impl Applied {
    fn fill_cache(&mut self, session: &Session, enforcer: &Arc<Enforcer>, rules: &RuleSet) {
        if !rules.rules.iter().any(|rule| matches!(rule.action, Action::Cache(_))) {
            self.cache_filler.take().inspect(|filler| filler.abort());
        } else if self.cache_filler.is_none() {
            self.cache_filler =
                Some(tokio::spawn(static_cache::fill(session.clone(), enforcer.clone())).abort_handle());
        }
    }
}

pub(super) fn acknowledged(cdp: &Cdp, session: &SessionId, method: &str, params: Value) -> BoxFuture<'static, ()> {
    cdp.call_raw::<IgnoredAny>(session, method, params).map(drop).boxed()
}

/// A running target keeps the loaders that it started with, which know nothing of interception at
/// the browser. Turning its own on and off has them made anew.
fn renew_loaders(cdp: &Cdp, target: &Target) -> [BoxFuture<'static, ()>; 2] {
    let nothing = pausing(&[NO_URL.into()]);
    [
        acknowledged(cdp, &target.session, "Fetch.enable", nothing),
        acknowledged(cdp, &target.session, "Fetch.disable", json!({})),
    ]
}

fn throttle(session: &Session, throttle: Option<v1::Throttle>) -> Vec<BoxFuture<'static, ()>> {
    let v1::Throttle { latency, download_bytes_per_second, upload_bytes_per_second, offline } =
        throttle.unwrap_or_default();
    let rate = |limit: u64| if limit == 0 { -1.0 } else { limit as f64 };
    let conditions = json!({
        "offline": offline,
        "latency": latency.and_then(|latency| Duration::try_from(latency).ok()).unwrap_or_default().as_secs_f64() * 1000.0,
        "downloadThroughput": rate(download_bytes_per_second),
        "uploadThroughput": rate(upload_bytes_per_second),
    });
    let cdp = session.cdp().clone();
    let apply = move |target: &Target| {
        acknowledged(&cdp, &target.session, "Network.emulateNetworkConditions", conditions.clone())
    };
    session.targets().apply("throttle", throttle.is_some(), apply)
}
