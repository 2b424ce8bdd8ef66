//! A second connection to the browser, carried inside the first by a hidden page.
//!
//! The browser links each connection to the network service's durable messages once. After that
//! service has crashed, only a new connection can have them. The pipe cannot be opened
//! again, but the browser will open one for a page, which passes our messages on.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Cdp, Error, Event, Incoming, SessionId};

/// Joins a tunnel's id and that of a session in it. The browser's own ids are hexadecimal.
const WITHIN: char = '/';
const BINDING: &str = "wiremirrorTunnel";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attached {
    session_id: SessionId,
}

impl Cdp {
    /// Returns the browser's session in a new tunnel.
    pub(super) async fn open_tunnel(&self) -> Result<SessionId, Error> {
        let browser = &SessionId::browser();
        let hidden: Value = self
            .call(
                browser,
                "Target.createTarget",
                json!({ "url": "about:blank", "hidden": true }),
            )
            .await?;
        let page = self
            .attach(browser, hidden["targetId"].as_str().unwrap_or_default())
            .await?;
        for (session, method, params) in [
            (
                browser,
                "Target.exposeDevToolsProtocol",
                json!({ "targetId": hidden["targetId"], "bindingName": "browser" }),
            ),
            (&page, "Runtime.addBinding", json!({ "name": BINDING })),
            (
                &page,
                "Runtime.evaluate",
                json!({ "expression": format!("void (browser.onmessage = {BINDING})") }),
            ),
        ] {
            self.call::<IgnoredAny>(session, method, params).await?;
        }
        Ok(format!("{}{WITHIN}", page.as_str()).as_str().into())
    }

    /// Opens a session on a target, in the same tunnel as `owner` if that is in one.
    pub(super) async fn attach(&self, owner: &SessionId, target_id: &str) -> Result<SessionId, Error> {
        let attach = json!({ "targetId": target_id, "flatten": true });
        let Attached { session_id } = self.call(owner, "Target.attachToTarget", attach).await?;
        Ok(match owner.as_str().split_once(WITHIN) {
            Some((tunnel, _)) => format!("{tunnel}{WITHIN}{}", session_id.as_str()).as_str().into(),
            None => session_id,
        })
    }

    pub(super) fn detach(&self, owner: &SessionId, session: &SessionId) {
        let id = session.as_str().rsplit(WITHIN).next();
        self.send(owner, "Target.detachFromTarget", json!({ "sessionId": id }));
    }
}

/// Gives a command its session. One for a tunnel is wrapped in another, which has the id 0.
pub(super) fn address(mut command: Value, session: &str) -> Value {
    match session.split_once(WITHIN) {
        Some((tunnel, inner)) => {
            let expression = format!("browser.send({})", json!(address(command, inner).to_string()));
            json!({ "id": 0, "sessionId": tunnel, "method": "Runtime.evaluate", "params": { "expression": expression } })
        }
        None if session.is_empty() => command,
        None => {
            command["sessionId"] = session.into();
            command
        }
    }
}

/// The reply that an event carries out of a tunnel.
pub(super) fn reply_in(event: &Event) -> Option<Incoming> {
    #[derive(Deserialize)]
    struct Carried {
        name: String,
        payload: String,
    }
    (event.method == "Runtime.bindingCalled").then_some(())?;
    let mut frame = event
        .params
        .parse::<Carried>()
        .ok()
        .filter(|carried| carried.name == BINDING)?
        .payload
        .into_bytes();
    super::json::replace_lone_surrogates(&mut frame);
    Incoming::from_json(&frame.into())
        .ok()
        .filter(|message| matches!(message, Incoming::Reply(..)))
}
