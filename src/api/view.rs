use tonic::Request;

use super::v1;
use super::{Reply, Services, Stream, reply};
use crate::session::Picture;

#[tonic::async_trait]
impl v1::view_service_server::ViewService for Services {
    type ScreencastStream = Stream<v1::ScreenFrame>;

    async fn screencast(&self, request: Request<v1::ScreencastRequest>) -> Reply<Self::ScreencastStream> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let mut pictures = session.screencast(session.page(&request.get_ref().page_id)?.page_id());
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
        let v1::SendInputRequest { session_id, page_id, events } = request.get_ref();
        self.driver(&request, session_id, page_id, None).await?.send(events).await?;
        reply(())
    }
}
