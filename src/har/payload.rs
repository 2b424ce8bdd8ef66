//! The bytes of a body or a message, with what the HAR says about them.

use std::borrow::Cow;
use std::io::Write;

use super::Error;
use super::json::Json;
use crate::model::{Body, body::State};
use crate::redact::{self, Outcome};
use crate::storage::{self, BodyReader};

/// Small enough to stay in the CPU's cache, and a multiple of 3 so that base64 pieces join up.
pub const PIECE: u64 = 96 << 10;

pub struct Payload<'a> {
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
    pub fn inline(bytes: &'a [u8]) -> Self {
        Self { bytes: Bytes::Loaded(bytes.into()), shortfall: None }
    }

    pub fn stored(body: &Body, reader: BodyReader) -> storage::Result<Self> {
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
    pub fn mark_unread(&mut self) {
        if let Some((state, _)) = &mut self.shortfall {
            *state = "unread";
        }
    }

    pub fn size(&self) -> u64 {
        match &self.bytes {
            Bytes::Loaded(bytes) => bytes.len() as u64,
            Bytes::Stored(reader) => reader.size(),
            Bytes::Absent => 0,
        }
    }

    pub fn range(&self, offset: u64, len: u64) -> storage::Result<Cow<'_, [u8]>> {
        Ok(match &self.bytes {
            Bytes::Loaded(bytes) => bytes[offset as usize..self.size().min(offset + len) as usize].into(),
            Bytes::Stored(reader) => reader.read_range(offset, len)?.into(),
            Bytes::Absent => Cow::default(),
        })
    }

    pub fn redact(&mut self, format: impl FnOnce(&[u8]) -> Option<redact::Format>) -> storage::Result<()> {
        let Some(format) = format(&self.range(0, PIECE)?) else { return Ok(()) };
        let (bytes, mut reason) = match format.inspect(self.size(), || self.range(0, self.size()))? {
            Outcome::Clean => return Ok(()),
            Outcome::Redacted(bytes) => (Bytes::Loaded(bytes.into()), "credentials were replaced".to_owned()),
            Outcome::TooLarge => {
                let limit = redact::INSPECTION_LIMIT >> 20;
                (Bytes::Absent, format!("left out: over {limit} MiB is too large to inspect for credentials"))
            }
        };
        if let Some((state, why)) = &self.shortfall {
            reason += &format!("; it was {state} before: {why}");
        }
        *self = Self { bytes, shortfall: Some(("redacted", reason)) };
        Ok(())
    }

    /// Writes the bytes under `key` and the state beside them. Returns whether they went out in base64.
    pub fn write(&self, json: &mut Json<impl Write>, key: &'static str, binary: bool) -> Result<bool, Error> {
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
