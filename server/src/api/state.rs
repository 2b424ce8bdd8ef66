use engine::CheckedState;
use tonic::Request;

use super::error::status;
use super::{Reply, Services, reply, v1};

#[tonic::async_trait]
impl v1::state_service_server::StateService for Services {
    async fn get_state(&self, request: Request<v1::StateRequest>) -> Reply<v1::State> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        reply(session.state(request.get_ref()).await.map_err(status)?)
    }

    async fn set_state(&self, request: Request<v1::SetStateRequest>) -> Reply<()> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let state = CheckedState::new(&request.into_inner().state.unwrap_or_default()).map_err(status)?;
        reply(session.set_state(state).await.map_err(status)?)
    }

    async fn clear_state(&self, request: Request<v1::StateRequest>) -> Reply<()> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        reply(session.clear_state(request.get_ref()).await.map_err(status)?)
    }
}
