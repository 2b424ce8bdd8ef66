//! Describing a node, and marking it on the page.

use std::collections::HashMap;

use proto::v1::dom_change::Kind;
use proto::v1::node_query::{By, Point};
use proto::v1::{Inspection, Node, inspection};
use serde::Deserialize;
use serde_json::json;

use super::{Found, Lookup, Projection, projections};
use crate::Error;
use crate::mirror::report::{self, Item};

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

impl Rect {
    /// The smallest rectangle that holds this one in the coordinates of the frame's parent.
    fn outside(self, frame: &Projection) -> Self {
        let corners = [(0., 0.), (self.width, 0.), (0., self.height), (self.width, self.height)];
        let corners = corners.map(|(right, down)| {
            frame.outward(Point {
                x: self.x + right,
                y: self.y + down,
            })
        });
        let xs = corners.map(|corner| corner.x);
        let ys = corners.map(|corner| corner.y);
        let x = xs.into_iter().fold(f64::MAX, f64::min);
        let y = ys.into_iter().fold(f64::MAX, f64::min);
        Self {
            x,
            y,
            width: xs.into_iter().fold(f64::MIN, f64::max) - x,
            height: ys.into_iter().fold(f64::MIN, f64::max) - y,
        }
    }
}

impl Lookup<'_> {
    pub(crate) async fn inspect(self, query: &By, with_html: bool, with_style: bool) -> Result<Inspection, Error> {
        let mut route = self.route(query).await?;
        let Some(Found { agent, local }) = route.pop() else {
            return Ok(Inspection::default());
        };
        let arguments = json!([local, with_style, with_html]);
        let Some(inspected) = agent.try_call::<Inspected>("inspect", arguments).await? else {
            return Ok(Inspection::default());
        };
        let mut path: Vec<_> = inspected.path.iter().map(|&local| agent.id(local).0).collect();
        // Nothing is rendered inside a frame that is not rendered itself.
        let drawn = inspected.r#box.zip(projections(&route).await?);
        let rect = drawn.map(|(rect, frames)| frames.iter().rev().fold(rect, Rect::outside));
        for frame in route.iter().rev() {
            let above: Inspected = frame.agent.call("inspect", json!([frame.local, false, false])).await?;
            path.splice(..0, above.path.iter().map(|&local| frame.agent.id(local).0));
        }
        let mut items = Vec::new();
        report::read(&inspected.report, &agent, &mut items)?;
        let Some(Item::Change(Kind::Insert(insert))) = items.into_iter().next() else {
            return Err(chromium::Error::DocumentGone.into());
        };
        let parent_id = path.iter().rev().nth(1).copied().unwrap_or(0);
        let mut outer_html = String::new();
        if with_html {
            outer_html = agent.outer_html(local).await?;
            for password in &inspected.passwords {
                outer_html = without_password(&outer_html, password);
            }
        }
        Ok(Inspection {
            node: insert.nodes.into_iter().next().map(|node| Node { parent_id, ..node }),
            path,
            frame_id: agent.frame_id.clone(),
            backend_node_id: agent.backend_node_id(local).await?,
            r#box: rect.map(|Rect { x, y, width, height }| inspection::Box { x, y, width, height }),
            outer_html,
            computed_style: inspected.style,
        })
    }

    pub(crate) async fn highlight(self, query: &By) -> Result<(), Error> {
        if let Some(Found { agent, local }) = self.route(query).await?.pop() {
            agent.highlight(local).await?;
        }
        Ok(())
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
