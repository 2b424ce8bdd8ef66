//! Each action: ready its target, then send input once.

use std::time::Duration;

use proto::v1::action::{Click, Fill, Half, Kind, drag};
use proto::v1::input_event::Type;
use proto::v1::node_query::Point;
use proto::v1::{Action, InputEvent, Locator, locator};
use serde::Deserialize;
use serde_json::json;

use super::wait::{Sighting, steady};
use super::{Driver, Error};
use crate::mirror::Found;

/// While anything is animated, a target must stay put for some frames.
const SETTLED_AFTER: Duration = Duration::from_millis(40);
const DRAG_STEPS: u32 = 8;
const MOST_CLICKS: u32 = 100;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Readied {
    problem: Option<String>,
    refusal: Option<String>,
    is_done: bool,
}

impl Readied {
    fn needs_input(self) -> Result<bool, Error> {
        self.refusal
            .map(Error::Invalid)
            .or(self.problem.map(Error::NotReady))
            .map_or(Ok(!self.is_done), Err)
    }
}

impl Driver {
    pub async fn act(&self, action: &Action) -> Result<(), Error> {
        self.tab.browser().dismissing_dialogs(self.perform(action)).await
    }

    async fn perform(&self, action: &Action) -> Result<(), Error> {
        let kind = action
            .kind
            .as_ref()
            .ok_or_else(|| Error::Invalid("an action needs a kind, such as click".into()))?;
        self.tab.emulate_focus()?;
        let attempts = self.attempts();
        let mut sighting = None;
        let (events, _turn) = loop {
            let ready = async {
                let turn = self.input.lock.lock().await;
                Ok((self.ready(action.target.as_ref(), kind, &mut sighting).await?, turn))
            };
            match attempts.make(ready).await {
                Ok(None) => {}
                Ok(Some(ready)) => break ready,
                Err(Error::Timeout { waited, why }) if !why.starts_with("the ") => {
                    return Err(Error::Timeout {
                        waited,
                        why: format!("the target is {why}"),
                    });
                }
                Err(error) => return Err(error),
            }
        };
        match (kind, &action.target) {
            // Moves that are sent together would be merged into one.
            (Kind::Drag(_), _) => {
                for event in events {
                    self.send(&[event]).await?;
                }
                Ok(())
            }
            (Kind::Check(wanted), Some(target)) => {
                self.send(&events).await?;
                match self.locate(target).await {
                    Ok(found) if is_checked(&found).await? != *wanted => {
                        Err(Error::Invalid("a click did not change its state".into()))
                    }
                    _ => Ok(()),
                }
            }
            _ => self.send(&events).await,
        }
    }

