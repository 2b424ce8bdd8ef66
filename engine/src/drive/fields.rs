//! Readying fields, lists and checkboxes, and whatever else takes keys.

use std::sync::Arc;
use std::time::Duration;

use chromium::Agent;
use proto::v1::action::{Click, Fill, Half, Select};
use proto::v1::{InputEvent, Locator};
use serde::Deserialize;
use serde_json::{Value, json};

use super::aim::{Needs, Sighting};
use super::attempts::{Attempts, obstacle_of};
use super::guard::{Device, Guard};
use super::input::Gesture;
use super::pointer::{Motion, clicks};
use super::ready::{CheckState, Input, Ready, Toggle};
use super::{Driver, Error, keys};
use crate::error::{Miss, Problem};
use crate::lookup::Found;

/// A page that keeps a checkbox's state in a store of its own has this long to show it.
const STATE_TIMEOUT: Duration = Duration::from_secs(2);

/// What the page script says when it has tried to ready an element.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Readied {
    problem: Option<Problem>,
    /// Why trying again will not help.
    refusal: Option<String>,
    /// Whether the value is picked rather than typed, so that the page script must set it.
    is_picked: bool,
    /// Whether the field is so short that it is likely one of several boxes, which pass the focus on.
    is_box: bool,
}

impl Driver {
    pub(super) async fn ready_fill(&self, target: &Locator, fill: &Fill) -> Result<Ready, Error> {
        let found = self.locate(target).await?;
        let mut guard = Guard::of(&found.agent);
        guard
            .extend_to(self.documents_around(&found).await?, Device::Keyboard)
            .await?;
        let readied = ready(
            &found.agent,
            "driver.readyFill",
            json!([found.local, fill.text, fill.append]),
        )
        .await?;
        if readied.is_picked {
            return Ok(Ready::pick(guard));
        }
        let events = match (fill.text.is_empty(), fill.append) {
            (true, true) => Vec::new(),
            (true, false) => keys::chord("Delete", Half::Both)?,
            (false, _) => vec![keys::insertion(&fill.text)],
        };
        Ok(Ready::events(events, guard))
    }

    pub(super) async fn ready_keys(&self, target: Option<&Locator>, events: Vec<InputEvent>) -> Result<Ready, Error> {
        let Some(target) = target else {
            return Ok(Ready::events(events, Guard::none(self.focused_document().await?)));
        };
        let found = self.locate(target).await?;
        let mut guard = Guard::of(&found.agent);
        // These keys may take the focus out of the frame, and later ones then belong there.
        let may_leave = events.iter().any(|event| event.key == "Tab" || event.key == "Enter");
        if !may_leave {
            guard
                .extend_to(self.documents_around(&found).await?, Device::Keyboard)
                .await?;
        }
        let readied = ready(&found.agent, "driver.readyKeys", json!([found.local])).await?;
        if readied.is_box {
            // A box that is full drops keys, so the page needs its turn after each press and release.
            guard.events_at_once = 2;
        }
        Ok(Ready::events(events, guard))
    }

    pub(super) async fn ready_paste(&self, target: Option<&Locator>, text: &str) -> Result<Ready, Error> {
        let Ready { guard, .. } = self.ready_keys(target, Vec::new()).await?;
        let input = Input::Paste(text.to_owned());
        Ok(Ready { input, guard })
    }

    pub(super) async fn paste(&self, text: &str, guard: Guard, gesture: &mut Gesture<'_>) -> Result<(), Error> {
        let raise = async { Ok(guard.document.try_call("driver.paste", json!([text])).await?) };
        match self.handled_in_time(raise).await? {
            None => Err(Problem::NotFocused.into()),
            Some(true) if !text.is_empty() => self.deliver(&[keys::insertion(text)], &guard, gesture).await,
            Some(_) => self.deliver(&[], &guard, gesture).await,
        }
    }

    pub(super) async fn ready_select(&self, target: &Locator, select: &Select) -> Result<Ready, Error> {
        let Found { agent, local } = self.locate(target).await?;
        let wanted = json!({ "values": select.values, "labels": select.labels, "indexes": select.indexes });
        ready(&agent, "driver.readySelect", json!([local, wanted])).await?;
        Ok(Ready::pick(Guard::none(agent)))
    }

