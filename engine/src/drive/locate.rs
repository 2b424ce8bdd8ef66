//! From a locator to its elements.

use std::sync::Arc;

use chromium::{Agent, Evaluated};
use proto::v1::find_response::Match;
use proto::v1::{Locator, node_query};
use serde_json::json;
use util::locator::{Chain, Start, Step};

use super::chain::chain_of;
use super::{Driver, Error, limits};
use crate::deadline::ask_page;
use crate::error::Problem;
use crate::lookup::{Choice, Found, Terms};

/// An element's id within its document, its text, and the attribute that was asked for.
type Reading = (u32, String, Option<String>);

impl Driver {
    /// All that a locator matches now.
    pub async fn find(&self, locator: &Locator, attribute: &str) -> Result<Vec<Match>, Error> {
        limits::check_locator(locator)?;
        let find = async {
            match terms_of(&chain_of(locator)?)? {
                Some(terms) => self.read_matches(locator, terms, attribute).await,
                None => self.read_only_match(locator, attribute).await,
            }
        };
        ask_page(&self.tab, self.timeout, find).await
    }

    /// The element that an action takes.
    pub(super) async fn locate(&self, locator: &Locator) -> Result<Found, Error> {
        Ok(self.first_match(locator).await?.ok_or(Problem::Absent)?)
    }

    async fn first_match(&self, locator: &Locator) -> Result<Option<Found>, Error> {
        let chain = chain_of(locator)?;
        if let Some(terms) = terms_of(&chain)? {
            for agent in self.agents_for(locator).await? {
                if let Some(found) = terms.first_in(agent, Choice::FirstVisible).await? {
                    return Ok(Some(found));
                }
            }
            return Ok(None);
        }
        match &chain.start {
            Some(Start::Node(id)) => {
                let mut route = self.lookup().route(&node_query::By::NodeId(*id)).await?;
                Ok(Some(route.pop().ok_or(Error::Stale(*id))?))
            }
            &Some(Start::Point { x, y }) => Ok(self
                .lookup()
                .route(&node_query::By::Position(node_query::Point { x, y }))
                .await?
                .pop()),
            Some(Start::Script(expression)) => self.by_expression(locator, expression).await,
            None => Ok(None),
        }
    }

    async fn by_expression(&self, locator: &Locator, expression: &str) -> Result<Option<Found>, Error> {
        for agent in self.agents_for(locator).await? {
            if let Evaluated::Node(node) = self.tab.evaluate(&agent.frame_id, expression, false).await? {
                let local = agent.local_id(node).await?;
                return Ok(Some(Found { agent, local }));
            }
        }
        Ok(None)
    }

    async fn read_matches(&self, locator: &Locator, terms: Terms<'_>, attribute: &str) -> Result<Vec<Match>, Error> {
        let mut matches = Vec::new();
        for agent in self.agents_for(locator).await? {
            agent.find_all_closed_roots().await?;
            let readings = agent.try_call("driver.readAll", json!([terms, attribute])).await?;
            matches.extend(as_matches(&agent, readings.ok_or_else(|| terms.refused())?));
        }
        Ok(matches)
    }

    /// An id, a point or an expression names one element at most.
    async fn read_only_match(&self, locator: &Locator, attribute: &str) -> Result<Vec<Match>, Error> {
        let Some(Found { agent, local }) = self.first_match(locator).await? else {
            return Ok(Vec::new());
        };
        agent.find_all_closed_roots().await?;
        let readings = agent.call("driver.readOne", json!([local, attribute])).await?;
        Ok(as_matches(&agent, readings))
    }

    /// The page scripts of the frames that a locator searches.
    async fn agents_for(&self, locator: &Locator) -> Result<Vec<Arc<Agent>>, Error> {
        if locator.all_frames {
            return self.lookup().all_agents().await;
        }
        Ok(vec![self.lookup().agent(&locator.frame_id).await?])
    }
}

/// `None` for a locator that names its element without a search.
fn terms_of(chain: &Chain) -> Result<Option<Terms<'_>>, Error> {
    Ok(Some(match (&chain.start, &chain.steps[..]) {
        (Some(_), []) => return Ok(None),
        (None, [Step::Css(selector)]) => Terms::Css { selector },
        (None, [Step::Text(words)]) => Terms::Text { text: &words.text },
        (None, [Step::Role(role)]) => Terms::Role {
            role: &role.role,
            name: role.name.as_ref().map_or("", |name| &name.text),
        },
        _ => {
            return Err(Error::Invalid(
                "only one step of css, text or role can be searched for".into(),
            ));
        }
    }))
}

fn as_matches(agent: &Agent, readings: Vec<Reading>) -> Vec<Match> {
    let as_match = |(local, text, attribute)| Match {
        node_id: agent.id(local).0,
        text,
        attribute,
        ..Match::default()
    };
    readings.into_iter().map(as_match).collect()
}
