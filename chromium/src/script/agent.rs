//! Installing the script of `page/` in a document, and calling it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use util::recent::RecentMap;
use util::sync::Lock;

use super::ids::{DocumentIds, IdCounter, IdMapper, NodeId};
use crate::Error;
use crate::browser::{Browser, NodeHandle};
use crate::cdp::{
    self, BackendNodeId, Cdp, ContextId, Described, DomNode, RemoteObject, Resolved, ScriptResult, Target, TargetKind,
    Targets,
};

const SOURCE: &str = concat!(
    // These two exist only while a script with `includeCommandLineAPI` is being evaluated.
    "const accessibilityTree = { roleOf: getAccessibleRole, nameOf: getAccessibleName };\n",
    "function loadAriaApi() { const exports = {}, module = {};\n",
    include_str!("vendor/aria-api/aria.js"),
    "\nreturn exports }\n",
    include_str!("page/nodes.js"),
    include_str!("page/report.js"),
    include_str!("page/view.js"),
    include_str!("page/census.js"),
    include_str!("page/meaning.js"),
    include_str!("page/roles.js"),
    include_str!("page/text.js"),
    include_str!("page/matching.js"),
    include_str!("page/search.js"),
    include_str!("page/tables.js"),
    include_str!("page/finder.js"),
    include_str!("page/states.js"),
    include_str!("page/tidy.js"),
    include_str!("page/outline.js"),
    include_str!("page/lines.js"),
    include_str!("page/watch.js"),
    include_str!("page/observer.js"),
    include_str!("page/aim.js"),
    include_str!("page/motion.js"),
    include_str!("page/fields.js"),
    include_str!("page/guard.js"),
    include_str!("page/pointer-guards.js"),
    include_str!("page/key-guards.js"),
    include_str!("page/driver.js"),
    include_str!("page/files.js"),
    include_str!("page/agent.js"),
);
/// Frames come and go unnoticed, so the oldest agents are forgotten. One that is needed is found again.
const REMEMBERED: usize = 2048;

/// The agents of one tab.
pub(crate) struct Agents {
    cdp: Cdp,
    targets: Targets,
    /// The name of the agent's variable. Another wiremirror may be attached to the same browser, with its own.
    name: String,
    next_number: Arc<AtomicU32>,
    /// The keys are the numbers of the agents' documents.
    known: Mutex<BTreeMap<u32, Arc<Agent>>>,
    id_counter: IdCounter,
    /// By the numbers of the documents that were asked for last. They outlast the agents, since a document keeps its
    /// ids through the back/forward cache.
    ids: Mutex<RecentMap<u32, Arc<DocumentIds>>>,
}

/// The page script in one document.
pub struct Agent {
    pub(super) cdp: Cdp,
    pub(crate) target: Arc<Target>,
    pub frame_id: String,
    pub number: u32,
    /// Whether its document has come back from the back/forward cache.
    pub restored: bool,
    /// Calls go by object rather than by context, since another process can reuse a context's id.
    object_id: String,
    context_id: ContextId,
    ids: Arc<DocumentIds>,
}

#[derive(Deserialize)]
struct Description {
    number: u32,
    restored: bool,
}

/// Handles on objects in the page, which are released when this is dropped.
pub(super) struct Handles<'a> {
    agent: &'a Agent,
    pub group: String,
}

impl Agents {
    pub(crate) fn new(browser: &Browser) -> Self {
        Self {
            cdp: browser.cdp().clone(),
            targets: browser.targets().clone(),
            name: format!("agent_{}", browser.id()),
            next_number: browser.next_document(),
            known: Mutex::default(),
            id_counter: IdCounter(browser.node_ids()),
            ids: Mutex::new(RecentMap::new(REMEMBERED)),
        }
    }

