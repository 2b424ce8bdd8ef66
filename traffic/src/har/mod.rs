//! HAR 1.2 export and import. `docs/har.md` describes the extension fields.

mod cookies;
mod entry;
mod fields;
mod import;
mod json;
mod left_out;
mod messages;
mod payload;
mod revalidated;
mod selection;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::io;

pub use import::{ImportError, read};
use json::Json;
use proto::model::Visit;
pub use revalidated::update_headers;
pub use selection::Selection;
use serde_json::json;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] storage::Error),
    #[error(transparent)]
    Write(#[from] io::Error),
}

/// Writes one HAR, and calls `on_entry` for each entry. `out` should be buffered.
pub fn write(selection: Selection, on_entry: impl Fn(), out: impl io::Write) -> Result<(), Error> {
    let page_ids = selection.pages.iter().map(|visit| visit.id.clone()).collect();
    let mut export = Export { selection, page_ids };
    let mut json = Json::new(out);
    json.object(|json| {
        json.key("log")?.object(|json| {
            json.field("version", "1.2")?;
            json.field(
                "creator",
                json!({ "name": "wiremirror", "version": env!("CARGO_PKG_VERSION") }),
            )?;
            export.write_session(json)?;
            let pages = &export.selection.pages;
            json.key("pages")?
                .array(|json| pages.iter().try_for_each(|visit| export.write_page(json, visit)))?;
            json.key("entries")?.array(|json| {
                for entry in export.selection.entries() {
                    export.write_entry(json.new_line()?, entry?)?;
                    on_entry();
                }
                Ok(())
            })
        })
    })?;
    Ok(json.finish()?)
}

struct Export<'a> {
    selection: Selection<'a>,
    /// The visits that the HAR lists. A live session may gain more while it is written.
    page_ids: HashSet<String>,
}

impl Export<'_> {
    fn write_session(&self, json: &mut Json<impl io::Write>) -> Result<(), Error> {
        let manifest = self.selection.store.manifest();
        if !manifest.browser.is_empty() {
            let (name, version) = manifest.browser.split_once('/').unwrap_or((&manifest.browser, ""));
            json.field("browser", json!({ "name": name, "version": version }))?;
        }
        let losses: Vec<_> = (self.selection.store.losses()?.iter())
            .map(|loss| json!({ "time": fields::date_time(loss.time), "reason": self.selection.shareable_text(&loss.reason) }))
            .collect();
        json.field(
            "_wiremirror",
            json!({ "session": manifest.id, "redacted": self.selection.redactor.is_some(), "losses": losses }),
        )
    }

    fn write_page(&self, json: &mut Json<impl io::Write>, visit: &Visit) -> Result<(), Error> {
        json.new_line()?.object(|json| {
            json.field("startedDateTime", fields::date_time(visit.start_time))?;
            json.field("id", &visit.id)?;
            json.field("title", self.selection.shareable_text(&visit.url))?;
            json.key("pageTimings")?.object(|json| {
                json.field("onContentLoad", fields::phase(visit.content_loaded_ms))?;
                json.field("onLoad", fields::phase(visit.loaded_ms))
            })?;
            json.key("_wiremirror")?
                .object(|json| json.field("page", &visit.page_id))
        })
    }
}
