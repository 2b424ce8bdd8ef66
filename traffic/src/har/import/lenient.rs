//! JSON values as HAR writers really write them. Each takes `null` as absent.

use std::fmt;
use std::ops::Deref;

use prost_types::Timestamp;
use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Deserializer, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Default)]
pub(super) struct Nullable<T>(pub T);

pub(super) type List<T> = Nullable<Vec<T>>;

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Nullable<T> {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        Ok(Self(Option::deserialize(parser)?.unwrap_or_default()))
    }
}

impl<T> Deref for Nullable<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Any value as text: a string as it is, and anything else as its JSON.
#[derive(Default)]
pub(super) struct Text(pub String);

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        Ok(Self(Json::deserialize(parser)?.text()))
    }
}

/// A value that is kept as it was written, since tools differ in its type.
#[derive(Default, Deserialize)]
pub(super) struct Json(Option<Box<RawValue>>);

impl Json {
    pub(super) fn source(&self) -> &str {
        self.0.as_ref().map_or("null", |raw| raw.get())
    }

    pub(super) fn is_absent(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn text(&self) -> String {
        match self.source() {
            "null" => String::new(),
            plain if plain.starts_with('"') && !plain.contains('\\') => plain[1..plain.len() - 1].to_owned(),
            string if string.starts_with('"') => self.parse::<JsonString>().unwrap_or_default().string,
            other => other.to_owned(),
        }
    }

    /// The text of each item of a list, or of the value if it is no list.
    pub(super) fn texts(&self) -> Vec<String> {
        if !self.source().starts_with('[') {
            return vec![self.text()];
        }
        self.items().iter().map(Self::text).collect()
    }

    pub(super) fn is_true(&self) -> bool {
        matches!(self.source(), "true" | "1" | "\"true\"")
    }

    /// The items of a list. Anything that is not such a list has none.
    pub(super) fn items<T: DeserializeOwned>(&self) -> Vec<T> {
        if self.source() == "[]" {
            Vec::new()
        } else {
            self.parse().unwrap_or_default()
        }
    }

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(self.source()).ok()
    }
}

/// A value that must be a string, which is quicker to read than a [`Text`]. It may hold lone
/// surrogates, which Python and JavaScript write for bytes that are not text.
#[derive(Default)]
pub(super) struct JsonString {
    pub string: String,
    /// Whether something in it was replaced by U+FFFD.
    pub repaired: bool,
}

impl Deref for JsonString {
    type Target = str;

    fn deref(&self) -> &str {
        &self.string
    }
}

impl<'de> Deserialize<'de> for JsonString {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_option(StringVisitor)
    }
}

struct StringVisitor;

impl<'de> Visitor<'de> for StringVisitor {
    type Value = JsonString;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_none<E>(self) -> Result<JsonString, E> {
        Ok(JsonString::default())
    }

    fn visit_some<D: Deserializer<'de>>(self, parser: D) -> Result<JsonString, D::Error> {
        parser.deserialize_bytes(self)
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<JsonString, E> {
        Ok(match str::from_utf8(bytes) {
            Ok(text) => JsonString {
                string: text.to_owned(),
                repaired: false,
            },
            Err(_) => JsonString {
                string: String::from_utf8_lossy(bytes).into_owned(),
                repaired: true,
            },
        })
    }
}

/// A number, which some tools put in quotes.
#[derive(Clone, Copy, Default)]
pub(super) struct Number(pub Option<f64>);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        let invalid = |found: &dyn fmt::Display| de::Error::custom(format!("expected a number, but found {found}"));
        Ok(Self(match Value::deserialize(parser)? {
            Value::Null => None,
            Value::Number(number) => number.as_f64(),
            Value::String(text) if text.trim().is_empty() => None,
            Value::String(text) => {
                let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
                Some(number.ok_or_else(|| invalid(&Value::String(text)))?)
            }
            other => return Err(invalid(&other)),
        }))
    }
}

/// A size, a count or a duration. HAR writes -1 for one that is unknown.
#[derive(Clone, Copy, Default)]
pub(super) struct Amount(pub Option<f64>);

impl Amount {
    pub(super) fn whole(self) -> Option<u64> {
        self.0.map(|amount| amount as u64)
    }

    pub(super) fn or_zero(self) -> f64 {
        self.0.unwrap_or(0.0)
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        Ok(Self(Number::deserialize(parser)?.0.filter(|amount| *amount >= 0.0)))
    }
}

/// An ISO 8601 time. One without an offset is read as UTC.
#[derive(Clone, Copy, Default)]
pub(super) struct DateTime {
    pub time: Option<Timestamp>,
    pub lacks_offset: bool,
}

impl<'de> Deserialize<'de> for DateTime {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        let text = Text::deserialize(parser)?;
        let text = text.trim();
        // Firefox formats a page's start from its parts, which are all NaN if it has none.
        if text.is_empty() || text.contains("NaN") {
            return Ok(Self::default());
        }
        let with_offset = text.parse::<jiff::Timestamp>();
        let lacks_offset = with_offset.is_err();
        let time = with_offset
            .or_else(|_| jiff::tz::Offset::UTC.to_timestamp(text.parse()?))
            .map_err(|_| de::Error::custom(format!("{text:?} is not an ISO 8601 time")))?;
        let time = Timestamp {
            seconds: time.as_second(),
            nanos: time.subsec_nanosecond(),
        }
        .normalized();
        Ok(Self {
            time: Some(time),
            lacks_offset,
        })
    }
}
