use engine::Picture;
use tonic::Request;

use super::error::status;
use super::{Reply, Services, Stream, reply, v1};

#[tonic::async_trait]
impl v1::view_service_server::ViewService for Services {
    type ScreencastStream = Stream<v1::ScreenFrame>;

    async fn screencast(&self, request: Request<v1::ScreencastRequest>) -> Reply<Self::ScreencastStream> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let mut pictures = session.page(&request.get_ref().page_id).map_err(status)?.screencast();
        pictures.mark_changed();
        reply(Box::pin(async_stream::stream! {
            while let Ok(Ok(())) = session.unless_ended(pictures.changed()).await {
                let latest = pictures.borrow_and_update().clone();
                if let Some(Picture { jpeg, width, height }) = latest {
                    yield Ok(v1::ScreenFrame { jpeg, width, height });
                }
            }
        }))
    }

    async fn send_input(&self, request: Request<v1::SendInputRequest>) -> Reply<()> {
        let v1::SendInputRequest {
            session_id,
            page_id,
            events,
        } = request.get_ref();
        self.driver(&request, session_id, page_id, None)
            .await?
            .send(events)
            .await
            .map_err(status)?;
        reply(())
    }
}
