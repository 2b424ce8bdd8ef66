//! Interception: has the browser pause the requests that rules may apply to, and carries out their decisions.

mod cookies;
mod form_files;
mod frames;
mod interceptor;
mod language;
mod local_network;
mod logins;
mod partitioned;
mod paused_request;
mod request;
mod response;
mod rules;
mod shared_workers;
mod sockets;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt, Shared, join_all};
use proto::v1;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use util::sync::Lock;

use self::cookies::TakenBack;
use self::frames::Frames;
use self::language::Language;
use self::local_network::LocalGrants;
use self::logins::Logins;
pub use self::logins::{HttpLogin, HttpLogins};
pub use self::request::{Paused, ShownBody};
pub use self::rules::{Answer, Decision, EarlierPauses, LARGEST_BODY, Requester, ResponseEdit, Rules, SocketRules};
use self::shared_workers::SharedWorkers;
use crate::Error;
use crate::browser::Browser;
use crate::capture::headers::WORKER_PROBE_PATH;
use crate::cdp::{self, Cdp, SessionId, Target, TargetKind};

/// The browser tries each pattern in turn on every request. Beyond this many, pausing all is cheaper.
const MOST_PATTERNS: usize = 1000;
const NO_URL: &str = "none:";
/// A frozen page takes a change when it thaws, before it does anything else.
const TARGET_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Interception {
    browser: Browser,
    state: Arc<State>,
    /// Held through a change, so that changes reach the browser in order.
    applied: tokio::sync::Mutex<Applied>,
    socket_guard: sockets::Guard,
}

/// What the task that answers paused requests shares with those who change the rules.
struct State {
    current: Mutex<Arc<dyn Rules>>,
    frames: Mutex<Frames>,
    language: Arc<Language>,
    local_grants: LocalGrants,
    logins: Mutex<Logins>,
    shared_workers: SharedWorkers,
    taken_back: TakenBack,
}

#[derive(Default)]
struct Applied {
    is_listening: bool,
    /// The URL patterns of the requests that the browser pauses for rules.
    patterns: Vec<String>,
    /// Those that it pauses so that it reports their login challenges.
    login_patterns: Vec<Value>,
    throttle: Option<v1::Throttle>,
    /// It is ready once the targets have confirmed all changes so far, or have had their time.
    confirmed: Option<Shared<BoxFuture<'static, ()>>>,
}

impl State {
    fn current(&self) -> Arc<dyn Rules> {
        self.current.locked().clone()
    }
}

impl Interception {
    /// `no_rules` stands for the time until the first call of `apply`. Nothing is paused until then.
    pub fn new(browser: &Browser, no_rules: Arc<dyn Rules>) -> Self {
        let state = Arc::new(State {
            current: Mutex::new(no_rules),
            frames: Mutex::default(),
            language: Arc::default(),
            local_grants: LocalGrants::default(),
            logins: Mutex::new(Logins::new(browser.refuses_unknown_logins(), browser.is_watched())),
            shared_workers: SharedWorkers::default(),
            taken_back: TakenBack::default(),
        });
        let rules = Arc::downgrade(&state);
        browser
            .rule_outcomes()
            .judge_sockets_with(move |socket| rules.upgrade()?.current().miss_of_socket(socket));
        let workers = state.shared_workers.clone();
        let cdp = browser.cdp().clone();
        browser.targets().on_each("rules", move |target| {
            if target.kind == TargetKind::SharedWorker {
                workers.started(&cdp, target);
            }
        });
        Self {
            browser: browser.clone(),
            state,
            applied: Default::default(),
            socket_guard: Default::default(),
        }
    }