    /// Sets the value that has been readied.
    pub(super) async fn pick(&self, guard: Guard, gesture: &mut Gesture<'_>) -> Result<(), Error> {
        let pick = async { Ok(guard.document.call::<bool>("driver.pick", json!([])).await?) };
        if !self.handled_in_time(pick).await? {
            return Err(Problem::Absent.into());
        }
        self.deliver(&[], &guard, gesture).await
    }

    pub(super) async fn ready_check(
        &self,
        target: &Locator,
        wanted: bool,
        sighting: &mut Sighting,
    ) -> Result<Ready, Error> {
        let found = self.locate(target).await?;
        let before = check_state(&found).await?;
        if before.is_checked == wanted {
            return Ok(Ready::events(Vec::new(), Guard::none(found.agent)));
        }
        if before.is_radio && !wanted {
            let complaint = "a radio button cannot be unchecked: check another one of its group";
            return Err(Error::Invalid(complaint.into()));
        }
        let aimed = self.guarded_point_on(&found, Needs::TO_CLICK, Motion::Click, sighting);
        let (point, guard) = aimed.await?;
        let input = Input::Toggle(Box::new(Toggle {
            events: clicks(point, &Click::default())?,
            locator: target.clone(),
            found,
            before,
        }));
        Ok(Ready { input, guard })
    }

    pub(super) async fn toggle(&self, toggle: &Toggle, guard: Guard, gesture: &mut Gesture<'_>) -> Result<(), Error> {
        self.deliver(&toggle.events, &guard, gesture).await?;
        drop(guard);
        let attempts = Attempts::new(STATE_TIMEOUT);
        let look = async || {
            if self.is_unchanged(toggle).await {
                return Err(Problem::Unchanged.into());
            }
            Ok(())
        };
        loop {
            match attempts.make(look()).await {
                Ok(Some(())) => return Ok(()),
                Ok(None) => {}
                Err(_) => return Err(Miss::StateNotChanged.into()),
            }
        }
    }

    async fn is_unchanged(&self, toggle: &Toggle) -> bool {
        let state = match check_state(&toggle.found).await {
            Ok(state) => return state.is_checked == toggle.before.is_checked,
            Err(_) => async { check_state(&self.locate(&toggle.locator).await?).await }.await,
        };
        // The click may have removed its target, or left the page.
        state.is_ok_and(|now| now.identity == toggle.before.identity && now.is_checked == toggle.before.is_checked)
    }

    async fn documents_around(&self, found: &Found) -> Result<Vec<Arc<Agent>>, Error> {
        let owners = self.frames_around(found).await?;
        Ok(owners.into_iter().map(|owner| owner.agent).collect())
    }

    /// The document that keys go to. Asking for it also waits until the page answers: input that is sent to a frozen
    /// page would take effect when it thaws, long after its call has failed.
    async fn focused_document(&self) -> Result<Arc<Agent>, Error> {
        let mut document = self.tab.main_agent().await?;
        while let Some(owner) = document.try_call("driver.focusedFrame", json!([])).await? {
            match self.tab.child_agent(&document, owner).await {
                Ok(inner) => document = inner,
                // The frame has gone or crashed.
                Err(error) => return obstacle_of(error.into()).map(|_| document),
            }
        }
        Ok(document)
    }
}

async fn ready(document: &Agent, method: &str, arguments: Value) -> Result<Readied, Error> {
    let mut readied: Readied = document.call(method, arguments).await?;
    if let Some(refusal) = readied.refusal {
        return Err(Error::Invalid(refusal));
    }
    match readied.problem.take() {
        Some(problem) => Err(problem.into()),
        None => Ok(readied),
    }
}

async fn check_state(found: &Found) -> Result<CheckState, Error> {
    #[derive(Deserialize)]
    struct Answer {
        problem: Option<Problem>,
        state: Option<CheckState>,
    }
    let answer: Answer = found.agent.call("driver.checkState", json!([found.local])).await?;
    if let Some(problem) = answer.problem {
        return Err(problem.into());
    }
    let refusal = || Error::Invalid("the target is not a checkbox or a radio button".into());
    answer.state.ok_or_else(refusal)
}