    /// The agent of the document that a frame has now.
    pub(crate) async fn of_frame(&self, target: Arc<Target>, frame_id: &str) -> Result<Arc<Agent>, Error> {
        let cdp = &self.cdp;
        let is_same = |agent: &&Arc<Agent>| agent.frame_id == frame_id && agent.target.session == target.session;
        let known = self.known.locked().values().rfind(is_same).cloned();
        if let Some(agent) = known {
            match agent.call::<Description>("describe", json!([])).await {
                Ok(now) if now.restored == agent.restored => {
                    self.ids.locked().insert(agent.number, agent.ids.clone());
                    return Ok(agent);
                }
                _ => self.known.locked().remove(&agent.number),
            };
        }
        self.targets.set_up(&target).await;
        let context_id = cdp.isolated_world(&target, frame_id, "wiremirror").await?;
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let name = &self.name;
        // A window keeps its variables when its first, empty document is replaced, so the agent's document is
        // checked.
        let script = format!(
            "globalThis.{name}?.document === document ? {name} : globalThis.{name} = (() => {{ 'use strict'; {SOURCE}\nreturn new Agent({number}) }})()"
        );
        let install =
            json!({ "expression": script, "contextId": context_id, "silent": true, "includeCommandLineAPI": true });
        let installed: ScriptResult<IgnoredAny> = cdp.call(&target.session, "Runtime.evaluate", install).await?;
        let object_id = outcome(installed)?.object_id.ok_or(Error::DocumentGone)?;
        let frame_id = frame_id.to_owned();
        let agent = Agent {
            cdp: cdp.clone(),
            target,
            frame_id,
            number,
            restored: false,
            object_id,
            context_id,
            ids: Arc::new(DocumentIds::new(self.id_counter.clone())),
        };
        let Description { number, restored } = agent.call("describe", json!([])).await?;
        let agent = Arc::new(Agent {
            number,
            restored,
            ids: self.keep_ids(number, agent.ids),
            ..agent
        });
        let mut known = self.known.locked();
        if known.len() >= REMEMBERED {
            Self::forget_one(&mut known);
        }
        known.insert(number, agent.clone());
        Ok(agent)
    }

    /// The ids that a document has had so far, or else `fresh`.
    fn keep_ids(&self, number: u32, fresh: Arc<DocumentIds>) -> Arc<DocumentIds> {
        let mut all = self.ids.locked();
        let ids = all.get(&number).cloned().unwrap_or(fresh);
        all.insert(number, ids.clone());
        ids
    }

    /// An agent that a mirror holds is not forgotten, since its nodes must keep their ids.
    fn forget_one(known: &mut BTreeMap<u32, Arc<Agent>>) {
        let unused = known.values().find(|agent| Arc::strong_count(agent) == 1);
        if let Some(number) = unused.map(|agent| agent.number) {
            known.remove(&number);
        }
    }

    /// The agent of the document in one of `parent`'s frames.
    pub(crate) async fn of_child(&self, parent: &Agent, owner: u32) -> Result<Arc<Agent>, Error> {
        let frame_id = parent
            .handles()
            .describe(owner)
            .await?
            .frame_id
            .ok_or(Error::DocumentGone)?;
        let page = parent.target.enclosing(TargetKind::Page).ok_or(Error::DocumentGone)?;
        let own_target = self
            .targets
            .documents_of(page)
            .into_iter()
            .rfind(|target| target.id == frame_id);
        self.of_frame(own_target.unwrap_or_else(|| parent.target.clone()), &frame_id)
            .await
    }

    /// The agent of a node's document, and the node's id within that.
    pub(crate) fn of_node(&self, node: NodeId) -> Option<(Arc<Agent>, u32)> {
        let known = self.known.locked();
        let mut newest_first = known.values().rev();
        newest_first.find_map(|agent| Some((agent.clone(), agent.local(node)?)))
    }

    /// An id that no node has.
    pub(crate) fn spare_id(&self) -> NodeId {
        NodeId(self.id_counter.take(1))
    }
}

