//! Clicking something whenever it appears.

use std::sync::Mutex;
use std::time::Duration;

use tokio::task::AbortHandle;

use super::{Driver, Error};
use crate::session::Session;
use proto::v1::{Action, Locator, action};
use util::sync::Lock;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Enough for a banner to slide in.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Reactions(Mutex<Option<AbortHandle>>);

pub async fn set_reactions(session: &Session, targets: Vec<Locator>) -> Result<(), Error> {
    if let Ok(driver) = Driver::new(session.clone(), "") {
        for target in &targets {
            driver.find(target, "").await?;
        }
    }
    let task = (!targets.is_empty()).then(|| session.spawn(react(session.clone(), targets)).abort_handle());
    if let Some(earlier) = std::mem::replace(&mut *session.state::<Reactions>().0.locked(), task) {
        earlier.abort();
    }
    Ok(())
}

async fn react(session: Session, targets: Vec<Locator>) {
    loop {
        for page in session.targets().pages() {
            let Ok(driver) = Driver::new(session.clone(), page.page_id()) else { continue };
            let driver = Driver { timeout: PATIENCE, ..driver };
            for target in &targets {
                let look = async { driver.aim(&driver.locate(target).await?, false, true).await?.point() };
                if let Ok(Ok(_)) = tokio::time::timeout(PATIENCE, look).await {
                    let click =
                        Action { target: Some(target.clone()), kind: Some(action::Kind::Click(Default::default())) };
                    // One that fails is tried again in the next round.
                    drop(driver.act(&click).await);
                }
            }
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}
