//! Installing the script of `page/` in a document, and calling it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::{Error, NodeId};
use crate::cdp::protocol::dom::{BackendNodeId, DescribeNodeParams, GetFrameOwnerParams, ResolveNodeParams};

use crate::cdp::runtime::{
    CallArgument, CallFunctionOnParams, EvaluateParams, ExecutionContextId, ReleaseObjectGroupParams,
};
use crate::cdp::{Cdp, DomNode, RemoteObject, ScriptResult, Target, TargetKind};
use crate::session::Session;
use util::sync::Lock;

const SOURCE: &str = concat!(
    include_str!("page/nodes.js"),
    include_str!("page/report.js"),
    include_str!("page/view.js"),
    include_str!("page/meaning.js"),
    include_str!("page/observer.js"),
    include_str!("page/driver.js"),
    include_str!("page/agent.js"),
);
/// Frames come and go unnoticed, so the oldest agents are forgotten. One that is needed is found again.
const REMEMBERED: usize = 2048;

/// The agents of one session, by their documents' numbers.
#[derive(Default)]
struct Agents {
    next_number: AtomicU32,
    known: Mutex<BTreeMap<u32, Arc<Agent>>>,
}

pub struct Agent {
    session: Session,
    pub target: Arc<Target>,
    pub frame_id: String,
    pub number: u32,
    /// Whether its document has come back from the back/forward cache.
    pub restored: bool,
    /// Calls go by object rather than by context, since another process can reuse a context's id.
    object_id: String,
    context_id: ExecutionContextId,
}

#[derive(Deserialize)]
struct Description {
    number: u32,
    restored: bool,
}

/// Handles on objects in the page, which are released when this is dropped.
pub struct Handles<'a> {
    agent: &'a Agent,
    pub group: String,
}

impl Agent {
    /// The agent of the document that a frame has now.
    pub async fn of_frame(session: &Session, target: Arc<Target>, frame_id: &str) -> Result<Arc<Self>, Error> {
        let (cdp, agents) = (session.cdp(), session.state::<Agents>());
        let is_same = |agent: &&Arc<Self>| agent.frame_id == frame_id && agent.target.session == target.session;
        let known = agents.known.locked().values().rfind(is_same).cloned();
        if let Some(agent) = known {
            match agent.call::<Description>("describe", json!([])).await {
                Ok(now) if now.restored == agent.restored => return Ok(agent),
                _ => agents.known.locked().remove(&agent.number),
            };
        }
        session.targets().set_up(&target).await;
        let context_id = session.isolated_world(&target, frame_id, "wiremirror").await?;
        let number = agents.next_number.fetch_add(1, Ordering::Relaxed);
        // Another wiremirror may be attached to the same browser, with numbers of its own.
        let name = format!("agent_{}", session.id());
        // A window outlives its first, empty document.
        let script = format!(
            "globalThis.{name}?.document === document ? {name} : globalThis.{name} = (() => {{ 'use strict'; {SOURCE}\nreturn new Agent({number}) }})()"
        );
        let install =
            EvaluateParams { context_id: Some(context_id), silent: Some(true), ..EvaluateParams::new(script) };
        let object_id = outcome(cdp.call::<ScriptResult<IgnoredAny>, _>(&target.session, install).await?)?.object_id;
        let (session, frame_id, object_id) =
            (session.clone(), frame_id.to_owned(), object_id.ok_or(Error::DocumentGone)?);
        let agent = Self { session, target, frame_id, number, restored: false, object_id, context_id };
        let Description { number, restored } = agent.call("describe", json!([])).await?;
        let agent = Arc::new(Self { number, restored, ..agent });
        let mut known = agents.known.locked();
        if known.len() == REMEMBERED {
            known.pop_first();
        }
        known.insert(number, agent.clone());
        Ok(agent)
    }

    pub fn of_node(session: &Session, node: NodeId) -> Option<Arc<Self>> {
        session.state::<Agents>().known.locked().get(&node.document()).cloned()
    }

    /// A number that no document has.
    pub fn spare_number(session: &Session) -> u32 {
        session.state::<Agents>().next_number.fetch_add(1, Ordering::Relaxed)
    }

    pub fn cdp(&self) -> &Cdp {
        self.session.cdp()
    }

    pub fn id(&self, local: u32) -> NodeId {
        NodeId::new(self.number, local)
    }

    /// The command that calls a method of the agent with an array of arguments.
    pub fn command(&self, method: &str, arguments: Value) -> CallFunctionOnParams {
        CallFunctionOnParams {
            object_id: Some(self.object_id.clone().into()),
            arguments: Some(vec![CallArgument { value: Some(arguments), ..Default::default() }]),
            silent: Some(true),
            ..CallFunctionOnParams::new(format!("function (all) {{ return this.{method}(...all) }}"))
        }
    }

