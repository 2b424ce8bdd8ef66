//! Questions about a page that need no mirror: finding a node, describing it, marking it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chromium::{Agent, Among, NodeId, Tab};
use proto::v1::dom_change::Kind;
use proto::v1::node_query::{By, Point};
use proto::v1::{Inspection, inspection};
use serde::Deserialize;
use serde_json::json;

use super::report::{self, Item};
use crate::Error;

/// A search goes on to the next frame when one takes longer than this.
const FRAME_PATIENCE: Duration = Duration::from_secs(5);

pub struct Lookup {
    pub(crate) tab: Tab,
}

pub struct Found {
    pub agent: Arc<Agent>,
    pub local: u32,
}

impl Found {
    pub fn id(&self) -> NodeId {
        self.agent.id(self.local)
    }
}

/// Where a frame's viewport lies in its parent's.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Viewport {
    x: f64,
    y: f64,
    scale_x: f64,
    scale_y: f64,
}

#[derive(Deserialize)]
struct Inspected {
    report: String,
    path: Vec<u32>,
    r#box: Option<Rect>,
    style: HashMap<String, String>,
    passwords: Vec<String>,
}

#[derive(Clone, Copy, Deserialize)]
struct Rect {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

impl Lookup {
    /// The iframes that lead to a node, outermost first, and then the node. Empty if there is none.
    pub(crate) async fn route(&self, query: &By) -> Result<Vec<NodeId>, Error> {
        Ok(self.find_route(query).await?.iter().map(Found::id).collect())
    }

    pub async fn inspect(&self, query: &By, with_html: bool, with_style: bool) -> Result<Inspection, Error> {
        let mut route = self.find_route(query).await?;
        let Some(Found { agent, local }) = route.pop() else {
            return Ok(Inspection::default());
        };
        let Some(inspected) = agent
            .try_call::<Inspected>("inspect", json!([local, with_style, with_html]))
            .await?
        else {
            return Ok(Inspection::default());
        };
        let (mut path, mut rect): (Vec<_>, _) = (
            inspected.path.iter().map(|&local| agent.id(local).0).collect(),
            inspected.r#box,
        );
        for Found { agent, local } in route.iter().rev() {
            let above: Inspected = agent.call("inspect", json!([local, false, false])).await?;
            path.splice(..0, above.path.iter().map(|&local| agent.id(local).0));
            let Viewport { x, y, scale_x, scale_y } = agent.call("viewportOf", json!([local])).await?;
            let outer = |r: Rect| Rect {
                x: x + r.x * scale_x,
                y: y + r.y * scale_y,
                width: r.width * scale_x,
                height: r.height * scale_y,
            };
            rect = rect.filter(|_| above.r#box.is_some()).map(outer);
        }
        let mut items = Vec::new();
        report::read(&inspected.report, &agent, &mut items)?;
        let Some(Item::Change(Kind::Insert(insert))) = items.into_iter().next() else {
            return Err(chromium::Error::DocumentGone.into());
        };
        let parent_id = path.iter().rev().nth(1).copied().unwrap_or(0);
        let html = if with_html {
            agent.outer_html(local).await?
        } else {
            String::new()
        };
        Ok(Inspection {
            node: insert
                .nodes
                .into_iter()
                .next()
                .map(|node| proto::v1::Node { parent_id, ..node }),
            path,
            frame_id: agent.frame_id.clone(),
            backend_node_id: agent.backend_node_id(local).await?,
            r#box: rect.map(|Rect { x, y, width, height }| inspection::Box { x, y, width, height }),
            outer_html: inspected
                .passwords
                .iter()
                .fold(html, |html, password| without_password(&html, password)),
            computed_style: inspected.style,
        })
    }

    pub async fn highlight(&self, query: Option<&By>) -> Result<(), Error> {
        self.tab.clear_highlight();
        let Some(query) = query else { return Ok(()) };
        let Some(Found { agent, local }) = self.find_route(query).await?.pop() else {
            return Ok(());
        };
        Ok(agent.highlight(local).await?)
    }

    pub async fn revision(&self, frame_id: &str) -> Result<u64, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Revision {
            revision: u32,
            has_changed: bool,
            is_first: bool,
        }
        let agent = match frame_id {
            "" => self.main().await?,
            id => {
                let frame = self.tab.frames().await?.into_iter().find(|frame| frame.id == id);
                self.tab
                    .agent(&frame.ok_or_else(|| chromium::Error::NoFrame(id.to_owned()))?)
                    .await?
            }
        };
        let watch_roots = async |agent: Arc<Agent>| {
            agent.find_all_closed_roots().await?;
            agent.try_call::<()>("watchShadowRoots", json!([])).await
        };
        let mut now: Revision = agent.call("currentRevision", json!([])).await?;
        if now.is_first {
            watch_roots(agent.clone()).await?;
            now = agent.call("currentRevision", json!([])).await?;
        } else if now.has_changed {
            // A change may have brought new shadow roots. The answer does not wait for that search.
            tokio::spawn(watch_roots(agent.clone()));
        }
        Ok(agent.id(now.revision.wrapping_add(1)).0)
    }