    /// Sends a change to the browser, and returns a future that is ready when the rules are in force.
    /// It must run in a task of `Browser::spawn`, since it starts others that have to end with the session.
    pub async fn apply(&self, rules: Arc<dyn Rules>) -> Result<impl Future<Output = ()> + use<>, Error> {
        let browser = &self.browser;
        let mut applied = self.applied.lock().await;
        *self.state.current.locked() = rules.clone();
        let mut replies = Vec::new();
        if !std::mem::replace(&mut applied.is_listening, true) {
            replies.push(self.listen());
        }
        let had_patterns = !applied.patterns.is_empty();
        replies.extend(self.intercept(&*rules, &mut applied).await?);
        if had_patterns || !applied.patterns.is_empty() {
            replies.extend(empty_memory_caches(browser, !applied.patterns.is_empty()));
        }
        replies.extend(self.socket_guard.set(browser, rules.socket_rules()));
        if applied.throttle != rules.throttle() {
            applied.throttle = rules.throttle();
            replies.extend(throttle(browser, applied.throttle));
        }
        if rules.needs_language() {
            replies.extend(self.state.language.clone().learn(browser));
        }
        replies.extend(applied.confirmed.take().map(FutureExt::boxed));
        let confirmed = tokio::time::timeout(TARGET_TIMEOUT, join_all(replies)).map(drop);
        let confirmed = confirmed.boxed().shared();
        applied.confirmed = Some(confirmed.clone());
        Ok(confirmed)
    }

    /// Replaces the HTTP logins, and returns when they are in force. Like `apply`, it must run in a task of
    /// `Browser::spawn`.
    pub async fn set_logins(&self, logins: HttpLogins) -> Result<(), Error> {
        let mut applied = self.applied.lock().await;
        self.state.logins.locked().by_origin = logins;
        let mut replies = Vec::new();
        if !std::mem::replace(&mut applied.is_listening, true) {
            replies.push(self.listen());
        }
        replies.extend(self.intercept(&*self.state.current(), &mut applied).await?);
        drop(applied);
        drop(tokio::time::timeout(TARGET_TIMEOUT, join_all(replies)).await);
        Ok(())
    }

    /// From now on, logins pause no request that a script could upload a file with.
    pub async fn spare_uploads(&self) -> Result<(), Error> {
        let mut applied = self.applied.lock().await;
        self.state.logins.locked().spares_uploads = true;
        // Only the browser's patterns change, so no page has anything to confirm.
        self.intercept(&*self.state.current(), &mut applied).await?;
        Ok(())
    }

    /// Starts answering paused requests. The result is ready once the frames that exist are known.
    fn listen(&self) -> BoxFuture<'static, ()> {
        let events = self.browser.cdp().listen(interceptor::EVENTS);
        crate::task::spawn(interceptor::run(self.browser.clone(), self.state.clone(), events));
        let browser = self.browser.clone();
        let state = self.state.clone();
        crate::task::spawn(async move { frames::add_existing(&browser, &state.frames).await })
            .map(drop)
            .boxed()
    }

    async fn intercept(
        &self,
        rules: &dyn Rules,
        applied: &mut Applied,
    ) -> Result<Vec<BoxFuture<'static, ()>>, cdp::Error> {
        let browser = &self.browser;
        let cdp = browser.cdp();
        let mut patterns: Vec<String> = rules.url_patterns().into_iter().map(str::to_owned).collect();
        if patterns.iter().any(|pattern| pattern == "*") {
            patterns = vec!["*".into()];
        }
        let login_patterns = self.state.logins.locked().patterns();
        if applied.patterns == patterns && applied.login_patterns == login_patterns {
            return Ok(Vec::new());
        }
        let was_on = !applied.patterns.is_empty() || !applied.login_patterns.is_empty();
        let is_on = !patterns.is_empty() || !login_patterns.is_empty();
        let paused = for_fetch(&patterns);
        let all: Value = paused.iter().map(url_pattern).chain(login_patterns.clone()).collect();
        let params = json!({ "patterns": all, "handleAuthRequests": is_on });
        applied.patterns = patterns.clone();
        applied.login_patterns = login_patterns;
        // It is never disabled: that would let a request go out that is waiting for its mock, and cut off
        // the shared workers that started meanwhile. Without patterns, new loaders pass it by.
        let enabled = cdp.call::<IgnoredAny>(&SessionId::browser(), "Fetch.enable", params);
        let (workers, others): (Vec<_>, Vec<_>) = browser
            .targets()
            .all()
            .into_iter()
            .partition(|target| target.kind == TargetKind::SharedWorker);
        let mut replies = self.state.shared_workers.apply(cdp, &workers, &patterns, &paused);
        enabled.await?;
        cdp.set_low_latency(is_on);
        if was_on != is_on {
            let running = others.iter().filter(|target| target.kind != TargetKind::Tab);
            replies.extend(running.flat_map(|target| renew_loaders(cdp, target)));
        }
        Ok(replies)
    }
}

