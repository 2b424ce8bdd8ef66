//! Waiting until one of several conditions holds.

use std::time::Duration;

use proto::v1::condition::Kind;
use proto::v1::{Condition, Locator, WaitForResponse, locator};
use serde_json::json;
use util::pattern::Patterns;

use super::aim::Sighting;
use super::attempts::{Attempts, obstacle_of};
use super::{Driver, Error, limits};
use crate::deadline::unless_crashed;
use crate::error::{Obstacle, Problem};

const STEADY_FOR: Duration = Duration::from_millis(500);
/// The message of a status has no room for the nearest matches of more conditions.
const MOST_EXPLAINED: usize = 3;

impl Driver {
    pub async fn wait_for(&self, conditions: &[Condition]) -> Result<WaitForResponse, Error> {
        if conditions.is_empty() {
            return Err(Error::Invalid("there is no condition to wait for".into()));
        }
        let locators: Vec<_> = conditions.iter().map(locator_of).collect();
        locators.iter().flatten().try_for_each(limits::check_locator)?;
        let attempts = Attempts::new(self.timeout);
        let mut sightings = vec![Sighting::default(); conditions.len()];
        let wait = async {
            loop {
                if let Some(met) = attempts.make(self.any_holds(conditions, &mut sightings)).await? {
                    return Ok(met);
                }
            }
        };
        let mut result = unless_crashed(&self.tab, wait).await;
        if let Err(Error::Timeout {
            obstacle: Obstacle::Conditions(problems),
            ..
        }) = &mut result
        {
            let explanations = problems.iter_mut().zip(&locators).take(MOST_EXPLAINED);
            let explanations: Vec<_> = explanations
                .map(|(problem, locator)| self.explain_absence(problem, locator.iter().collect()))
                .collect();
            futures::future::join_all(explanations).await;
        }
        result
    }

    async fn any_holds(&self, conditions: &[Condition], sightings: &mut [Sighting]) -> Result<WaitForResponse, Error> {
        let mut problems = Vec::new();
        for (index, (condition, sighting)) in conditions.iter().zip(sightings).enumerate() {
            let error = match self.holds(condition, sighting).await {
                Ok(node_id) => {
                    let index = index as u32;
                    return Ok(WaitForResponse { index, node_id });
                }
                Err(error) => error,
            };
            let problem = match obstacle_of(error)? {
                Obstacle::Target(problem) => problem,
                other => return Err(Error::NotReady(other)),
            };
            // An element that was out of sight has to stay in place for the whole time again.
            if problem != Problem::Moving {
                *sighting = Sighting::default();
            }
            problems.push(problem);
        }
        Err(Error::NotReady(Obstacle::Conditions(problems)))
    }

    /// Returns the id of the element that meets the condition, or 0 if the condition is about the page.
    async fn holds(&self, condition: &Condition, sighting: &mut Sighting) -> Result<u64, Error> {
        match &condition.kind {
            None => Err(Error::Invalid(
                "a condition needs a locator, text, url or load_state".into(),
            )),
            Some(Kind::Url(pattern)) => self.has_url(pattern).await.map(|()| 0),
            Some(Kind::LoadState(wanted)) => self.has_load_state(wanted).await.map(|()| 0),
            Some(Kind::Text(text)) => {
                self.shows(&by_text(text), condition.allow_hidden, Duration::ZERO, sighting)
                    .await
            }
            Some(Kind::Locator(locator)) => {
                let steady_for = condition.steady_for.map_or(Ok(STEADY_FOR), Duration::try_from);
                let steady_for = steady_for.map_err(|_| Error::Invalid("steady_for cannot be negative".into()))?;
                self.shows(locator, condition.allow_hidden, steady_for, sighting).await
            }
        }
    }

    async fn has_url(&self, pattern: &str) -> Result<(), Error> {
        let patterns = Patterns::new(&[pattern]).map_err(|error| Error::Invalid(error.to_string()))?;
        let (url, _) = self.tab.url_and_title().await;
        if !patterns.matches(&url) {
            return Err(Problem::OtherUrl.into());
        }
        Ok(())
    }

    async fn has_load_state(&self, wanted: &str) -> Result<(), Error> {
        if !["interactive", "complete"].contains(&wanted) {
            let complaint = format!("{wanted:?} is no load state: use interactive or complete");
            return Err(Error::Invalid(complaint));
        }
        let agent = self.tab.main_agent().await?;
        let state: String = agent.call("driver.readyState", json!([])).await?;
        if state != wanted && state != "complete" {
            return Err(Problem::OtherLoadState(state).into());
        }
        Ok(())
    }

    async fn shows(
        &self,
        locator: &Locator,
        allow_hidden: bool,
        steady_for: Duration,
        sighting: &mut Sighting,
    ) -> Result<u64, Error> {
        // Any match will do for a wait, so several are no error.
        let matches = self.locate_all(locator, allow_hidden).await?;
        let found = matches.into_iter().next().ok_or(Problem::Absent)?;
        let aim = self.aim(&found, Default::default()).await?;
        // Waiting does not scroll, so an element outside the viewport counts as shown.
        if let Some(problem) = &aim.problem
            && !allow_hidden
            && *problem != Problem::OutsideViewport
        {
            return Err(problem.clone().into());
        }
        sighting.require_steady(&found, &aim, steady_for)?;
        Ok(found.id().0)
    }
}

fn locator_of(condition: &Condition) -> Option<Locator> {
    match condition.kind.as_ref()? {
        Kind::Locator(locator) => Some(locator.clone()),
        Kind::Text(text) => Some(by_text(text)),
        Kind::Url(_) | Kind::LoadState(_) => None,
    }
}

fn by_text(text: &str) -> Locator {
    Locator {
        by: Some(locator::By::Text(text.to_owned())),
        ..Default::default()
    }
}
