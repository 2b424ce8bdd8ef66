//! A body or an export as a file, for a browser: a form posts the token and the request.
//!
//! What a page served is never given its own type here, so it can never run as the daemon's origin.

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, TryStreamExt};
use http::header::{
    AUTHORIZATION, CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use proto::v1::exchange_service_client::ExchangeServiceClient;
use proto::{Channel, Reason, dynamic, v1};
use tonic::Status;
use tower::ServiceExt;

use super::gateway::{credentials, failure};

const LARGEST_FORM: usize = 64 << 10;

pub(super) async fn handle(State(channel): State<Channel>, request: Request) -> Response {
    download(channel, request)
        .await
        .unwrap_or_else(|status| failure(&status))
}

async fn download(channel: Channel, request: Request) -> Result<Response, Status> {
    let mut headers = credentials(&request);
    let is_body = request.uri().path().ends_with("/body");
    let form = axum::body::to_bytes(request.into_body(), LARGEST_FORM)
        .await
        .map_err(|error| Reason::BadArgument.with(error))?;
    let field = |name: &str| {
        url::form_urlencoded::parse(&form)
            .find(|(key, _)| key == name)
            .map(|(_, value)| value)
            .unwrap_or_default()
    };
    headers.extend(
        format!("Bearer {}", field("token"))
            .parse()
            .ok()
            .map(|bearer| (AUTHORIZATION, bearer)),
    );
    let authorise = move |mut request: http::Request<_>| {
        request.headers_mut().extend(headers.clone());
        request
    };
    let mut service = ExchangeServiceClient::new(Channel::new(channel.map_request(authorise)));
    let (name, mut chunks) = if is_body {
        let request: v1::ReadBodyRequest = dynamic::parse_as(&field("request"))?;
        (
            format!("body-{}.bin", request.exchange_id),
            service
                .stream_body(request)
                .await?
                .into_inner()
                .map_ok(|chunk| chunk.data)
                .boxed(),
        )
    } else {
        let request: v1::ExportRequest = dynamic::parse_as(&field("request"))?;
        let name = if request.format() == v1::export_request::Format::Har {
            "session.har"
        } else {
            "session.jsonl"
        };
        (
            name.to_owned(),
            service
                .export(request)
                .await?
                .into_inner()
                .map_ok(|chunk| chunk.data)
                .boxed(),
        )
    };
    let first = chunks.try_next().await?;
    let headers = [
        (CONTENT_TYPE, "application/octet-stream"),
        (CONTENT_DISPOSITION, &format!("attachment; filename={name}")),
        (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ];
    Ok((
        headers,
        Body::from_stream(futures::stream::iter(first.map(Ok)).chain(chunks)),
    )
        .into_response())
}
