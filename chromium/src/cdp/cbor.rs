//! Chromium's dialect of CBOR.
//!
//! Maps and arrays have indefinite length and sit in an envelope (tag 24, then a byte string with
//! a 32-bit length), so unwanted ones are skipped in one step. A bare byte string is UTF-16LE
//! text, and tag 22 marks binary data.

use std::borrow::Cow;

use serde::de::{self, DeserializeSeed, Visitor};
use serde_json::Value;

use super::Error;

pub const ENVELOPE: [u8; 3] = [0xd8, 24, 0x5a];
/// The envelope's mark and its length.
pub const ENVELOPE_HEAD: usize = ENVELOPE.len() + 4;
const BINARY: u8 = 0xd6;
const ARRAY: u8 = 0x9f;
const MAP: u8 = 0xbf;
const FALSE: u8 = 0xf4;
const TRUE: u8 = 0xf5;
const NULL: u8 = 0xf6;
const DOUBLE: u8 = 0xfb;
const END: u8 = 0xff;
/// Chromium's own limit.
const MAX_DEPTH: u32 = 300;

pub fn encode(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.push(NULL),
        Value::Bool(value) => out.push(if *value { TRUE } else { FALSE }),
        Value::Number(number) => match number.as_i64().and_then(|n| i32::try_from(n).ok()) {
            Some(n @ 0..) => encode_head(0, n as u32, out),
            Some(n) => encode_head(1, !n as u32, out),
            None => {
                out.push(DOUBLE);
                out.extend(number.as_f64().unwrap_or_default().to_be_bytes());
            }
        },
        Value::String(text) => encode_text(text, out),
        Value::Array(items) => encode_container(ARRAY, out, |out| items.iter().for_each(|item| encode(item, out))),
        Value::Object(fields) => encode_container(MAP, out, |out| {
            for (key, value) in fields {
                encode_text(key, out);
                encode(value, out);
            }
        }),
    }
}

fn encode_head(major: u8, n: u32, out: &mut Vec<u8>) {
    let (extra, width) = match n {
        0..24 => (n as u8, 0),
        24..256 => (24, 1),
        256..65536 => (25, 2),
        _ => (26, 4),
    };
    out.push(major << 5 | extra);
    out.extend(&n.to_be_bytes()[4 - width..]);
}

fn encode_text(text: &str, out: &mut Vec<u8>) {
    encode_head(3, text.len() as u32, out);
    out.extend(text.as_bytes());
}

fn encode_container(kind: u8, out: &mut Vec<u8>, contents: impl FnOnce(&mut Vec<u8>)) {
    out.extend(ENVELOPE);
    out.extend([0; 4]);
    let start = out.len();
    out.push(kind);
    contents(out);
    out.push(END);
    let len = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&len.to_be_bytes());
}

pub fn decode<'de, T: de::Deserialize<'de>>(input: &'de [u8]) -> Result<T, Error> {
    T::deserialize(&mut Decoder { input, depth: 0 })
}

/// Calls `visit` with each key of a map and its value, still encoded.
pub fn fields<'de>(input: &'de [u8], mut visit: impl FnMut(&str, &'de [u8]) -> Result<(), Error>) -> Result<(), Error> {
    let mut decoder = Decoder { input, depth: 0 };
    decoder.enter_envelope()?;
    if !decoder.eat(MAP) {
        return Err(malformed("a message is not a map"));
    }
    while !decoder.eat(END) {
        let key: &str = de::Deserialize::deserialize(&mut decoder)?;
        let start = decoder.input;
        <de::IgnoredAny as de::Deserialize>::deserialize(&mut decoder)?;
        visit(key, &start[..start.len() - decoder.input.len()])?;
    }
    Ok(())
}

fn malformed(what: &str) -> Error {
    Error::Malformed(what.to_owned())
}

struct Decoder<'de> {
    input: &'de [u8],
    depth: u32,
}