    /// Returns the input that is left to send.
    async fn ready(
        &self,
        target: Option<&Locator>,
        kind: &Kind,
        sighting: &mut Sighting,
    ) -> Result<Vec<InputEvent>, Error> {
        let needed = || target.ok_or_else(|| Error::Invalid("this action needs a target".into()));
        let text = |text: &str| {
            vec![InputEvent {
                r#type: Type::Text.into(),
                key: text.to_owned(),
                ..Default::default()
            }]
        };
        if let (Kind::Type(_) | Kind::InsertText(_) | Kind::Key(_), Some(target)) = (kind, target) {
            self.focus(target, None).await?;
        }
        Ok(match kind {
            Kind::Click(Click { count, .. }) if *count > MOST_CLICKS => {
                return Err(Error::Invalid(format!("a click's count is at most {MOST_CLICKS}")));
            }
            Kind::Click(click) => self.clicks(self.point(needed()?, true, sighting).await?, click),
            Kind::Hover(()) => vec![self.mouse(Type::MouseMove, self.point(needed()?, false, sighting).await?, 0, 0)],
            Kind::Drag(drag) => {
                let from = self.point(needed()?, true, sighting).await?;
                let to = match drag
                    .end
                    .as_ref()
                    .ok_or_else(|| Error::Invalid("a drag needs `to` or `by`".into()))?
                {
                    drag::End::By(by) => Point {
                        x: from.x + by.x,
                        y: from.y + by.y,
                    },
                    drag::End::To(Locator {
                        by: Some(locator::By::Point(point)),
                        ..
                    }) => *point,
                    drag::End::To(end) => self.aim(&self.locate(end).await?, false, false).await?.point()?,
                };
                let mut events = self.clicks(
                    from,
                    &Click {
                        only: Half::Press.into(),
                        ..Default::default()
                    },
                );
                for part in (1..=DRAG_STEPS + 1).map(|step| (f64::from(step) / f64::from(DRAG_STEPS)).min(1.)) {
                    let point = Point {
                        x: from.x + (to.x - from.x) * part,
                        y: from.y + (to.y - from.y) * part,
                    };
                    events.push(self.mouse(Type::MouseMove, point, 0, 0));
                }
                [events, vec![self.mouse(Type::MouseUp, to, 0, 1)]].concat()
            }
            Kind::Fill(fill) => match (self.focus(needed()?, Some(fill)).await?, fill.text.as_str()) {
                (false, _) => Vec::new(),
                (true, "") => self.keys(&["Delete"], Half::Both)?,
                (true, words) => text(words),
            },
            Kind::Type(words) => {
                let keys = words
                    .chars()
                    .map(|letter| self.keys(&[&letter.to_string()], Half::Both));
                keys.collect::<Result<Vec<_>, _>>()?.concat()
            }
            Kind::InsertText(words) => text(words),
            Kind::Key(keys) => {
                let (chord, plus) = keys
                    .keys
                    .strip_suffix('+')
                    .map_or((keys.keys.as_str(), None), |chord| (chord, Some("+")));
                self.keys(
                    &chord.split_terminator('+').chain(plus).collect::<Vec<_>>(),
                    keys.only(),
                )?
            }
            Kind::Select(select) => {
                let Found { agent, local } = self.locate(needed()?).await?;
                let arguments = json!([local, select.values, select.labels, select.indexes]);
                agent
                    .call::<Readied>("driver.choose", arguments)
                    .await?
                    .needs_input()
                    .map(|_| Vec::new())?
            }
            Kind::Check(wanted) if is_checked(&self.locate(needed()?).await?).await? == *wanted => Vec::new(),
            Kind::Check(_) => self.clicks(self.point(needed()?, true, sighting).await?, &Click::default()),
            Kind::Files(files) => {
                if let Some(path) = files
                    .paths
                    .iter()
                    .find(|path| !path.starts_with('/') || !std::path::Path::new(path).exists())
                {
                    return Err(Error::Invalid(format!("{path:?} is not the absolute path of a file")));
                }
                let Found { agent, local } = self.locate(needed()?).await?;
                agent.set_files(local, &files.paths).await?.map_err(Error::Invalid)?;
                Vec::new()
            }
            Kind::Scroll(by) => {
                let point = match target {
                    Some(target) => self.point(target, false, sighting).await?,
                    None => self.middle_of_viewport().await?,
                };
                vec![InputEvent {
                    delta_x: by.x,
                    delta_y: by.y,
                    ..self.mouse(Type::Wheel, point, 0, 0)
                }]
            }
        })
    }

    /// A point at which input lands on the target.
    pub(super) async fn point(&self, target: &Locator, enabled: bool, sighting: &mut Sighting) -> Result<Point, Error> {
        if let Some(locator::By::Point(point)) = target.by {
            return Ok(point);
        }
        let found = self.locate(target).await?;
        let aim = self.aim(&found, true, enabled).await?;
        let (settles_after, point) = (if aim.animates { SETTLED_AFTER } else { Duration::ZERO }, aim.point()?);
        steady(sighting, (found.id().0, point.x, point.y), settles_after)?;
        // Input is routed to another process by the last picture drawn, which lags behind a scroll.
        if found.agent.is_out_of_process() {
            self.send(&[self.mouse(Type::MouseMove, point, 0, 0)]).await?;
            if !found
                .agent
                .call::<bool>("driver.isHovered", json!([found.local]))
                .await?
            {
                return Err(Error::NotReady("not reached by the mouse".into()));
            }
        }
        Ok(point)
    }

    /// Returns whether input is still needed.
    async fn focus(&self, target: &Locator, fill: Option<&Fill>) -> Result<bool, Error> {
        let Found { agent, local } = self.locate(target).await?;
        let arguments = json!([local, fill.map(|fill| &fill.text), fill.is_some_and(|fill| fill.append)]);
        agent.call::<Readied>("driver.focus", arguments).await?.needs_input()
    }

    fn clicks(&self, point: Point, click: &Click) -> Vec<InputEvent> {
        let halves = [(Type::MouseDown, Half::Release), (Type::MouseUp, Half::Press)];
        let mut events = vec![self.mouse(Type::MouseMove, point, 0, 0)];
        for count in 1..=click.count.max(1) {
            let kinds = halves.iter().filter(|(_, unless)| click.only() != *unless);
            events.extend(kinds.map(|(kind, _)| self.mouse(*kind, point, click.button() as u32, count)));
        }
        events
    }
}

async fn is_checked(found: &Found) -> Result<bool, Error> {
    let state = found.agent.try_call("driver.isChecked", json!([found.local])).await?;
    state.ok_or_else(|| Error::Invalid("the target is not a checkbox or a radio button".into()))
}