    pub(crate) async fn main(&self) -> Result<Arc<Agent>, Error> {
        Ok(self.tab.main_agent().await?)
    }

    pub(crate) async fn find_route(&self, query: &By) -> Result<Vec<Found>, Error> {
        let found = match query {
            By::Position(point) => return self.route_to_point(*point).await,
            By::Selector(selector) => self.select(selector).await?,
            By::NodeId(id) => self.by_id(NodeId(*id)).await,
        };
        let Some(found) = found else { return Ok(Vec::new()) };
        let main_id = self.tab.main_frame_id()?;
        let frames = if found.agent.frame_id == main_id {
            Vec::new()
        } else {
            self.tab.frames().await?
        };
        let by_id = |id: &str| frames.iter().find(|frame| frame.id == id);
        let mut route = vec![found];
        while route[0].agent.frame_id != main_id {
            let inner = &route[0].agent.frame_id;
            let Some(parent) = by_id(inner).and_then(|frame| by_id(&frame.parent_id)) else {
                return Ok(Vec::new());
            };
            let agent = self.tab.agent(parent).await?;
            let local = agent.owner_of(inner).await?;
            route.insert(0, Found { agent, local });
        }
        Ok(route)
    }

    async fn by_id(&self, id: NodeId) -> Option<Found> {
        let agent = self.tab.agent_of_node(id)?;
        agent
            .call::<bool>("has", json!([id.local()]))
            .await
            .ok()?
            .then_some(Found {
                agent,
                local: id.local(),
            })
    }

    async fn select(&self, selector: &str) -> Result<Option<Found>, Error> {
        let search = async |agent: Arc<Agent>| {
            let mut id: i64 = agent.call("select", json!([selector])).await?;
            if id == 0 && agent.find_all_closed_roots().await? {
                id = agent.call("select", json!([selector])).await?;
            }
            let local = u32::try_from(id).map_err(|_| Error::BadSelector(selector.to_owned()))?;
            Ok::<_, Error>((local != 0).then_some(Found { agent, local }))
        };
        if let Some(found) = search(self.main().await?).await? {
            return Ok(Some(found));
        }
        for frame in self.tab.frames().await?.into_iter().skip(1) {
            let in_frame = async { search(self.tab.agent(&frame).await?).await };
            if let Ok(Ok(Some(found))) = tokio::time::timeout(FRAME_PATIENCE, in_frame).await {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    async fn route_to_point(&self, Point { mut x, mut y }: Point) -> Result<Vec<Found>, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Hit {
            id: u32,
            is_frame: bool,
        }
        let (mut agent, mut route) = (self.main().await?, Vec::new());
        while let Some(Hit { id, is_frame }) = agent.try_call("at", json!([x, y])).await? {
            if agent.find_closed_roots(Among::One(id)).await? {
                continue;
            }
            route.push(Found {
                agent: agent.clone(),
                local: id,
            });
            if !is_frame {
                break;
            }
            let viewport: Viewport = agent.call("viewportOf", json!([id])).await?;
            (x, y) = ((x - viewport.x) / viewport.scale_x, (y - viewport.y) / viewport.scale_y);
            let Ok(inner) = self.tab.child_agent(&agent, id).await else {
                break;
            };
            agent = inner;
        }
        Ok(route)
    }
}

fn without_password(html: &str, password: &str) -> String {
    let written = password
        .replace('&', "&amp;")
        .replace('"', "&quot;")
        .replace('\u{a0}', "&nbsp;");
    let dots = format!(" value=\"{}\"", "•".repeat(password.encode_utf16().count()));
    // Newer browsers escape angle brackets in attributes too.
    let both = [written.replace('<', "&lt;").replace('>', "&gt;"), written];
    both.iter().fold(html.to_owned(), |html, written| {
        html.replace(&format!(" value=\"{written}\""), &dots)
    })
}
