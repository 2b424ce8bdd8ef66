//! One subscriber's view of one document, as the daemon drives it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::agent::Agent;
use super::report::{self, Item};
use super::shadows::Among;
use super::{Error, NodeId};
use crate::cdp::runtime::CallFunctionOnParams;

#[derive(Clone, Copy, Debug)]
pub enum Op {
    /// A depth of -1 is all levels. A view that is not `live` observes nothing.
    Open {
        depth: i32,
        keep: bool,
        live: bool,
    },
    Pull,
    /// Also looks for changes that raise no mutation, and for closed roots if `scan`.
    Poll {
        scan: bool,
    },
    Expand {
        node: NodeId,
        depth: i32,
        keep: bool,
    },
    Collapse(NodeId),
    Reveal(NodeId),
}

impl Op {
    pub(super) fn node(self) -> Option<NodeId> {
        match self {
            Self::Expand { node, .. } | Self::Collapse(node) | Self::Reveal(node) => Some(node),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Update {
    pub items: Vec<Item>,
    /// What the operation's node leads to within its document; empty if it is unknown.
    pub path: Vec<u64>,
}

/// Dropping it frees what the page holds for it.
pub struct View {
    pub agent: Arc<Agent>,
    pub key: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stepped {
    report: String,
    path: Vec<u32>,
    has_hosts: bool,
}

impl View {
    pub fn new(agent: Arc<Agent>) -> Self {
        static LAST_KEY: AtomicU64 = AtomicU64::new(1);
        Self { agent, key: LAST_KEY.fetch_add(1, Ordering::Relaxed) }
    }

    pub async fn run(&self, op: Op) -> Result<Update, Error> {
        let mut update = Update::default();
        let Stepped { path, has_hosts, .. } = self.step(op, &mut update.items).await?;
        update.path = path.into_iter().map(|local| self.agent.id(local).0).collect();
        let mut among = match op {
            Op::Poll { scan: true } if has_hosts => Among::Shown(self.key),
            Op::Open { .. } | Op::Expand { .. } | Op::Reveal(_) if has_hosts => Among::New(self.key),
            _ => return Ok(update),
        };
        // A root that has just been found may hold more hosts.
        while self.agent.find_closed_roots(among).await? {
            self.step(Op::Poll { scan: false }, &mut update.items).await?;
            among = Among::New(self.key);
        }
        Ok(update)
    }

    /// Returns when there is something to pull, or the document has gone. The page does not need a
    /// timer for this, so it works in a background tab.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let command =
            CallFunctionOnParams { await_promise: Some(true), ..self.agent.command("changed", json!([self.key])) };
        let reply = self.agent.cdp().call::<IgnoredAny, _>(&self.agent.target.session, command);
        async { drop(reply.await) }
    }

    async fn step(&self, op: Op, items: &mut Vec<Item>) -> Result<Stepped, Error> {
        let step = match op {
            Op::Open { depth, keep, live } => json!({ "op": "open", "depth": depth, "keep": keep, "live": live }),
            Op::Pull => json!({ "op": "pull" }),
            Op::Poll { .. } => json!({ "op": "poll" }),
            Op::Expand { node, depth, keep } => {
                json!({ "op": "expand", "id": node.local(), "depth": depth, "keep": keep })
            }
            Op::Collapse(node) => json!({ "op": "collapse", "id": node.local() }),
            Op::Reveal(node) => json!({ "op": "reveal", "id": node.local() }),
        };
        let stepped: Stepped = self.agent.call("step", json!([self.key, step])).await?;
        report::read(&stepped.report, &self.agent, items)?;
        Ok(stepped)
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.agent.cdp().send(&self.agent.target.session, self.agent.command("close", json!([self.key])));
    }
}
