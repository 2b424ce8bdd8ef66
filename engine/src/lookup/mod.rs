//! Questions about a page that need no mirror: finding a node, describing it, marking it.
//!
//! Nothing here has a time limit of its own. The callers set one.

mod inspect;
mod projection;
mod revision;
mod route;
mod search;

use std::sync::Arc;
use std::time::Duration;

use chromium::{Agent, Frame, NodeId, Tab};

pub(crate) use self::projection::{Projection, projections};
pub(crate) use self::search::{Hit, Scope, ask_finder};
use crate::Error;

/// The pause before a page that has not listed its frames is asked again.
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub(crate) struct Lookup<'a> {
    tab: &'a Tab,
}

/// A node, and the page script of its document.
pub(crate) struct Found {
    pub agent: Arc<Agent>,
    /// The node's id within that document.
    pub local: u32,
}

impl Found {
    pub(crate) fn id(&self) -> NodeId {
        self.agent.id(self.local)
    }
}

impl<'a> Lookup<'a> {
    pub(crate) fn new(tab: &'a Tab) -> Self {
        Self { tab }
    }

    /// The frames that answer. It waits for the main frame, so that a frozen page is not taken for an empty one.
    pub(crate) async fn frames(self) -> Result<Vec<Frame>, Error> {
        loop {
            let frames = self.tab.frames().await?;
            if frames.iter().any(|frame| frame.parent_id.is_empty()) {
                return Ok(frames);
            }
            tokio::time::sleep(ASK_AGAIN_AFTER).await;
        }
    }

    /// The page script of one frame. An empty id is the main frame.
    pub(crate) async fn agent(self, frame_id: &str) -> Result<Arc<Agent>, Error> {
        if frame_id.is_empty() || frame_id == self.tab.main_frame_id()? {
            return Ok(self.tab.main_agent().await?);
        }
        let frames = self.frames().await?;
        match frames.iter().find(|frame| frame.id == frame_id) {
            Some(frame) => Ok(self.tab.agent(frame).await?),
            None => Err(chromium::Error::NoFrame(frame_id.to_owned()).into()),
        }
    }

    /// The page scripts of all frames. A frame that goes away meanwhile is left out.
    pub(crate) async fn all_agents(self) -> Result<Vec<Arc<Agent>>, Error> {
        let frames = self.frames().await?;
        let asked: Vec<_> = frames.iter().map(|frame| self.tab.agent(frame)).collect();
        Ok(futures::future::join_all(asked).await.into_iter().flatten().collect())
    }
}
