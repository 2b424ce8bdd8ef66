//! What a flow has extracted, and what its loops are at.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use serde_json::{Map, Value};
use url::Url;

use super::template::Extracted;

/// A value, with what is known of where it came from.
#[derive(Clone, Default)]
pub(super) struct Datum {
    pub value: Value,
    /// The URL at which its relative links start.
    pub base: Option<Url>,
    pub node_id: Option<u64>,
    pub is_download: bool,
}

/// The items of a list may have come from different pages.
#[derive(Clone)]
pub(super) enum Data {
    One(Datum),
    List(Vec<Datum>),
}

#[derive(Default)]
pub(super) struct Values {
    /// What goes into the result.
    kept: BTreeMap<String, Data>,
    /// What names stand for inside the running loops: their items, and what the latest pass has extracted.
    current: BTreeMap<String, Data>,
}

impl Data {
    fn into_list(self) -> Vec<Datum> {
        match self {
            Self::One(datum) => vec![datum],
            Self::List(items) => items,
        }
    }
}

impl Values {
    pub(super) fn set(&mut self, name: &str, data: Data) {
        self.kept.insert(name.to_owned(), data);
    }

    pub(super) fn append(&mut self, name: &str, data: Data) {
        let mut items = self.kept.remove(name).map(Data::into_list).unwrap_or_default();
        items.extend(data.into_list());
        self.set(name, Data::List(items));
    }

    pub(super) fn set_current(&mut self, name: &str, data: Data) {
        self.current.insert(name.to_owned(), data);
    }

    /// The name stands for its whole list again.
    pub(super) fn unset_current(&mut self, name: &str) {
        self.current.remove(name);
    }

    /// A reference is a name, perhaps with a path, as in `teas.0.name` or `teas.length`.
    pub(super) fn text(&self, reference: &str) -> anyhow::Result<Extracted> {
        let Data::One(datum) = self.follow(reference)? else {
            bail!("${{{reference}}} is a list: name one item, as in ${{{reference}.0}}");
        };
        let text = match datum.value {
            Value::String(text) => text,
            Value::Null => String::new(),
            Value::Object(_) | Value::Array(_) => bail!("${{{reference}}} has parts: name one after a dot"),
            other => other.to_string(),
        };
        Ok(Extracted {
            text,
            base: datum.base,
            node_id: datum.node_id,
            is_download: datum.is_download,
            has_credential: false,
        })
    }

    pub(super) fn list(&self, reference: &str) -> anyhow::Result<Vec<Datum>> {
        match self.follow(reference)? {
            Data::List(items) => Ok(items),
            Data::One(Datum {
                value: Value::Array(items),
                base,
                ..
            }) => Ok(items.into_iter().map(|item| Datum::new(item, &base)).collect()),
            Data::One(_) => bail!("{reference} is not a list"),
        }
    }

    pub(super) fn into_json(self) -> Map<String, Value> {
        let as_json = |data| match data {
            Data::One(datum) => datum.value,
            Data::List(items) => items.into_iter().map(|item| item.value).collect(),
        };
        let named = self.kept.into_iter().map(|(name, data)| (name, as_json(data)));
        named.collect()
    }

    fn follow(&self, reference: &str) -> anyhow::Result<Data> {
        let (name, path) = split_first(reference);
        let data = self.current.get(name).or_else(|| self.kept.get(name));
        let missing = || format!("there is no ${{{reference}}}");
        let (datum, path) = match data.with_context(|| format!("no step that has run extracts {name}"))? {
            Data::One(datum) => (datum, path),
            list @ Data::List(_) if path.is_empty() => return Ok(list.clone()),
            Data::List(items) if path == "length" => return Ok(Data::One(Datum::new(items.len().into(), &None))),
            Data::List(items) => {
                let (index, rest) = split_first(path);
                let item = index.parse().ok().and_then(|index: usize| items.get(index));
                (item.with_context(missing)?, rest)
            }
        };
        if path.is_empty() {
            return Ok(Data::One(datum.clone()));
        }
        let part = part_of(&datum.value, path).with_context(missing)?;
        Ok(Data::One(Datum::new(part, &datum.base)))
    }
}

impl Datum {
    pub(super) fn new(value: Value, base: &Option<Url>) -> Self {
        Self {
            value,
            base: base.clone(),
            ..Self::default()
        }
    }
}

/// The first part of a dotted path, and the rest.
pub(super) fn split_first(path: &str) -> (&str, &str) {
    path.split_once('.').unwrap_or((path, ""))
}

fn part_of(mut value: &Value, mut path: &str) -> Option<Value> {
    while !path.is_empty() {
        // A column's name may hold a dot, as "No. of cups" does.
        if let Some(whole) = value.get(path) {
            return Some(whole.clone());
        }
        let (key, rest) = split_first(path);
        value = match value {
            Value::Array(items) if path == "length" => return Some(items.len().into()),
            Value::Array(items) => items.get(key.parse::<usize>().ok()?)?,
            other => other.get(key)?,
        };
        path = rest;
    }
    Some(value.clone())
}
