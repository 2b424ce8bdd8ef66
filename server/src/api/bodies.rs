//! Reading a body by range, and following one that grows.

use engine::Recording;
use proto::model::body::State;
use proto::model::{Body, Side};
use storage::{BodyReader, Store};
use tonic::Status;

use super::error::status;
use super::{Reason, Stream, v1};

const LARGEST_READ: u64 = 2 << 20;
const STREAM_CHUNK: u64 = 256 << 10;

/// A body as it stands at one moment.
struct View {
    reader: BodyReader,
    body: Option<Body>,
    in_flight: bool,
}

impl View {
    fn open(store: &Store, request: &v1::ReadBodyRequest) -> Result<Self, Status> {
        let side = if request.request { Side::Request } else { Side::Response };
        let entry = match request.message_sequence {
            0 => store.exchange(request.exchange_id).map_err(status)?,
            sequence => {
                let next = store
                    .messages(request.exchange_id, sequence)
                    .next()
                    .transpose()
                    .map_err(status)?;
                let found = next.filter(|entry| {
                    entry.event().sequence == sequence && entry.message().is_some_and(|m| m.body.is_some())
                });
                found.ok_or_else(|| {
                    Reason::NoExchange.with(format!("the exchange has no message {sequence} with a body"))
                })?
            }
        };
        let reader = store.body(&entry, side).map_err(status)?;
        let body = entry
            .exchange()
            .and_then(|exchange| exchange.body(side))
            .or(entry.message().and_then(|message| message.body.as_ref()));
        let body = body.map(|body| Body {
            size: reader.size(),
            ..body.clone()
        });
        Ok(Self {
            reader,
            body,
            in_flight: entry.exchange().is_some_and(|exchange| exchange.in_flight),
        })
    }

    fn chunk(&self, offset: u64, length: u64) -> Result<v1::BodyChunk, Status> {
        if offset > self.reader.size() && !self.in_flight {
            return Err(Reason::OutOfRange.with(format!(
                "the range starts at {offset}, but the body has {} bytes",
                self.reader.size()
            )));
        }
        let data = self.reader.read_range(offset, length).map_err(status)?.into();
        Ok(v1::BodyChunk {
            data,
            offset,
            body: self.body.clone(),
        })
    }
}

pub fn read(store: &Store, request: &v1::ReadBodyRequest) -> Result<v1::BodyChunk, Status> {
    let length = if request.length == 0 {
        LARGEST_READ
    } else {
        request.length.min(LARGEST_READ)
    };
    View::open(store, request)?.chunk(request.offset, length)
}

pub fn stream(mut recording: Recording, request: v1::ReadBodyRequest) -> Stream<v1::BodyChunk> {
    let end = if request.length == 0 {
        u64::MAX
    } else {
        request.offset.saturating_add(request.length)
    };
    Box::pin(async_stream::try_stream! {
        let (mut offset, mut more_may_come) = (request.offset, request.follow);
        let mut said = None;
        loop {
            let view = View::open(&recording.store, &request)?;
            let is_last = !(view.in_flight && more_may_come);
            if offset > view.reader.size().max(request.offset) {
                Err(Reason::BodyReplaced.with("the body turned out shorter than what had been streamed"))?;
            }
            // The last chunk, even if it is empty, tells how the body ended.
            let state = Some(view.body.as_ref().map_or(State::Unspecified, Body::state));
            while offset < view.reader.size().min(end) || said != state && (is_last || said.is_none()) {
                let chunk = view.chunk(offset, STREAM_CHUNK.min(end - offset))?;
                (offset, said) = (offset + chunk.data.len() as u64, state);
                yield chunk;
            }
            if is_last || offset >= end {
                break;
            }
            more_may_come = recording.changed().await.map_err(status)?;
        }
    })
}
