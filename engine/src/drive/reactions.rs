//! Clicking something as soon as it is there.

use proto::v1::{Action, Locator, action, locator};

use super::aim::Needs;
use super::{Driver, Error};
use crate::deadline::ask_page;

/// Each round tries no more than this many matches of one target.
const MOST_TRIED: usize = 10;

impl Driver {
    /// Fails if the page finds the locator malformed.
    pub(crate) async fn try_out(&self, target: &Locator) -> Result<(), Error> {
        ask_page(&self.tab, self.timeout, self.locate_all(target, false)).await?;
        Ok(())
    }

    /// Clicks one match of each target, if there is one that can be clicked now. Later rounds get to the others.
    pub(crate) async fn react(&self, targets: &[Locator]) {
        for target in targets {
            if let Ok(Some(node_id)) = ask_page(&self.tab, self.timeout, self.clickable_match(target)).await {
                let node = Locator {
                    by: Some(locator::By::NodeId(node_id)),
                    ..Default::default()
                };
                let is_point = super::chain::point_of(target).is_some();
                let click = Action {
                    target: Some(if is_point { target.clone() } else { node }),
                    kind: Some(action::Kind::Click(Default::default())),
                    ..Default::default()
                };
                // A click that fails is tried again in the next round.
                drop(self.act(&[click], false).await);
            }
        }
    }

    async fn clickable_match(&self, target: &Locator) -> Result<Option<u64>, Error> {
        // Looking must not scroll the page under its user.
        for found in self.locate_all(target, false).await?.iter().take(MOST_TRIED) {
            if self.aim(found, Needs::TO_CLICK).await?.point().is_ok() {
                return Ok(Some(found.id().0));
            }
        }
        Ok(None)
    }
}