/// Writes patterns for the Fetch domain, which would also take `?` for a wildcard.
fn for_fetch(patterns: &[String]) -> Vec<String> {
    if patterns.len() > MOST_PATTERNS {
        return vec!["*".into()];
    }
    let mut escaped: Vec<String> = patterns
        .iter()
        .map(|pattern| pattern.replace('\\', r"\\").replace('?', r"\?"))
        .collect();
    if !escaped.is_empty() {
        escaped.push(format!("*{}", *WORKER_PROBE_PATH));
    }
    escaped
}

/// Empties the memory cache of every page and frame. While rules `last`, that of each new one is emptied too, since
/// it may run in an old process.
fn empty_memory_caches(browser: &Browser, last: bool) -> Vec<BoxFuture<'static, ()>> {
    let cdp = browser.cdp().clone();
    let empty = move |target: &Target| empty_memory_cache(&cdp, target);
    browser
        .targets()
        .apply("memory cache", last, empty)
        .into_iter()
        .flatten()
        .collect()
}

/// What a renderer has in its memory cache is never paused. Turning the cache off empties it
/// (`InspectorNetworkAgent::setCacheDisabled`), and leaves the HTTP cache as it is.
fn empty_memory_cache(cdp: &Cdp, target: &Target) -> Vec<BoxFuture<'static, ()>> {
    let set = |off: bool| {
        acknowledged(
            cdp,
            &target.session,
            "Network.setCacheDisabled",
            json!({ "cacheDisabled": off }),
        )
    };
    if target.has_documents() {
        vec![set(true), set(false)]
    } else {
        Vec::new()
    }
}

fn pausing(patterns: &[String]) -> Value {
    json!({ "patterns": patterns.iter().map(url_pattern).collect::<Value>() })
}

fn url_pattern(pattern: impl AsRef<str>) -> Value {
    json!({ "urlPattern": pattern.as_ref() })
}

fn acknowledged(cdp: &Cdp, session: &SessionId, method: &str, params: Value) -> BoxFuture<'static, ()> {
    cdp.call::<IgnoredAny>(session, method, params).map(drop).boxed()
}

/// A running target keeps the loaders that it started with, which know nothing of interception at
/// the browser. Turning its own on and off has them made anew (content/browser/devtools/protocol/fetch_handler.cc).
fn renew_loaders(cdp: &Cdp, target: &Target) -> [BoxFuture<'static, ()>; 2] {
    let nothing = pausing(&[NO_URL.into()]);
    [
        acknowledged(cdp, &target.session, "Fetch.enable", nothing),
        acknowledged(cdp, &target.session, "Fetch.disable", json!({})),
    ]
}

fn throttle(browser: &Browser, throttle: Option<v1::Throttle>) -> Vec<BoxFuture<'static, ()>> {
    let v1::Throttle {
        latency,
        download_bytes_per_second,
        upload_bytes_per_second,
        offline,
    } = throttle.unwrap_or_default();
    let rate = |limit: u64| if limit == 0 { -1.0 } else { limit as f64 };
    let conditions = json!({
        "offline": offline,
        "latency": latency.and_then(|latency| Duration::try_from(latency).ok()).unwrap_or_default().as_secs_f64() * 1000.0,
        "downloadThroughput": rate(download_bytes_per_second),
        "uploadThroughput": rate(upload_bytes_per_second),
    });
    let cdp = browser.cdp().clone();
    let apply = move |target: &Target| {
        acknowledged(
            &cdp,
            &target.session,
            "Network.emulateNetworkConditions",
            conditions.clone(),
        )
    };
    browser.targets().apply("throttle", throttle.is_some(), apply)
}
