//! Running a user's script in a page.

use chromium::Evaluated;
use proto::v1;

use super::Page;
use crate::Error;
use crate::json_value::from_json;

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
            Evaluated::Json(json) => response.value = Some(from_json(json, 0)?),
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
