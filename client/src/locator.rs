//! Locators as people and models write them.

use proto::v1::locator::By;
use proto::{Reason, v1};
use tonic::Status;

pub fn parse(text: &str, all_frames: bool) -> Result<v1::Locator, Status> {
    let mut name = "";
    let by = match text.split_once('=') {
        Some(("text", words)) => By::Text(words.into()),
        Some(("js", expression)) => By::Expression(expression.into()),
        Some(("node", id)) => By::NodeId(
            id.parse()
                .map_err(|_| Reason::BadSelector.with("node= takes a number"))?,
        ),
        Some(("role", rest)) => {
            let role;
            (role, name) = rest.split_once(':').unwrap_or((rest, ""));
            By::Role(role.into())
        }
        Some(("at", point)) => {
            let point = point
                .split_once(',')
                .and_then(|(x, y)| x.trim().parse().ok().zip(y.trim().parse().ok()));
            By::Point(
                point
                    .map(|(x, y)| v1::node_query::Point { x, y })
                    .ok_or_else(|| Reason::BadSelector.with("at= takes X,Y"))?,
            )
        }
        _ => By::Css(text.into()),
    };
    Ok(v1::Locator {
        by: Some(by),
        name: name.into(),
        all_frames,
        ..Default::default()
    })
}
