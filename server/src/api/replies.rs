//! Keeps every reply within what its caller can take. See reply.proto.
//!
//! This works on encoded messages, so it holds for every method, present or future.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::middleware::Next;
use http::HeaderMap;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use proto::MAX_REPLY_BYTES_KEY;
use tonic::{Code, Request, Status};
use util::sync::Lock;

use super::{Grant, Reason, Reply, Services, Stream, reply, v1};

/// What a gRPC client takes unless it is told otherwise.
const STOCK_LIMIT: usize = 4 << 20;
const PART_BYTES: usize = 1 << 20;
/// Before each message, gRPC has a byte of flags and four of its length.
const PREFIX_BYTES: usize = 5;
const KEPT_FOR: Duration = Duration::from_secs(60);
/// Beyond this, the oldest replies that nobody has fetched are dropped.
const MOST_KEPT_BYTES: usize = 256 << 20;

/// The largest message that a caller takes. A request without this extension has no limit.
#[derive(Clone, Copy)]
pub(crate) struct ReplyLimit(usize);

impl ReplyLimit {
    pub(crate) fn of_grpc_call(headers: &HeaderMap) -> Self {
        let stated = headers.get(MAX_REPLY_BYTES_KEY);
        let stated = stated.and_then(|value| value.to_str().ok()?.trim().parse().ok());
        Self(stated.unwrap_or(STOCK_LIMIT).max(STOCK_LIMIT))
    }
}

/// The replies that wait for `ReadReply`, oldest first.
#[derive(Clone, Default)]
pub(super) struct KeptReplies(Arc<Mutex<VecDeque<Kept>>>);

struct Kept {
    id: String,
    grant: Option<Grant>,
    /// Whole messages with their prefixes, starting with the one that was too large.
    messages: Bytes,
    rest: Body,
}

impl KeptReplies {
    /// Returns the id.
    fn keep(&self, grant: Option<Grant>, messages: Bytes, rest: Body) -> String {
        let id = format!("{:032x}", rand::random::<u128>());
        let mut kept = self.0.locked();
        let mut bytes = messages.len() + kept.iter().map(|reply| reply.messages.len()).sum::<usize>();
        while bytes > MOST_KEPT_BYTES
            && let Some(oldest) = kept.pop_front()
        {
            bytes -= oldest.messages.len();
        }
        kept.push_back(Kept {
            id: id.clone(),
            grant,
            messages,
            rest,
        });
        let replies = self.clone();
        let expiring = id.clone();
        tokio::spawn(async move {
            tokio::time::sleep(KEPT_FOR).await;
            replies.take(|reply| reply.id == expiring);
        });
        id
    }

    fn take(&self, is_wanted: impl Fn(&Kept) -> bool) -> Option<Kept> {
        let mut kept = self.0.locked();
        let at = kept.iter().position(is_wanted)?;
        kept.remove(at)
    }
}

/// Ends a response before its first message that is too large, and keeps the rest.
pub(super) async fn hold_to_limit(
    State(replies): State<KeptReplies>,
    request: axum::extract::Request,
    next: Next,
) -> axum::response::Response {
    let limit = request.extensions().get::<ReplyLimit>().copied();
    let grant = request.extensions().get::<Grant>().cloned();
    let response = next.run(request).await;
    let Some(ReplyLimit(limit)) = limit else {
        return response;
    };
    // An error has no body, and its status in the headers must end the stream.
    if http_body::Body::is_end_stream(response.body()) {
        return response;
    }
    response.map(|mut body| {
        Body::new(StreamBody::new(async_stream::stream! {
            while let Some(mut frame) = body.frame().await {
                let data = frame.as_mut().ok().and_then(Frame::data_mut);
                let Some((size, too_large)) = data.and_then(|data| split_off_too_large(data, limit)) else {
                    yield frame;
                    continue;
                };
                yield frame;
                let id = replies.keep(grant, too_large, body);
                let mut trailers = HeaderMap::new();
                let added = large_reply(id, size).add_header(&mut trailers);
                yield added.map(|()| Frame::trailers(trailers)).map_err(axum::Error::new);
                return;
            }
        }))
    })
}

