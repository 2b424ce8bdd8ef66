//! From a locator to the one element that it means.

use std::time::Duration;

use proto::v1::Locator;
use serde_json::json;
use tokio::time::Instant;

use super::matches::{Query, each_match};
use super::{Driver, Error};
use crate::error::Problem;
use crate::lookup::{Found, Scope};

/// A page often shows the old and the new version of something together, for the length of a transition.
const DUPLICATES_PASS_WITHIN: Duration = Duration::from_millis(500);
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(50);
/// No more than this fit in the message of a status.
const LISTED: usize = 4;

impl Driver {
    /// The element that an action takes: the only visible match, or else the only match.
    pub(super) async fn locate(&self, locator: &Locator) -> Result<Found, Error> {
        let query = Query::new(locator)?;
        let deadline = Instant::now() + DUPLICATES_PASS_WITHIN.min(self.timeout);
        loop {
            let scopes = self.matches(&query).await?;
            let mut candidates = candidates(&scopes);
            if candidates.len() <= 1 {
                return Ok(candidates.pop().ok_or(Problem::Absent)?.1);
            }
            if !any_shown(&scopes) {
                // One of them may yet appear.
                return Err(Problem::SeveralHidden(list(&candidates).await?).into());
            }
            if Instant::now() >= deadline {
                return Err(Error::Ambiguous(list(&candidates).await?));
            }
            tokio::time::sleep(LOOK_AGAIN_AFTER).await;
        }
    }

    /// For callers to whom any match will do. Hidden matches are given only if none is visible.
    pub(super) async fn locate_all(&self, locator: &Locator, with_hidden: bool) -> Result<Vec<Found>, Error> {
        let query = Query {
            with_hidden,
            ..Query::new(locator)?
        };
        let scopes = self.matches(&query).await?;
        Ok(candidates(&scopes).into_iter().map(|(_, found)| found).collect())
    }
}

fn any_shown(scopes: &[Scope]) -> bool {
    scopes.iter().flat_map(Scope::hits).any(|hit| hit.is_shown)
}

/// The visible matches, or all if none is visible. Each has the number by which `nth=` picks it.
fn candidates(scopes: &[Scope]) -> Vec<(usize, Found)> {
    let any_shown = any_shown(scopes);
    each_match(scopes)
        .enumerate()
        .filter(|(_, (_, hit))| hit.is_shown == any_shown)
        .map(|(nth, (found, _))| (nth, found))
        .collect()
}

async fn list(candidates: &[(usize, Found)]) -> Result<String, Error> {
    let mut entries = Vec::new();
    for (nth, found) in candidates.iter().take(LISTED) {
        entries.push(format!("nth={nth} {}", describe(found).await?));
    }
    if candidates.len() > LISTED {
        entries.push("…".into());
    }
    let count = candidates.len();
    let entries = entries.join("; ");
    Ok(format!(
        "{count} elements match. Narrow the locator, or add `>> nth=N`: {entries}"
    ))
}

/// Names an element in a message, with the locator of its id.
pub(super) async fn describe(found: &Found) -> Result<String, Error> {
    let description: String = found.agent.call("finder.describe", json!([found.local])).await?;
    Ok(format!("node={} {description}", found.id().0))
}
