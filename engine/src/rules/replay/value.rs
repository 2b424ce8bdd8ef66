//! The content of a query or a body, as a tree that can be compared.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use util::pattern::Patterns;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Value {
    /// A JSON object, a form or a query. Names are bytes, since a form may have any charset.
    Fields(BTreeMap<Vec<u8>, Value>),
    /// A JSON array, or the values of a name that a form repeats.
    List(Vec<Value>),
    Text(Vec<u8>),
    /// Any other JSON value, in one spelling for each.
    Literal(String),
    File {
        name: String,
        media_type: String,
        content: Box<Value>,
    },
    /// Content that has no parts to compare.
    Bytes {
        size: usize,
        digest: blake3::Hash,
    },
    /// Content that the browser does not show, or that the recording lacks.
    Unseen,
}

impl Value {
    pub(super) fn of_bytes(bytes: &[u8]) -> Self {
        Self::Bytes {
            size: bytes.len(),
            digest: blake3::hash(bytes),
        }
    }

    /// The order of different names is lost, and that of one name's values is kept.
    pub(super) fn of_pairs(pairs: impl IntoIterator<Item = (Vec<u8>, Value)>) -> Self {
        let mut by_name = BTreeMap::<Vec<u8>, Vec<Value>>::new();
        for (name, value) in pairs {
            by_name.entry(name).or_default().push(value);
        }
        let one_or_list = |mut values: Vec<Value>| {
            if values.len() == 1 {
                values.remove(0)
            } else {
                Self::List(values)
            }
        };
        Self::Fields(
            by_name
                .into_iter()
                .map(|(name, values)| (name, one_or_list(values)))
                .collect(),
        )
    }

    /// Reads a query or a form. `form_urlencoded` would turn different bytes that are not UTF-8 into equal text.
    pub(super) fn of_urlencoded(text: &[u8]) -> Self {
        let decode = |part: &[u8]| -> Vec<u8> {
            let spaced: Vec<u8> = part
                .iter()
                .map(|&byte| if byte == b'+' { b' ' } else { byte })
                .collect();
            percent_encoding::percent_decode(&spaced).collect()
        };
        let pairs = text.split(|&byte| byte == b'&').filter(|pair| !pair.is_empty());
        Self::of_pairs(pairs.map(|pair| {
            let mut halves = pair.splitn(2, |&byte| byte == b'=');
            let name = decode(halves.next().unwrap_or_default());
            (name, Self::Text(decode(halves.next().unwrap_or_default())))
        }))
    }

    pub(super) fn has_fields(&self) -> bool {
        matches!(self, Self::Fields(_) | Self::List(_))
    }

    pub(super) fn is_fully_seen(&self) -> bool {
        match self {
            Self::Fields(fields) => fields.values().all(Self::is_fully_seen),
            Self::List(items) => items.iter().all(Self::is_fully_seen),
            Self::File { content, .. } => content.is_fully_seen(),
            Self::Unseen => false,
            Self::Text(_) | Self::Literal(_) | Self::Bytes { .. } => true,
        }
    }

    /// Removes each field whose name, or whose path such as `items.0.id`, is ignored.
    pub(super) fn without(mut self, ignored: &Patterns) -> Self {
        if !ignored.is_empty() {
            self.remove_below("", ignored);
        }
        self
    }

    fn remove_below(&mut self, path: &str, ignored: &Patterns) {
        match self {
            Self::Fields(fields) => fields.retain(|name, value| {
                let name = String::from_utf8_lossy(name);
                let path = joined(path, &name);
                value.remove_below(&path, ignored);
                !ignored.matches(&name) && !ignored.matches(&path)
            }),
            Self::List(items) => {
                for (at, item) in items.iter_mut().enumerate() {
                    item.remove_below(&joined(path, &at.to_string()), ignored);
                }
            }
            _ => {}
        }
    }

    /// Adds a hash for each leaf, which covers the leaf and the way to it. `way` is the hash of the way here.
    pub(super) fn hash_leaves(&self, way: u64, hashes: &mut Vec<u64>) {
        match self {
            Self::Fields(fields) => {
                for (name, value) in fields {
                    value.hash_leaves(quick_hash((way, name)), hashes);
                }
            }
            Self::List(items) => {
                for (at, item) in items.iter().enumerate() {
                    item.hash_leaves(quick_hash((way, at)), hashes);
                }
            }
            leaf => hashes.push(quick_hash((way, leaf))),
        }
    }
}

/// The path of a field within the one at `path`.
pub(super) fn joined(path: &str, name: &str) -> String {
    if path.is_empty() {
        name.to_owned()
    } else {
        format!("{path}.{name}")
    }
}

pub(super) fn quick_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
