//! A number that changes whenever a document does.

use std::sync::Arc;

use chromium::Agent;
use serde::Deserialize;
use serde_json::json;

use super::Lookup;
use crate::Error;
use crate::deadline::{DEFAULT_TIMEOUT, within};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Revision {
    revision: u32,
    has_changed: bool,
    is_first: bool,
}

impl Lookup<'_> {
    pub(crate) async fn revision(self, frame_id: &str) -> Result<u64, Error> {
        let agent = self.agent(frame_id).await?;
        let mut now: Revision = agent.call("currentRevision", json!([])).await?;
        if now.is_first {
            watch_shadow_roots(agent.clone()).await?;
            now = agent.call("currentRevision", json!([])).await?;
        } else if now.has_changed {
            // A change may have brought new shadow roots. The answer does not wait for that search.
            tokio::spawn(within(DEFAULT_TIMEOUT, watch_shadow_roots(agent.clone())));
        }
        Ok(agent.id(now.revision.wrapping_add(1)).0)
    }
}

async fn watch_shadow_roots(agent: Arc<Agent>) -> Result<(), Error> {
    agent.find_all_closed_roots().await?;
    agent.try_call::<()>("watchShadowRoots", json!([])).await?;
    Ok(())
}
