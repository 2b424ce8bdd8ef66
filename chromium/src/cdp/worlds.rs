//! Isolated worlds, in which our scripts share a document with the page but no variables.

use serde::Deserialize;
use serde_json::json;

use super::{Cdp, ContextId, Error, Target};

impl Cdp {
    pub(crate) async fn isolated_world(&self, target: &Target, frame_id: &str, name: &str) -> Result<ContextId, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            execution_context_id: ContextId,
        }
        let params = json!({ "frameId": frame_id, "worldName": name });
        let created: Created = self.call(&target.session, "Page.createIsolatedWorld", params).await?;
        Ok(created.execution_context_id)
    }
}
