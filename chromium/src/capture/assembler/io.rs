//! What goes into the assembler, and what comes out.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use proto::model::{Body, Exchange, Requester, Side};
use storage::Extent;

use crate::capture::gaps::Gap;
use crate::capture::protocol::{
    DataReceived, Download, ExtraInfo, LoadingEnded, RequestWillBeSent, ResponseReceived, Ticks,
};
use crate::cdp::SessionId;

/// A NetLog source, and a number that grows with each of its hops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WireKey(pub(super) u64, pub(super) u64);

impl WireKey {
    pub fn same_request(self, other: Self) -> bool {
        self.0 == other.0
    }
}

/// The target that an event came from.
#[derive(Clone, Debug, Default)]
pub struct EventOrigin {
    pub session: SessionId,
    pub requester: Requester,
}

#[derive(Clone, Debug)]
#[expect(
    clippy::large_enum_variant,
    reason = "each is consumed at once, so a box would only add an allocation"
)]
pub enum Input {
    Request(RequestWillBeSent, EventOrigin),
    RequestExtra(ExtraInfo, EventOrigin),
    Response(ResponseReceived, EventOrigin),
    ResponseExtra(ExtraInfo),
    ServedFromMemory {
        request_id: String,
    },
    Data(DataReceived),
    /// A socket or an event stream had a message, but has no exchange to hold it.
    StrayMessage {
        request_id: String,
    },
    Ended(LoadingEnded),
    DownloadBegan(Download, EventOrigin),
    DownloadEnded(Download),
    Answer {
        request_id: String,
        source: BodySource,
        answer: Answer,
    },
}

/// The requests whose end will not be reported, because whoever made them has gone.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    Target(&'a SessionId),
    Frame(&'a str),
    Page(&'a str),
    /// A frame has a new document. `whole` is its target, if it is that target's top frame.
    Document {
        frame_id: &'a str,
        new_loader_id: &'a str,
        whole: Option<&'a SessionId>,
    },
}

/// Where a copy of a body may be had.
#[derive(Clone, Debug, PartialEq)]
pub enum BodySource {
    /// The network service's durable message of that request id: the exact bytes, once all are in.
    Network(String),
    /// The renderer's copy of a finished response, in which text has been decoded.
    Renderer,
    /// The renderer's raw bytes so far. From then on, `Input::Data` brings the rest.
    Stream,
    DownloadedFile(PathBuf),
    /// What a rule answered with, or the server's body that a rule read before it replaced the response.
    Rule,
    /// The renderer's copy of the request's body.
    PostData,
    /// A request's body that came with the request.
    Inline(Vec<u8>),
    /// A request's body, rebuilt from the form that sent it.
    Form(FormPost),
}

/// A navigation whose body is a form with a file in it.
#[derive(Clone, Debug, PartialEq)]
pub struct FormPost {
    pub url: String,
    pub frame_id: String,
    pub boundary: String,
    pub started: Ticks,
}

impl BodySource {
    pub fn side(&self) -> Side {
        if matches!(self, Self::PostData | Self::Inline(_) | Self::Form(_)) {
            Side::Request
        } else {
            Side::Response
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Stored(Stored),
    /// For `BodySource::Stream`.
    Buffered(Vec<u8>),
    Missing,
    /// That place has no bodies at all, for this reason.
    Closed(&'static str),
    /// The body is not to be had from any place, for this reason.
    Withheld(String),
}

/// A copy of a body that has been put in the store.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    pub extent: Extent,
    /// Why the extent holds only the start of the copy, if it does.
    pub shortfall: Option<String>,
    /// Whether the browser gave it as text rather than as bytes.
    pub is_text: bool,
}

/// Where the bytes of a completed exchange's body are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Content {
    #[default]
    Nowhere,
    At(Extent),
    /// In what `Output::Grow` has written.
    Grown,
    /// In what `Output::Logged` has given for that hop.
    Logged(WireKey),
}

impl Stored {
    /// Describes the stored part of a copy that would otherwise be `body`.
    pub fn describe(&self, body: Body) -> (Body, Content) {
        let body = self
            .shortfall
            .as_ref()
            .map_or(body, |reason| Body::cut(self.extent.len, reason));
        (
            body,
            if self.extent.len == 0 {
                Content::Nowhere
            } else {
                Content::At(self.extent)
            },
        )
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finished {
    /// Empty if only NetLog saw it.
    pub request_id: String,
    pub exchange: Exchange,
    pub request: Content,
    pub response: Content,
}

#[derive(Debug, PartialEq)]
pub enum Output {
    Pending(Exchange),
    Completed(Finished),
    Amended(Finished),
    Gap(Gap),
    /// To be answered by an `Input::Answer`.
    Query(Query),
    Grow {
        exchange_id: u64,
        bytes: Vec<u8>,
    },
    /// The next piece of NetLog's copy of a body. It is of no use once `Assembler::holds` is false.
    Logged {
        key: WireKey,
        side: Side,
        bytes: Vec<u8>,
    },
}

#[derive(Debug, PartialEq)]
pub struct Query {
    pub request_id: String,
    pub exchange_id: u64,
    pub session: SessionId,
    pub source: BodySource,
}

/// A request that is in flight, and is not an event stream or a response that its page leaves unread.
#[derive(Debug)]
pub struct OpenRequest {
    pub request_id: String,
    pub url: String,
    pub since: Instant,
    pub phase: Phase,
    pub is_document: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Unanswered,
    /// Its body is arriving, and will end.
    Receiving,
    /// Its body has no stated length and has stayed open, so it may be a slow reply or a stream.
    Open {
        last_data: Instant,
    },
}

/// The time, and a note of the earliest moment that someone waits for.
pub(super) struct Clock {
    pub now: Instant,
    /// Everything that the browser knew at this moment has been heard.
    pub settled: Instant,
    pub stopped: Option<Instant>,
    pub deadline: Option<Instant>,
}

impl Clock {
    /// Whether the browser has had `timeout` since `since`, and all that it said meanwhile is in.
    pub(super) fn waited(&mut self, since: Instant, timeout: Duration) -> bool {
        let until = since + timeout;
        if until > self.settled {
            self.deadline = Some(self.deadline.map_or(until, |deadline| deadline.min(until)));
        }
        until <= self.settled
    }
}
