//! Clicking something whenever it appears, in any page.

use std::collections::HashSet;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use proto::v1::Locator;
use tokio::time::MissedTickBehavior;
use util::sync::Lock;

use super::Session;
use crate::Error;
use crate::drive::check_locator;
use crate::page::Page;

const MOST_TARGETS: usize = 1000;
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// It is long enough for a banner to slide in.
const REACTION_TIMEOUT: Duration = Duration::from_millis(500);
/// A page that takes longer to try a locator out leaves that to the next page.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(2);

impl Session {
    /// Replaces the targets that are clicked whenever they appear.
    pub async fn set_reactions(&self, targets: Vec<Locator>) -> Result<(), Error> {
        if targets.len() > MOST_TARGETS {
            return Err(Error::Invalid(format!("there may be {MOST_TARGETS} reactions at most")));
        }
        targets.iter().try_for_each(check_locator)?;
        for page in self.pages() {
            match try_out(page, &targets).await {
                Ok(()) => break,
                Err(Error::NoAnswer(_) | Error::Crashed) => {}
                Err(error) => return Err(error),
            }
        }
        let task = (!targets.is_empty()).then(|| self.0.browser.spawn(self.clone().react(targets)).abort_handle());
        if let Some(earlier) = std::mem::replace(&mut *self.0.reactions.locked(), task) {
            earlier.abort();
        }
        Ok(())
    }

    /// Each page has rounds of its own, so that a frozen one delays no other.
    async fn react(self, targets: Vec<Locator>) {
        let mut rounds = FuturesUnordered::new();
        let mut busy_pages = HashSet::new();
        let mut ticks = tokio::time::interval(LOOK_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(page_id) = rounds.next() => {
                    busy_pages.remove::<String>(&page_id);
                }
                _ = ticks.tick() => {
                    for page in self.pages() {
                        if busy_pages.insert(page.id().to_owned()) {
                            rounds.push(round(page, &targets));
                        }
                    }
                }
            }
        }
    }
}

/// Only a page can tell whether a selector or an expression is well formed.
async fn try_out(page: Page, targets: &[Locator]) -> Result<(), Error> {
    let driver = page.with_timeout(Some(TRIAL_TIMEOUT)).driver();
    for target in targets {
        driver.try_out(target).await?;
    }
    Ok(())
}

/// Returns the page's id.
async fn round(page: Page, targets: &[Locator]) -> String {
    let page = page.with_timeout(Some(REACTION_TIMEOUT));
    page.driver().react(targets).await;
    page.id().to_owned()
}
