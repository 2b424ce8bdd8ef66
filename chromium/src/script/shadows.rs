//! Finding closed shadow roots, which no script can reach by itself.

use serde::Deserialize;
use serde_json::{Value, json};

use super::agent::{Agent, Handles};
use crate::Error;
use crate::cdp::BackendNodeId;

/// Asking about an element takes about ten times as long as writing it as HTML. Beyond this many,
/// the document's HTML first tells whether there is anything to find.
const ASKED_DIRECTLY: usize = 1000;
/// When the elements are all those of their document, its HTML is in proportion to them, and so pays sooner.
const ASKED_DIRECTLY_OF_ALL: usize = 50;
/// A function takes only so many arguments.
const ADOPTED_AT_ONCE: usize = 2000;

/// Which elements to check.
#[derive(Clone, Copy)]
pub enum HostScope {
    All,
    /// The elements that the view with this key shows.
    Shown(u64),
    /// The elements that this view shows and that have not been checked before.
    New(u64),
    One(u32),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HostCandidates {
    deep_serialized_value: Serialized,
}

#[derive(Deserialize)]
struct Serialized {
    /// Absent if there were too many.
    value: Option<Vec<HostCandidate>>,
}

#[derive(Deserialize)]
struct HostCandidate {
    value: Option<Facts>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Facts {
    backend_node_id: BackendNodeId,
    shadow_root: Option<Box<HostCandidate>>,
}

impl Agent {
    /// Hands the closed roots of these elements to the agent, and returns whether any was new.
    pub async fn find_closed_roots(&self, scope: HostScope) -> Result<bool, Error> {
        let handles = self.handles();
        let most = match scope {
            HostScope::All => ASKED_DIRECTLY_OF_ALL,
            _ => ASKED_DIRECTLY,
        };
        let host_candidates = match self.host_candidates(&handles, scope, most).await? {
            Some(host_candidates) => host_candidates,
            None => {
                let known = self.call("knownClosedRoots", json!([]));
                let (holder, known) = tokio::try_join!(self.call("holderOfHosts", json!([])), known)?;
                let html = handles.outer_html(holder).await?;
                let closed = memchr::memmem::find_iter(html.as_bytes(), r#"<template shadowrootmode="closed""#).count();
                if closed <= known {
                    return Ok(false);
                }
                let scope = if let HostScope::New(view) = scope {
                    HostScope::Shown(view)
                } else {
                    scope
                };
                self.host_candidates(&handles, scope, i32::MAX as usize)
                    .await?
                    .unwrap_or_default()
            }
        };
        let roots: Vec<_> = host_candidates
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
        let any = self.find_closed_roots(HostScope::All).await?;
        while any && self.find_closed_roots(HostScope::All).await? {}
        Ok(any)
    }

    async fn host_candidates(
        &self,
        handles: &Handles<'_>,
        scope: HostScope,
        most: usize,
    ) -> Result<Option<Vec<HostCandidate>>, Error> {
        #[derive(Deserialize)]
        struct Reply {
            result: HostCandidates,
        }
        let scope: Value = match scope {
            HostScope::All => json!({ "kind": "all" }),
            HostScope::Shown(key) => json!({ "kind": "shown", "key": key }),
            HostScope::New(key) => json!({ "kind": "new", "key": key }),
            HostScope::One(id) => json!({ "kind": "one", "id": id }),
        };
        let mut params = self.method_call("hostCandidates", json!([scope, most]));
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
