//! The commands that let a paused request go on.

use bytes::Bytes;
use proto::model::Header;
use proto::v1::mock::Failure;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::request::Paused;
use super::{Answer, LARGEST_BODY};
use crate::cdp::{self, Cdp, SessionId};

/// The browser answers a read once it has this much, or the body has ended
/// (content/browser/devtools/devtools_stream_pipe.cc).
const READ_SIZE: usize = 1 << 20;

/// A request that the browser holds until one of these methods lets it go.
pub(super) struct PausedRequest {
    cdp: Cdp,
    session: SessionId,
    request_id: String,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum BodyError {
    #[error("its body is larger than 64 MiB")]
    TooLarge,
    #[error(transparent)]
    Browser(#[from] cdp::Error),
}

impl PausedRequest {
    pub(super) fn new(cdp: &Cdp, paused: &Paused) -> Self {
        Self {
            cdp: cdp.clone(),
            session: paused.session.clone(),
            request_id: paused.request_id.clone(),
        }
    }

    /// Sends it on, with other headers if there are any, and perhaps to be paused again with its response.
    pub(super) fn send(self, headers: Option<Vec<Header>>, pause_response: bool) {
        let mut params = json!({ "interceptResponse": pause_response });
        if let Some(headers) = headers {
            let entry = |header: Header| json!({ "name": header.name, "value": header.value });
            params["headers"] = joined(headers).into_iter().map(entry).collect();
        }
        self.resume("Fetch.continueRequest", params);
    }

    pub(super) fn pass_response(self) {
        self.resume("Fetch.continueRequest", json!({}));
    }

    /// Passes the server's body on under another head. What the browser has parsed of the old head stays in force.
    pub(super) fn pass_response_as(self, status: u32, headers: &[Header]) {
        self.resume("Fetch.continueResponse", head(status, headers));
    }

    pub(super) fn answer(self, answer: Answer) {
        match answer {
            Answer::Fail(failure) => self.resume("Fetch.failRequest", json!({ "errorReason": error_reason(failure) })),
            Answer::Respond { status, headers, body } => {
                let mut params = head(status, &headers);
                params["body"] = base64_simd::STANDARD.encode_to_string(&body).into();
                self.resume("Fetch.fulfillRequest", params);
            }
        }
    }

    /// Reads a paused response's body. After this, the request can only be answered.
    pub(super) async fn take_body(&self) -> Result<Bytes, BodyError> {
        #[derive(Deserialize)]
        struct Taken {
            stream: String,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Piece {
            data: String,
            base64_encoded: bool,
            eof: bool,
        }
        let params = json!({ "requestId": self.request_id });
        let Taken { stream } = self
            .cdp
            .call(&self.session, "Fetch.takeResponseBodyAsStream", params)
            .await?;
        let stream = OpenStream {
            request: self,
            handle: stream,
        };
        let mut body = Vec::new();
        loop {
            let params = json!({ "handle": stream.handle, "size": READ_SIZE });
            let piece: Piece = self.cdp.call(&self.session, "IO.read", params).await?;
            if piece.base64_encoded {
                let decoded = base64_simd::STANDARD.decode_append(&piece.data, &mut body);
                decoded.map_err(|error| cdp::Error::Malformed(error.to_string()))?;
            } else {
                body.extend(piece.data.as_bytes());
            }
            if body.len() as u64 > LARGEST_BODY {
                return Err(BodyError::TooLarge);
            }
            if piece.eof {
                return Ok(body.into());
            }
        }
    }

    /// If the browser refuses the command, the request fails rather than stay paused or go out unchanged.
    fn resume(self, method: &'static str, mut params: Value) {
        params["requestId"] = self.request_id.as_str().into();
        let reply = self.cdp.call::<IgnoredAny>(&self.session, method, params);
        crate::task::spawn(async move {
            let Err(refusal) = reply.await else { return };
            let fail = json!({ "requestId": self.request_id, "errorReason": "Failed" });
            // If this is refused too, the page had given up on the request, which is no fault.
            if self
                .cdp
                .call::<IgnoredAny>(&self.session, "Fetch.failRequest", fail)
                .await
                .is_ok()
            {
                tracing::warn!(%refusal, "a request failed, since the browser refused what a rule made of it");
            }
        });
    }
}

/// Closes a body's stream in the browser, however the reading ends.
struct OpenStream<'a> {
    request: &'a PausedRequest,
    handle: String,
}

impl Drop for OpenStream<'_> {
    fn drop(&mut self) {
        let PausedRequest { cdp, session, .. } = self.request;
        cdp.send(session, "IO.close", json!({ "handle": self.handle }));
    }
}

fn error_reason(failure: Failure) -> &'static str {
    match failure {
        Failure::Unspecified | Failure::Failed => "Failed",
        Failure::Aborted => "Aborted",
        Failure::TimedOut => "TimedOut",
        Failure::AccessDenied => "AccessDenied",
        Failure::ConnectionClosed => "ConnectionClosed",
        Failure::ConnectionReset => "ConnectionReset",
        Failure::ConnectionRefused => "ConnectionRefused",
        Failure::NameNotResolved => "NameNotResolved",
        Failure::InternetDisconnected => "InternetDisconnected",
        Failure::AddressUnreachable => "AddressUnreachable",
        Failure::BlockedByClient => "BlockedByClient",
    }
}

fn head(status: u32, headers: &[Header]) -> Value {
    // The browser refuses a status that it has no phrase for (content/browser/devtools/protocol/fetch_handler.cc).
    let phrase = http::StatusCode::from_u16(status as u16)
        .ok()
        .and_then(|code| code.canonical_reason())
        .unwrap_or("Unknown");
    let lines: Vec<Vec<u8>> = headers.iter().map(line).collect();
    let binary = base64_simd::STANDARD.encode_to_string(lines.join(&0));
    json!({ "responseCode": status, "responsePhrase": phrase, "binaryResponseHeaders": binary })
}

/// Each character of a value stands for one byte. A value from another tool's HAR may be real text, and is sent as UTF-8.
fn line(header: &Header) -> Vec<u8> {
    let bytes: Result<Vec<u8>, _> = header.value.chars().map(u8::try_from).collect();
    let mut value = bytes.unwrap_or_else(|_| header.value.clone().into_bytes());
    // A zero byte would start another header (content/browser/devtools/protocol/fetch_handler.cc).
    value.retain(|byte| *byte != 0);
    [header.name.as_bytes(), b":", &value].concat()
}

/// If a request's header is repeated, the browser keeps only its last value
/// (content/browser/devtools/devtools_url_loader_interceptor.cc).
fn joined(headers: Vec<Header>) -> Vec<Header> {
    let mut joined: Vec<Header> = Vec::new();
    for header in headers {
        match joined.iter_mut().find(|earlier| earlier.is(&header.name)) {
            Some(earlier) => earlier.value += &format!(", {}", header.value),
            None => joined.push(header),
        }
    }
    joined
}
