//! One session's calls as JSON values, for the clients that speak JSON to their own users.

use client::{Client, locator};
use futures::{StreamExt, TryStreamExt};
use proto::{dynamic, v1};
use serde_json::{Value, json};
use tonic::Status;

#[derive(Clone)]
pub struct JsonSession {
    pub client: Client,
    pub id: String,
}

pub fn to_value(message: &impl prost::Name) -> Value {
    serde_json::from_str(&proto::json::to_string(message)).unwrap_or_default()
}

pub fn target(text: &str, all_frames: bool) -> Result<Value, Status> {
    Ok(to_value(&locator::parse(text, all_frames)?))
}

/// The items of a list, which proto3 JSON leaves out when it is empty.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl JsonSession {
    pub async fn call(&self, method: &str, mut request: Value) -> Result<Value, Status> {
        request["sessionId"] = json!(self.id);
        let requests = futures::stream::iter([Ok(request.to_string())]).boxed();
        let mut replies = dynamic::call(
            self.client.channel(),
            &dynamic::method(method)?,
            Default::default(),
            requests,
        )
        .await?;
        serde_json::from_str(&replies.try_next().await?.unwrap_or_default())
            .map_err(|error| Status::internal(error.to_string()))
    }

    pub async fn body(&self, exchange_id: u64, request: bool, offset: u64, length: u64) -> Result<Vec<u8>, Status> {
        let asked = v1::ReadBodyRequest {
            session_id: self.id.clone(),
            exchange_id,
            request,
            offset,
            length,
            ..Default::default()
        };
        self.client
            .exchanges()
            .stream_body(asked)
            .await?
            .into_inner()
            .map_ok(|chunk| chunk.data.to_vec())
            .try_concat()
            .await
    }
}

pub fn each_text(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| each_text(field, visit)),
        _ => {}
    }
}
