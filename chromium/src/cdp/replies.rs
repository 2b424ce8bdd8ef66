//! The parts of the Runtime and DOM domains' replies that several modules read.

use serde::{Deserialize, Serialize};

/// The id under which every client of the browser knows a node.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct BackendNodeId(pub i64);

/// The id of a world in a document. It is unique only within the document's process.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ContextId(pub i64);

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RemoteObject<T> {
    pub r#type: String,
    pub subtype: Option<String>,
    pub value: Option<T>,
    pub unserializable_value: Option<String>,
    pub description: Option<String>,
    pub object_id: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ScriptResult<T> {
    result: RemoteObject<T>,
    exception_details: Option<ExceptionDetails>,
}

#[derive(Debug, Deserialize)]
struct ExceptionDetails {
    text: String,
    exception: Option<RemoteObject<serde_json::Value>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DomNode {
    pub backend_node_id: BackendNodeId,
    /// Of the frame that it owns.
    pub frame_id: Option<String>,
    pub content_document: Option<Box<DomNode>>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Described {
    pub node: DomNode,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Resolved {
    pub object: RemoteObject<serde::de::IgnoredAny>,
}

impl<T> ScriptResult<T> {
    /// The error is what the script threw, as text.
    pub(crate) fn into_result(self) -> Result<RemoteObject<T>, String> {
        let Some(ExceptionDetails { text, exception }) = self.exception_details else {
            return Ok(self.result);
        };
        Err(exception
            .and_then(|thrown| thrown.description.or(thrown.value.map(|value| value.to_string())))
            .unwrap_or(text))
    }
}
