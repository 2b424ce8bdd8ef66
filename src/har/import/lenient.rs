//! JSON values as HAR writers really write them. Each takes `null` as absent.

use std::fmt;
use std::ops::Deref;

use prost_types::Timestamp;
use serde::de::{self, Deserialize, Deserializer, Visitor};

#[derive(Default)]
pub struct Nullable<T>(pub T);

pub type List<T> = Nullable<Vec<T>>;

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

/// A string that may hold lone surrogates, which Python and JavaScript write for bytes that are not text.
#[derive(Default)]
pub struct Text {
    pub string: String,
    /// Whether something in it was replaced by U+FFFD.
    pub repaired: bool,
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.string
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_option(TextVisitor)
    }
}

struct TextVisitor;

impl<'de> Visitor<'de> for TextVisitor {
    type Value = Text;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_none<E>(self) -> Result<Text, E> {
        Ok(Text::default())
    }

    fn visit_some<D: Deserializer<'de>>(self, parser: D) -> Result<Text, D::Error> {
        parser.deserialize_bytes(self)
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text, E> {
        Ok(match str::from_utf8(bytes) {
            Ok(text) => Text { string: text.to_owned(), repaired: false },
            Err(_) => Text { string: String::from_utf8_lossy(bytes).into_owned(), repaired: true },
        })
    }
}

/// A size, a count or a duration. HAR writes -1 for one that is unknown.
#[derive(Clone, Copy, Default)]
pub struct Amount(pub Option<f64>);

impl Amount {
    pub fn whole(self) -> Option<u64> {
        self.0.map(|amount| amount as u64)
    }

    pub fn or_zero(self) -> f64 {
        self.0.unwrap_or(0.0)
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        Ok(Self(Option::<f64>::deserialize(parser)?.filter(|amount| *amount >= 0.0)))
    }
}

#[derive(Clone, Copy, Default)]
pub struct DateTime(pub Option<Timestamp>);

impl<'de> Deserialize<'de> for DateTime {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        let text = Text::deserialize(parser)?;
        if text.is_empty() {
            return Ok(Self(None));
        }
        let invalid = |_| de::Error::custom(format!("{:?} is not an ISO 8601 time with an offset", text.string));
        let time: jiff::Timestamp = text.parse().map_err(invalid)?;
        Ok(Self(Some(Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() }.normalized())))
    }
}
