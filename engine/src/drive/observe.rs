//! A page as text.

use std::time::Duration;

use chromium::Frame;
use proto::v1::{Observation, ObserveRequest, observation};
use serde::Deserialize;
use serde_json::json;

use super::{Driver, Error};
use crate::deadline::ask_page;
use crate::error::Obstacle;

const BUDGET: u32 = 50_000;
const FRAME_TIMEOUT: Duration = Duration::from_secs(10);

impl Driver {
    pub async fn observe(&self, request: &ObserveRequest) -> Result<Observation, Error> {
        let mut frames = ask_page(&self.tab, self.timeout, self.read_all(request)).await?;
        let budget = if request.budget == 0 { BUDGET } else { request.budget };
        let next_line = keep_within(&mut frames, request.from_line, budget as usize);
        Ok(Observation { frames, next_line })
    }

    async fn read_all(&self, request: &ObserveRequest) -> Result<Vec<observation::Frame>, Error> {
        let form = request.form().as_str_name();
        let frames = self.tab.frames().await?;
        if !frames.iter().any(|frame| frame.parent_id.is_empty()) {
            return Err(Error::NotReady(Obstacle::SilentPage));
        }
        if let Some(within) = &request.within {
            let root = self.locate(within).await?;
            let frame = frames.into_iter().find(|frame| frame.id == root.agent.frame_id);
            let frame = frame.ok_or(chromium::Error::DocumentGone)?;
            return Ok(vec![self.read_or_say_why(frame, form, root.local).await]);
        }
        let reads: Vec<_> = frames
            .into_iter()
            .map(|frame| self.read_or_say_why(frame, form, 0))
            .collect();
        Ok(futures::future::join_all(reads).await)
    }

    async fn read_or_say_why(&self, frame: Frame, form: &str, root: u32) -> observation::Frame {
        let unread = |error: String| observation::Frame {
            error,
            ..Default::default()
        };
        let read = match tokio::time::timeout(FRAME_TIMEOUT, self.read(&frame, form, root)).await {
            Ok(Ok(read)) => read,
            Ok(Err(error)) => unread(error.to_string()),
            Err(_) => unread("it does not answer".into()),
        };
        observation::Frame {
            id: frame.id,
            url: frame.url,
            ..read
        }
    }

    async fn read(&self, frame: &Frame, form: &str, root: u32) -> Result<observation::Frame, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Read {
            title: String,
            scroll_x: f64,
            scroll_y: f64,
            selection: String,
            content: String,
            passwords: Vec<(u64, u32)>,
        }
        let agent = self.tab.agent(frame).await?;
        agent.find_all_closed_roots().await?;
        let Read {
            title,
            scroll_x,
            scroll_y,
            selection,
            content,
            passwords,
        } = agent.call_with_roles("observer.observe", json!([form, root])).await?;
        let password_fields = passwords
            .into_iter()
            .map(|(node_id, length)| observation::PasswordField { node_id, length })
            .collect();
        Ok(observation::Frame {
            title,
            scroll_x,
            scroll_y,
            selection,
            content,
            password_fields,
            ..Default::default()
        })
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
