//! Running the steps of a locator in one document, with `page/finder.js`.

use std::sync::Arc;

use chromium::Agent;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use util::locator::Step;

use super::Found;
use crate::Error;

/// What the steps so far have matched in one document.
#[derive(Clone)]
pub(crate) struct Scope {
    pub agent: Arc<Agent>,
    /// `None` stands for the document itself.
    pub hits: Option<Vec<Hit>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Hit {
    /// The element's id within its document.
    pub id: u32,
    pub is_shown: bool,
    pub is_frame: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Searched {
    pub hits: Vec<Hit>,
    /// How many of the steps were taken. The page script stops before one that has to enter a frame.
    pub taken: usize,
    /// Whether the last of them found whole matches of its words.
    pub found_whole: bool,
    /// Whether closed shadow roots may have come since the last look for them.
    may_have_new_roots: bool,
}

/// It has one of the two.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer<T> {
    done: Option<T>,
    bad_step: Option<String>,
}

impl Scope {
    pub(crate) fn document(agent: Arc<Agent>) -> Self {
        Self { agent, hits: None }
    }

    pub(crate) fn hits(&self) -> &[Hit] {
        self.hits.as_deref().unwrap_or_default()
    }

    /// The form in which the page script takes a scope.
    pub(crate) fn ids(&self) -> Option<Vec<u32>> {
        Some(self.hits.as_ref()?.iter().map(|hit| hit.id).collect())
    }

    pub(crate) async fn search(&self, steps: &[Step], with_hidden: bool) -> Result<Searched, Error> {
        let needs_roles = steps.iter().any(Step::needs_roles);
        let arguments = json!([steps, self.ids(), with_hidden]);
        let ask = || ask_finder::<Searched>(&self.agent, "finder.search", arguments.clone(), needs_roles);
        let searched = ask().await?;
        // Finding closed shadow roots is slow, so it is left out if there is a visible match and no sign of one.
        let may_miss_some = searched.may_have_new_roots || !searched.hits.iter().any(|hit| hit.is_shown);
        if may_miss_some && self.agent.find_all_closed_roots().await? {
            return ask().await;
        }
        Ok(searched)
    }
}

/// Calls a method of the page script that runs steps, and that may find one of them malformed.
pub(crate) async fn ask_finder<T: DeserializeOwned>(
    agent: &Agent,
    method: &str,
    arguments: Value,
    needs_roles: bool,
) -> Result<T, Error> {
    let Answer { done, bad_step } = if needs_roles {
        agent.call_with_roles(method, arguments).await?
    } else {
        agent.call(method, arguments).await?
    };
    done.ok_or_else(|| Error::BadSelector(bad_step.unwrap_or_default()))
}

/// The first match of a CSS selector in one document, visible or not.
pub(super) async fn first_of_selector(agent: Arc<Agent>, selector: &str) -> Result<Option<Found>, Error> {
    let steps = [Step::Css(selector.to_owned()), Step::Nth(0)];
    let searched = Scope::document(agent.clone()).search(&steps, false).await?;
    Ok(searched.hits.first().map(|hit| Found { agent, local: hit.id }))
}
