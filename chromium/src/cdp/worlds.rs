//! Isolated worlds, in which our scripts share a document with the page but no variables.

use serde::Deserialize;

use super::protocol::page::CreateIsolatedWorldParams;
use super::runtime::ExecutionContextId;
use super::{Cdp, Error, Target};

impl Cdp {
    pub async fn isolated_world(
        &self,
        target: &Target,
        frame_id: &str,
        name: &str,
    ) -> Result<ExecutionContextId, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct World {
            execution_context_id: ExecutionContextId,
        }
        let create = CreateIsolatedWorldParams {
            world_name: Some(name.into()),
            ..CreateIsolatedWorldParams::new(frame_id.to_owned())
        };
        Ok(self
            .call::<World, _>(&target.session, create)
            .await?
            .execution_context_id)
    }
}
