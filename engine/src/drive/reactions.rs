//! Clicking something as soon as it is there.

use std::time::Duration;

use proto::v1::{Action, Locator, action};

use super::{Driver, Error};

/// Enough for a banner to slide in.
const REACTION_TIMEOUT: Duration = Duration::from_millis(500);

impl Driver {
    /// Clicks each of the targets that can be clicked now.
    pub(crate) async fn react(self, targets: &[Locator]) {
        let driver = Self {
            timeout: REACTION_TIMEOUT,
            ..self
        };
        for target in targets {
            let look = async { driver.aim(&driver.locate(target).await?, false, true).await?.point() };
            let seen: Result<Result<_, Error>, _> = tokio::time::timeout(REACTION_TIMEOUT, look).await;
            if let Ok(Ok(_)) = seen {
                let click = Action {
                    target: Some(target.clone()),
                    kind: Some(action::Kind::Click(Default::default())),
                };
                // One that fails is tried again in the next round.
                drop(driver.act(&click).await);
            }
        }
    }
}
