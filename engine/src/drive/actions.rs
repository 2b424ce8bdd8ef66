//! Each action readies its target, as often as it takes, and then sends its input once.

use proto::v1::action::{Click, Drag, Fill, Half, Kind, Select, drag};
use proto::v1::input_event::Type;
use proto::v1::node_query::Point;
use proto::v1::{ActResponse, Action, InputEvent, Locator};
use serde::Deserialize;
use serde_json::json;

use super::aim::{Needs, Sighting};
use super::attempts::Attempts;
use super::input::{Gesture, mouse, move_to};
use super::keys::insertion;
use super::{Driver, Error, keys, limits, prompts};
use crate::deadline::{DEFAULT_TIMEOUT, unless_crashed};
use crate::error::Problem;
use crate::lookup::Found;

const DRAG_STEPS: u32 = 8;

#[derive(Debug)]
pub struct ActError {
    /// The index of the action that failed. It is `None` if the report did.
    pub step: Option<usize>,
    pub cause: Error,
}

impl ActError {
    fn at(step: usize, cause: Error) -> Self {
        let step = Some(step);
        Self { step, cause }
    }
}

impl From<Error> for ActError {
    fn from(cause: Error) -> Self {
        Self { step: None, cause }
    }
}

/// What the page script says when it has tried to ready an element.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Readied {
    problem: Option<Problem>,
    /// Why trying again will not help.
    refusal: Option<String>,
    is_done: bool,
}

impl Readied {
    fn needs_input(self) -> Result<bool, Error> {
        if let Some(refusal) = self.refusal {
            return Err(Error::Invalid(refusal));
        }
        match self.problem {
            Some(problem) => Err(problem.into()),
            None => Ok(!self.is_done),
        }
    }
}

impl Driver {
    /// Runs actions in order until one fails. With `report`, it then says what they caused.
    pub async fn act(&self, actions: &[Action], report: bool) -> Result<ActResponse, ActError> {
        for (step, action) in actions.iter().enumerate() {
            limits::check_action(action).map_err(|cause| ActError::at(step, cause))?;
            prompts::check(action).map_err(|cause| ActError::at(step, cause))?;
        }
        let mut downloads = Vec::new();
        let mark = if report { Some(self.mark().await?) } else { None };
        let mut gesture = Gesture::new(self);
        for (step, action) in actions.iter().enumerate() {
            let performed = unless_crashed(&self.tab, self.perform_with_prompts(action, &mut gesture));
            let result = self.tab.browser().dismissing_dialogs(performed).await;
            let result = self.explain_miss(result, super::miss::locators_of(action)).await;
            downloads.extend(result.map_err(|cause| ActError::at(step, cause))?);
        }
        gesture.finish();
        let happened = match mark {
            Some(mark) => Some(self.report(mark).await?),
            None => None,
        };
        Ok(ActResponse { happened, downloads })
    }

    pub(super) async fn perform(&self, action: &Action, gesture: &mut Gesture<'_>) -> Result<(), Error> {
        let Some(kind) = &action.kind else {
            return Err(Error::Invalid("an action needs a kind, such as click".into()));
        };
        let target = action.target.as_ref();
        self.tab.emulate_focus()?;
        let attempts = Attempts::new(self.timeout);
        let mut sighting = Sighting::default();
        let (events, _lock) = loop {
            let attempt = async {
                let lock = self.input.lock.lock().await;
                Ok((self.ready(target, kind, &mut sighting).await?, lock))
            };
            if let Some(ready) = attempts.make(attempt).await? {
                break ready;
            }
        };
        let input = async {
            match (kind, target) {
                (Kind::Drag(_), _) => {
                    // The browser would merge moves that are sent together.
                    for event in events {
                        gesture.send(&[event]).await?;
                    }
                    Ok(())
                }
                (Kind::Check(wanted), Some(target)) => {
                    gesture.send(&events).await?;
                    self.handled_in_time(self.confirm_checked(target, *wanted)).await
                }
                _ => gesture.send(&events).await,
            }
        };
        // Each piece of the input has a limit of its own, so only a page that keeps answering gets this long.
        let handled = tokio::time::timeout(self.timeout.max(DEFAULT_TIMEOUT), input).await;
        handled.unwrap_or(Err(Error::UnfinishedInput))
    }

    /// Returns the input that is left to send.
    async fn ready(
        &self,
        target: Option<&Locator>,
        kind: &Kind,
        sighting: &mut Sighting,
    ) -> Result<Vec<InputEvent>, Error> {
        let needed = || target.ok_or_else(|| Error::Invalid("this action needs a target".into()));
        match kind {
            Kind::Click(click) => {
                let needs = Needs {
                    position: click.position.map(|Point { x, y }| [x, y]),
                    ..Needs::TO_CLICK
                };
                let point = self.point(needed()?, needs, sighting).await?;
                let mut events = keys::modifiers(&click.modifiers, Half::Press)?;
                events.extend(clicks(point, click));
                events.extend(keys::modifiers(&click.modifiers, Half::Release)?);
                Ok(events)
            }
            Kind::Tap(()) => {
                let point = self.point(needed()?, Needs::TO_CLICK, sighting).await?;
                Ok(vec![
                    mouse(Type::TouchStart, point, 0, 0),
                    mouse(Type::TouchEnd, point, 0, 0),
                ])
            }
            Kind::Compose(text) => self.ready_keyboard(target, keys::composing(text)).await,
            Kind::Paste(text) => {
                self.ready_keyboard(target, Vec::new()).await?;
                let agent = match target {
                    Some(target) => self.locate(target).await?.agent,
                    None => self.tab.main_agent().await?,
                };
                let goes_on: bool = agent.call("driver.paste", json!([text])).await?;
                Ok(Vec::from_iter(goes_on.then(|| insertion(text))))
            }
            Kind::Hover(()) => Ok(vec![move_to(self.point(needed()?, Needs::TO_HOVER, sighting).await?)]),
            Kind::Drag(drag) => self.ready_drag(needed()?, drag, sighting).await,
            Kind::Fill(fill) => self.ready_fill(needed()?, fill).await,
            Kind::Type(text) => self.ready_keyboard(target, keys::typing(text)?).await,
            Kind::InsertText(text) => self.ready_keyboard(target, vec![insertion(text)]).await,
            Kind::Key(key) => self.ready_keyboard(target, keys::chord(&key.keys, key.only())?).await,
            Kind::Select(select) => self.choose_options(needed()?, select).await.map(|()| Vec::new()),
            Kind::Check(wanted) => self.ready_check(needed()?, *wanted, sighting).await,
            Kind::Files(_) => unreachable!("`perform_with_prompts` gives the files"),
            Kind::Scroll(by) => self.ready_scroll(target, *by, sighting).await,
        }
    }

