//! HAR 1.2 export and import. `docs/har.md` describes the extension fields.

mod cookies;
mod entry;
mod fields;
mod import;
mod json;
mod messages;
mod payload;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::io;

use serde_json::json;

use crate::model::Visit;
use crate::redact;
use crate::storage::{self, Entry, Store};
pub use import::{ImportError, read};
use json::Json;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether to remove cookies and credentials.
    pub redact: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] storage::Error),
    #[error(transparent)]
    Write(#[from] io::Error),
}

/// Writes `entries` as one HAR, and returns their number. `out` should be buffered.
pub fn write(
    store: &Store,
    entries: impl Iterator<Item = storage::Result<Entry>>,
    options: Options,
    out: impl io::Write,
) -> Result<u64, Error> {
    let visits = store.visits()?;
    let export = Export { store, options, pages: visits.iter().map(|visit| visit.id.as_str()).collect() };
    let mut json = Json::new(out);
    let mut count = 0;
    json.object(|json| {
        json.key("log")?.object(|json| {
            json.field("version", "1.2")?;
            json.field("creator", json!({ "name": "wiremirror", "version": env!("CARGO_PKG_VERSION") }))?;
            export.write_session(json)?;
            json.key("pages")?.array(|json| visits.iter().try_for_each(|visit| export.write_page(json, visit)))?;
            json.key("entries")?.array(|json| {
                for entry in entries {
                    export.write_entry(json.new_line()?, entry?)?;
                    count += 1;
                }
                Ok(())
            })
        })
    })?;
    json.finish()?;
    Ok(count)
}

struct Export<'a> {
    store: &'a Store,
    options: Options,
    /// The visits that the HAR lists. A live session may gain more while it is written.
    pages: HashSet<&'a str>,
}

impl Export<'_> {
    fn write_session(&self, json: &mut Json<impl io::Write>) -> Result<(), Error> {
        let manifest = self.store.manifest();
        if !manifest.browser.is_empty() {
            let (name, version) = manifest.browser.split_once('/').unwrap_or((&manifest.browser, ""));
            json.field("browser", json!({ "name": name, "version": version }))?;
        }
        let losses: Vec<_> = (self.store.losses()?.iter())
            .map(|loss| json!({ "time": fields::date_time(loss.time), "reason": self.shareable(&loss.reason) }))
            .collect();
        json.field("_wiremirror", json!({ "session": manifest.id, "redacted": self.options.redact, "losses": losses }))
    }

    fn write_page(&self, json: &mut Json<impl io::Write>, visit: &Visit) -> Result<(), Error> {
        json.new_line()?.object(|json| {
            json.field("startedDateTime", fields::date_time(visit.start_time))?;
            json.field("id", &visit.id)?;
            json.field("title", if self.options.redact { redact::url(&visit.url) } else { visit.url.clone() })?;
            json.key("pageTimings")?.object(|json| {
                json.field("onContentLoad", fields::phase(visit.content_loaded_ms))?;
                json.field("onLoad", fields::phase(visit.loaded_ms))
            })?;
            json.key("_wiremirror")?.object(|json| json.field("page", &visit.page_id))
        })
    }

    fn shareable(&self, text: &str) -> String {
        if self.options.redact { redact::urls_in(text) } else { text.to_owned() }
    }
}
