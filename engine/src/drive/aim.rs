//! From an element to a point of the viewport at which input lands on it.

use std::sync::Arc;
use std::time::Duration;

use chromium::Agent;
use proto::v1::node_query::{self, Point};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::Instant;

use super::{Driver, Error};
use crate::error::Problem;
use crate::lookup::{Found, Projection, projections};

/// While an animation can move it, a target must stay put for some frames.
const SETTLED_AFTER: Duration = Duration::from_millis(40);
/// Where a target is scrolled to, in turn, as shares of its scrollers' width and height. The corners are clear of
/// sticky bars and columns on the opposite sides, and the quarters are for a gap between a header and a footer.
const PLACEMENTS: [(f64, f64); 7] = [
    (0.5, 0.5),
    (1., 1.),
    (0., 0.),
    (1., 0.),
    (0., 1.),
    (0.5, 0.72),
    (0.5, 0.28),
];
/// So many points of an element in a frame are offered to the documents around it, if the first will not do.
const MOST_POINTS: usize = 60;

#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Needs {
    /// Whether the element is to be pressed. It must then be enabled, and the controls inside it are avoided.
    pub press: bool,
    /// The only point that will do, from the top left corner of the element.
    pub position: Option<Point>,
}

impl Needs {
    pub(super) const TO_HOVER: Self = Self {
        press: false,
        position: None,
    };
    pub(super) const TO_CLICK: Self = Self {
        press: true,
        position: None,
    };
}

/// What the page script says of the points in its viewport that reach an element.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reach {
    problem: Option<Problem>,
    /// With a problem, this may still hold the middle of the element.
    points: Vec<Point>,
    /// The visible corner of the viewport, from which input is measured.
    origin: Point,
    animates: bool,
    has_frames: bool,
}

#[derive(Default)]
pub(super) struct Aim {
    pub problem: Option<Problem>,
    /// In the page's viewport.
    point: Point,
    /// The same point in the viewport of the element's own document.
    pub inner_point: Point,
    /// Whether an animation that can move the element is running.
    animates: bool,
    /// Whether input that misses the element could land in another document.
    pub is_among_frames: bool,
    /// The documents around the element's frame.
    pub outer_documents: Vec<Arc<Agent>>,
}

impl Aim {
    pub(super) fn point(&self) -> Result<Point, Error> {
        match &self.problem {
            Some(problem) => Err(problem.clone().into()),
            None => Ok(self.point),
        }
    }

    fn may_gain_by_scrolling(&self) -> bool {
        matches!(self.problem, Some(Problem::OutsideViewport | Problem::Covered { .. }))
    }
}

/// Which element was last seen where, and since when.
#[derive(Clone, Default)]
pub(super) struct Sighting(Option<(Place, Instant)>);

#[derive(Clone, Copy, PartialEq)]
struct Place {
    node_id: u64,
    point: Point,
}

impl Sighting {
    /// Notes where the element is now, and fails unless it has been there for the `needed` time.
    pub(super) fn require_steady(&mut self, found: &Found, aim: &Aim, needed: Duration) -> Result<(), Error> {
        let place = Place {
            node_id: found.id().0,
            point: aim.point,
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
    /// Brings an element into view, and fails unless it can be reached and is still.
    pub(super) async fn steady_aim(&self, found: &Found, needs: Needs, sighting: &mut Sighting) -> Result<Aim, Error> {
        let aim = self.aim_with_scrolling(found, needs).await?;
        aim.point()?;
        let settles_after = if aim.animates { SETTLED_AFTER } else { Duration::ZERO };
        sighting.require_steady(found, &aim, settles_after)?;
        Ok(aim)
    }

    pub(super) async fn aim_with_scrolling(&self, found: &Found, needs: Needs) -> Result<Aim, Error> {
        let mut aim = self.aim(found, needs).await?;
        for (x, y) in PLACEMENTS {
            if !aim.may_gain_by_scrolling() {
                break;
            }
            let arguments = json!([found.local, needs, Point { x, y }]);
            found.agent.call::<bool>("driver.reveal", arguments).await?;
            aim = self.aim(found, needs).await?;
        }
        Ok(aim)
    }

    /// A point of the page's viewport on the element, or what is in the way, through every frame. It scrolls nothing.
    pub(super) async fn aim(&self, found: &Found, needs: Needs) -> Result<Aim, Error> {
        let owners = self.frames_around(found).await?;
        let Some(projections) = projections(&owners).await? else {
            return Ok(Aim {
                problem: Some(Problem::Hidden),
                ..Aim::default()
            });
        };
        let frames: Vec<_> = owners.into_iter().zip(projections).collect();
        let aim = aim_through(&frames, found, needs, 1).await?;
        if frames.is_empty() || !aim.may_gain_by_scrolling() {
            return Ok(aim);
        }
        aim_through(&frames, found, needs, MOST_POINTS).await
    }

    /// The elements that hold the frames around an element, outermost first.
    pub(super) async fn frames_around(&self, found: &Found) -> Result<Vec<Found>, Error> {
        if found.agent.frame_id == self.tab.main_frame_id()? {
            return Ok(Vec::new());
        }
        let mut route = self.lookup().route(&node_query::By::NodeId(found.id().0)).await?;
        // The route ends with the element itself.
        route.pop().ok_or(Problem::Absent)?;
        Ok(route)
    }
}

/// Finds up to `most` points on an element, and lets each document around it strike out those that it covers.
async fn aim_through(frames: &[(Found, Projection)], found: &Found, needs: Needs, most: usize) -> Result<Aim, Error> {
    let mut reach: Reach = found
        .agent
        .call("driver.aim", json!([found.local, needs, most]))
        .await?;
    let mut animates = reach.animates;
    let is_among_frames = reach.has_frames || !frames.is_empty();
    for (owner, projection) in frames.iter().rev() {
        if reach.problem.is_some() {
            break;
        }
        let points: Vec<_> = reach.points.iter().map(|point| projection.outward(*point)).collect();
        reach = owner.agent.call("driver.through", json!([owner.local, points])).await?;
        animates |= reach.animates;
    }
    let outermost = reach.points.first().copied().unwrap_or_default();
    Ok(Aim {
        problem: reach.problem,
        point: Point {
            x: outermost.x - reach.origin.x,
            y: outermost.y - reach.origin.y,
        },
        inner_point: frames.iter().fold(outermost, |point, (_, frame)| frame.inward(point)),
        animates,
        is_among_frames,
        outer_documents: frames.iter().map(|(owner, _)| owner.agent.clone()).collect(),
    })
}
