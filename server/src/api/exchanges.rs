use futures::{StreamExt, TryStreamExt};
use proto::model::Exchange;
use tonic::{Request, Streaming};

use super::error::{parse_filter, status};
use super::{Reply, Services, Stream, reply, v1};

#[tonic::async_trait]
impl v1::exchange_service_server::ExchangeService for Services {
    type StreamBodyStream = Stream<v1::BodyChunk>;
    type ExportStream = Stream<v1::ExportChunk>;

    async fn list_exchanges(&self, request: Request<v1::ListExchangesRequest>) -> Reply<v1::ListExchangesResponse> {
        let recording = self.recording(&request, &request.get_ref().session_id).await?;
        let filter = parse_filter(&request.get_ref().filter)?;
        let page = recording.list_exchanges(request.into_inner(), filter).await;
        reply(page.map_err(status)?)
    }

    async fn get_exchange(&self, request: Request<v1::GetExchangeRequest>) -> Reply<Exchange> {
        let recording = self.recording(&request, &request.get_ref().session_id).await?;
        reply(
            recording
                .exchange(request.get_ref().exchange_id)
                .await
                .map_err(status)?,
        )
    }

    async fn list_messages(&self, request: Request<v1::ListMessagesRequest>) -> Reply<v1::ListMessagesResponse> {
        let recording = self.recording(&request, &request.get_ref().session_id).await?;
        reply(recording.list_messages(request.into_inner()).await.map_err(status)?)
    }

    async fn read_body(&self, request: Request<v1::ReadBodyRequest>) -> Reply<v1::BodyChunk> {
        let recording = self.recording(&request, &request.get_ref().session_id).await?;
        reply(recording.read_body(request.into_inner()).await.map_err(status)?)
    }

    async fn stream_body(&self, request: Request<v1::ReadBodyRequest>) -> Reply<Self::StreamBodyStream> {
        let recording = self.recording(&request, &request.get_ref().session_id).await?;
        reply(Box::pin(recording.stream_body(request.into_inner()).map_err(status)))
    }

    async fn get_curl(&self, request: Request<v1::GetExchangeRequest>) -> Reply<v1::Curl> {
        let recording = self.recording(&request, &request.get_ref().session_id).await?;
        let command = recording.curl(request.get_ref().exchange_id).await.map_err(status)?;
        reply(v1::Curl { command })
    }

    async fn export(&self, request: Request<v1::ExportRequest>) -> Reply<Self::ExportStream> {
        let recording = self.recording(&request, &request.get_ref().session_id).await?;
        let filter = parse_filter(&request.get_ref().filter)?;
        reply(Box::pin(recording.export(request.into_inner(), filter).map_err(status)))
    }

    async fn import(&self, request: Request<Streaming<v1::ImportChunk>>) -> Reply<v1::Session> {
        let mut chunks = request.into_inner();
        let first = chunks.message().await?.unwrap_or_default();
        let rest = chunks.map_ok(|chunk| chunk.data).map_err(std::io::Error::other);
        let data = futures::stream::iter([Ok(first.data)]).chain(rest);
        reply(self.registry.import(&first.label, data).await.map_err(status)?)
    }
}
