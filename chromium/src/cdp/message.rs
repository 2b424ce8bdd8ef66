//! What the browser sends. Payloads stay encoded until someone wants their fields.

use std::fs::File;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize, de};
use serde_json::value::RawValue;

use super::{Error, cbor};

/// Pairs a command with its reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallId(pub(super) u32);

/// Names the target that a message is for or from. The default is the browser itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SessionId(Arc<str>);

impl SessionId {
    pub fn browser() -> Self {
        Self::default()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for SessionId {
    fn from(id: &str) -> Self {
        Self(id.into())
    }
}

impl Serialize for SessionId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for SessionId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Box::<str>::deserialize(deserializer)?.into()))
    }
}

#[derive(Debug)]
pub enum Incoming {
    Event(Event),
    /// The reply to a command that was sent rather than called.
    Reply(CallId, Result<Payload, Error>),
}

#[derive(Clone, Debug)]
pub struct Event {
    pub session: SessionId,
    pub method: String,
    pub params: Payload,
}

#[derive(Clone, Debug)]
pub struct Payload {
    bytes: Bytes,
    is_cbor: bool,
    /// A huge body goes to a file instead of memory, and its field is left empty.
    pub spilled: Option<Arc<File>>,
}

impl Payload {
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        if self.is_cbor {
            cbor::decode(&self.bytes)
        } else {
            serde_json::from_slice(&self.bytes).map_err(de::Error::custom)
        }
    }
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
}

/// A message's top-level fields.
#[derive(Default)]
struct Parts<'a> {
    id: Option<CallId>,
    session: SessionId,
    method: String,
    payload: &'a [u8],
    error: Option<Refusal>,
}

impl Incoming {
    pub(super) fn from_cbor(frame: &Bytes, spilled: Option<File>) -> Result<Self, Error> {
        let mut parts = Parts::default();
        cbor::fields(frame, |key, value| {
            match key {
                "id" => parts.id = cbor::decode(value)?,
                "sessionId" => parts.session = cbor::decode(value)?,
                "method" => parts.method = cbor::decode(value)?,
                "error" => parts.error = cbor::decode(value)?,
                "params" | "result" => parts.payload = value,
                _ => {}
            }
            Ok(())
        })?;
        let payload = Payload {
            bytes: frame.slice_ref(parts.payload),
            is_cbor: true,
            spilled: spilled.map(Arc::new),
        };
        Ok(Self::new(parts, payload))
    }

    pub(super) fn from_json(frame: &Bytes) -> Result<Self, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Json<'a> {
            id: Option<CallId>,
            #[serde(default)]
            session_id: SessionId,
            #[serde(default)]
            method: String,
            #[serde(borrow, alias = "result")]
            params: Option<&'a RawValue>,
            error: Option<Refusal>,
        }
        let Json {
            id,
            session_id: session,
            method,
            params,
            error,
        } = serde_json::from_slice(frame).map_err(<Error as de::Error>::custom)?;
        let payload = params.map_or(&[][..], |raw| raw.get().as_bytes());
        let bytes = frame.slice_ref(payload);
        Ok(Self::new(
            Parts {
                id,
                session,
                method,
                payload,
                error,
            },
            Payload {
                bytes,
                is_cbor: false,
                spilled: None,
            },
        ))
    }

    fn new(parts: Parts, params: Payload) -> Self {
        match (parts.id, parts.error) {
            (Some(id), Some(refusal)) if refusal.message.starts_with("Session with given id not found") => {
                Self::Reply(id, Err(Error::Detached))
            }
            (Some(id), Some(refusal)) => Self::Reply(id, Err(Error::Refused(refusal.message))),
            (Some(id), None) => Self::Reply(id, Ok(params)),
            (None, _) => Self::Event(Event {
                session: parts.session,
                method: parts.method,
                params,
            }),
        }
    }
}

/// A field of the protocol's `binary` type: raw under CBOR, base64 under JSON.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Binary(pub Vec<u8>);

impl<'de> Deserialize<'de> for Binary {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Binary;

            fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str("bytes or base64")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Binary, E> {
                Ok(Binary(bytes.to_vec()))
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Binary, E> {
                base64_simd::STANDARD.decode_to_vec(text).map(Binary).map_err(E::custom)
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}
