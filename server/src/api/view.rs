use engine::Picture;
use futures::StreamExt;
use tonic::Request;

use super::error::status;
use super::{Reply, Services, Stream, reply, v1};

#[tonic::async_trait]
impl v1::view_service_server::ViewService for Services {
    type ScreencastStream = Stream<v1::ScreenFrame>;

    async fn screencast(&self, request: Request<v1::ScreencastRequest>) -> Reply<Self::ScreencastStream> {
        let v1::ScreencastRequest { session_id, page_id } = request.get_ref();
        let pictures = self
            .page(&request, session_id, page_id)
            .await?
            .screencast()
            .map_err(status)?;
        let frames = pictures.map(|Picture { jpeg, width, height }| v1::ScreenFrame { jpeg, width, height });
        reply(Box::pin(frames.map(Ok)))
    }

    async fn send_input(&self, request: Request<v1::SendInputRequest>) -> Reply<()> {
        let v1::SendInputRequest {
            session_id,
            page_id,
            events,
        } = request.get_ref();
        self.driver(&request, session_id, page_id, None)
            .await?
            .send_input(events)
            .await
            .map_err(status)?;
        reply(())
    }
}
