//! A real tab's documents and their views, which `page/view.js` keeps.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use chromium::{Agent, Error, HostScope, NodeId, Tab};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;
use util::sync::blocking;

use super::documents::{Documents, Op, Update, View};
use super::report;

/// Reading more than this takes long enough to hold up other calls.
const LARGE_REPORT: usize = 256 << 10;

struct ScriptView {
    tab: Tab,
    agent: Arc<Agent>,
    key: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stepped {
    report: String,
    path: Vec<u32>,
    /// Whether the view shows any element that could have a closed shadow root.
    has_hosts: bool,
}

impl Documents for Tab {
    fn main_view(&self) -> BoxFuture<'_, Result<Arc<dyn View>, Error>> {
        async { Ok(new_view(self, self.main_agent().await?)) }.boxed()
    }

    fn crashed(&self) -> BoxFuture<'_, ()> {
        Tab::crashed(self).boxed()
    }

    fn closed(&self) -> BoxFuture<'_, ()> {
        Tab::closed(self).boxed()
    }

    fn spare_id(&self) -> NodeId {
        self.spare_node_id()
    }
}

fn new_view(tab: &Tab, agent: Arc<Agent>) -> Arc<dyn View> {
    static LAST_KEY: AtomicU64 = AtomicU64::new(1);
    Arc::new(ScriptView {
        tab: tab.clone(),
        agent,
        key: LAST_KEY.fetch_add(1, Ordering::Relaxed),
    })
}

impl View for ScriptView {
    fn document(&self) -> NodeId {
        self.agent.id(NodeId::DOCUMENT)
    }

    fn holds(&self, node: NodeId) -> bool {
        self.agent.local(node).is_some()
    }

    fn key(&self) -> u64 {
        self.key
    }

    fn is_restored(&self) -> bool {
        self.agent.restored
    }

    fn run(&self, op: Op) -> BoxFuture<'_, Result<Update, Error>> {
        self.run_with_closed_roots(op).boxed()
    }

    /// The page needs no timer for this, so it works in a background tab.
    fn changed(&self) -> BoxFuture<'static, ()> {
        self.agent.settled("changed", json!([self.key])).boxed()
    }

    fn child_view(&self, owner: NodeId) -> BoxFuture<'_, Result<Arc<dyn View>, Error>> {
        Box::pin(async move {
            let agent = self.tab.child_agent(&self.agent, self.local(owner)).await?;
            Ok(new_view(&self.tab, agent))
        })
    }
}

impl ScriptView {
    /// The page script finds no node for the id 0.
    fn local(&self, node: NodeId) -> u32 {
        self.agent.local(node).unwrap_or(0)
    }

    /// Runs `op`, and also takes in the closed shadow roots of the elements that it shows.
    async fn run_with_closed_roots(&self, op: Op) -> Result<Update, Error> {
        let mut update = Update::default();
        let mut stepped = self.step(op).await?;
        update.path = stepped.path.iter().map(|&local| self.agent.id(local).0).collect();
        let mut among = match op {
            Op::Poll { scan: true } => Some(HostScope::Shown(self.key)),
            Op::Open { .. } | Op::Expand { .. } | Op::Reveal(_) => Some(HostScope::New(self.key)),
            _ => None,
        };
        loop {
            // The page looks for closed roots while its report is being read.
            let search = among.filter(|_| stepped.has_hosts).map(|among| {
                let agent = self.agent.clone();
                AbortOnDropHandle::new(tokio::spawn(async move { agent.find_closed_roots(among).await }))
            });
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
            stepped = self.step(Op::Poll { scan: false }).await?;
            among = Some(HostScope::New(self.key));
        }
    }

    async fn step(&self, op: Op) -> Result<Stepped, Error> {
        let step = match op {
            Op::Open { depth, keep, live } => json!({ "op": "open", "depth": depth, "keep": keep, "live": live }),
            Op::Pull => json!({ "op": "pull" }),
            Op::Poll { .. } => json!({ "op": "poll" }),
            Op::Expand { node, depth, keep } => {
                json!({ "op": "expand", "id": self.local(node), "depth": depth, "keep": keep })
            }
            Op::Collapse(node) => json!({ "op": "collapse", "id": self.local(node) }),
            Op::Reveal(node) => json!({ "op": "reveal", "id": self.local(node) }),
        };
        self.agent.call("step", json!([self.key, step])).await
    }
}

impl Drop for ScriptView {
    fn drop(&mut self) {
        self.agent.notify("close", json!([self.key]));
    }
}
