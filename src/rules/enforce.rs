//! Puts a session's rules in force in its browser.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt, join_all};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::task::AbortHandle;

use super::cookies::TakenBack;
use super::frames::{self, Frames};
use super::local_network::LocalGrants;
use super::shared_workers::SharedWorkers;
use super::{Action, BadRule, RuleSet, intercept, sockets, static_cache};
use crate::capture::headers::WORKER_PROBE_PATH;
use crate::cdp::{self, Cdp, SessionId, Target, TargetKind};
use crate::session::Session;
use proto::v1;
use util::sync::Lock;

/// The browser tries each pattern in turn on every request. Beyond this many, pausing all is cheaper.
const MOST_PATTERNS: usize = 1000;
pub(super) const NO_URL: &str = "none:";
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
    pub(super) frames: Mutex<Frames>,
    pub(super) local_grants: LocalGrants,
    pub(super) shared_workers: SharedWorkers,
    pub(super) taken_back: TakenBack,
    pub(super) socket_guard: sockets::Guard,
}

#[derive(Default)]
struct Applied {
    is_listening: bool,
    /// The URL patterns of the requests that the browser pauses.
    patterns: Vec<String>,
    throttle: Option<v1::Throttle>,
    cache_filler: Option<AbortHandle>,
}

impl Enforcer {
    /// Does what must be done before the first rule.
    pub fn prepare(session: &Session) {
        let enforcer = session.state::<Self>();
        let rules = Arc::downgrade(&enforcer);
        session.touches().judge_sockets_with(move |socket| rules.upgrade()?.current().miss_of_socket(socket));
        let workers = enforcer.shared_workers.clone();
        let cdp = session.cdp().clone();
        session.targets().on_each("rules", move |target| {
            if target.kind == TargetKind::SharedWorker {
                workers.started(&cdp, target);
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
            let mut replies = Vec::new();
            if !std::mem::replace(&mut applied.is_listening, true) {
                tokio::spawn(intercept::run(own.clone(), enforcer.clone(), own.cdp().listen(intercept::EVENTS)));
                let (session, enforcer) = (own.clone(), enforcer.clone());
                let learning = tokio::spawn(async move { frames::add_existing(&session, &enforcer.frames).await });
                replies.push(learning.map(drop).boxed());
            }
            let had_patterns = !applied.patterns.is_empty();
            replies.extend(enforcer.intercept(&own, &rules, &mut applied.patterns).await?);
            if had_patterns || !applied.patterns.is_empty() {
                replies.extend(empty_memory_caches(&own, !applied.patterns.is_empty()));
            }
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

    async fn intercept(
        &self,
        session: &Session,
        rules: &RuleSet,
        in_force: &mut Vec<String>,
    ) -> Result<Vec<BoxFuture<'static, ()>>, cdp::Error> {
        let cdp = session.cdp();
        let mut patterns: Vec<String> = rules.url_patterns().into_iter().map(str::to_owned).collect();
        if patterns.iter().any(|pattern| pattern == "*") {
            patterns = vec!["*".into()];
        }
        if *in_force == patterns {
            return Ok(Vec::new());
        }
        let was_on = !std::mem::replace(in_force, patterns.clone()).is_empty();
        let paused = for_fetch(&patterns);
        // It is never disabled: that would let a request go out that is waiting for its mock, and cut off
        // the shared workers that started meanwhile. Without patterns, new loaders pass it by.
        let enabled = cdp.call_raw::<IgnoredAny>(&SessionId::browser(), "Fetch.enable", pausing(&paused));
        let (workers, others): (Vec<_>, Vec<_>) =
            session.targets().all().into_iter().partition(|target| target.kind == TargetKind::SharedWorker);
        let mut replies = self.shared_workers.apply(cdp, &workers, &patterns, &paused);
        enabled.await?;
        cdp.set_hurried(!patterns.is_empty());
        if was_on == patterns.is_empty() {
            let running = others.iter().filter(|target| target.kind != TargetKind::Tab);
            replies.extend(running.flat_map(|target| renew_loaders(cdp, target)));
        }
        Ok(replies)
    }
}

/// `Fetch` also takes `?` for a wildcard.
fn for_fetch(patterns: &[String]) -> Vec<String> {
    if patterns.len() > MOST_PATTERNS {
        return vec!["*".into()];
    }
    let mut escaped: Vec<String> =
        patterns.iter().map(|pattern| pattern.replace('\\', r"\\").replace('?', r"\?")).collect();
    if !escaped.is_empty() {
        escaped.push(format!("*{}", *WORKER_PROBE_PATH));
    }
    escaped
}

/// While rules `last`, a new page or frame does the same, since its process may be an old one.
fn empty_memory_caches(session: &Session, last: bool) -> Vec<BoxFuture<'static, ()>> {
    let cdp = session.cdp().clone();
    let empty = move |target: &Target| empty_memory_cache(&cdp, target);
    session.targets().apply("memory cache", last, empty).into_iter().flatten().collect()
}

/// What a renderer has in its memory cache is never paused. Turning the cache off empties it
/// (`InspectorNetworkAgent::setCacheDisabled`), and leaves the HTTP cache as it is.
pub(super) fn empty_memory_cache(cdp: &Cdp, target: &Target) -> Vec<BoxFuture<'static, ()>> {
    let set =
        |off: bool| acknowledged(cdp, &target.session, "Network.setCacheDisabled", json!({ "cacheDisabled": off }));
    if target.has_documents() { vec![set(true), set(false)] } else { Vec::new() }
}

pub(super) fn pausing(patterns: &[String]) -> Value {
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
