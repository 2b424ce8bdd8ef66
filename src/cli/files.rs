//! Reading the files that users write.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use anyhow::ensure;
use prost_reflect::DynamicMessage;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

/// Reads the file as JSON if its name says so, and otherwise as YAML.
pub(super) fn read<M: prost::Name + Default>(path: &Path) -> anyhow::Result<M> {
    let bytes = std::fs::read(path)?;
    let text = decode(&bytes)?;
    let descriptor = proto::json::descriptor::<M>();
    // JSON may be indented with tabs, which YAML forbids.
    let message = if path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
    {
        serde_json::from_str::<UniqueKeys>(&text)?;
        DynamicMessage::deserialize(descriptor, &mut serde_json::Deserializer::from_str(&text))?
    } else {
        let message = DynamicMessage::deserialize(descriptor, serde_yaml_ng::Deserializer::from_str(&text))?;
        serde_yaml_ng::from_str::<UniqueKeys>(&text)?;
        message
    };
    Ok(message.transcode_to()?)
}

/// The text is UTF-8, unless it starts with the byte order mark of UTF-16.
pub(super) fn decode(bytes: &[u8]) -> anyhow::Result<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_malformed, "it is not text in UTF-8 or UTF-16");
    Ok(text)
}

/// Any value in which no object has a key twice. A message would take the last one, and drop the other without a word.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($kind:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $kind)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value without a tag; a text that starts with ! must be quoted")
    }

    accept!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_str(&str),
        visit_f64(f64)
    );
    accept!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some((key, Self)) = entries.next_entry::<String, Self>()? {
            if let Some(key) = keys.replace(key) {
                return Err(de::Error::custom(format!("the key {key:?} is there twice")));
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use proto::v1::Flow;

    fn flow(name: &str, bytes: &[u8]) -> anyhow::Result<Flow> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join(name);
        std::fs::write(&path, bytes)?;
        super::read(&path)
    }

    #[test]
    fn a_file_may_be_utf_16() {
        let text = "\u{feff}url: thé\r\nvariables: {1: 123456789012345678901234, b: 1.50, c: true, d: }";
        let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let read = flow("a.yaml", &bytes).unwrap();
        assert_eq!(read.url, "thé");
        assert_eq!(read, flow("a.yaml", text.as_bytes()).unwrap());
    }

    #[test]
    fn what_would_be_dropped_is_refused() {
        for (name, text, words) in [
            (
                "a.yaml",
                "steps: [click: a]\nsteps: [click: b]",
                "\"steps\" is there twice",
            ),
            (
                "a.json",
                r#"{"steps": [{"then": [], "then": []}]}"#,
                "\"then\" is there twice",
            ),
            ("a.yaml", "url: !tea pot", "must be quoted"),
        ] {
            let error = flow(name, text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
