//! Dragging with the mouse, which serves both HTML drag and drop and the pages that follow the pointer themselves.

use std::time::Duration;

use proto::v1::Locator;
use proto::v1::action::{Drag, drag};
use proto::v1::input_event::Type;
use proto::v1::node_query::Point;

use super::aim::{Needs, Sighting};
use super::attempts::Attempts;
use super::guard::Guard;
use super::input::{Gesture, mouse, move_to};
use super::pointer::Motion;
use super::ready::{Course, End, EndElement, Input, Ready};
use super::{Driver, Error, chain};
use crate::error::{Miss, Problem};

const STEPS: u32 = 8;
/// The browser and common libraries take a move of this many pixels for the start of a drag.
const FIRST_MOVE: f64 = 12.;
/// A sortable list ignores the mouse for a moment after each swap, so the mouse rests at the end as a hand would.
const REST_AT_END: Duration = Duration::from_millis(50);

impl Driver {
    pub(super) async fn ready_drag(
        &self,
        target: &Locator,
        drag: &Drag,
        sighting: &mut Sighting,
    ) -> Result<Ready, Error> {
        let mut end = match &drag.end {
            None => return Err(Error::Invalid("a drag needs `to` or `by`".into())),
            Some(drag::End::By(offset)) => End::Point(*offset),
            Some(drag::End::To(locator)) => self.reachable_end(locator).await?,
        };
        let aimed = self.guarded_point(target, Needs::TO_CLICK, Motion::Press, sighting);
        let (from, guard) = aimed.await?;
        match &mut end {
            End::Point(offset) if matches!(drag.end, Some(drag::End::By(_))) => {
                offset.x += from.x;
                offset.y += from.y;
            }
            End::Point(_) => {}
            End::Element(end) => end.point = self.aim(&end.found, Needs::TO_HOVER).await?.point().ok(),
        }
        let input = Input::Drag(Course { from, end });
        Ok(Ready { input, guard })
    }

    /// Nothing is picked up unless there is a place to drop it.
    async fn reachable_end(&self, locator: &Locator) -> Result<End, Error> {
        if let Some(point) = chain::point_of(locator) {
            return Ok(End::Point(point));
        }
        let found = self.locate(locator).await?;
        self.aim_with_scrolling(&found, Needs::TO_HOVER).await?.point()?;
        Ok(End::Element(Box::new(EndElement {
            locator: locator.clone(),
            found,
            point: None,
        })))
    }

    pub(super) async fn drag(&self, course: Course, guard: Guard, gesture: &mut Gesture<'_>) -> Result<(), Error> {
        let Course { mut from, end } = course;
        let press = [move_to(from), mouse(Type::MouseDown, from, 0, 1)];
        self.deliver(&press, &guard, gesture).await?;
        let guard = {
            let document = guard.document.clone();
            drop(guard);
            Guard::none(document)
        };
        let to = match end {
            End::Point(point) => point,
            End::Element(end) => {
                // A page may rearrange itself when a drag starts, so the end is looked for again after that.
                from = first_step(from, end.point);
                gesture.send(&[move_to(from)]).await?;
                self.drop_point(&end).await?
            }
        };
        // The browser would merge moves that are sent together.
        for step in 1..=STEPS {
            let point = between(from, to, f64::from(step) / f64::from(STEPS));
            gesture.send(&[move_to(point)]).await?;
        }
        tokio::time::sleep(REST_AT_END).await;
        // The first move onto a drop target raises only `dragenter`. A second one raises `dragover`.
        gesture.send(&[move_to(to)]).await?;
        self.deliver(&[mouse(Type::MouseUp, to, 0, 1)], &guard, gesture).await
    }

    async fn drop_point(&self, end: &EndElement) -> Result<Point, Error> {
        let attempts = Attempts::new(self.work_timeout());
        loop {
            let cause = match attempts.make(self.aim_at_end(end)).await {
                Ok(Some(point)) => return Ok(point),
                Ok(None) => continue,
                Err(Error::Timeout { obstacle, .. }) => Error::NotReady(obstacle),
                Err(error) => error,
            };
            return Err(Miss::DragEndLost(Box::new(cause)).into());
        }
    }

    async fn aim_at_end(&self, end: &EndElement) -> Result<Point, Error> {
        let aim = self.aim(&end.found, Needs::TO_HOVER).await?;
        match (&aim.problem, end.point) {
            (None, _) => aim.point(),
            // Pages lay the dragged picture, or a sheet that keeps the cursor's shape, over everything.
            (Some(Problem::Covered { .. }), Some(point)) => Ok(point),
            (Some(Problem::Absent), _) => {
                let successor = self.locate(&end.locator).await?;
                self.aim_with_scrolling(&successor, Needs::TO_HOVER).await?.point()
            }
            _ => self.aim_with_scrolling(&end.found, Needs::TO_HOVER).await?.point(),
        }
    }
}

/// A short way toward the end, or to the right if that is out of view.
fn first_step(from: Point, to: Option<Point>) -> Point {
    let to = to.unwrap_or(Point {
        x: from.x + FIRST_MOVE,
        y: from.y,
    });
    let distance = (to.x - from.x).hypot(to.y - from.y);
    between(from, to, FIRST_MOVE / distance.max(FIRST_MOVE))
}

fn between(from: Point, to: Point, share: f64) -> Point {
    Point {
        x: from.x + (to.x - from.x) * share,
        y: from.y + (to.y - from.y) * share,
    }
}