    /// Fails if the method returns nothing. It works while the page is paused in a debugger.
    pub async fn call<T: DeserializeOwned>(&self, method: &str, arguments: Value) -> Result<T, Error> {
        self.try_call(method, arguments).await?.ok_or(Error::DocumentGone)
    }

    pub async fn try_call<T: DeserializeOwned>(&self, method: &str, arguments: Value) -> Result<Option<T>, Error> {
        Ok(self
            .run(CallFunctionOnParams { return_by_value: Some(true), ..self.command(method, arguments) })
            .await?
            .value)
    }

    pub async fn run<T: DeserializeOwned>(&self, command: CallFunctionOnParams) -> Result<RemoteObject<T>, Error> {
        outcome(self.cdp().call(&self.target.session, command).await?)
    }

    pub fn handles(&self) -> Handles<'_> {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Handles { agent: self, group: format!("wiremirror-{}", LAST.fetch_add(1, Ordering::Relaxed)) }
    }

    /// The agent of the document in one of this document's frames.
    pub async fn of_child(&self, owner: u32) -> Result<Arc<Self>, Error> {
        let frame_id = self.handles().describe(owner).await?.frame_id.ok_or(Error::DocumentGone)?;
        let page = self.target.enclosing(TargetKind::Page).ok_or(Error::DocumentGone)?;
        let own_target = self.session.targets().documents_of(page).into_iter().rfind(|target| target.id == frame_id);
        Self::of_frame(&self.session, own_target.unwrap_or_else(|| self.target.clone()), &frame_id).await
    }

    /// The element in this document that holds a frame.
    pub async fn owner_of(&self, frame_id: &str) -> Result<u32, Error> {
        let owner: DomNode =
            self.cdp().call(&self.target.session, GetFrameOwnerParams::new(frame_id.to_owned())).await?;
        self.handles().pass("found", &[owner.backend_node_id]).await
    }
}

impl Handles<'_> {
    /// The object id of a node.
    pub async fn node(&self, local: u32) -> Result<String, Error> {
        let command = CallFunctionOnParams {
            object_group: Some(self.group.clone()),
            ..self.agent.command("node", json!([local]))
        };
        self.agent.run::<IgnoredAny>(command).await?.object_id.ok_or(Error::DocumentGone)
    }

    pub async fn describe(&self, local: u32) -> Result<DomNode, Error> {
        let describe = DescribeNodeParams {
            object_id: Some(self.node(local).await?.into()),
            depth: Some(0),
            ..Default::default()
        };
        Ok(self.agent.cdp().call::<crate::cdp::Described, _>(&self.agent.target.session, describe).await?.node)
    }

    /// With shadow roots, open or closed, as templates.
    pub async fn outer_html(&self, local: u32) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Html {
            #[serde(rename = "outerHTML")]
            html: String,
        }
        let params = json!({ "objectId": self.node(local).await?, "includeShadowDOM": true });
        Ok(self.agent.cdp().call_raw::<Html>(&self.agent.target.session, "DOM.getOuterHTML", params).await?.html)
    }

    /// Calls a method of the agent with nodes that the protocol has named, and that still exist.
    pub async fn pass<T: DeserializeOwned>(&self, method: &str, nodes: &[BackendNodeId]) -> Result<T, Error> {
        let resolve = |node: &BackendNodeId| {
            let (object_group, execution_context_id) = (Some(self.group.clone()), Some(self.agent.context_id));
            let resolve =
                ResolveNodeParams { backend_node_id: Some(*node), object_group, execution_context_id, node_id: None };
            self.agent.cdp().call::<crate::cdp::Resolved, _>(&self.agent.target.session, resolve)
        };
        let resolved = futures::future::join_all(nodes.iter().map(resolve).collect::<Vec<_>>()).await;
        let objects = resolved.into_iter().filter_map(|resolved| resolved.ok()?.object.object_id);
        let command = CallFunctionOnParams {
            function_declaration: format!("function (...nodes) {{ return this.{method}(...nodes) }}"),
            arguments: Some(
                objects.map(|id| CallArgument { object_id: Some(id.into()), ..Default::default() }).collect(),
            ),
            return_by_value: Some(true),
            ..self.agent.command(method, Value::Null)
        };
        self.agent.run(command).await?.value.ok_or(Error::DocumentGone)
    }
}

impl Drop for Handles<'_> {
    fn drop(&mut self) {
        self.agent.cdp().send(&self.agent.target.session, ReleaseObjectGroupParams::new(&self.group));
    }
}

fn outcome<T>(result: ScriptResult<T>) -> Result<RemoteObject<T>, Error> {
    result.into_result().map_err(Error::Script).inspect_err(|error| tracing::warn!(%error))
}
