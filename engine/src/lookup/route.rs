//! From a `NodeQuery` to its node, and the frames on the way there.

use std::time::Duration;

use chromium::{HostScope, NodeId};
use proto::v1::node_query::{By, Point};
use serde::Deserialize;
use serde_json::json;

use super::projection::Descent;
use super::search::first_of_selector;
use super::{Found, Lookup};
use crate::Error;

/// A search goes on to the next frame when one takes longer than this.
const FRAME_TIMEOUT: Duration = Duration::from_secs(5);

impl Lookup<'_> {
    /// The iframes that lead to a node, outermost first, and then the node. It is empty if there is no such node.
    pub(crate) async fn route(self, query: &By) -> Result<Vec<Found>, Error> {
        let found = match query {
            By::Position(point) => return self.route_to_point(*point).await,
            By::Selector(selector) => self.by_selector(selector).await?,
            By::NodeId(id) => self.by_id(NodeId(*id)).await,
        };
        match found {
            Some(found) => self.route_to_node(found).await,
            None => Ok(Vec::new()),
        }
    }

    async fn route_to_node(self, found: Found) -> Result<Vec<Found>, Error> {
        let main_id = self.tab.main_frame_id()?;
        if found.agent.frame_id == main_id {
            return Ok(vec![found]);
        }
        let frames = self.frames().await?;
        let frame_with = |id: &str| frames.iter().find(|frame| frame.id == id);
        let mut route = vec![found];
        while route[0].agent.frame_id != main_id {
            let inner = &route[0].agent.frame_id;
            let Some(parent) = frame_with(inner).and_then(|frame| frame_with(&frame.parent_id)) else {
                return Ok(Vec::new());
            };
            let agent = self.tab.agent(parent).await?;
            let local = agent.owner_of(inner).await?;
            route.insert(0, Found { agent, local });
        }
        Ok(route)
    }

    async fn by_id(self, id: NodeId) -> Option<Found> {
        let (agent, local) = self.tab.agent_of_node(id)?;
        let exists: bool = agent.call("has", json!([local])).await.ok()?;
        exists.then_some(Found { agent, local })
    }

    async fn by_selector(self, selector: &str) -> Result<Option<Found>, Error> {
        if let Some(found) = first_of_selector(self.tab.main_agent().await?, selector).await? {
            return Ok(Some(found));
        }
        for frame in self.frames().await?.into_iter().skip(1) {
            let search = async { first_of_selector(self.tab.agent(&frame).await?, selector).await };
            if let Ok(Ok(Some(found))) = tokio::time::timeout(FRAME_TIMEOUT, search).await {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    async fn route_to_point(self, mut point: Point) -> Result<Vec<Found>, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Hit {
            id: u32,
            is_frame: bool,
        }
        let mut agent = self.tab.main_agent().await?;
        let mut route = Vec::new();
        let mut descent = Descent::default();
        // Points of the page are measured from the visible corner, which moves when a mobile page is zoomed in.
        let origin: Point = agent.call("driver.origin", json!([])).await?;
        point.x += origin.x;
        point.y += origin.y;
        while let Some(Hit { id, is_frame }) = agent.try_call("at", json!([point.x, point.y])).await? {
            if agent.find_closed_roots(HostScope::One(id)).await? {
                continue;
            }
            let found = Found {
                agent: agent.clone(),
                local: id,
            };
            if !is_frame {
                route.push(found);
                break;
            }
            let projection = descent.enter(&found).await?;
            route.push(found);
            let Some(projection) = projection else { break };
            point = projection.inward(point);
            let Ok(inner) = self.tab.child_agent(&agent, id).await else {
                break;
            };
            agent = inner;
        }
        Ok(route)
    }
}
