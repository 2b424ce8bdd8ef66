//! Reading a body by range, and following one that grows.

use futures::Stream;
use proto::model::body::State;
use proto::model::{Body, Side};
use proto::v1;
use storage::{BodyReader, Entry, Store, short_read};

use super::{Recording, RecordingError};
use crate::Error;

const LARGEST_READ: u64 = 2 << 20;
const STREAM_CHUNK: u64 = 256 << 10;

impl Recording {
    pub async fn read_body(&self, request: v1::ReadBodyRequest) -> Result<v1::BodyChunk, Error> {
        let length = match request.length {
            0 => LARGEST_READ,
            length => length.min(LARGEST_READ),
        };
        let store = self.store.clone();
        short_read(move || View::open(&store, &request)?.chunk(request.offset, length)).await
    }

    /// A chunk is read only when the caller asks for it.
    pub fn stream_body(
        &self,
        request: v1::ReadBodyRequest,
    ) -> impl Stream<Item = Result<v1::BodyChunk, Error>> + use<> {
        let store = self.store.clone();
        let end = match request.length {
            0 => u64::MAX,
            length => request.offset.saturating_add(length),
        };
        async_stream::try_stream! {
            let mut changes = store.changes();
            let mut offset = request.offset;
            let mut more_may_come = request.follow;
            let mut sent_state = None;
            loop {
                let view = View::open_off_thread(store.clone(), request.clone()).await?;
                let size = view.reader.size();
                if offset > size.max(request.offset) {
                    Err(RecordingError::BodyReplaced)?;
                }
                let is_last = !(view.in_flight && more_may_come);
                let state = Some(view.body.as_ref().map_or(State::Unspecified, Body::state));
                // There is always a first chunk, and the last one tells how the body ended. Either may be empty.
                let mut owes_chunk = sent_state.is_none() || is_last && sent_state != state;
                while owes_chunk || offset < size.min(end) {
                    let view = view.clone();
                    let chunk = short_read(move || view.chunk(offset, STREAM_CHUNK.min(end - offset))).await?;
                    offset += chunk.data.len() as u64;
                    sent_state = state;
                    owes_chunk = false;
                    yield chunk;
                }
                if is_last || offset >= end {
                    break;
                }
                more_may_come = changes.wait().await?;
            }
        }
    }
}

/// A body as it stands at one moment.
#[derive(Clone)]
struct View {
    reader: BodyReader,
    body: Option<Body>,
    in_flight: bool,
}

impl View {
    async fn open_off_thread(store: Store, request: v1::ReadBodyRequest) -> Result<Self, Error> {
        short_read(move || Self::open(&store, &request)).await
    }

    fn open(store: &Store, request: &v1::ReadBodyRequest) -> Result<Self, Error> {
        let side = if request.request { Side::Request } else { Side::Response };
        let entry = match request.message_sequence {
            0 => store.exchange(request.exchange_id)?,
            sequence => message_with_body(store, request.exchange_id, sequence)?,
        };
        let reader = store.body(&entry, side)?;
        let body = match entry.message() {
            Some(message) => message.body.as_ref(),
            None => entry.exchange().and_then(|exchange| exchange.body(side)),
        };
        Ok(Self {
            body: body.map(|body| Body {
                size: reader.size(),
                ..body.clone()
            }),
            reader,
            in_flight: entry.exchange().is_some_and(|exchange| exchange.in_flight),
        })
    }

    fn chunk(&self, offset: u64, length: u64) -> Result<v1::BodyChunk, Error> {
        let size = self.reader.size();
        if offset > size && !self.in_flight {
            return Err(RecordingError::BeyondBody { offset, size }.into());
        }
        Ok(v1::BodyChunk {
            data: self.reader.read_range(offset, length)?.into(),
            offset,
            body: self.body.clone(),
        })
    }
}

fn message_with_body(store: &Store, exchange_id: u64, sequence: u64) -> Result<Entry, Error> {
    if let Some(entry) = store.messages(exchange_id, sequence).next().transpose()?
        && entry.event().sequence == sequence
        && entry.message().is_some_and(|message| message.body.is_some())
    {
        return Ok(entry);
    }
    Err(RecordingError::NoMessage(sequence).into())
}
