//! Running a user's script in a page.

use chromium::Evaluated;
use proto::v1;

use super::Page;
use crate::Error;

impl Page {
    pub async fn evaluate(&self, request: &v1::EvaluateRequest) -> Result<v1::EvaluateResponse, Error> {
        self.ask(self.evaluate_in_frames(request)).await
    }

    async fn evaluate_in_frames(&self, request: &v1::EvaluateRequest) -> Result<v1::EvaluateResponse, Error> {
        if !request.all_frames {
            return self.evaluate_in(&request.frame_id, request).await;
        }
        let mut all = v1::EvaluateResponse::default();
        for frame in self.lookup().frames().await? {
            let response = self.evaluate_in(&frame.id, request).await?;
            all.frames.insert(frame.id, response);
        }
        Ok(all)
    }

    async fn evaluate_in(&self, frame_id: &str, request: &v1::EvaluateRequest) -> Result<v1::EvaluateResponse, Error> {
        let mut response = v1::EvaluateResponse::default();
        match self
            .tab
            .evaluate(frame_id, &request.expression, request.isolated)
            .await?
        {
            Evaluated::Json(json) => response.value = Some(value(json, 0)?),
            Evaluated::Other(description) => response.description = description,
            Evaluated::Node(node) => {
                let agent = self.lookup().agent(frame_id).await?;
                let id = v1::node_query::By::NodeId(agent.id(agent.local_id(node).await?).0);
                response.element = Some(self.lookup().inspect(&id, false, false).await?);
            }
        }
        Ok(response)
    }
}

/// Protobuf decoders refuse messages nested over 100 deep, and each level of JSON takes three.
const DEEPEST_VALUE: usize = 30;

fn value(json: serde_json::Value, depth: usize) -> Result<prost_types::Value, Error> {
    use prost_types::value::Kind;
    use serde_json::Value as Json;
    if depth > DEEPEST_VALUE {
        return Err(Error::TooDeep(DEEPEST_VALUE));
    }
    let kind = match json {
        Json::Null => Kind::NullValue(0),
        Json::Bool(value) => Kind::BoolValue(value),
        Json::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or_default()),
        Json::String(text) => Kind::StringValue(text),
        Json::Array(items) => Kind::ListValue(prost_types::ListValue {
            values: items
                .into_iter()
                .map(|item| value(item, depth + 1))
                .collect::<Result<_, _>>()?,
        }),
        Json::Object(fields) => Kind::StructValue(prost_types::Struct {
            fields: fields
                .into_iter()
                .map(|(key, item)| Ok((key, value(item, depth + 1)?)))
                .collect::<Result<_, Error>>()?,
        }),
    };
    Ok(kind.into())
}
