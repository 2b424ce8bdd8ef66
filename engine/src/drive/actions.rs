//! Each action readies its target, as often as it takes, and then lets the page have its input once.

use proto::v1::action::Kind;
use proto::v1::{ActResponse, Action, Locator};

use super::aim::Sighting;
use super::attempts::Attempts;
use super::input::Gesture;
use super::ready::{Input, Ready};
use super::{Driver, Error, keys, limits, prompts};
use crate::deadline::{DEFAULT_TIMEOUT, unless_crashed};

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
        loop {
            let attempt = async {
                let lock = self.input.lock.lock().await;
                Ok((lock, self.ready(target, kind, &mut sighting).await?))
            };
            let Some((lock, ready)) = attempts.make(attempt).await? else {
                continue;
            };
            let frame_id = ready.guard.document.frame_id.clone();
            let sent = self.awaiting_navigation(&frame_id, self.send(ready, gesture)).await;
            drop(lock);
            match sent {
                // The guards have kept all of the input from the page.
                Err(Error::NotReady(obstacle)) => attempts.pause(obstacle).await?,
                result => return result,
            }
        }
    }

    async fn ready(&self, target: Option<&Locator>, kind: &Kind, sighting: &mut Sighting) -> Result<Ready, Error> {
        let needed = || target.ok_or_else(|| Error::Invalid("this action needs a target".into()));
        match kind {
            Kind::Click(click) => self.ready_click(needed()?, click, sighting).await,
            Kind::Tap(()) => self.ready_tap(needed()?, sighting).await,
            Kind::Hover(()) => self.ready_hover(needed()?, sighting).await,
            Kind::Drag(drag) => self.ready_drag(needed()?, drag, sighting).await,
            Kind::Scroll(by) => self.ready_scroll(target, *by, sighting).await,
            Kind::Fill(fill) => self.ready_fill(needed()?, fill).await,
            Kind::Type(text) => self.ready_keys(target, keys::typing(text)?).await,
            Kind::InsertText(text) => self.ready_keys(target, vec![keys::insertion(text)]).await,
            Kind::Compose(text) => self.ready_keys(target, keys::composing(text)).await,
            Kind::Key(key) => self.ready_keys(target, keys::chord(&key.keys, key.only())?).await,
            Kind::Paste(text) => self.ready_paste(target, text).await,
            Kind::Select(select) => self.ready_select(needed()?, select).await,
            Kind::Check(wanted) => self.ready_check(needed()?, *wanted, sighting).await,
            Kind::Files(_) => unreachable!("`perform_with_prompts` gives the files"),
        }
    }

    async fn send(&self, Ready { input, guard }: Ready, gesture: &mut Gesture<'_>) -> Result<(), Error> {
        let sending = async {
            match input {
                Input::Events(events) => self.deliver(&events, &guard, gesture).await,
                Input::Drag(course) => self.drag(course, guard, gesture).await,
                Input::Toggle(toggle) => self.toggle(&toggle, guard, gesture).await,
                Input::Paste(text) => self.paste(&text, guard, gesture).await,
                Input::Pick => self.pick(guard, gesture).await,
            }
        };
        // Each piece of the input has a limit of its own, so only a page that keeps answering gets this long.
        let handled = tokio::time::timeout(self.timeout.max(DEFAULT_TIMEOUT), sending).await;
        handled.unwrap_or(Err(Error::UnfinishedInput))
    }

    /// Sends input to a frame, and then waits for the documents that it has asked for.
    pub(super) async fn awaiting_navigation(
        &self,
        frame_id: &str,
        input: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Error> {
        let mut departures = self.tab.departures(frame_id)?;
        match input.await {
            Ok(()) => {
                if let Ok(arrived) = tokio::time::timeout(self.work_timeout(), departures.arrived()).await {
                    return arrived.map_err(Error::FailedNavigation);
                }
            }
            // The browser holds our questions to a frame back until its navigation has ended.
            Err(Error::UnfinishedInput) if departures.awaited_url().is_some() => {}
            Err(error) => return Err(error),
        }
        departures
            .awaited_url()
            .map_or(Ok(()), |url| Err(Error::SlowNavigation(url)))
    }
}
