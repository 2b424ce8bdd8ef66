//! From a locator to an element, and from an element to a point of the viewport.

use std::sync::Arc;

use chromium::{Agent, Evaluated};
use proto::v1::locator::By;
use proto::v1::node_query::{self, Point};
use proto::v1::{Locator, find_response};
use serde::Deserialize;
use serde_json::json;

use super::{Driver, Error};
use crate::mirror::Found;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Aim {
    pub problem: Option<String>,
    pub x: f64,
    pub y: f64,
    pub animates: bool,
}

impl Driver {
    pub(crate) async fn agents(&self, frame_id: &str, all: bool) -> Result<Vec<Arc<Agent>>, Error> {
        if !all && (frame_id.is_empty() || frame_id == self.tab.main_frame_id()?) {
            return Ok(vec![self.lookup().main().await?]);
        }
        let frames = self
            .tab
            .frames()
            .await?
            .into_iter()
            .filter(|frame| all || frame.id == frame_id);
        let agents = frames.map(async |frame| self.tab.agent(&frame).await.ok());
        let agents: Vec<_> = futures::future::join_all(agents.collect::<Vec<_>>())
            .await
            .into_iter()
            .flatten()
            .collect();
        if agents.is_empty() && !all {
            Err(chromium::Error::NoFrame(frame_id.to_owned()).into())
        } else {
            Ok(agents)
        }
    }

    pub(super) async fn locate(&self, locator: &Locator) -> Result<Found, Error> {
        let absent = || Error::NotReady("absent".into());
        let (kind, value) = match by(locator)? {
            By::NodeId(id) => {
                return self
                    .lookup()
                    .find_route(&node_query::By::NodeId(*id))
                    .await?
                    .pop()
                    .ok_or(Error::Stale(*id));
            }
            By::Point(point) => {
                return self
                    .lookup()
                    .find_route(&node_query::By::Position(*point))
                    .await?
                    .pop()
                    .ok_or_else(absent);
            }
            searched => search_terms(searched),
        };
        for agent in self.agents(&locator.frame_id, locator.all_frames).await? {
            let first = async || {
                agent
                    .call::<i64>("driver.first", json!([kind, value, locator.name]))
                    .await
            };
            let mut id = if kind == "expression" {
                self.by_expression(&agent, value).await?
            } else {
                first().await?
            };
            if id == 0 && kind != "expression" && agent.find_all_closed_roots().await? {
                id = first().await?;
            }
            match u32::try_from(id).map_err(|_| Error::BadSelector(value.to_owned()))? {
                0 => {}
                local => return Ok(Found { agent, local }),
            }
        }
        Err(absent())
    }

    async fn by_expression(&self, agent: &Agent, expression: &str) -> Result<i64, Error> {
        match self.tab.evaluate(&agent.frame_id, expression, false).await? {
            Evaluated::Node(node) => Ok(agent.local_id(node).await?.into()),
            _ => Ok(0),
        }
    }

    pub async fn find(&self, locator: &Locator, attribute: &str) -> Result<Vec<find_response::Match>, Error> {
        let (agents, kind, value) = match search_terms(by(locator)?) {
            (kind @ ("css" | "text" | "role"), value) => (
                self.agents(&locator.frame_id, locator.all_frames).await?,
                kind,
                value.to_owned(),
            ),
            _ => match self.locate(locator).await {
                Err(Error::NotReady(_)) => return Ok(Vec::new()),
                found => found.map(|found| (vec![found.agent], "id", found.local.to_string()))?,
            },
        };
        let mut matches = Vec::new();
        for agent in agents {
            agent.find_all_closed_roots().await?;
            let read: Option<Vec<(u32, String, Option<String>)>> = agent
                .try_call("driver.read", json!([kind, value, locator.name, attribute]))
                .await?;
            for (local, text, attribute) in read.ok_or_else(|| Error::BadSelector(value.clone()))? {
                matches.push(find_response::Match {
                    node_id: agent.id(local).0,
                    text,
                    attribute,
                });
            }
        }
        Ok(matches)
    }

    /// A point of the page's viewport on the element, and what is in the way there, through every frame.
    pub(super) async fn aim(&self, found: &Found, scroll: bool, enabled: bool) -> Result<Aim, Error> {
        let needs = json!([found.local, { "scroll": scroll, "enabled": enabled }]);
        let mut aim: Aim = found.agent.call("driver.aim", needs).await?;
        if aim.problem.is_some() || found.agent.frame_id == self.tab.main_frame_id()? {
            return Ok(aim);
        }
        let route = self.lookup().find_route(&node_query::By::NodeId(found.id().0)).await?;
        for frame in route
            .split_last()
            .ok_or(Error::NotReady("absent".into()))?
            .1
            .iter()
            .rev()
        {
            let outer: Aim = frame
                .agent
                .call("driver.through", json!([frame.local, aim.x, aim.y]))
                .await?;
            aim = Aim {
                animates: aim.animates,
                ..outer
            };
            if aim.problem.is_some() {
                if scroll {
                    // Frames in other processes follow a moment later, so the caller tries again.
                    found.agent.call::<bool>("driver.reveal", json!([found.local])).await?;
                }
                break;
            }
        }
        Ok(aim)
    }
}

impl Aim {
    pub fn point(self) -> Result<Point, Error> {
        self.problem.map_or(Ok(Point { x: self.x, y: self.y }), |problem| {
            Err(Error::NotReady(problem))
        })
    }
}

fn by(locator: &Locator) -> Result<&By, Error> {
    let complaint = "a locator needs css, expression, text, role, node_id or point";
    locator.by.as_ref().ok_or_else(|| Error::Invalid(complaint.into()))
}

fn search_terms(by: &By) -> (&'static str, &str) {
    match by {
        By::Css(css) => ("css", css),
        By::Text(text) => ("text", text),
        By::Role(role) => ("role", role),
        By::Expression(expression) => ("expression", expression),
        By::NodeId(_) | By::Point(_) => ("", ""),
    }
}
