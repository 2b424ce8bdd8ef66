use proto::model::{Exchange, Side};
use storage::Entry;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Status, Streaming};
use traffic::filter::Filter;
use util::sync::blocking;

use super::error::status;
use super::{Reason, Reply, Services, Stream, bodies, reply, transfer, v1};

const PAGE_SIZE: u32 = 100;
const LARGEST_PAGE: u32 = 10_000;
/// Half of what gRPC clients accept by default.
const PAGE_BYTES: usize = 2 << 20;
/// A command holds the body, and binary bytes take four characters each.
const LARGEST_CURL_BODY: u64 = 900 << 10;

#[tonic::async_trait]
impl v1::exchange_service_server::ExchangeService for Services {
    type StreamBodyStream = Stream<v1::BodyChunk>;
    type ExportStream = Stream<v1::ExportChunk>;

    async fn list_exchanges(&self, request: Request<v1::ListExchangesRequest>) -> Reply<v1::ListExchangesResponse> {
        let store = self.recording(&request, &request.get_ref().session_id).await?.store;
        let request = request.into_inner();
        let filter: Filter = super::error::parse_filter(&request.filter)?;
        let (manifest, from) = (store.manifest(), page_token(&request.page_token)?);
        let cancelled = CancellationToken::new();
        let _cancel_on_leaving = cancelled.clone().drop_guard();
        let scan = move || {
            let entries: Box<dyn Iterator<Item = _>> = match request.newest_first {
                true => Box::new(store.exchanges_in(0..=from.unwrap_or(u64::MAX)).rev()),
                false => Box::new(store.exchanges(from.unwrap_or(0))),
            };
            let matching = filter.select(entries.take_while(|_| !cancelled.is_cancelled()), &store);
            let exchange = |entry: Entry| {
                if request.brief {
                    Ok(entry.exchange().cloned().unwrap_or_default())
                } else {
                    entry.into_exchange()
                }
            };
            page(matching.map(|entry| exchange(entry?)), request.page_size, |exchange| {
                exchange.id
            })
        };
        let (exchanges, next_page_token) = blocking(scan).await.map_err(status)?;
        reply(v1::ListExchangesResponse {
            exchanges,
            next_page_token,
            session_id: manifest.id,
            sequence: manifest.progress.last_sequence,
        })
    }

    async fn get_exchange(&self, request: Request<v1::GetExchangeRequest>) -> Reply<Exchange> {
        let store = self.recording(&request, &request.get_ref().session_id).await?.store;
        reply(
            store
                .exchange(request.get_ref().exchange_id)
                .and_then(Entry::into_exchange)
                .map_err(status)?,
        )
    }

    async fn list_messages(&self, request: Request<v1::ListMessagesRequest>) -> Reply<v1::ListMessagesResponse> {
        let store = self.recording(&request, &request.get_ref().session_id).await?.store;
        let v1::ListMessagesRequest {
            exchange_id,
            page_size,
            page_token: token,
            ..
        } = request.into_inner();
        let from = page_token(&token)?.unwrap_or(0);
        let scan = move || {
            store.exchange(exchange_id)?;
            page(
                store.messages(exchange_id, from).map(|entry| entry?.into_event()),
                page_size,
                |event| event.sequence,
            )
        };
        let (events, next_page_token) = blocking(scan).await.map_err(status)?;
        reply(v1::ListMessagesResponse {
            events,
            next_page_token,
        })
    }

    async fn read_body(&self, request: Request<v1::ReadBodyRequest>) -> Reply<v1::BodyChunk> {
        let store = self.recording(&request, &request.get_ref().session_id).await?.store;
        reply(bodies::read(&store, request.get_ref())?)
    }

    async fn stream_body(&self, request: Request<v1::ReadBodyRequest>) -> Reply<Self::StreamBodyStream> {
        let recording = self.recording(&request, &request.get_ref().session_id).await?;
        reply(bodies::stream(recording, request.into_inner()))
    }

    async fn get_curl(&self, request: Request<v1::GetExchangeRequest>) -> Reply<v1::Curl> {
        let store = self.recording(&request, &request.get_ref().session_id).await?.store;
        let entry = store.exchange(request.get_ref().exchange_id).map_err(status)?;
        let body = store.body(&entry, Side::Request).map_err(status)?;
        if body.size() > LARGEST_CURL_BODY {
            return Err(Reason::OutOfRange
                .with("the request's body is over 900 KiB, too large for a command: read it as a body"));
        }
        let body = body.read_range(0, body.size()).map_err(status)?;
        reply(v1::Curl {
            command: traffic::curl::command(&entry.into_exchange().map_err(status)?, &body),
        })
    }

    async fn export(&self, request: Request<v1::ExportRequest>) -> Reply<Self::ExportStream> {
        let store = self.recording(&request, &request.get_ref().session_id).await?.store;
        reply(transfer::export(
            store,
            super::error::parse_filter(&request.get_ref().filter)?,
            request.into_inner(),
        ))
    }

    async fn import(&self, request: Request<Streaming<v1::ImportChunk>>) -> Reply<v1::Session> {
        reply(self.describe(transfer::import(self.registry.catalog().clone(), request.into_inner()).await?))
    }
}

fn page_token(token: &str) -> Result<Option<u64>, Status> {
    let parsed = (!token.is_empty()).then(|| token.parse()).transpose();
    parsed.map_err(|_| Reason::BadArgument.with("page_token is not one that a page gave"))
}

/// One page, and as the next one's token the position of its first item.
fn page<T: prost::Message>(
    items: impl Iterator<Item = storage::Result<T>>,
    size: u32,
    position: impl Fn(&T) -> u64,
) -> storage::Result<(Vec<T>, String)> {
    let size = if size == 0 { PAGE_SIZE } else { size.min(LARGEST_PAGE) } as usize;
    let (mut page, mut bytes) = (Vec::new(), 0);
    for item in items {
        let item = item?;
        bytes += item.encoded_len();
        if page.len() == size || bytes > PAGE_BYTES && !page.is_empty() {
            return Ok((page, position(&item).to_string()));
        }
        page.push(item);
    }
    Ok((page, String::new()))
}
