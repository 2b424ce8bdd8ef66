//! The event log's file: records of `length (u32), CRC-32 (u32), protobuf`, little-endian.

use std::fs::File;
use std::io;

use bytes::{Buf, Bytes};
use platform::files::FileExt;
use prost::Message as _;
use proto::model::{Event, Exchange, Header, Initiator, Message, Side, Tls, event};

use crate::{Error, Extent, Result};

pub(crate) const FILE: &str = "events.log";
const PREFIX: usize = 8;
/// Large enough to make sequential reading cheap, small enough for hundreds of cursors.
const READ_AHEAD: usize = 64 << 10;

/// Where the bodies of an event are. A message's payload counts as its response.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Extents {
    #[prost(message, optional, tag = "1")]
    pub request: Option<Extent>,
    #[prost(message, optional, tag = "2")]
    pub response: Option<Extent>,
}

impl Extents {
    pub fn side(&mut self, side: Side) -> &mut Option<Extent> {
        match side {
            Side::Request => &mut self.request,
            Side::Response => &mut self.response,
        }
    }
}

/// One record of the log.
///
/// An exchange's header entries, TLS details and initiator are decoded only on demand: they are
/// most of its cost, and most scans do not look at them.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Entry {
    #[prost(message, required, tag = "1")]
    event: Event,
    #[prost(message, required, tag = "2")]
    extents: Extents,
    #[prost(bytes = "bytes", tag = "3")]
    details: Bytes,
}

#[derive(prost::Message)]
struct Details {
    #[prost(message, repeated, tag = "1")]
    request_headers: Vec<Header>,
    #[prost(message, repeated, tag = "2")]
    response_headers: Vec<Header>,
    #[prost(message, optional, tag = "3")]
    tls: Option<Tls>,
    #[prost(message, optional, tag = "4")]
    initiator: Option<Initiator>,
}

impl Details {
    fn swap(&mut self, exchange: &mut Exchange) {
        let lists = [&mut self.request_headers, &mut self.response_headers];
        for (side, list) in Side::BOTH.into_iter().zip(lists) {
            if let Some(headers) = exchange.headers_mut(side) {
                std::mem::swap(&mut headers.entries, list);
            }
        }
        if let Some(connection) = &mut exchange.connection {
            std::mem::swap(&mut connection.tls, &mut self.tls);
        }
        std::mem::swap(&mut exchange.initiator, &mut self.initiator);
    }
}

impl Entry {
    pub(crate) fn new(mut event: Event, extents: Extents) -> Self {
        let mut details = Details::default();
        if let Some(exchange) = event.exchange_mut() {
            details.swap(exchange);
        }
        Self {
            event,
            extents,
            details: details.encode_to_vec().into(),
        }
    }

    /// The event, without the parts of an exchange that `load_details` adds.
    pub fn event(&self) -> &Event {
        &self.event
    }

    pub fn exchange(&self) -> Option<&Exchange> {
        self.event.exchange()
    }

    pub fn message(&self) -> Option<&Message> {
        match &self.event.kind {
            Some(event::Kind::Message(message)) => Some(message),
            _ => None,
        }
    }

    pub fn extents(&self) -> Extents {
        self.extents
    }

    /// The encoded details. Each header's name and value is in there unchanged, so they can be searched undecoded.
    pub fn raw_details(&self) -> &[u8] {
        &self.details
    }

    pub fn load_details(&mut self) -> Result<()> {
        let details = std::mem::take(&mut self.details);
        if let Some(exchange) = self.event.exchange_mut().filter(|_| !details.is_empty()) {
            Details::decode(details)?.swap(exchange);
        }
        Ok(())
    }

    pub fn into_event(mut self) -> Result<Event> {
        self.load_details()?;
        Ok(self.event)
    }

    pub fn into_exchange(self) -> Result<Exchange> {
        match self.into_event()?.kind {
            Some(event::Kind::Pending(x) | event::Kind::Completed(x) | event::Kind::Amended(x)) => Ok(x),
            _ => Err(Error::Damaged("the index names an event that is no exchange".into())),
        }
    }

    pub(crate) fn frame(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend([0; PREFIX]);
        self.encode(out).expect("a Vec grows as needed");
        let (prefix, payload) = out[start..].split_at_mut(PREFIX);
        prefix[..4].copy_from_slice(&(payload.len() as u32).to_le_bytes());
        prefix[4..].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
    }

    fn unframe(mut record: Bytes) -> Result<Self> {
        record.advance(4);
        if record.get_u32_le() != crc32fast::hash(&record) || record.is_empty() {
            return Err(Error::Damaged("a record of the log fails its checksum".into()));
        }
        Ok(Self::decode(record)?)
    }
}

/// Where a record is in the log, prefix included.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RecordSpan {
    pub offset: u64,
    pub len: u32,
}

impl RecordSpan {
    pub(crate) fn read(self, log: &File) -> Result<Entry> {
        Entry::unframe(read_at(log, self.offset, self.len as usize)?)
    }
}

/// Reads records that mostly lie near each other, in whichever order, with few system calls.
#[derive(Default)]
pub(crate) struct Window {
    offset: u64,
    bytes: Bytes,
}

impl Window {
    /// `end` is a length that the log is known to have.
    pub(crate) fn read(&mut self, log: &File, span: RecordSpan, end: u64) -> Result<Entry> {
        let span_end = span.offset + u64::from(span.len);
        if span.offset < self.offset || span_end > self.offset + self.bytes.len() as u64 {
            let offset = span.offset.saturating_sub(READ_AHEAD as u64 / 4);
            let window_end = end.min(span.offset + READ_AHEAD as u64).max(span_end);
            *self = Self {
                offset,
                bytes: read_at(log, offset, (window_end - offset) as usize)?,
            };
        }
        Entry::unframe(
            self.bytes
                .slice((span.offset - self.offset) as usize..(span_end - self.offset) as usize),
        )
    }
}

/// A position in the log. It holds no more than one read's worth of it.
#[derive(Debug, Default)]
pub(crate) struct Cursor {
    offset: u64,
    ahead: Bytes,
}

impl Cursor {
    pub(crate) fn at(offset: u64) -> Self {
        Self {
            offset,
            ahead: Bytes::new(),
        }
    }

    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    /// The next record that lies wholly before `end`.
    pub(crate) fn next(&mut self, log: &File, end: u64) -> Result<Option<(RecordSpan, Entry)>> {
        if !self.fill(log, PREFIX, end)? {
            return Ok(None);
        }
        let len = PREFIX + (&self.ahead[..]).get_u32_le() as usize;
        if !self.fill(log, len, end)? {
            return Ok(None);
        }
        let entry = Entry::unframe(self.ahead.slice(..len))?;
        let span = RecordSpan {
            offset: self.offset,
            len: len as u32,
        };
        self.ahead.advance(len);
        self.offset += len as u64;
        Ok(Some((span, entry)))
    }

    fn fill(&mut self, log: &File, wanted: usize, end: u64) -> Result<bool> {
        let left = end.saturating_sub(self.offset) as usize;
        if self.ahead.len() < wanted && wanted <= left {
            self.ahead = read_at(log, self.offset, wanted.max(READ_AHEAD).min(left))?;
        }
        Ok(self.ahead.len() >= wanted)
    }
}

fn read_at(log: &File, offset: u64, len: usize) -> Result<Bytes> {
    let mut buffer = vec![0; len];
    log.read_exact_at(&mut buffer, offset)
        .map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => Error::Damaged("the log is cut off".into()),
            _ => Error::Io {
                path: FILE.into(),
                cause,
            },
        })?;
    Ok(buffer.into())
}