fn large_reply(id: String, size: usize) -> Status {
    let message = format!(
        "the call has succeeded, but its reply has {size} bytes: get it from ReplyService/ReadReply with reply_id {id}, \
         or raise your client's limit and send it as the metadata {MAX_REPLY_BYTES_KEY}"
    );
    let facts = HashMap::from([("reply_id".into(), id), ("bytes".into(), size.to_string())]);
    Reason::LargeReply.with_facts(message, facts)
}

/// tonic puts only whole messages into a frame. Gives the size of the first that is too large, and all from it on.
fn split_off_too_large(frame: &mut Bytes, limit: usize) -> Option<(usize, Bytes)> {
    let mut at = 0;
    while frame.len().saturating_sub(at) > limit {
        let size = size_of_first(&frame[at..])?;
        if size > limit {
            return Some((size, frame.split_off(at)));
        }
        at += PREFIX_BYTES + size;
    }
    None
}

fn size_of_first(messages: &[u8]) -> Option<usize> {
    let length = messages.get(1..PREFIX_BYTES)?.try_into().ok()?;
    Some(u32::from_be_bytes(length) as usize)
}

fn parts(mut messages: Bytes) -> Vec<v1::ReplyPart> {
    let mut parts = Vec::new();
    while let Some(size) = size_of_first(&messages) {
        let mut message = messages.split_to(PREFIX_BYTES + size).split_off(PREFIX_BYTES);
        while message.len() > PART_BYTES {
            parts.push(v1::ReplyPart {
                data: message.split_to(PART_BYTES),
                ends_message: false,
            });
        }
        parts.push(v1::ReplyPart {
            data: message,
            ends_message: true,
        });
    }
    parts
}

#[tonic::async_trait]
impl v1::reply_service_server::ReplyService for Services {
    type ReadReplyStream = Stream<v1::ReplyPart>;

    async fn read_reply(&self, request: Request<v1::ReadReplyRequest>) -> Reply<Self::ReadReplyStream> {
        let grant = Grant::of(&request)?;
        let id = &request.get_ref().reply_id;
        let kept = self
            .replies
            .take(|kept| kept.id == *id && kept.grant.as_ref() == Some(grant));
        let Some(Kept { messages, mut rest, .. }) = kept else {
            return Err(Reason::NoReply.with("there is no such reply: each can be read once, within a minute"));
        };
        reply(Box::pin(async_stream::try_stream! {
            for part in parts(messages) {
                yield part;
            }
            while let Some(frame) = rest.frame().await {
                let frame = frame.map_err(|error| Reason::TransferFailed.with(error))?;
                let end = frame.trailers_ref().and_then(Status::from_header_map);
                if let Some(failure) = end.filter(|status| status.code() != Code::Ok) {
                    Err(failure)?;
                }
                for part in parts(frame.into_data().unwrap_or_default()) {
                    yield part;
                }
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn framed(sizes: &[usize]) -> Bytes {
        let message = |size: &usize| [&[0][..], &(*size as u32).to_be_bytes(), &vec![7; *size]].concat();
        sizes.iter().flat_map(message).collect()
    }

    #[test]
    fn a_frame_is_split_before_the_first_message_over_the_limit() {
        assert_eq!(split_off_too_large(&mut framed(&[100, 0, 100]), 100), None);
        let mut frame = framed(&[100, 0, 101, 3]);
        assert_eq!(split_off_too_large(&mut frame, 100), Some((101, framed(&[101, 3]))));
        assert_eq!(frame, framed(&[100, 0]));
    }

    #[test]
    fn each_message_ends_once() {
        let parts = parts(framed(&[PART_BYTES + 1, 0, PART_BYTES]));
        let shapes: Vec<_> = parts.iter().map(|part| (part.data.len(), part.ends_message)).collect();
        assert_eq!(shapes, [(PART_BYTES, false), (1, true), (0, true), (PART_BYTES, true)]);
    }
}
