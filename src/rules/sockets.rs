//! Installs `sockets.js` in every page and worker, only while a rule can match a WebSocket.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::future::{BoxFuture, FutureExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::enforce::acknowledged;
use super::{Action, BLOCKLIST, OFFLINE, RuleSet};
use crate::capture::touches::BLOCKED_SOCKET;
use crate::cdp::{Cdp, SessionId, Target};
use crate::session::Session;
use util::sync::Lock;

pub struct Guard {
    key: String,
    rules: Mutex<Value>,
    /// For each target, the script that it gives its new documents.
    scripts: Arc<Mutex<HashMap<SessionId, Script>>>,
}

type Script = futures::future::Shared<BoxFuture<'static, Option<String>>>;

impl Default for Guard {
    fn default() -> Self {
        Self { key: format!("{:x}", rand::random::<u128>()), rules: Mutex::default(), scripts: Arc::default() }
    }
}

impl Guard {
    pub fn set(&self, session: &Session, rules: &RuleSet) -> Vec<BoxFuture<'static, ()>> {
        let rules = for_sockets(rules);
        if std::mem::replace(&mut *self.rules.locked(), rules.clone()) == rules {
            return Vec::new();
        }
        let source = format!("(() => {{ {}\nguardSockets({:?}, {rules}) }})()", include_str!("sockets.js"), self.key);
        let (cdp, targets, scripts, is_on) =
            (session.cdp().clone(), session.targets().clone(), self.scripts.clone(), !rules.is_null());
        let apply = move |target: &Target| {
            let mut scripts = scripts.locked();
            scripts.retain(|session, _| targets.get(session).is_some());
            install(&cdp, target, &source, is_on, &mut scripts)
        };
        session.targets().apply("sockets", is_on, apply)
    }
}

fn install(
    cdp: &Cdp,
    target: &Target,
    source: &str,
    stays: bool,
    scripts: &mut HashMap<SessionId, Script>,
) -> BoxFuture<'static, ()> {
    #[derive(Deserialize)]
    struct Added {
        identifier: String,
    }
    if !target.has_documents() {
        return acknowledged(cdp, &target.session, "Runtime.evaluate", json!({ "expression": source, "silent": true }));
    }
    let params = json!({ "source": source, "runImmediately": true });
    let added = cdp.call_raw::<Added>(&target.session, "Page.addScriptToEvaluateOnNewDocument", params);
    let script: Script = added.map(|added| added.ok().map(|added| added.identifier)).boxed().shared();
    let earlier =
        if stays { scripts.insert(target.session.clone(), script.clone()) } else { scripts.remove(&target.session) };
    let (cdp, session) = (cdp.clone(), target.session.clone());
    let obsolete = tokio::spawn(async move {
        script.clone().await;
        for script in earlier.into_iter().chain((!stays).then_some(script)) {
            acknowledged(
                &cdp,
                &session,
                "Page.removeScriptToEvaluateOnNewDocument",
                json!({ "identifier": script.await }),
            )
            .await;
        }
    });
    obsolete.map(drop).boxed()
}

/// The `SocketRules` of `sockets.js`, or null if none can match.
fn for_sockets(rules: &RuleSet) -> Value {
    let blocked =
        rules.blocklist.iter().flat_map(|blocklist| blocklist.patterns()).map(|pattern| (pattern.as_str(), BLOCKLIST));
    // A replay has no answer for a WebSocket, which makes it a miss.
    let strict_replays =
        rules.rules.iter().filter(|rule| matches!(&rule.action, Action::Replay(replay) if !replay.passes_misses));
    let missed =
        strict_replays.flat_map(|rule| rule.matcher.url_patterns().into_iter().map(|pattern| (pattern, rule.id())));
    let mut patterns: Vec<_> = blocked.chain(missed).chain(rules.is_offline().then_some(("*", OFFLINE))).collect();
    patterns.retain(|(pattern, _)| pattern.starts_with(['*', 'w']));
    let hosts = rules.blocklist.as_ref().map_or("", |blocklist| &blocklist.socket_table);
    if patterns.is_empty() && hosts.is_empty() {
        return Value::Null;
    }
    json!({ "patterns": patterns, "hosts": hosts, "listRule": BLOCKLIST, "sink": BLOCKED_SOCKET })
}
