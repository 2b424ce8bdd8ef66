//! Keeping Chromium's accessibility tree built while the page script asks for roles and names.

use std::sync::Mutex;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use util::sync::Lock;

use super::agent::{Agent, outcome};
use crate::Error;

/// The frames of one process share the switch for the tree, so the commands of two calls must not interleave.
static SENDING: Mutex<()> = Mutex::new(());

impl Agent {
    /// Like [`Agent::call`], for a method that needs roles or names.
    ///
    /// Chromium builds the whole tree for each question, unless something holds it (`Element::computedName`).
    /// It is held for this one call only: a held tree is updated after every change, which slows the page.
    pub async fn call_with_roles<T: DeserializeOwned>(&self, method: &str, arguments: Value) -> Result<T, Error> {
        if !self.call::<bool>("finder.isTreeSafe", json!([])).await? {
            return self.call(method, arguments).await;
        }
        let mut params = self.method_call(method, arguments);
        let function = format!("function (all) {{ return this.finder.usingTree(() => this.{method}(...all)) }}");
        params["functionDeclaration"] = json!(function);
        params["returnByValue"] = json!(true);
        let reply = {
            let _in_order = SENDING.locked();
            let send = |method, params| self.cdp.send(&self.target.session, method, params);
            send("Accessibility.enable", json!({}));
            // The domain holds a document's tree only once it has been asked about that document.
            send("Accessibility.getRootAXNode", json!({ "frameId": self.frame_id }));
            let reply = self.command("Runtime.callFunctionOn", params);
            send("Accessibility.disable", json!({}));
            reply
        };
        outcome(reply.await?)?.value.ok_or(Error::DocumentGone)
    }
}
