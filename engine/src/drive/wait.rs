//! Trying until a page is ready.

use std::time::Duration;

use proto::v1::condition::Kind;
use proto::v1::{Condition, Locator, WaitForResponse, locator};
use serde_json::json;
use tokio::time::Instant;
use traffic::pattern::Patterns;

use super::{Driver, Error};

const POLL: Duration = Duration::from_millis(25);
const STEADY_FOR: Duration = Duration::from_millis(500);
/// What an attempt that has begun is given beyond the timeout.
const LAST_ATTEMPT: Duration = Duration::from_secs(2);

/// Where an element was last seen, and since when.
pub(super) type Sighting = Option<((u64, f64, f64), Instant)>;

/// Paces the attempts at one thing.
pub(super) struct Attempts {
    start: Instant,
    timeout: Duration,
}

impl Attempts {
    /// `None` asks for another attempt.
    pub async fn make<T>(&self, attempt: impl Future<Output = Result<T, Error>>) -> Result<Option<T>, Error> {
        let began = Instant::now();
        let patience = self
            .timeout
            .saturating_sub(self.start.elapsed())
            .saturating_add(LAST_ATTEMPT);
        let why = match tokio::time::timeout(patience, attempt).await {
            Ok(Ok(done)) => return Ok(Some(done)),
            Ok(Err(error)) => why_not_yet(error)?,
            Err(_) => "the page does not answer".into(),
        };
        if self.start.elapsed() >= self.timeout {
            return Err(Error::Timeout {
                waited: self.timeout,
                why,
            });
        }
        // A large page keeps at least half of its time for itself.
        tokio::time::sleep(POLL.max(began.elapsed())).await;
        Ok(None)
    }
}

/// A document that is replaced in the middle of a question is a reason to ask again.
fn why_not_yet(error: Error) -> Result<String, Error> {
    use chromium::CommandError::{Detached, Refused};
    use chromium::Error::{Command, DocumentGone};
    match error {
        Error::NotReady(why) => Ok(why),
        Error::Browser(DocumentGone | Command(Refused(_) | Detached)) => Ok("absent".into()),
        error => Err(error),
    }
}

pub(super) fn steady(last: &mut Sighting, place: (u64, f64, f64), needed: Duration) -> Result<(), Error> {
    let since = last
        .filter(|(seen, _)| *seen == place)
        .map_or_else(Instant::now, |(_, since)| since);
    *last = Some((place, since));
    if since.elapsed() >= needed {
        Ok(())
    } else {
        Err(Error::NotReady("moving".into()))
    }
}

impl Driver {
    pub(super) fn attempts(&self) -> Attempts {
        Attempts {
            start: Instant::now(),
            timeout: self.timeout,
        }
    }

    pub async fn wait_for(&self, conditions: &[Condition]) -> Result<WaitForResponse, Error> {
        if conditions.is_empty() {
            return Err(Error::Invalid("there is no condition to wait for".into()));
        }
        let (attempts, mut sightings) = (self.attempts(), vec![None; conditions.len()]);
        loop {
            if let Some(met) = attempts.make(self.any_holds(conditions, &mut sightings)).await? {
                return Ok(met);
            }
        }
    }

    async fn any_holds(&self, conditions: &[Condition], sightings: &mut [Sighting]) -> Result<WaitForResponse, Error> {
        let mut reasons = Vec::new();
        for (index, (condition, sighting)) in conditions.iter().zip(sightings).enumerate() {
            match self.holds(condition, sighting).await {
                Ok(node_id) => {
                    return Ok(WaitForResponse {
                        index: index as u32,
                        node_id,
                    });
                }
                Err(error) => {
                    let why = why_not_yet(error)?;
                    sighting.take_if(|_| why != "moving");
                    reasons.push(format!("condition {index} is {why}"));
                }
            }
        }
        Err(Error::NotReady(reasons.join("; ")))
    }

    async fn holds(&self, condition: &Condition, sighting: &mut Sighting) -> Result<u64, Error> {
        let unless = |holds: bool, why: String| if holds { Ok(0) } else { Err(Error::NotReady(why)) };
        let (locator, steady_for) = match &condition.kind {
            None => {
                return Err(Error::Invalid(
                    "a condition needs a locator, text, url or load_state".into(),
                ));
            }
            Some(Kind::Url(pattern)) => {
                let patterns = Patterns::new(&[pattern]).map_err(|error| Error::Invalid(error.to_string()))?;
                let (url, _) = self.tab.url_and_title().await;
                return unless(patterns.matches(&url), "not met by the page's URL".into());
            }
            Some(Kind::LoadState(wanted)) if !["interactive", "complete"].contains(&wanted.as_str()) => {
                return Err(Error::Invalid(format!(
                    "{wanted:?} is no load state: use interactive or complete"
                )));
            }
            Some(Kind::LoadState(wanted)) => {
                let state: String = self.lookup().main().await?.call("driver.readyState", json!([])).await?;
                return unless(
                    state == *wanted || state == "complete",
                    format!("not met: the document is {state}"),
                );
            }
            Some(Kind::Text(text)) => (
                &Locator {
                    by: Some(locator::By::Text(text.clone())),
                    ..Default::default()
                },
                Duration::ZERO,
            ),
            Some(Kind::Locator(locator)) => (
                locator,
                condition
                    .steady_for
                    .map_or(STEADY_FOR, |time| time.try_into().unwrap_or_default()),
            ),
        };
        let found = self.locate(locator).await?;
        let aim = self.aim(&found, false, false).await?;
        if let Some(problem) = aim
            .problem
            .filter(|problem| !condition.allow_hidden && !problem.starts_with("outside"))
        {
            return Err(Error::NotReady(problem));
        }
        steady(sighting, (found.id().0, aim.x, aim.y), steady_for).map(|()| found.id().0)
    }
}
