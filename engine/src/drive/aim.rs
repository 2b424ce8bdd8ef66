//! From an element to a point of the viewport at which input lands on it.

use std::time::Duration;

use proto::v1::Locator;
use proto::v1::node_query::{self, Point};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::Instant;

use super::input::move_to;
use super::{Driver, Error};
use crate::error::Problem;
use crate::lookup::Found;

/// While anything is animated, a target must stay put for some frames.
const SETTLED_AFTER: Duration = Duration::from_millis(40);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Aim {
    pub problem: Option<Problem>,
    x: f64,
    y: f64,
    /// Whether any animation is running in the element's document.
    animates: bool,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Needs {
    /// Whether to scroll the element into view.
    pub scroll: bool,
    /// Whether it is a problem if the element is disabled.
    pub enabled: bool,
    /// The only point that will do, from the top left corner of the element.
    pub position: Option<[f64; 2]>,
}

impl Needs {
    pub(super) const TO_HOVER: Self = Self {
        scroll: true,
        enabled: false,
        position: None,
    };
    pub(super) const TO_CLICK: Self = Self {
        scroll: true,
        enabled: true,
        position: None,
    };
}

impl Aim {
    pub(super) fn point(&self) -> Result<Point, Error> {
        match &self.problem {
            Some(problem) => Err(problem.clone().into()),
            None => Ok(Point { x: self.x, y: self.y }),
        }
    }
}

/// Which element was last seen where, and since when.
#[derive(Clone, Default)]
pub(super) struct Sighting(Option<(Place, Instant)>);

#[derive(Clone, Copy, PartialEq)]
struct Place {
    node_id: u64,
    x: f64,
    y: f64,
}

impl Sighting {
    /// Notes where the element is now, and fails unless it has been there for the `needed` time.
    pub(super) fn require_steady(&mut self, found: &Found, aim: &Aim, needed: Duration) -> Result<(), Error> {
        let place = Place {
            node_id: found.id().0,
            x: aim.x,
            y: aim.y,
        };
        let since = match self.0 {
            Some((earlier, since)) if earlier == place => since,
            _ => Instant::now(),
        };
        self.0 = Some((place, since));
        if since.elapsed() < needed {
            return Err(Problem::Moving.into());
        }
        Ok(())
    }
}

impl Driver {
    /// A point at which input lands on the target.
    pub(super) async fn point(&self, target: &Locator, needs: Needs, sighting: &mut Sighting) -> Result<Point, Error> {
        if let Some(point) = super::chain::point_of(target) {
            self.await_answer().await?;
            return Ok(point);
        }
        let found = self.locate(target).await?;
        let aim = self.aim(&found, needs).await?;
        let point = aim.point()?;
        let settles_after = if aim.animates { SETTLED_AFTER } else { Duration::ZERO };
        sighting.require_steady(&found, &aim, settles_after)?;
        // The browser routes input to another process by the last picture drawn, which lags behind a scroll.
        if found.agent.is_out_of_process() {
            self.dispatch(&[move_to(point)]).await?;
            let is_hovered: bool = found.agent.call("driver.isHovered", json!([found.local])).await?;
            if !is_hovered {
                return Err(Problem::NotHovered.into());
            }
        }
        Ok(point)
    }

    /// Input that is sent to a frozen page would take effect when it thaws, long after its call has failed.
    /// So an action that has no element to look for still waits until the page answers.
    pub(super) async fn await_answer(&self) -> Result<(), Error> {
        self.tab.main_agent().await?;
        Ok(())
    }

    /// A point of the page's viewport on the element, and what is in the way there, through every frame.
    pub(super) async fn aim(&self, found: &Found, needs: Needs) -> Result<Aim, Error> {
        let mut aim: Aim = found.agent.call("driver.aim", json!([found.local, needs])).await?;
        if aim.problem.is_some() || found.agent.frame_id == self.tab.main_frame_id()? {
            return Ok(aim);
        }
        let mut frames = self.lookup().route(&node_query::By::NodeId(found.id().0)).await?;
        // The route ends with the element itself.
        frames.pop().ok_or(Problem::Absent)?;
        for frame in frames.iter().rev() {
            let arguments = json!([frame.local, aim.x, aim.y]);
            let outer: Aim = frame.agent.call("driver.through", arguments).await?;
            aim = Aim {
                animates: aim.animates,
                ..outer
            };
            if aim.problem.is_some() {
                if needs.scroll {
                    // Frames in other processes follow a moment later, so the caller tries again.
                    found.agent.call::<bool>("driver.reveal", json!([found.local])).await?;
                }
                break;
            }
        }
        Ok(aim)
    }
}
