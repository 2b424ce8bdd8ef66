//! The bytes of a body or a message, with what the HAR says about them.

use std::borrow::Cow;
use std::io::Write;

use proto::model::body::State;
use proto::model::{Body, Exchange, Message, Side, message};
use storage::{BodyReader, Entry, Store};

use super::Error;
use super::json::Json;
use crate::redact::{Format, INSPECTION_LIMIT, Redactor};

/// Small enough to stay in the CPU's cache, and a multiple of 3 so that base64 pieces join up.
pub(super) const PIECE: u64 = 96 << 10;
/// A payload that is too large to load is searched in windows of this size, each of which overlaps the next by a piece.
const WINDOW: u64 = 4 << 20;

pub(super) struct Payload<'a> {
    bytes: Bytes<'a>,
    /// `_state` and `_reason`, unless the payload is complete.
    shortfall: Option<(&'static str, String)>,
}

enum Bytes<'a> {
    Loaded(Cow<'a, [u8]>),
    Stored(BodyReader),
    Absent,
}

impl<'a> Payload<'a> {
    pub(super) fn of_body(store: &Store, entry: &Entry, side: Side) -> storage::Result<Option<Self>> {
        let Some(body) = entry.exchange().and_then(|exchange| exchange.body(side)) else {
            return Ok(None);
        };
        let mut payload = Self::stored(body, store.body(entry, side)?)?;
        if side == Side::Response && entry.exchange().is_some_and(Exchange::is_detour) {
            payload.mark_unread();
        }
        Ok(Some(payload))
    }

    pub(super) fn of_message(store: &Store, entry: &Entry, message: &'a Message) -> storage::Result<Self> {
        if let Some(body) = &message.body {
            return Self::stored(body, store.body(entry, Side::Response)?);
        }
        let bytes = if message.kind() == message::Kind::Binary {
            &message.binary[..]
        } else {
            message.text.as_bytes()
        };
        Ok(Self {
            bytes: Bytes::Loaded(bytes.into()),
            shortfall: None,
        })
    }

    fn stored(body: &Body, reader: BodyReader) -> storage::Result<Self> {
        let shortfall = match body.state() {
            State::Growing => Some(("partial", "it was still arriving".into())),
            State::Partial => Some(("partial", body.reason.clone())),
            State::Transcoded => Some(("transcoded", body.reason.clone())),
            State::Unavailable => Some(("unavailable", body.reason.clone())),
            _ if reader.size() < body.size => Some(("partial", "the store's file was cut off".into())),
            State::Complete | State::Unspecified => None,
        };
        let bytes = match reader.size() {
            _ if body.state() == State::Unavailable => Bytes::Absent,
            ..=PIECE => Bytes::Loaded(reader.read_range(0, PIECE)?.into()),
            _ => Bytes::Stored(reader),
        };
        Ok(Self { bytes, shortfall })
    }

    /// Says that whatever is missing is missing because the browser had no use for it.
    fn mark_unread(&mut self) {
        if let Some((state, _)) = &mut self.shortfall {
            *state = "unread";
        }
    }

    pub(super) fn size(&self) -> u64 {
        match &self.bytes {
            Bytes::Loaded(bytes) => bytes.len() as u64,
            Bytes::Stored(reader) => reader.size(),
            Bytes::Absent => 0,
        }
    }

    pub(super) fn range(&self, offset: u64, len: u64) -> storage::Result<Cow<'_, [u8]>> {
        Ok(match &self.bytes {
            Bytes::Loaded(bytes) => bytes[offset as usize..self.size().min(offset + len) as usize].into(),
            Bytes::Stored(reader) => reader.read_range(offset, len)?.into(),
            Bytes::Absent => Cow::default(),
        })
    }

    pub(super) fn format(&self, content_type: &str) -> storage::Result<Format> {
        Ok(Format::of_body(content_type, &self.range(0, PIECE)?))
    }

    /// The whole payload, or overlapping parts of one that is too large for that.
    fn windows(&self) -> impl Iterator<Item = storage::Result<Cow<'_, [u8]>>> {
        let step = if self.size() <= INSPECTION_LIMIT {
            INSPECTION_LIMIT
        } else {
            WINDOW
        };
        (0..self.size())
            .step_by(step as usize)
            .map(move |offset| self.range(offset, step + PIECE))
    }

    pub(super) fn teach(&self, redactor: &mut Redactor, format: Format, side: Side) -> storage::Result<()> {
        for window in self.windows() {
            redactor.learn_body(format, side, &window?);
        }
        Ok(())
    }

    pub(super) fn redact(&mut self, redactor: &Redactor, format: Format) -> storage::Result<()> {
        let is_too_large = self.size() > INSPECTION_LIMIT;
        // A window of JSON may start within a string, where its fields could not be told apart.
        let mut changed = (is_too_large && format.is_structured()).then(Vec::new);
        for window in self.windows() {
            if changed.is_some() {
                break;
            }
            let window = window?;
            let hidden = redactor.hide_body(format, &window);
            changed = (hidden != window).then(|| hidden.into_owned());
        }
        let Some(changed) = changed else { return Ok(()) };
        let (bytes, mut reason) = if is_too_large {
            (
                Bytes::Absent,
                format!("left out: over {} MiB is too large to redact", INSPECTION_LIMIT >> 20),
            )
        } else {
            (Bytes::Loaded(changed.into()), "credentials were replaced".to_owned())
        };
        if let Some((state, why)) = &self.shortfall {
            reason += &format!("; it was {state} before: {why}");
        }
        *self = Self {
            bytes,
            shortfall: Some(("redacted", reason)),
        };
        Ok(())
    }

    /// Writes the bytes under `key` and the state beside them. Returns whether they went out in base64.
    pub(super) fn write(&self, json: &mut Json<impl Write>, key: &'static str, binary: bool) -> Result<bool, Error> {
        if let Some((state, reason)) = &self.shortfall {
            json.field("_state", state)?;
            json.field("_reason", reason)?;
        }
        if matches!(self.bytes, Bytes::Absent) {
            return Ok(false);
        }
        let base64 = self.size() > 0 && (binary || !self.is_utf8()?);
        json.key(key)?.string(|json| {
            (0..self.size()).step_by(PIECE as usize).try_for_each(|offset| {
                let piece = self.range(offset, PIECE)?;
                if base64 { json.base64(&piece) } else { json.text(&piece) }
            })
        })?;
        Ok(base64)
    }

    fn is_utf8(&self) -> storage::Result<bool> {
        let mut offset = 0;
        while offset < self.size() {
            offset += match str::from_utf8(&self.range(offset, PIECE)?) {
                Ok(text) => text.len(),
                // The piece ends inside a character, so the next one starts with it.
                Err(error) if error.error_len().is_none() && error.valid_up_to() > 0 => error.valid_up_to(),
                Err(_) => return Ok(false),
            } as u64;
        }
        Ok(true)
    }
}