impl<'de> Decoder<'de> {
    fn take(&mut self, len: usize) -> Result<&'de [u8], Error> {
        self.input
            .split_off(..len)
            .ok_or_else(|| malformed("a value is cut off"))
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.input.first() == Some(&byte);
        self.input = &self.input[usize::from(found)..];
        found
    }

    /// The number that follows an item's first byte.
    fn argument(&mut self, first: u8) -> Result<u64, Error> {
        match first & 31 {
            small @ 0..24 => Ok(small.into()),
            wide @ 24..28 => Ok(self
                .take(1 << (wide - 24))?
                .iter()
                .fold(0, |n, &byte| n << 8 | u64::from(byte))),
            _ => Err(malformed("an unknown kind of length")),
        }
    }

    fn string(&mut self) -> Result<&'de [u8], Error> {
        let first = self.take(1)?[0];
        let len = self.argument(first)?;
        self.take(usize::try_from(len).unwrap_or(usize::MAX))
    }

    fn enter_envelope(&mut self) -> Result<(), Error> {
        if self.input.starts_with(&ENVELOPE) {
            self.take(ENVELOPE_HEAD)?;
        }
        Ok(())
    }

    fn container<T>(&mut self, visit: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        if self.depth == MAX_DEPTH {
            return Err(malformed("values are nested too deeply"));
        }
        self.take(1)?;
        self.depth += 1;
        let value = visit(self)?;
        self.depth -= 1;
        self.eat(END)
            .then_some(value)
            .ok_or_else(|| malformed("a container does not end"))
    }

    fn next<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        if self.input.first() == Some(&END) {
            Ok(None)
        } else {
            seed.deserialize(self).map(Some)
        }
    }
}

impl<'de> de::Deserializer<'de> for &mut Decoder<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.enter_envelope()?;
        match self.input.first() {
            Some(&MAP) => return self.container(|decoder| visitor.visit_map(decoder)),
            Some(&ARRAY) => return self.container(|decoder| visitor.visit_seq(decoder)),
            Some(0x40..0x60) => {
                let units = self
                    .string()?
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&pair| u16::from_le_bytes(pair));
                return visitor.visit_string(char::decode_utf16(units).map(|c| c.unwrap_or('\u{fffd}')).collect());
            }
            Some(0x60..0x80) => {
                let bytes = self.string()?;
                return match str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed) {
                    Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
                    Cow::Owned(text) => visitor.visit_string(text),
                };
            }
            _ => {}
        }
        match self.take(1)?[0] {
            first @ 0..0x20 => visitor.visit_u64(self.argument(first)?),
            first @ 0x20..0x40 => visitor.visit_i64(!(self.argument(first)? as i64)),
            BINARY => visitor.visit_borrowed_bytes(self.string()?),
            first @ (FALSE | TRUE) => visitor.visit_bool(first == TRUE),
            NULL => visitor.visit_unit(),
            // As in JSON, a whole number is an integer, whichever way the browser wrote it.
            DOUBLE => match f64::from_bits(self.argument(DOUBLE)?) {
                whole if whole.fract() == 0.0 && whole.abs() < 2f64.powi(53) => visitor.visit_i64(whole as i64),
                number => visitor.visit_f64(number),
            },
            _ => Err(malformed("an unknown kind of value")),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.input.starts_with(&ENVELOPE) {
            self.take(2)?;
        } else if !matches!(self.input.first(), Some(0x40..0x80)) {
            return self.deserialize_any(visitor);
        }
        self.string()?;
        visitor.visit_unit()
    }

    /// Text is given unchecked, since the browser passes on the bytes of a header whatever they are.
    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.input.first() {
            Some(0x60..0x80) => visitor.visit_borrowed_bytes(self.string()?),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.eat(NULL) {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let name: String = de::Deserialize::deserialize(self)?;
        visitor.visit_enum(de::value::StringDeserializer::new(name))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes unit unit_struct
        seq tuple tuple_struct map struct identifier
    }
}

impl<'de> de::MapAccess<'de> for &mut Decoder<'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        self.next(seed)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        seed.deserialize(&mut **self)
    }
}

impl<'de> de::SeqAccess<'de> for &mut Decoder<'de> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        self.next(seed)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let leaves = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i32>().prop_map(Value::from),
            any::<i32>().prop_map(|n| Value::from(f64::from(n) + 0.25)),
            ".{0,300}".prop_map(Value::from),
        ];
        leaves.prop_recursive(4, 32, 6, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
                prop::collection::vec((".{0,8}", inner), 0..6).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(util::seeded())]

        #[test]
        fn values_round_trip(value in values()) {
            let mut bytes = Vec::new();
            encode(&value, &mut bytes);
            prop_assert_eq!(decode::<Value>(&bytes).unwrap(), value);
        }

        #[test]
        fn a_cut_value_is_an_error(value in values(), cut in any::<prop::sample::Index>()) {
            let mut bytes = Vec::new();
            encode(&value, &mut bytes);
            prop_assert!(decode::<Value>(&bytes[..cut.index(bytes.len())]).is_err());
        }
    }

    #[test]
    fn a_lone_surrogate_becomes_a_replacement_character() {
        assert_eq!(decode::<String>(&[0x44, b'a', 0, 0x00, 0xd8]).unwrap(), "a\u{fffd}");
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(decode::<de::IgnoredAny>(&[ARRAY; 100_000]).is_err());
    }
}
