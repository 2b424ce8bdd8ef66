//! Searching one document for elements, with `page/search.js`. Both a `NodeQuery` and a `Locator` come down to this.

use std::sync::Arc;

use chromium::Agent;
use serde::Serialize;
use serde_json::json;

use super::Found;
use crate::Error;

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "by", rename_all = "camelCase")]
pub(crate) enum Terms<'a> {
    Css { selector: &'a str },
    Text { text: &'a str },
    Role { role: &'a str, name: &'a str },
}

/// Which of several matches is taken.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Choice {
    First,
    /// The first of all is taken if none is visible.
    FirstVisible,
}

impl Terms<'_> {
    pub(crate) async fn first_in(self, agent: Arc<Agent>, choice: Choice) -> Result<Option<Found>, Error> {
        let mut local = self.ask_for_first(&agent, choice).await?;
        // Finding closed shadow roots is slow, so it is done only when nothing else matches.
        if local == 0 && agent.find_all_closed_roots().await? {
            local = self.ask_for_first(&agent, choice).await?;
        }
        Ok((local != 0).then_some(Found { agent, local }))
    }

    /// The page script answers null when it cannot use the terms. This is the error for that.
    pub(crate) fn refused(self) -> Error {
        match self {
            Self::Css { selector } => Error::BadSelector(selector.to_owned()),
            Self::Text { .. } | Self::Role { .. } => chromium::Error::DocumentGone.into(),
        }
    }

    /// The id is 0 if nothing matches.
    async fn ask_for_first(self, agent: &Agent, choice: Choice) -> Result<u32, Error> {
        let local = agent.try_call("first", json!([self, choice])).await?;
        local.ok_or_else(|| self.refused())
    }
}
