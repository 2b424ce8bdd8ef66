//! Clicking something whenever it appears, in any page.

use std::time::Duration;

use proto::v1::Locator;
use util::sync::Lock;

use super::Session;
use crate::Error;

const LOOK_EVERY: Duration = Duration::from_millis(250);

impl Session {
    /// Replaces the targets that are clicked whenever they appear.
    pub async fn set_reactions(&self, targets: Vec<Locator>) -> Result<(), Error> {
        // Looking once shows whether the locators are well formed.
        if let Ok(page) = self.page("") {
            for target in &targets {
                page.driver(None).find(target, "").await?;
            }
        }
        let task = (!targets.is_empty()).then(|| self.0.browser.spawn(self.clone().react(targets)).abort_handle());
        if let Some(earlier) = std::mem::replace(&mut *self.0.reactions.locked(), task) {
            earlier.abort();
        }
        Ok(())
    }

    async fn react(self, targets: Vec<Locator>) {
        loop {
            for page in self.pages() {
                page.driver(None).react(&targets).await;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
