//! Finding the elements that listen for clicks, which no script can tell by itself.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::NodeId;
use super::agent::{Agent, Handles};
use crate::Error;
use crate::cdp::{BackendNodeId, Resolved};

/// These are what a snapshot counts as clicks.
const CLICK_EVENTS: [&str; 3] = ["click", "mousedown", "mouseup"];
/// A snapshot calls these clickable with or without a listener.
const NATIVE_NAMES: [&str; 8] = [
    "#text", "BUTTON", "INPUT", "SELECT", "OPTION", "TEXTAREA", "LABEL", "SUMMARY",
];
/// A function takes only so many arguments.
const INTRODUCED_AT_ONCE: usize = 2000;

#[derive(Deserialize)]
struct Listeners {
    listeners: Vec<Listener>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listener {
    r#type: String,
    backend_node_id: Option<i64>,
}

/// Its texts are indexes into `strings`.
#[derive(Deserialize)]
struct Snapshot {
    documents: Vec<SnapshotDocument>,
    strings: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SnapshotDocument {
    frame_id: usize,
    nodes: SnapshotNodes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SnapshotNodes {
    node_name: Vec<usize>,
    backend_node_id: Vec<i64>,
    is_clickable: Indexes,
}

#[derive(Deserialize)]
struct Indexes {
    index: Vec<usize>,
}

impl Agent {
    /// Tells the page script which nodes of its document listen for clicks now.
    ///
    /// Listing listeners is far quicker than a snapshot of a large page, but it enters shadow roots only with `pierce`.
    /// That must not be used: in Chromium 156 it leaves broken wrappers of nodes, and the renderer crashes soon after.
    pub async fn find_click_listeners(&self) -> Result<(), Error> {
        let handles = self.handles();
        let nodes = if self.call("observer.hasShadowRoots", json!([])).await? {
            self.clickable_in_snapshot().await?
        } else {
            self.listening_outside_shadows(&handles).await?
        };
        let unknown: Vec<i64> = self.call("observer.setListeners", json!([nodes])).await?;
        for nodes in unknown.chunks(INTRODUCED_AT_ONCE) {
            self.introduce_listeners(&handles, nodes).await?;
        }
        Ok(())
    }

    async fn listening_outside_shadows(&self, handles: &Handles<'_>) -> Result<BTreeSet<i64>, Error> {
        // The browser lists the listeners of the handle's world, which here is the page's. The handle is in no group,
        // since each listener would then come with its source.
        let node = handles.describe(NodeId::DOCUMENT).await?.backend_node_id;
        let document: Resolved = self
            .command("DOM.resolveNode", json!({ "backendNodeId": node }))
            .await?;
        let id = document.object.object_id.ok_or(Error::DocumentGone)?;
        let listed = self.command("DOMDebugger.getEventListeners", json!({ "objectId": id, "depth": -1 }));
        self.cdp
            .send(&self.target.session, "Runtime.releaseObject", json!({ "objectId": id }));
        let Listeners { mut listeners } = listed.await?;
        listeners.retain(|listener| CLICK_EVENTS.contains(&listener.r#type.as_str()));
        Ok(listeners
            .iter()
            .filter_map(|listener| listener.backend_node_id)
            .collect())
    }

    async fn clickable_in_snapshot(&self) -> Result<BTreeSet<i64>, Error> {
        let params = json!({ "computedStyles": [] });
        let Snapshot { documents, strings } = self.command("DOMSnapshot.captureSnapshot", params).await?;
        let mut clickable = BTreeSet::new();
        for SnapshotDocument { frame_id, nodes } in documents {
            if strings.get(frame_id) != Some(&self.frame_id) {
                continue;
            }
            for at in nodes.is_clickable.index {
                let name = nodes.node_name.get(at).and_then(|name| strings.get(*name));
                if name.is_some_and(|name| !NATIVE_NAMES.contains(&name.as_str())) {
                    clickable.extend(nodes.backend_node_id.get(at));
                }
            }
        }
        Ok(clickable)
    }

    async fn introduce_listeners(&self, handles: &Handles<'_>, nodes: &[i64]) -> Result<(), Error> {
        let resolving: Vec<_> = nodes.iter().map(|node| handles.resolve(BackendNodeId(*node))).collect();
        let mut arguments = vec![json!({ "value": nodes })];
        for resolved in futures::future::join_all(resolving).await {
            arguments.push(as_argument(resolved.ok()));
        }
        handles.call::<bool>("observer.introduceListeners", arguments).await?;
        Ok(())
    }
}

/// A node that has gone, or that our world may not touch, is passed as null.
fn as_argument(resolved: Option<Resolved>) -> Value {
    match resolved.and_then(|resolved| resolved.object.object_id) {
        Some(id) => json!({ "objectId": id }),
        None => json!({ "value": null }),
    }
}