    async fn ready_drag(
        &self,
        target: &Locator,
        drag: &Drag,
        sighting: &mut Sighting,
    ) -> Result<Vec<InputEvent>, Error> {
        let Some(end) = &drag.end else {
            return Err(Error::Invalid("a drag needs `to` or `by`".into()));
        };
        let from = self.point(target, Needs::TO_CLICK, sighting).await?;
        let to = match end {
            drag::End::By(by) => Point {
                x: from.x + by.x,
                y: from.y + by.y,
            },
            drag::End::To(end) => match super::chain::point_of(end) {
                Some(point) => point,
                None => self.aim(&self.locate(end).await?, Needs::default()).await?.point()?,
            },
        };
        let mut events = vec![move_to(from), mouse(Type::MouseDown, from, 0, 1)];
        for step in 1..=DRAG_STEPS {
            let part = f64::from(step) / f64::from(DRAG_STEPS);
            events.push(move_to(Point {
                x: from.x + (to.x - from.x) * part,
                y: from.y + (to.y - from.y) * part,
            }));
        }
        // The first move onto a drop target raises only `dragenter`. A second one raises `dragover`.
        events.extend([move_to(to), mouse(Type::MouseUp, to, 0, 1)]);
        Ok(events)
    }

    async fn ready_fill(&self, target: &Locator, fill: &Fill) -> Result<Vec<InputEvent>, Error> {
        if !self.focus(target, Some(fill)).await? {
            return Ok(Vec::new());
        }
        if fill.text.is_empty() {
            return keys::chord("Delete", Half::Both);
        }
        Ok(vec![insertion(&fill.text)])
    }

    async fn ready_keyboard(
        &self,
        target: Option<&Locator>,
        events: Vec<InputEvent>,
    ) -> Result<Vec<InputEvent>, Error> {
        if let Some(target) = target {
            self.focus(target, None).await?;
        } else {
            self.await_answer().await?;
        }
        Ok(events)
    }

    async fn ready_check(
        &self,
        target: &Locator,
        wanted: bool,
        sighting: &mut Sighting,
    ) -> Result<Vec<InputEvent>, Error> {
        if is_checked(&self.locate(target).await?).await? == wanted {
            return Ok(Vec::new());
        }
        let point = self.point(target, Needs::TO_CLICK, sighting).await?;
        Ok(clicks(point, &Click::default()))
    }

    async fn confirm_checked(&self, target: &Locator, wanted: bool) -> Result<(), Error> {
        // The click may have removed its target, or left the page.
        if let Ok(found) = self.locate(target).await
            && is_checked(&found).await? != wanted
        {
            return Err(Error::Invalid("a click did not change its state".into()));
        }
        Ok(())
    }

    async fn ready_scroll(
        &self,
        target: Option<&Locator>,
        by: Point,
        sighting: &mut Sighting,
    ) -> Result<Vec<InputEvent>, Error> {
        let point = match target {
            Some(target) => self.point(target, Needs::TO_HOVER, sighting).await?,
            None => {
                let viewport = self.tab.layout().await?.css_layout_viewport;
                Point {
                    x: viewport.width / 2.,
                    y: viewport.height / 2.,
                }
            }
        };
        Ok(vec![InputEvent {
            delta_x: by.x,
            delta_y: by.y,
            ..mouse(Type::Wheel, point, 0, 0)
        }])
    }

    async fn choose_options(&self, target: &Locator, select: &Select) -> Result<(), Error> {
        let Found { agent, local } = self.locate(target).await?;
        let arguments = json!([local, select.values, select.labels, select.indexes]);
        agent.call::<Readied>("driver.choose", arguments).await?.needs_input()?;
        Ok(())
    }

    /// Returns whether input is still needed.
    async fn focus(&self, target: &Locator, fill: Option<&Fill>) -> Result<bool, Error> {
        let Found { agent, local } = self.locate(target).await?;
        let arguments = json!([local, fill.map(|fill| &fill.text), fill.is_some_and(|fill| fill.append)]);
        agent.call::<Readied>("driver.focus", arguments).await?.needs_input()
    }
}

fn clicks(point: Point, click: &Click) -> Vec<InputEvent> {
    let button = click.button() as u32;
    let mut events = vec![move_to(point)];
    for count in 1..=click.count.max(1) {
        if click.only() != Half::Release {
            events.push(mouse(Type::MouseDown, point, button, count));
        }
        if click.only() != Half::Press {
            events.push(mouse(Type::MouseUp, point, button, count));
        }
    }
    events
}

async fn is_checked(found: &Found) -> Result<bool, Error> {
    let state = found.agent.try_call("driver.isChecked", json!([found.local])).await?;
    state.ok_or_else(|| Error::Invalid("the target is not a checkbox or a radio button".into()))
}
