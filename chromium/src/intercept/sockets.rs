//! Installs `sockets.js` in every page and worker, only while a rule can match a WebSocket.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::future::{BoxFuture, FutureExt};
use serde::Deserialize;
use serde_json::{Value, json};
use util::sync::Lock;

use super::{SocketRules, acknowledged};
use crate::browser::Browser;
use crate::capture::headers::BLOCKED_SOCKET;
use crate::cdp::{Cdp, SessionId, Target};

pub(super) struct Guard {
    key: String,
    rules: Mutex<Value>,
    /// For each target, the script that it gives its new documents.
    scripts: Arc<Mutex<HashMap<SessionId, Script>>>,
}

type Script = futures::future::Shared<BoxFuture<'static, Option<String>>>;

impl Default for Guard {
    fn default() -> Self {
        Self {
            key: format!("{:x}", rand::random::<u128>()),
            rules: Mutex::default(),
            scripts: Arc::default(),
        }
    }
}

impl Guard {
    pub(super) fn set(&self, browser: &Browser, rules: Option<SocketRules>) -> Vec<BoxFuture<'static, ()>> {
        let mut rules = json!(rules);
        if !rules.is_null() {
            rules["sink"] = BLOCKED_SOCKET.into();
        }
        if std::mem::replace(&mut *self.rules.locked(), rules.clone()) == rules {
            return Vec::new();
        }
        let source = format!(
            "(() => {{ {}\nguardSockets({:?}, {rules}) }})()",
            include_str!("sockets.js"),
            self.key
        );
        let cdp = browser.cdp().clone();
        let targets = browser.targets().clone();
        let scripts = self.scripts.clone();
        let is_on = !rules.is_null();
        let apply = move |target: &Target| {
            let mut scripts = scripts.locked();
            scripts.retain(|session, _| targets.get(session).is_some());
            install(&cdp, target, &source, is_on, &mut scripts)
        };
        browser.targets().apply("sockets", is_on, apply)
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
        return acknowledged(
            cdp,
            &target.session,
            "Runtime.evaluate",
            json!({ "expression": source, "silent": true }),
        );
    }
    let params = json!({ "source": source, "runImmediately": true });
    let added = cdp.call::<Added>(&target.session, "Page.addScriptToEvaluateOnNewDocument", params);
    let script: Script = added
        .map(|added| added.ok().map(|added| added.identifier))
        .boxed()
        .shared();
    let earlier = if stays {
        scripts.insert(target.session.clone(), script.clone())
    } else {
        scripts.remove(&target.session)
    };
    let cdp = cdp.clone();
    let session = target.session.clone();
    let obsolete = crate::task::spawn(async move {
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
