//! A page as text and as pictures.

use std::time::Duration;

use base64::Engine;
use chromium::{Area, Frame};
use proto::v1::node_query::{self, Point};
use proto::v1::screenshot_request::Of;
use proto::v1::{Locator, Observation, ObserveRequest, observation};
use serde::Deserialize;
use serde_json::json;

use super::{Driver, Error};
use crate::mirror::Found;

const BUDGET: u32 = 50_000;
const FRAME_PATIENCE: Duration = Duration::from_secs(10);

impl Driver {
    pub(super) async fn middle_of_viewport(&self) -> Result<Point, Error> {
        let viewport = self.tab.layout().await?.css_layout_viewport;
        Ok(Point {
            x: viewport.width / 2.,
            y: viewport.height / 2.,
        })
    }

    pub async fn observe(&self, request: &ObserveRequest) -> Result<Observation, Error> {
        let frames = self.tab.frames().await?;
        if frames.is_empty() {
            return Err(Error::NotReady("the page does not answer".into()));
        }
        let read = frames.into_iter().map(async |frame| {
            let error =
                match tokio::time::timeout(FRAME_PATIENCE, self.read(&frame, request.form().as_str_name())).await {
                    Ok(Ok(read)) => {
                        return observation::Frame {
                            id: frame.id,
                            url: frame.url,
                            ..read
                        };
                    }
                    Ok(Err(error)) => error.to_string(),
                    Err(_) => "it does not answer".into(),
                };
            observation::Frame {
                id: frame.id,
                url: frame.url,
                error,
                ..Default::default()
            }
        });
        let mut frames = futures::future::join_all(read.collect::<Vec<_>>()).await;
        let budget = if request.budget == 0 { BUDGET } else { request.budget };
        let next_line = keep_within(&mut frames, request.from_line, budget as usize);
        Ok(Observation { frames, next_line })
    }

    async fn read(&self, frame: &Frame, form: &str) -> Result<observation::Frame, Error> {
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
        } = agent.call("observer.observe", json!([form])).await?;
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

    pub async fn screenshot(&self, of: Option<&Of>) -> Result<Vec<u8>, Error> {
        let area = match of {
            None => None,
            Some(Of::Pdf(())) => return Ok(self.tab.pdf().await?),
            Some(Of::Canvas(locator)) => {
                let Found { agent, local } = self.present(locator).await?;
                let pixels: Option<String> = agent.try_call("driver.pixels", json!([local])).await?;
                let pixels = pixels.and_then(|pixels| base64::prelude::BASE64_STANDARD.decode(pixels).ok());
                return pixels
                    .ok_or_else(|| Error::Invalid("the target is no canvas, or holds another origin's pixels".into()));
            }
            Some(Of::FullPage(())) => Some(self.tab.layout().await?.css_content_size),
            Some(Of::Element(locator)) => {
                let (found, attempts, mut sighting) = (self.present(locator).await?, self.attempts(), None);
                while attempts
                    .make(self.point(locator, false, &mut sighting))
                    .await?
                    .is_none()
                {}
                let inspected = self
                    .lookup()
                    .inspect(&node_query::By::NodeId(found.id().0), false, false)
                    .await?;
                let (at, view) = (
                    inspected.r#box.ok_or(Error::Stale(found.id().0))?,
                    self.tab.layout().await?.css_layout_viewport,
                );
                Some(Area {
                    page_x: view.page_x + at.x,
                    page_y: view.page_y + at.y,
                    width: at.width,
                    height: at.height,
                })
            }
        };
        Ok(self.tab.screenshot(area).await?)
    }

    async fn present(&self, locator: &Locator) -> Result<Found, Error> {
        let attempts = self.attempts();
        loop {
            if let Some(found) = attempts.make(self.locate(locator)).await? {
                return Ok(found);
            }
        }
    }
}

/// Keeps whole lines, and at least one. Returns the first line that did not fit, or 0.
fn keep_within(frames: &mut [observation::Frame], from_line: u32, budget: usize) -> u32 {
    let (mut number, mut used, mut next_line) = (0, 0, 0);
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
