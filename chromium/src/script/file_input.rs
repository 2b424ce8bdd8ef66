//! Gives files to an `<input type=file>`.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::Agent;
use crate::Error;
use crate::cdp::{BackendNodeId, ScriptResult};

/// A file input, which the page script keeps alive until this is dropped.
pub struct FileInput {
    agent: Arc<Agent>,
    facts: Facts,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Facts {
    ticket: u32,
    is_disabled: bool,
    takes_several: bool,
    takes_folder: bool,
}

impl FileInput {
    /// The file input that a node is or labels, if there is one.
    pub async fn of_node(agent: Arc<Agent>, local: u32) -> Result<Option<Self>, Error> {
        let facts = agent.try_call("files.holdById", json!([local])).await?;
        Ok(facts.map(|facts| Self { agent, facts }))
    }

    pub(crate) async fn of_chooser(agent: Arc<Agent>, node: BackendNodeId) -> Result<Self, Error> {
        let facts = agent.handles().pass("files.hold", &[node]).await?;
        Ok(Self { agent, facts })
    }

    pub fn is_disabled(&self) -> bool {
        self.facts.is_disabled
    }

    pub fn takes_several(&self) -> bool {
        self.facts.takes_several
    }

    pub fn takes_folder(&self) -> bool {
        self.facts.takes_folder
    }

    /// Returns once the page has been told of the files. Without any, the input is cleared.
    pub async fn choose(&self, paths: &[String]) -> Result<(), Error> {
        let agent = &self.agent;
        let ticket = json!([self.facts.ticket]);
        if paths.is_empty() {
            return agent.call::<bool>("files.clear", ticket).await.map(drop);
        }
        let handles = agent.handles();
        let mut params = agent.method_call("files.input", ticket.clone());
        params["objectGroup"] = json!(handles.group);
        let input: ScriptResult<IgnoredAny> = agent.command("Runtime.callFunctionOn", params).await?;
        let input = input.into_result().map_err(Error::Script)?;
        let object_id = input.object_id.ok_or(Error::DocumentGone)?;
        // The browser lists a folder's files only after it has answered the command.
        let listed = self.takes_folder().then(|| agent.settled("files.chosen", ticket));
        let params = json!({ "files": paths, "objectId": object_id });
        agent.command::<IgnoredAny>("DOM.setFileInputFiles", params).await?;
        if let Some(listed) = listed {
            listed.await;
        }
        Ok(())
    }
}

impl Drop for FileInput {
    fn drop(&mut self) {
        self.agent.notify("files.release", json!([self.facts.ticket]));
    }
}
