//! Readying the mouse or a finger for a target.

use proto::v1::action::{Click, Half};
use proto::v1::input_event::Type;
use proto::v1::node_query::Point;
use proto::v1::{InputEvent, Locator};
use serde::Serialize;
use serde_json::json;

use super::aim::{Needs, Sighting};
use super::guard::{Device, Guard};
use super::input::{mouse, move_to};
use super::ready::{Input, Ready};
use super::{Driver, Error, chain, keys};
use crate::error::Problem;
use crate::lookup::Found;

/// What the pointer will do at a target. `driver.guardPointer` takes these names.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Motion {
    Hover,
    Click,
    /// The button stays down.
    Press,
    Tap,
}

impl Driver {
    pub(super) async fn ready_click(
        &self,
        target: &Locator,
        click: &Click,
        sighting: &mut Sighting,
    ) -> Result<Ready, Error> {
        let mut needs = Needs {
            press: true,
            position: click.position,
        };
        let motion = match click.only() {
            Half::Both => Motion::Click,
            Half::Press => Motion::Press,
            Half::Release => {
                needs.press = false;
                // Whatever has taken the press may also get the release, wherever that happens.
                let (point, guard) = self.unguarded_point(target, needs, sighting).await?;
                return Ok(Ready::events(clicks(point, click)?, guard));
            }
        };
        let (point, guard) = self.guarded_point(target, needs, motion, sighting).await?;
        Ok(Ready::events(clicks(point, click)?, guard))
    }

    pub(super) async fn ready_hover(&self, target: &Locator, sighting: &mut Sighting) -> Result<Ready, Error> {
        let aimed = self.guarded_point(target, Needs::TO_HOVER, Motion::Hover, sighting);
        let (point, guard) = aimed.await?;
        Ok(Ready::events(vec![move_to(point)], guard))
    }

    pub(super) async fn ready_tap(&self, target: &Locator, sighting: &mut Sighting) -> Result<Ready, Error> {
        let aimed = self.guarded_point(target, Needs::TO_CLICK, Motion::Tap, sighting);
        let (point, guard) = aimed.await?;
        let events = [Type::TouchStart, Type::TouchEnd].map(|kind| mouse(kind, point, 0, 0));
        Ok(Ready::events(events.into(), guard))
    }

    pub(super) async fn ready_scroll(
        &self,
        target: Option<&Locator>,
        by: Point,
        sighting: &mut Sighting,
    ) -> Result<Ready, Error> {
        let (point, guard) = match target {
            Some(target) => {
                let aimed = self.guarded_point(target, Needs::TO_HOVER, Motion::Hover, sighting);
                let (point, guard) = aimed.await?;
                (point, Guard::none(guard.document.clone()))
            }
            None => {
                let viewport = self.tab.layout().await?.css_layout_viewport;
                let middle = Point {
                    x: viewport.width / 2.,
                    y: viewport.height / 2.,
                };
                (middle, Guard::none(self.tab.main_agent().await?))
            }
        };
        let wheel = InputEvent {
            delta_x: by.x,
            delta_y: by.y,
            ..mouse(Type::Wheel, point, 0, 0)
        };
        let input = Input::Events(vec![wheel]);
        Ok(Ready { input, guard })
    }

    /// A point at which input lands on the target, and the guard that holds it to that.
    pub(super) async fn guarded_point(
        &self,
        target: &Locator,
        needs: Needs,
        motion: Motion,
        sighting: &mut Sighting,
    ) -> Result<(Point, Guard), Error> {
        if chain::point_of(target).is_some() {
            return self.unguarded_point(target, needs, sighting).await;
        }
        let found = self.locate(target).await?;
        self.guarded_point_on(&found, needs, motion, sighting).await
    }

    pub(super) async fn guarded_point_on(
        &self,
        found: &Found,
        needs: Needs,
        motion: Motion,
        sighting: &mut Sighting,
    ) -> Result<(Point, Guard), Error> {
        let aim = self.steady_aim(found, needs, sighting).await?;
        let point = aim.point()?;
        let mut guard = Guard::of(&found.agent);
        if motion != Motion::Hover {
            // No guard stands in the other frames, but a press that is released off the page clicks nothing there.
            guard.confirms_press = aim.is_among_frames;
            let device = if motion == Motion::Tap {
                Device::Finger
            } else {
                Device::Mouse
            };
            guard.extend_to(aim.outer_documents, device).await?;
        }
        let arguments = json!([found.local, needs, motion, aim.inner_point]);
        if !found.agent.promised::<bool>("driver.guardPointer", arguments).await? {
            return Err(Problem::Absent.into());
        }
        // The mouse may bring a frame up over the target. And the browser routes input to another process by the
        // last picture drawn, which lags behind a scroll.
        let tries_mouse = match motion {
            Motion::Click | Motion::Press => aim.is_among_frames,
            Motion::Hover => found.agent.is_out_of_process(),
            Motion::Tap => false,
        };
        if tries_mouse {
            self.dispatch(&[move_to(point)]).await?;
            if !found.agent.call::<bool>("driver.isHovered", json!([])).await? {
                return Err(Problem::NotHovered.into());
            }
        }
        Ok((point, guard))
    }

    async fn unguarded_point(
        &self,
        target: &Locator,
        needs: Needs,
        sighting: &mut Sighting,
    ) -> Result<(Point, Guard), Error> {
        let Some(point) = chain::point_of(target) else {
            let found = self.locate(target).await?;
            let aim = self.steady_aim(&found, needs, sighting).await?;
            return Ok((aim.point()?, Guard::none(found.agent)));
        };
        if needs.position.is_some() {
            return Err(Error::Invalid("a position needs an element, not a point".into()));
        }
        // Input that is sent to a frozen page would take effect when it thaws, long after its call has failed.
        // Asking for the document waits until the page answers.
        Ok((point, Guard::none(self.tab.main_agent().await?)))
    }
}

pub(super) fn clicks(point: Point, click: &Click) -> Result<Vec<InputEvent>, Error> {
    let button = click.button() as u32;
    let mut events = keys::modifiers(&click.modifiers, Half::Press)?;
    events.push(move_to(point));
    for count in 1..=click.count.max(1) {
        if click.only() != Half::Release {
            events.push(mouse(Type::MouseDown, point, button, count));
        }
        if click.only() != Half::Press {
            events.push(mouse(Type::MouseUp, point, button, count));
        }
    }
    events.extend(keys::modifiers(&click.modifiers, Half::Release)?);
    Ok(events)
}
