use futures::TryStreamExt;
use storage::Purpose;
use tonic::Request;

use super::error::{parse_filter, status};
use super::{Grant, Reply, Services, Stream, reply, v1};

#[tonic::async_trait]
impl v1::capture_service_server::CaptureService for Services {
    type SubscribeStream = Stream<v1::SubscribeResponse>;

    async fn start_capture(&self, request: Request<v1::StartCaptureRequest>) -> Reply<v1::CaptureState> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let capture = request.into_inner().capture.unwrap_or_default();
        reply(session.set_capture(Some(capture)).await.map_err(status)?)
    }

    async fn stop_capture(&self, request: Request<v1::StopCaptureRequest>) -> Reply<v1::CaptureState> {
        let recording = self.recording(&request, &request.get_ref().session_id).await?;
        reply(recording.stop_capture().await.map_err(status)?)
    }

    async fn subscribe(&self, request: Request<v1::SubscribeRequest>) -> Reply<Self::SubscribeStream> {
        let message = request.get_ref();
        let mut purpose = Purpose::Read;
        if message.capture.is_some() || message.stop_session_on_leave {
            Grant::of(&request)?.require_owner()?;
            purpose = Purpose::Act;
        }
        let recording = self.find_session(&request, purpose, &message.session_id).await?;
        let filter = parse_filter(&message.filter)?;
        let items = recording
            .subscribe(request.into_inner(), filter)
            .await
            .map_err(status)?;
        let responses = items.map_ok(|item| v1::SubscribeResponse { kind: Some(item) });
        reply(Box::pin(responses.map_err(status)))
    }
}
