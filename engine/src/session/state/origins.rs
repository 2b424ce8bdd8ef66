//! An origin of a `State`, to and from its entry in a storage-state file.

use std::collections::HashMap;

use proto::v1::state;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::Error;
use crate::json_value::{list_from_json, list_to_json};

/// Each origin that a call names needs a document of its own.
const MOST_ORIGINS: usize = 1000;
/// A `State` and its `Origin` take up to this many levels of a protobuf decoder's depth.
const DEPTH_OF_DATABASES: usize = 1;

pub(super) struct Entry {
    pub origin: String,
    pub json: String,
}

pub(super) fn entries(origins: &[state::Origin]) -> Result<Vec<Entry>, Error> {
    check_count(origins.len())?;
    origins.iter().map(entry).collect()
}

fn entry(stored: &state::Origin) -> Result<Entry, Error> {
    let origin = named(&stored.origin)?;
    if !stored.json.is_empty() {
        if serde_json::from_str::<HashMap<String, &RawValue>>(&stored.json).is_err() {
            return Err(Error::Invalid(format!("the `json` of {origin} is not a JSON object")));
        }
        let json = stored.json.clone();
        return Ok(Entry { origin, json });
    }
    let item = |item: &state::Item| json!({ "name": item.name(), "value": item.value() });
    let json = json!({
        "localStorage": stored.local_storage.iter().map(item).collect::<Vec<_>>(),
        "indexedDB": stored.indexed_db.as_ref().map(list_to_json),
        "opfs": stored.opfs.as_ref().map(list_to_json),
    });
    let json = json.to_string();
    Ok(Entry { origin, json })
}

/// Spreads an entry over the message's fields. One that they cannot hold stays text.
pub(super) fn spread(origin: String, json: String) -> state::Origin {
    #[derive(Deserialize)]
    struct Fields<'a> {
        #[serde(rename = "localStorage")]
        items: Vec<Item>,
        #[serde(borrow, rename = "indexedDB")]
        databases: Option<&'a RawValue>,
    }
    #[derive(Deserialize)]
    struct Item {
        name: Option<String>,
        value: Option<String>,
    }
    let mut stored = state::Origin {
        origin,
        ..Default::default()
    };
    let mut is_whole = false;
    if let Ok(fields) = serde_json::from_str::<Fields>(&json) {
        let items = fields.items.into_iter();
        stored.local_storage = items.map(|Item { name, value }| state::Item { name, value }).collect();
        stored.indexed_db = fields.databases.and_then(|databases| {
            let databases = serde_json::from_str(databases.get()).ok()?;
            list_from_json(databases, DEPTH_OF_DATABASES).ok()
        });
        is_whole = stored.indexed_db.is_some() == fields.databases.is_some();
    }
    if !is_whole {
        stored.json = json;
    }
    stored
}

pub(super) fn of_url(url: &str) -> Option<String> {
    let url = url::Url::parse(url).ok()?;
    matches!(url.scheme(), "http" | "https").then(|| url.origin().ascii_serialization())
}

/// The scheme and the registered domain.
pub(super) fn site(origin: &str) -> Option<(String, String)> {
    let url = url::Url::parse(origin).ok()?;
    let domain = url.domain().and_then(psl::domain_str).or(url.host_str())?;
    Some((url.scheme().to_owned(), domain.to_owned()))
}

pub(super) fn named(text: &str) -> Result<String, Error> {
    of_url(text).ok_or_else(|| Error::BadOrigin(text.to_owned()))
}

pub(super) fn check_count(count: usize) -> Result<(), Error> {
    if count > MOST_ORIGINS {
        return Err(Error::Invalid(format!(
            "a call may name {MOST_ORIGINS} origins at most"
        )));
    }
    Ok(())
}
