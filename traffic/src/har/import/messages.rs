//! The WebSocket messages and server-sent events of an entry.

use prost_types::Timestamp;
use proto::model::message::Kind;
use proto::model::{Message, event};
use storage::{Extents, Writer};

use super::{Failure, coding, described, schema};

/// `record.proto` has a larger payload stored like a body.
const INLINE_LIMIT: usize = 64 << 10;
/// In seconds this is the year 5138, so a later time is in milliseconds, as Playwright's are.
const LATEST_IN_SECONDS: f64 = 1e11;

pub(super) fn append(writer: &mut Writer, exchange_id: u64, entry: schema::Entry) -> Result<(), Failure> {
    let frames = entry
        .socket_messages
        .0
        .into_iter()
        .filter_map(|frame| Some((kind(&frame)?, frame)));
    for (kind, item) in frames.chain(entry.stream_events.0.into_iter().map(|item| (Kind::Event, item))) {
        let mut message = Message {
            exchange_id,
            time: item.time.0.map(timestamp),
            kind: kind.into(),
            sent: &*item.direction == "send",
            event_name: item.event_name.0,
            event_id: item.event_id.0,
            ..Message::default()
        };
        let bytes = if kind == Kind::Binary || &*item.encoding == "base64" {
            coding::base64(&item.data.string)?
        } else {
            item.data.string.into_bytes()
        };
        let mut extents = Extents::default();
        if bytes.len() > INLINE_LIMIT || !item.state.is_empty() {
            message.body = Some(described::stated(&item.state, &item.reason, bytes.len() as u64));
            extents.response = Some(writer.put(&bytes)?);
        } else if kind == Kind::Binary {
            message.binary = bytes;
        } else {
            message.text = String::from_utf8_lossy(&bytes).into_owned();
        }
        writer.append(event::Kind::Message(message), extents);
    }
    if let Some(time) = entry.own.and_then(|own| own.closed.time) {
        let close = Message {
            exchange_id,
            time: Some(time),
            kind: Kind::Close.into(),
            ..Message::default()
        };
        writer.append(event::Kind::Message(close), Extents::default());
    }
    Ok(())
}

/// None for pings and pongs, which a session does not record.
fn kind(frame: &schema::Message) -> Option<Kind> {
    match frame.opcode.whole() {
        _ if &*frame.direction == "error" => Some(Kind::Error),
        Some(2) => Some(Kind::Binary),
        Some(8) => Some(Kind::Close),
        Some(9 | 10) => None,
        _ => Some(Kind::Text),
    }
}

fn timestamp(time: f64) -> Timestamp {
    let seconds = if time > LATEST_IN_SECONDS { time / 1e3 } else { time };
    let micros = (seconds.min(LATEST_IN_SECONDS) * 1e6).round() as i64;
    Timestamp {
        seconds: micros / 1_000_000,
        nanos: (micros % 1_000_000) as i32 * 1000,
    }
}
