//! Keeping Chromium's accessibility tree built while the page script asks for roles and names.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use util::sync::Lock;

use super::agent::{Agent, outcome};
use crate::Error;

/// Calls often follow each other closely. A held tree is updated after every change, which slows the page, so it is
/// not held for longer.
const HELD_FOR: Duration = Duration::from_secs(1);

impl Agent {
    /// Like [`Agent::call`], for a method that needs roles or names.
    ///
    /// Chromium builds the whole tree for each question, unless something holds it (`Element::computedName`).
    pub async fn call_with_roles<T: DeserializeOwned>(&self, method: &str, arguments: Value) -> Result<T, Error> {
        if !self.call::<bool>("finder.isTreeSafe", json!([])).await? {
            return self.call(method, arguments).await;
        }
        let mut params = self.method_call(method, arguments);
        let function = format!("function (all) {{ return this.finder.usingTree(() => this.{method}(...all)) }}");
        params["functionDeclaration"] = json!(function);
        params["returnByValue"] = json!(true);
        let reply = {
            // The lock keeps the release of an earlier call from coming between these commands.
            let mut uses = self.target.accessibility_uses.locked();
            *uses += 1;
            let send = |method, params| self.cdp.send(&self.target.session, method, params);
            send("Accessibility.enable", json!({}));
            // The domain holds a document's tree only once it has been asked about that document.
            send("Accessibility.getRootAXNode", json!({ "frameId": self.frame_id }));
            self.command("Runtime.callFunctionOn", params)
        };
        let _release = Release(self);
        outcome(reply.await?)?.value.ok_or(Error::DocumentGone)
    }
}

/// When it is dropped, the tree is let go after a while, unless another call has used it by then.
struct Release<'a>(&'a Agent);

impl Drop for Release<'_> {
    fn drop(&mut self) {
        let cdp = self.0.cdp.clone();
        let target = self.0.target.clone();
        let uses_so_far = *target.accessibility_uses.locked();
        tokio::spawn(async move {
            tokio::time::sleep(HELD_FOR).await;
            let uses = target.accessibility_uses.locked();
            if *uses == uses_so_far {
                cdp.send(&target.session, "Accessibility.disable", json!({}));
            }
        });
    }
}