impl Agent {
    /// The session's id for a node of this document.
    pub fn id(&self, local: u32) -> NodeId {
        self.id_mapper().id(local)
    }

    /// Does what [`Self::id`] does, and is quicker for many nodes.
    pub fn id_mapper(&self) -> IdMapper<'_> {
        IdMapper::new(&self.ids)
    }

    /// A node's id within this document. It is `None` for a node of another one.
    pub fn local(&self, id: NodeId) -> Option<u32> {
        self.ids.local_of(id)
    }

    /// The parameters with which `Runtime.callFunctionOn` calls a method of the agent with an array of arguments.
    pub(super) fn method_call(&self, method: &str, arguments: Value) -> Value {
        let mut params = json!({
            "objectId": self.object_id,
            "functionDeclaration": format!("function (all) {{ return this.{method}(...all) }}"),
            "arguments": [{}],
            "silent": true,
        });
        params["arguments"][0]["value"] = arguments;
        params
    }

    /// Sends a command to the document's target at once.
    pub(super) fn command<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<T, cdp::Error>> + use<T> {
        self.cdp.call(&self.target.session, method, params)
    }

    /// Fails if the method returns nothing. It works while the page is paused in a debugger.
    pub async fn call<T: DeserializeOwned>(&self, method: &str, arguments: Value) -> Result<T, Error> {
        self.try_call(method, arguments).await?.ok_or(Error::DocumentGone)
    }

    pub async fn try_call<T: DeserializeOwned>(&self, method: &str, arguments: Value) -> Result<Option<T>, Error> {
        let mut params = self.method_call(method, arguments);
        params["returnByValue"] = json!(true);
        Ok(self.run(params).await?.value)
    }

    async fn run<T: DeserializeOwned>(&self, params: Value) -> Result<RemoteObject<T>, Error> {
        outcome(self.command("Runtime.callFunctionOn", params).await?)
    }

    pub(super) fn handles(&self) -> Handles<'_> {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Handles {
            agent: self,
            group: format!("wiremirror-{}", LAST.fetch_add(1, Ordering::Relaxed)),
        }
    }

    /// Calls a method without waiting for it.
    pub fn notify(&self, method: &str, arguments: Value) {
        self.cdp.send(
            &self.target.session,
            "Runtime.callFunctionOn",
            self.method_call(method, arguments),
        );
    }

    /// Calls a method at once, and returns when its promise has settled or the document has gone.
    pub fn settled(&self, method: &str, arguments: Value) -> impl Future<Output = ()> + use<> {
        let mut params = self.method_call(method, arguments);
        params["awaitPromise"] = json!(true);
        let reply = self.command::<IgnoredAny>("Runtime.callFunctionOn", params);
        async { drop(reply.await) }
    }

    /// Calls a method at once, and gives the value of its promise.
    pub fn promised<T: DeserializeOwned>(
        &self,
        method: &str,
        arguments: Value,
    ) -> impl Future<Output = Result<T, Error>> + use<T> {
        let mut params = self.method_call(method, arguments);
        params["awaitPromise"] = json!(true);
        params["returnByValue"] = json!(true);
        let reply = self.command("Runtime.callFunctionOn", params);
        async { outcome(reply.await?)?.value.ok_or(Error::DocumentGone) }
    }

    /// Whether its document is in another process than its tab's main frame.
    pub fn is_out_of_process(&self) -> bool {
        self.target.kind != TargetKind::Page
    }

    /// The id within this document of a node that a script has returned.
    pub async fn local_id(&self, node: NodeHandle) -> Result<u32, Error> {
        self.handles().pass("found", &[node.0]).await
    }

    /// The id under which other clients of the browser know a node.
    pub async fn backend_node_id(&self, local: u32) -> Result<i64, Error> {
        Ok(self.handles().describe(local).await?.backend_node_id.0)
    }

    /// With shadow roots, open or closed, as templates.
    pub async fn outer_html(&self, local: u32) -> Result<String, Error> {
        self.handles().outer_html(local).await
    }

    /// The element in this document that holds a frame.
    pub async fn owner_of(&self, frame_id: &str) -> Result<u32, Error> {
        let owner: DomNode = self
            .command("DOM.getFrameOwner", json!({ "frameId": frame_id }))
            .await?;
        self.handles().pass("found", &[owner.backend_node_id]).await
    }
}

