//! Every form of a locator as a chain of steps, so that there is one search.

use proto::v1::Locator;
use proto::v1::locator::By;
use proto::v1::node_query::Point;
use util::locator::{Chain, Role, Start, Step, Words};

use super::Error;

pub(super) fn chain_of(locator: &Locator) -> Result<Chain, Error> {
    let starting = |start| Chain {
        start: Some(start),
        steps: Vec::new(),
    };
    let searching = |step| Chain {
        start: None,
        steps: vec![step],
    };
    let Some(by) = &locator.by else {
        let complaint = "a locator needs selector, css, expression, text, role, node_id or point";
        return Err(Error::Invalid(complaint.into()));
    };
    Ok(match by {
        By::Selector(_) if !locator.name.is_empty() => {
            return Err(Error::Invalid(
                "`name` goes with `role`: in a selector, write role=ROLE:NAME".into(),
            ));
        }
        By::Selector(text) => util::locator::parse(text)?,
        By::Css(selector) => searching(Step::Css(selector.clone())),
        By::Text(text) => searching(Step::Text(Words::loose(text))),
        By::Role(role) => searching(Step::Role(Role {
            role: role.trim().to_lowercase(),
            name: (!locator.name.trim().is_empty()).then(|| Words::loose(&locator.name)),
            states: Vec::new(),
        })),
        By::Expression(script) => starting(Start::Script(script.clone())),
        By::NodeId(id) => starting(Start::Node(*id)),
        By::Point(Point { x, y }) => starting(Start::Point { x: *x, y: *y }),
    })
}

/// The point of a locator that is nothing but a point. Input goes there whatever element is at it.
pub(super) fn point_of(locator: &Locator) -> Option<Point> {
    let chain = chain_of(locator).ok()?;
    match chain.start {
        Some(Start::Point { x, y }) if chain.steps.is_empty() => Some(Point { x, y }),
        _ => None,
    }
}
