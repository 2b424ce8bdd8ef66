//! When a call must end: at its caller's deadline, or when its token runs out.

use std::time::{Duration, SystemTime};

use http::{HeaderMap, Request};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use proto::Reason;
use tokio::time::{Instant, timeout_at};
use tonic::Status;
use tonic::body::Body;

use crate::api::{Grant, parse_grpc_timeout};

pub(super) struct Deadline {
    pub at: Instant,
    /// What the call ends with.
    pub status: Status,
}

#[derive(Clone)]
struct Arrival(Instant);

/// tonic enforces `grpc-timeout` too, but it ends the call as cancelled, and in gRPC even for a client of JSON.
/// Our deadline must come first, so the arrival is dated a little earlier than tonic's.
pub(super) fn note_arrival<B>(mut request: Request<B>) -> Request<B> {
    let arrival = Instant::now() - Duration::from_millis(2);
    request.extensions_mut().insert(Arrival(arrival));
    request
}

impl Deadline {
    /// The deadline that the caller has set.
    pub(super) fn of_caller<B>(request: &Request<B>) -> Option<Self> {
        let timeout = parse_grpc_timeout(request.headers().get("grpc-timeout")?.to_str().ok()?)?;
        let arrival = request.extensions().get::<Arrival>();
        let start = arrival.map_or_else(Instant::now, |arrival| arrival.0);
        Some(Self {
            at: start.checked_add(timeout)?,
            status: Reason::DeadlineExceeded.with("the call's deadline has passed"),
        })
    }

    /// The moment at which a read-only token runs out.
    pub(super) fn of_grant(grant: &Grant) -> Option<Self> {
        let Grant::Reader { expires, .. } = grant else {
            return None;
        };
        let left = expires.duration_since(SystemTime::now()).unwrap_or_default();
        Some(Self {
            at: Instant::now().checked_add(left)?,
            status: Reason::BadToken.with("the token has run out"),
        })
    }

    /// Makes a response's stream end at the deadline.
    pub(super) fn cut_off(self, mut body: Body) -> Body {
        let Self { at, status } = self;
        if http_body::Body::is_end_stream(&body) {
            return body;
        }
        Body::new(StreamBody::new(async_stream::stream! {
            // The time is checked first, since a stream that is always ready never times out.
            while Instant::now() < at {
                let Ok(frame) = timeout_at(at, body.frame()).await else { break };
                let Some(frame) = frame else { return };
                let is_last = frame.as_ref().is_ok_and(Frame::is_trailers);
                yield frame;
                if is_last {
                    return;
                }
            }
            let mut trailers = HeaderMap::new();
            yield status.add_header(&mut trailers).map(|()| Frame::trailers(trailers));
        }))
    }
}
