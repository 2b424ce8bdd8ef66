//! Every method as JSON over HTTP: POST to `/Service/Method`. A stream is a line for each message.

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use http::StatusCode;
use http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use proto::{Channel, Reason, dynamic, reason_of};
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;
use tonic::metadata::MetadataMap;
use tonic::{Code, Status};

use super::deadline::Deadline;
use crate::api::LARGEST_RULES;

/// Holds gRPC's largest message, 4 MiB, as base64.
const LARGEST_REQUEST: usize = 6 << 20;
/// Lines that are ready together are sent as one write, until it is this large.
const BURST_BYTES: usize = 64 << 10;

pub(super) async fn handle(channel: Channel, request: Request) -> Response {
    let answer = match Deadline::of_caller(&request) {
        Some(Deadline { at, status }) => tokio::time::timeout_at(at, call(channel, request))
            .await
            .unwrap_or(Err(status)),
        None => call(channel, request).await,
    };
    answer.unwrap_or_else(|status| failure(&status))
}

async fn call(channel: Channel, request: Request) -> Result<Response, Status> {
    let method = dynamic::method(request.uri().path())?;
    if request.method() != http::Method::POST {
        return Err(Reason::BadArgument.with("a method is called with POST"));
    }
    let headers = credentials(&request);
    let has_state = ["SetState", "CreateSession"].contains(&method.name());
    let largest = if has_state { LARGEST_RULES } else { LARGEST_REQUEST };
    let unreadable = move |error: &dyn std::fmt::Display| {
        Reason::BadArgument.with(format!(
            "cannot read the request ({} MiB at most): {error}",
            largest >> 20
        ))
    };
    let body = request.into_body();
    let requests = if method.is_client_streaming() {
        let bytes = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
        FramedRead::new(bytes, LinesCodec::new_with_max_length(LARGEST_REQUEST))
            .map_err(move |error| unreadable(&error))
            .boxed()
    } else {
        let whole = async move {
            let bytes = axum::body::to_bytes(body, largest)
                .await
                .map_err(|error| unreadable(&error))?;
            String::from_utf8(bytes.into()).map_err(|error| unreadable(&error))
        };
        futures::stream::once(whole).boxed()
    };
    let mut responses = dynamic::call(channel, &method, MetadataMap::from_headers(headers), requests).await?;
    // Waiting for the first message lets an error that comes before it have its HTTP status.
    let first = responses.try_next().await?;
    if !method.is_server_streaming() {
        return Ok(respond(
            StatusCode::OK,
            "application/json",
            (first.unwrap_or_default() + "\n").into(),
        ));
    }
    let lines = futures::stream::iter(first.map(Ok))
        .chain(responses)
        .map(|line| line.unwrap_or_else(|status| error_json(&status)) + "\n");
    let body = Body::from_stream(bursts(lines).map(Ok::<_, Infallible>));
    Ok(respond(StatusCode::OK, "application/x-ndjson", body))
}

fn bursts(lines: impl Stream<Item = String>) -> impl Stream<Item = String> {
    async_stream::stream! {
        let mut lines = std::pin::pin!(lines.fuse());
        while let Some(mut burst) = lines.next().await {
            while burst.len() < BURST_BYTES {
                let Some(Some(line)) = lines.next().now_or_never() else { break };
                burst += &line;
            }
            yield burst;
        }
    }
}

/// The headers by which the guard judges a call.
pub(super) fn credentials(request: &Request) -> http::HeaderMap {
    let mut headers = http::HeaderMap::new();
    headers.extend(super::guard::host(request).parse().ok().map(|host| (HOST, host)));
    for name in [AUTHORIZATION, ORIGIN, http::HeaderName::from_static("grpc-timeout")] {
        headers.extend(request.headers().get(&name).map(|value| (name, value.clone())));
    }
    headers
}

pub(super) fn failure(status: &Status) -> Response {
    let code = match status.code() {
        Code::InvalidArgument | Code::FailedPrecondition | Code::OutOfRange => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound | Code::Unimplemented => StatusCode::NOT_FOUND,
        Code::Aborted | Code::AlreadyExists => StatusCode::CONFLICT,
        Code::ResourceExhausted => StatusCode::INSUFFICIENT_STORAGE,
        Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    respond(code, "application/json", (error_json(status) + "\n").into())
}

fn error_json(status: &Status) -> String {
    let error = serde_json::json!({ "code": proto::code_name(status.code()), "reason": reason_of(status), "message": status.message() });
    serde_json::json!({ "error": error }).to_string()
}

fn respond(status: StatusCode, content_type: &'static str, body: Body) -> Response {
    (
        status,
        [
            (CONTENT_TYPE, content_type),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-store"),
        ],
        body,
    )
        .into_response()
}