impl Handles<'_> {
    /// The object id of a node.
    pub(super) async fn node(&self, local: u32) -> Result<String, Error> {
        let mut params = self.agent.method_call("node", json!([local]));
        params["objectGroup"] = json!(self.group);
        let node = self.agent.run::<IgnoredAny>(params).await?;
        node.object_id.ok_or(Error::DocumentGone)
    }

    pub(super) async fn describe(&self, local: u32) -> Result<DomNode, Error> {
        let params = json!({ "objectId": self.node(local).await?, "depth": 0 });
        Ok(self.agent.command::<Described>("DOM.describeNode", params).await?.node)
    }

    /// With shadow roots, open or closed, as templates.
    pub(super) async fn outer_html(&self, local: u32) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Html {
            #[serde(rename = "outerHTML")]
            html: String,
        }
        let params = json!({ "objectId": self.node(local).await?, "includeShadowDOM": true });
        Ok(self.agent.command::<Html>("DOM.getOuterHTML", params).await?.html)
    }

    /// Calls a method of the agent with nodes that the protocol has named, and that still exist.
    pub(super) async fn pass<T: DeserializeOwned>(&self, method: &str, nodes: &[BackendNodeId]) -> Result<T, Error> {
        let resolving: Vec<_> = nodes.iter().map(|node| self.resolve(*node)).collect();
        let resolved = futures::future::join_all(resolving).await;
        let objects = resolved
            .into_iter()
            .filter_map(|resolved| resolved.ok()?.object.object_id);
        let arguments = objects.map(|id| json!({ "objectId": id })).collect();
        self.call(method, arguments).await
    }

    /// Gets a handle in the agent's world on a node that the protocol has named.
    pub(super) fn resolve(&self, node: BackendNodeId) -> impl Future<Output = Result<Resolved, cdp::Error>> + use<> {
        let params = json!({
            "backendNodeId": node,
            "objectGroup": self.group,
            "executionContextId": self.agent.context_id,
        });
        self.agent.command("DOM.resolveNode", params)
    }

    /// Calls a method of the agent with arguments as `Runtime.callFunctionOn` takes them.
    pub(super) async fn call<T: DeserializeOwned>(&self, method: &str, arguments: Vec<Value>) -> Result<T, Error> {
        let params = json!({
            "objectId": self.agent.object_id,
            "functionDeclaration": format!("function (...all) {{ return this.{method}(...all) }}"),
            "arguments": arguments,
            "returnByValue": true,
            "silent": true,
        });
        self.agent.run(params).await?.value.ok_or(Error::DocumentGone)
    }
}

impl Drop for Handles<'_> {
    fn drop(&mut self) {
        self.agent.cdp.send(
            &self.agent.target.session,
            "Runtime.releaseObjectGroup",
            json!({ "objectGroup": self.group }),
        );
    }
}

pub(super) fn outcome<T>(result: ScriptResult<T>) -> Result<RemoteObject<T>, Error> {
    result
        .into_result()
        .map_err(Error::Script)
        .inspect_err(|error| tracing::warn!(%error))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    /// The files share one scope, where a second function of a name would silently replace the first.
    #[test]
    fn no_two_functions_of_the_page_script_have_one_name() {
        let mut names = HashSet::new();
        for declaration in super::SOURCE.lines().filter_map(|line| line.strip_prefix("function ")) {
            let name = declaration.split('(').next();
            assert!(names.insert(name), "{declaration}");
        }
    }
}
