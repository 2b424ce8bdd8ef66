//! A page as text.

use std::sync::Arc;
use std::time::Duration;

use chromium::Agent;
use proto::v1::observe_request::Form;
use proto::v1::{Observation, ObserveRequest, observation};
use serde_json::json;

use super::documents::{Document, FrameReading};
use super::{Driver, Error, limits, outline};
use crate::deadline::ask_page;
use crate::lookup::Found;

const BUDGET: u32 = 50_000;
const FRAME_TIMEOUT: Duration = Duration::from_secs(10);

impl Driver {
    pub async fn observe(&self, request: &ObserveRequest) -> Result<Observation, Error> {
        let readings = ask_page(&self.tab, self.timeout, self.read_within(request)).await?;
        let mut frames: Vec<_> = readings.into_iter().map(as_frame).collect();
        let budget = if request.budget == 0 { BUDGET } else { request.budget };
        let next_line = keep_within(&mut frames, request.from_line, budget as usize);
        Ok(Observation { frames, next_line })
    }

    async fn read_within(&self, request: &ObserveRequest) -> Result<Vec<FrameReading>, Error> {
        let mut root = None;
        if let Some(within) = &request.within {
            limits::check_locator(within)?;
            root = Some(self.locate(within).await?);
        }
        let root = root.as_ref();
        let top_id = root.map_or("", |root| &root.agent.frame_id);
        let read = |agent| read(agent, request.form(), root);
        self.read_frames(top_id, FRAME_TIMEOUT, read).await
    }
}

async fn read(agent: Arc<Agent>, form: Form, root: Option<&Found>) -> Result<Document, Error> {
    let root_id = match root {
        Some(root) if root.agent.number == agent.number => root.local,
        Some(root) if root.agent.frame_id == agent.frame_id => return Err(Error::Stale(root.id().0)),
        _ => 0,
    };
    agent.find_all_closed_roots().await?;
    if form != Form::Text {
        agent.find_click_listeners().await?;
    }
    Document::ask(&agent, "observer.observe", json!([form.as_str_name(), root_id])).await
}

fn as_frame(reading: FrameReading) -> observation::Frame {
    let (document, error) = match reading.outcome {
        Ok((_, document)) => (document, String::new()),
        Err(Error::NoAnswer(_)) => (Document::default(), "it does not answer".into()),
        Err(error) => (Document::default(), error.to_string()),
    };
    let as_field = |(node_id, length)| observation::PasswordField { node_id, length };
    observation::Frame {
        id: reading.frame.id,
        url: reading.frame.url,
        owner_id: reading.owner_id,
        title: document.title,
        scroll_x: document.scroll_x,
        scroll_y: document.scroll_y,
        selection: document.selection,
        content: document.text + &outline::as_text(&document.lines),
        error,
        password_fields: document.passwords.into_iter().map(as_field).collect(),
    }
}

/// Keeps whole lines, and at least one. Returns the first line that did not fit, or 0.
fn keep_within(frames: &mut [observation::Frame], from_line: u32, budget: usize) -> u32 {
    let mut number = 0;
    let mut used = 0;
    let mut next_line = 0;
    for frame in frames {
        for line in std::mem::take(&mut frame.content).split_inclusive('\n') {
            if number >= from_line && next_line == 0 {
                if used > 0 && used + line.len() > budget {
                    next_line = number;
                } else {
                    used += line.len();
                    frame.content.push_str(line);
                }
            }
            number += 1;
        }
    }
    next_line
}
