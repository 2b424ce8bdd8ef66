//! Following a locator's chain of steps through a page's frames.

use std::sync::Arc;

use chromium::{Agent, Evaluated, NodeId};
use futures::future::try_join_all;
use proto::v1::Locator;
use proto::v1::node_query::{By, Point};
use serde_json::json;
use util::locator::{Chain, Start, Step};

use super::{Driver, Error};
use crate::lookup::{Found, Hit, Scope};

/// A locator, ready to be searched for.
#[derive(Clone)]
pub(super) struct Query<'a> {
    pub chain: Chain,
    pub frame_id: &'a str,
    pub all_frames: bool,
    /// Whether hidden text and hidden roles match too.
    pub with_hidden: bool,
}

impl<'a> Query<'a> {
    pub(super) fn new(locator: &'a Locator) -> Result<Self, Error> {
        Ok(Self {
            chain: super::chain::chain_of(locator)?,
            frame_id: &locator.frame_id,
            all_frames: locator.all_frames,
            with_hidden: false,
        })
    }
}

/// Every match of some scopes, in order.
pub(super) fn each_match(scopes: &[Scope]) -> impl Iterator<Item = (Found, Hit)> {
    scopes.iter().flat_map(|scope| {
        scope.hits().iter().map(|hit| {
            let agent = scope.agent.clone();
            (Found { agent, local: hit.id }, *hit)
        })
    })
}

impl Driver {
    /// What a query matches now. Only documents that have a match are listed.
    pub(super) async fn matches(&self, query: &Query<'_>) -> Result<Vec<Scope>, Error> {
        let mut scopes = self.first_scopes(query).await?;
        let mut steps = &query.chain.steps[..];
        while let Some(step) = steps.first() {
            if !step.is_filter() {
                scopes = self.enter_frames(scopes).await?;
            }
            let mut taken = 1;
            if let [scope] = &mut scopes[..]
                && !matches!(step, Step::Nth(_))
            {
                // One document can take many steps in one call, since its matches are compared with no others.
                let searched = scope.search(steps, query.with_hidden).await?;
                scope.hits = Some(searched.hits);
                taken = searched.taken;
            } else if let Step::Nth(index) = step {
                keep_nth(&mut scopes, *index);
            } else {
                self.take_step_in_all(&mut scopes, &steps[..1], query.with_hidden)
                    .await?;
            }
            scopes.retain(|scope| !scope.hits().is_empty());
            steps = &steps[taken..];
        }
        Ok(scopes)
    }

    /// The page scripts of the frames in which a search begins.
    pub(super) async fn agents_for(&self, query: &Query<'_>) -> Result<Vec<Arc<Agent>>, Error> {
        if query.all_frames {
            return self.lookup().all_agents().await;
        }
        Ok(vec![self.lookup().agent(query.frame_id).await?])
    }

    async fn first_scopes(&self, query: &Query<'_>) -> Result<Vec<Scope>, Error> {
        let mut elements = Vec::new();
        match &query.chain.start {
            None => return Ok(self.agents_for(query).await?.into_iter().map(Scope::document).collect()),
            Some(Start::Node(id)) => {
                let found = self.lookup().route(&By::NodeId(*id)).await?.pop();
                elements.push(found.ok_or(Error::Stale(*id))?);
            }
            Some(Start::Point { x, y }) => {
                let point = Point { x: *x, y: *y };
                elements.extend(self.lookup().route(&By::Position(point)).await?.pop());
            }
            Some(Start::Script(script)) => {
                for agent in self.agents_for(query).await? {
                    if let Evaluated::Node(node) = self.tab.evaluate(&agent.frame_id, script, false).await? {
                        let local = agent.local_id(node).await?;
                        elements.push(Found { agent, local });
                    }
                }
            }
        }
        let mut scopes = Vec::new();
        for Found { agent, local } in elements {
            if let Some(hit) = agent.try_call("finder.hit", json!([local])).await? {
                let hits = Some(vec![hit]);
                scopes.push(Scope { agent, hits });
            }
        }
        Ok(scopes)
    }

    /// Puts its document in the place of each match that is a frame.
    pub(super) async fn enter_frames(&self, scopes: Vec<Scope>) -> Result<Vec<Scope>, Error> {
        let mut entered: Vec<Scope> = Vec::new();
        for Scope { agent, hits } in scopes {
            // A document that has been entered as a whole includes any matches in it.
            let is_entered = entered.iter().any(|scope| scope.agent.number == agent.number);
            let Some(hits) = hits else {
                entered.push(Scope::document(agent));
                continue;
            };
            let (frames, others): (Vec<_>, Vec<_>) = hits.into_iter().partition(|hit| hit.is_frame);
            if !others.is_empty() && !is_entered {
                entered.push(Scope {
                    agent: agent.clone(),
                    hits: Some(others),
                });
            }
            for frame in frames {
                entered.push(Scope::document(self.tab.child_agent(&agent, frame.id).await?));
            }
        }
        Ok(entered)
    }

    /// Whole matches in one document win over partial ones in another.
    async fn take_step_in_all(&self, scopes: &mut [Scope], step: &[Step], with_hidden: bool) -> Result<(), Error> {
        let searches: Vec<_> = scopes.iter().map(|scope| scope.search(step, with_hidden)).collect();
        let mut results = try_join_all(searches).await?;
        let are_rivals = results.iter().filter(|searched| !searched.hits.is_empty()).count() > 1;
        for (scope, searched) in scopes.iter().zip(&mut results) {
            if are_rivals && !searched.hits.is_empty() && !self.is_frame_shown(&scope.agent).await? {
                searched.found_whole = false;
                searched.hits.iter_mut().for_each(|hit| hit.is_shown = false);
            }
        }
        let any_whole = results.iter().any(|searched| searched.found_whole);
        for (scope, searched) in scopes.iter_mut().zip(results) {
            let is_beaten = any_whole && !searched.found_whole;
            scope.hits = Some(if is_beaten { Vec::new() } else { searched.hits });
        }
        Ok(())
    }

    /// A document cannot tell by itself that a frame around it is hidden.
    async fn is_frame_shown(&self, agent: &Agent) -> Result<bool, Error> {
        let mut frames = self.lookup().route(&By::NodeId(agent.id(NodeId::DOCUMENT).0)).await?;
        // The route ends with the document itself.
        frames.pop();
        for frame in frames {
            let hit: Hit = frame.agent.call("finder.hit", json!([frame.local])).await?;
            if !hit.is_shown {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn keep_nth(scopes: &mut Vec<Scope>, index: i32) {
    let count = each_match(scopes).count() as i64;
    let position = i64::from(index) + if index < 0 { count } else { 0 };
    let chosen = usize::try_from(position)
        .ok()
        .and_then(|position| each_match(scopes).nth(position));
    scopes.clear();
    if let Some((Found { agent, .. }, hit)) = chosen {
        let hits = Some(vec![hit]);
        scopes.push(Scope { agent, hits });
    }
}
