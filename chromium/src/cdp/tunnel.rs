//! A second connection to the browser, carried inside the first by a hidden page.
//!
//! The browser links each connection to the network service's durable messages once. After that
//! service has crashed, only a new connection can have them. The pipe cannot be opened
//! again, but the browser will open one for a page, which passes our messages on (`exposeDevToolsProtocol` in
//! content/browser/devtools/protocol/target_handler.cc).

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::addressing::{BINDING, WITHIN};
use super::{Cdp, Error, SessionId};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attached {
    session_id: SessionId,
}

impl Cdp {
    /// Opens a tunnel, and returns the session that stands for the browser in it.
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
