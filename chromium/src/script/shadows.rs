//! Finding closed shadow roots, which no script can reach by itself.

use serde::Deserialize;
use serde_json::{Value, json};

use super::NodeId;
use super::agent::{Agent, Handles};
use crate::Error;
use crate::cdp::BackendNodeId;

/// Asking about an element takes about ten times as long as writing it as HTML. Beyond this many,
/// the document's HTML first tells whether there is anything to find.
const ASKED_DIRECTLY: usize = 1000;
/// A function takes only so many arguments.
const ADOPTED_AT_ONCE: usize = 2000;

/// Which elements to check.
#[derive(Clone, Copy)]
pub enum Among {
    All,
    /// Those that a view shows.
    Shown(u64),
    /// Those of them that have not been checked before.
    New(u64),
    One(u32),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Suspects {
    deep_serialized_value: Serialized,
}

#[derive(Deserialize)]
struct Serialized {
    /// Absent if there were too many.
    value: Option<Vec<Suspect>>,
}

#[derive(Deserialize)]
struct Suspect {
    value: Option<Facts>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Facts {
    backend_node_id: BackendNodeId,
    shadow_root: Option<Box<Suspect>>,
}

impl Agent {
    /// Hands the closed roots of these elements to the agent, and returns whether any was new.
    pub async fn find_closed_roots(&self, among: Among) -> Result<bool, Error> {
        let handles = self.handles();
        let suspects = match self.suspects(&handles, among, ASKED_DIRECTLY).await? {
            Some(suspects) => suspects,
            None => {
                let html = handles.outer_html(NodeId::DOCUMENT).await?;
                let closed = memchr::memmem::find_iter(html.as_bytes(), r#"<template shadowrootmode="closed""#).count();
                if closed <= self.call("knownClosedRoots", json!([])).await? {
                    return Ok(false);
                }
                let among = if let Among::New(view) = among {
                    Among::Shown(view)
                } else {
                    among
                };
                self.suspects(&handles, among, i32::MAX as usize)
                    .await?
                    .unwrap_or_default()
            }
        };
        let roots: Vec<_> = suspects
            .into_iter()
            .filter_map(|host| Some(host.value?.shadow_root?.value?.backend_node_id))
            .collect();
        let mut new = 0;
        for roots in roots.chunks(ADOPTED_AT_ONCE) {
            new += handles.pass::<usize>("adopt", roots).await?;
        }
        Ok(new > 0)
    }

    /// Finds every closed root of the document, however they are nested, and returns whether any was new.
    pub async fn find_all_closed_roots(&self) -> Result<bool, Error> {
        let any = self.find_closed_roots(Among::All).await?;
        while any && self.find_closed_roots(Among::All).await? {}
        Ok(any)
    }

    async fn suspects(&self, handles: &Handles<'_>, among: Among, most: usize) -> Result<Option<Vec<Suspect>>, Error> {
        #[derive(Deserialize)]
        struct Reply {
            result: Suspects,
        }
        let among: Value = match among {
            Among::All => json!({ "kind": "all" }),
            Among::Shown(key) => json!({ "kind": "shown", "key": key }),
            Among::New(key) => json!({ "kind": "new", "key": key }),
            Among::One(id) => json!({ "kind": "one", "id": id }),
        };
        let mut params = self.method_call("suspects", json!([among, most]));
        params["objectGroup"] = json!(handles.group);
        // This form of serialisation names each element's shadow root, open or not.
        params["serializationOptions"] = json!({
            "serialization": "deep",
            "maxDepth": 3,
            "additionalParameters": { "maxNodeDepth": 0, "includeShadowTree": "none" },
        });
        let reply: Reply = self.command("Runtime.callFunctionOn", params).await?;
        Ok(reply.result.deep_serialized_value.value)
    }
}
