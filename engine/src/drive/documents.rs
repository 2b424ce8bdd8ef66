//! Reading the documents of a page together: those that are on show, in the order in which they are shown.

use std::sync::Arc;
use std::time::Duration;

use chromium::{Agent, Frame};
use futures::future::join_all;
use serde::Deserialize;
use serde_json::Value;

use super::outline::Line;
use super::{Driver, Error};
use crate::deadline::within;
use crate::error::Obstacle;

/// What `page/observer.js` says of one document. Each of its methods fills in a part. The ids are the session's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Document {
    pub title: String,
    pub lines: Vec<Line>,
    /// The elements that hold the frames on show.
    frames: Vec<u64>,

    pub scroll_x: f64,
    pub scroll_y: f64,
    pub selection: String,
    pub text: String,
    /// Each password field, and the length of its text.
    pub passwords: Vec<(u64, u32)>,

    /// The lines that have come and gone since the mark.
    pub transient: Vec<Line>,
    /// The fields that kept a form from being submitted.
    pub refused: Vec<Line>,
    /// The fields that hold just what was typed into them.
    pub entered: Vec<u64>,
    pub was_submitted: bool,
    /// The elements that were inserted, each with a short description.
    pub added: Vec<(u64, String)>,
}

impl Document {
    /// The caller has found the document's closed shadow roots.
    pub(super) async fn ask(agent: &Agent, method: &str, arguments: Value) -> Result<Self, Error> {
        let json: String = agent.call_with_roles(method, arguments).await?;
        let mut document: Self =
            serde_json::from_str(&json).map_err(|error| chromium::Error::Script(error.to_string()))?;
        let mut mapper = agent.id_mapper();
        for id in document.ids() {
            *id = mapper.id(*id as u32).0;
        }
        Ok(document)
    }

    fn ids(&mut self) -> Vec<&mut u64> {
        let mut ids = Vec::new();
        for lines in [&mut self.lines, &mut self.transient, &mut self.refused] {
            ids.extend(lines.iter_mut().map(|line| &mut line.id));
        }
        ids.extend(&mut self.frames);
        ids.extend(&mut self.entered);
        ids.extend(self.passwords.iter_mut().map(|(id, _)| id));
        ids.extend(self.added.iter_mut().map(|(id, _)| id));
        ids
    }
}

pub(super) struct FrameReading {
    pub frame: Frame,
    /// The element that holds the frame. It is 0 for the top one, and if the parent could not be read.
    pub owner_id: u64,
    pub outcome: Result<(Arc<Agent>, Document), Error>,
}

impl Driver {
    /// Reads a frame and the frames that it shows. An empty id is the main frame, and `timeout` is for each frame.
    pub(super) async fn read_frames<F: Future<Output = Result<Document, Error>>>(
        &self,
        top_id: &str,
        timeout: Duration,
        read: impl Fn(Arc<Agent>) -> F,
    ) -> Result<Vec<FrameReading>, Error> {
        let frames = frames_from(top_id, self.tab.frames().await?);
        if frames.is_empty() {
            return Err(Error::NotReady(Obstacle::SilentPage));
        }
        let mut reads = Vec::new();
        for frame in &frames {
            reads.push(within(timeout, async {
                let agent = self.tab.agent(frame).await?;
                Ok((agent.clone(), read(agent).await?))
            }));
        }
        let outcomes = join_all(reads).await;
        let mut readings = Vec::new();
        for (frame, outcome) in frames.into_iter().zip(outcomes) {
            readings.push(FrameReading {
                frame,
                owner_id: 0,
                outcome,
            });
        }
        let searches: Vec<_> = readings
            .iter()
            .map(|child| owner_of(child, &readings, timeout))
            .collect();
        let owner_ids = join_all(searches).await;
        for (reading, owner_id) in readings.iter_mut().zip(owner_ids) {
            reading.owner_id = owner_id.unwrap_or_default();
        }
        Ok(in_shown_order(readings))
    }
}

/// The top frame, and then those inside it.
fn frames_from(top_id: &str, all: Vec<Frame>) -> Vec<Frame> {
    let is_top = |frame: &Frame| frame.id == top_id || top_id.is_empty() && frame.parent_id.is_empty();
    let (mut frames, mut rest): (Vec<_>, Vec<_>) = all.into_iter().partition(is_top);
    let mut at = 0;
    while at < frames.len() {
        let parent_id = frames[at].id.clone();
        frames.extend(rest.extract_if(.., |frame| frame.parent_id == parent_id));
        at += 1;
    }
    frames
}

async fn owner_of(child: &FrameReading, all: &[FrameReading], timeout: Duration) -> Option<u64> {
    let parent = all.iter().find(|parent| parent.frame.id == child.frame.parent_id)?;
    let (agent, _) = parent.outcome.as_ref().ok()?;
    let local = tokio::time::timeout(timeout, agent.owner_of(&child.frame.id)).await;
    Some(agent.id(local.ok()?.ok()?).0)
}

/// The first reading is the top one. A frame that its parent does not show is left out, with those inside it.
fn in_shown_order(mut rest: Vec<FrameReading>) -> Vec<FrameReading> {
    let mut ordered = Vec::new();
    let mut left = vec![rest.remove(0)];
    while let Some(parent) = left.pop() {
        let mut children: Vec<_> = rest
            .extract_if(.., |child| child.frame.parent_id == parent.frame.id)
            .collect();
        if let Ok((_, document)) = &parent.outcome {
            let place = |child: &FrameReading| document.frames.iter().position(|owner| *owner == child.owner_id);
            children.retain(|child| place(child).is_some());
            children.sort_by_cached_key(place);
        }
        left.extend(children.into_iter().rev());
        ordered.push(parent);
    }
    ordered
}
