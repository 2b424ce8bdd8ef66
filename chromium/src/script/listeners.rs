//! Finding the elements that listen for clicks, which no script can tell by itself.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::NodeId;
use super::agent::{Agent, Handles};
use crate::Error;
use crate::cdp::{BackendNodeId, Resolved};

const CLICK_EVENTS: [&str; 6] = ["click", "dblclick", "mousedown", "mouseup", "pointerdown", "pointerup"];
/// React listens for every event at an app's root, in both phases. A button listens for a few.
const MOST_LISTENERS: usize = 40;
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
    backend_node_id: Option<BackendNodeId>,
}

impl Agent {
    /// Tells the page script which nodes of its document listen for clicks now.
    pub async fn find_click_listeners(&self) -> Result<(), Error> {
        let handles = self.handles();
        // With `pierce` the browser lists the listeners of all worlds, and so those of the page.
        let params = json!({ "objectId": handles.node(NodeId::DOCUMENT).await?, "depth": -1, "pierce": true });
        let Listeners { listeners } = self.command("DOMDebugger.getEventListeners", params).await?;
        let mut nodes = BTreeSet::new();
        for of_node in listeners.chunk_by(|a, b| a.backend_node_id == b.backend_node_id) {
            let hears_clicks = of_node
                .iter()
                .any(|listener| CLICK_EVENTS.contains(&listener.r#type.as_str()));
            if hears_clicks && of_node.len() <= MOST_LISTENERS {
                nodes.extend(of_node[0].backend_node_id.map(|node| node.0));
            }
        }
        let unknown: Vec<i64> = self.call("observer.setListeners", json!([nodes])).await?;
        for nodes in unknown.chunks(INTRODUCED_AT_ONCE) {
            self.introduce_listeners(&handles, nodes).await?;
        }
        Ok(())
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
