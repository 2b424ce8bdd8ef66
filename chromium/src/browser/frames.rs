//! A page's frames across processes, and running a script in one.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Browser, Error};
use crate::cdp::{BackendNodeId, ContextId, Described, DomNode, Resolved, ScriptResult, Target};

/// A frozen renderer, or one that shows a dialog, does not answer at all.
const TREE_TIMEOUT: Duration = Duration::from_secs(2);
/// Protobuf decoders refuse messages nested over 100 deep, and each level of JSON takes three.
pub const DEEPEST_VALUE: usize = 30;
const COPY_RESULT: &str = include_str!("result.js");

#[derive(Clone, Debug)]
pub struct Frame {
    pub id: String,
    /// Empty for the main frame.
    pub parent_id: String,
    pub url: String,
    pub name: String,
    /// The target that it runs in.
    pub(crate) target: Arc<Target>,
}

impl Frame {
    /// Whether it runs in another process than its parent.
    pub fn is_out_of_process(&self) -> bool {
        !self.parent_id.is_empty() && self.id == self.target.id
    }
}

/// A node that a script has returned.
pub struct NodeHandle(pub(crate) BackendNodeId);

pub enum Evaluated {
    Json(Value),
    /// The name of a value that JSON cannot hold.
    Other(String),
    Node(NodeHandle),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tree {
    frame: TreeFrame,
    #[serde(default)]
    child_frames: Vec<Tree>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TreeFrame {
    id: String,
    parent_id: String,
    url: String,
    url_fragment: String,
    name: String,
}

impl Browser {
    /// The frames whose renderers answer, each after its parent.
    pub(crate) async fn frames(&self, page: &Target) -> Vec<Frame> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Reply {
            frame_tree: Tree,
        }
        let trees = self.0.targets.documents_of(page).into_iter().map(async |target| {
            let reply = tokio::time::timeout(
                TREE_TIMEOUT,
                self.0
                    .cdp
                    .call::<Reply>(&target.session, "Page.getFrameTree", json!({})),
            );
            Some((reply.await.ok()?.ok()?.frame_tree, target))
        });
        let mut frames = Vec::new();
        for (tree, target) in futures::future::join_all(trees.collect::<Vec<_>>())
            .await
            .into_iter()
            .flatten()
        {
            let mut left = vec![tree];
            while let Some(Tree {
                frame:
                    TreeFrame {
                        id,
                        parent_id,
                        url,
                        url_fragment,
                        name,
                    },
                child_frames,
            }) = left.pop()
            {
                frames.push(Frame {
                    id,
                    parent_id,
                    url: url + &url_fragment,
                    name,
                    target: target.clone(),
                });
                left.extend(child_frames.into_iter().rev());
            }
        }
        frames
    }

    /// Runs a user's `expression` in a frame; an empty id is the main frame.
    pub(crate) async fn evaluate(
        &self,
        page: &Arc<Target>,
        frame_id: &str,
        expression: &str,
        isolated: bool,
    ) -> Result<Evaluated, Error> {
        if self.0.conduct.forbid_evaluation {
            return Err(Error::Forbidden("evaluating scripts".into()));
        }
        let cdp = self.cdp();
        let frame_id = if frame_id.is_empty() { &page.id } else { frame_id };
        let target = if frame_id == page.id {
            page.clone()
        } else {
            let frame = self.frames(page).await.into_iter().find(|frame| frame.id == frame_id);
            frame.ok_or_else(|| Error::NoFrame(frame_id.to_owned()))?.target
        };
        let context_id = if isolated {
            Some(cdp.isolated_world(&target, frame_id, "scripts").await?)
        } else if target.id == frame_id {
            None
        } else {
            Some(self.context_of(&target, frame_id).await?)
        };
        let session = &target.session;
        let mut params = json!({ "expression": expression, "awaitPromise": true, "userGesture": true });
        if let Some(context_id) = context_id {
            params["contextId"] = json!(context_id);
        }
        let evaluated: ScriptResult<Value> = cdp.call(session, "Runtime.evaluate", params).await?;
        let mut result = evaluated.into_result().map_err(Error::Threw)?;
        if let Some(object_id) = result.object_id.clone() {
            let object = json!({ "objectId": object_id });
            if result.subtype.as_deref() == Some("node") {
                let described = cdp.call::<Described>(session, "DOM.describeNode", object.clone());
                cdp.send(session, "Runtime.releaseObject", object);
                return Ok(Evaluated::Node(NodeHandle(described.await?.node.backend_node_id)));
            }
            let copy = json!({
                "objectId": object_id,
                "functionDeclaration": format!("function () {{ 'use strict'; {COPY_RESULT}; return copyResult(this, {DEEPEST_VALUE}); }}"),
                "returnByValue": true,
            });
            let copied = cdp.call::<ScriptResult<Value>>(session, "Runtime.callFunctionOn", copy);
            cdp.send(session, "Runtime.releaseObject", object);
            result = copied.await?.into_result().map_err(Error::Threw)?;
        }
        Ok(match (result.value, result.unserializable_value) {
            (Some(value), _) => Evaluated::Json(value),
            (None, Some(name)) => Evaluated::Other(name),
            (None, None) if result.r#type == "object" => Evaluated::Json(Value::Null),
            (None, None) => Evaluated::Other(result.r#type),
        })
    }

    /// The protocol names a frame's context only in events of the Runtime domain, which pages can
    /// detect and which slows them. But the id of any object in it has the form `isolate.context.n`.
    async fn context_of(&self, target: &Target, frame_id: &str) -> Result<ContextId, Error> {
        let cdp = self.cdp();
        let session = &target.session;
        let gone = || Error::NoFrame(frame_id.to_owned());
        let named = |node: &DomNode| json!({ "backendNodeId": node.backend_node_id });

        let owner: DomNode = cdp
            .call(session, "DOM.getFrameOwner", json!({ "frameId": frame_id }))
            .await?;
        let described: Described = cdp.call(session, "DOM.describeNode", named(&owner)).await?;
        let document = described.node.content_document.ok_or_else(gone)?;
        let resolved: Resolved = cdp.call(session, "DOM.resolveNode", named(&document)).await?;
        let object_id = resolved.object.object_id.ok_or_else(gone)?;
        cdp.send(session, "Runtime.releaseObject", json!({ "objectId": object_id }));

        let context = object_id.split('.').nth(1).and_then(|id| id.parse().ok());
        context.map(ContextId).ok_or_else(gone)
    }
}
