//! One subscriber's view of one document, as the daemon drives it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use chromium::{Agent, Among, Error, NodeId};
use serde::Deserialize;
use serde_json::json;
use util::sync::blocking;

use super::report::{self, Item};

/// Reading more than this takes long enough to hold up other calls.
const LARGE_REPORT: usize = 256 << 10;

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
        Self {
            agent,
            key: LAST_KEY.fetch_add(1, Ordering::Relaxed),
        }
    }

    pub async fn run(&self, op: Op) -> Result<Update, Error> {
        let mut update = Update::default();
        let mut stepped = self.step(op).await?;
        update.path = stepped.path.iter().map(|&local| self.agent.id(local).0).collect();
        let mut among = match op {
            Op::Poll { scan: true } => Some(Among::Shown(self.key)),
            Op::Open { .. } | Op::Expand { .. } | Op::Reveal(_) => Some(Among::New(self.key)),
            _ => None,
        };
        loop {
            // The page looks for closed roots while its report is being read.
            let (agent, asked) = (self.agent.clone(), among.filter(|_| stepped.has_hosts));
            let search = asked.map(|among| tokio::spawn(async move { agent.find_closed_roots(among).await }));
            if stepped.report.len() < LARGE_REPORT {
                report::read(&stepped.report, &self.agent, &mut update.items)?;
            } else {
                let agent = self.agent.clone();
                update =
                    blocking(move || report::read(&stepped.report, &agent, &mut update.items).map(|()| update)).await?;
            }
            let Some(search) = search else { return Ok(update) };
            if !search.await.unwrap_or(Err(Error::DocumentGone))? {
                return Ok(update);
            }
            // A root that has just been found may hold more hosts.
            (stepped, among) = (self.step(Op::Poll { scan: false }).await?, Some(Among::New(self.key)));
        }
    }

    /// Returns when there is something to pull, or the document has gone. The page does not need a
    /// timer for this, so it works in a background tab.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        self.agent.settled("changed", json!([self.key]))
    }

    async fn step(&self, op: Op) -> Result<Stepped, Error> {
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
        self.agent.call("step", json!([self.key, step])).await
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.agent.notify("close", json!([self.key]));
    }
}
