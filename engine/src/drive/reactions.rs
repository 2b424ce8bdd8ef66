//! Clicking something as soon as it is there.

use proto::v1::{Action, Locator, action};

use super::Driver;
use super::aim::Needs;
use crate::deadline::ask_page;

impl Driver {
    /// Clicks each of the targets that can be clicked now.
    pub(crate) async fn react(&self, targets: &[Locator]) {
        // Looking must not scroll the page under its user.
        let needs = Needs {
            scroll: false,
            ..Needs::TO_CLICK
        };
        for target in targets {
            let look = async { self.aim(&self.locate(target).await?, needs).await?.point() };
            if ask_page(&self.tab, self.timeout, look).await.is_ok() {
                let click = Action {
                    target: Some(target.clone()),
                    kind: Some(action::Kind::Click(Default::default())),
                    ..Default::default()
                };
                // A click that fails is tried again in the next round.
                drop(self.act(&[click], false).await);
            }
        }
    }
}
