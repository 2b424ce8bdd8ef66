//! HAR import: the events of a session, made from a HAR that any tool wrote.

mod body;
mod coding;
mod described;
mod document;
mod exchange;
mod form;
mod hops;
mod input;
mod lenient;
mod messages;
mod restated;
mod schema;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tool_tests;

use std::cell::Cell;
use std::collections::HashMap;
use std::io;

use hops::Hops;
use proto::model::event::Kind;
use proto::model::{Loss, Visit};
use storage::{Extents, Writer};

/// An entry is held in memory while it is converted.
const ENTRY_LIMIT: u64 = 1 << 30;
/// The writer keeps uncommitted events in memory.
const COMMIT_EVERY: u64 = 64;

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("not a HAR: {0}")]
    NotHar(&'static str),
    /// `cause` ends with the line and column.
    #[error("invalid HAR: {}{cause}", .entry.map(|number| format!("entry {number}: ")).unwrap_or_default())]
    Invalid { entry: Option<u64>, cause: String },
    #[error("cannot read the HAR: {0}")]
    Read(io::Error),
    #[error(transparent)]
    Store(#[from] storage::Error),
}

/// Appends and commits the events of a HAR, and returns the number of exchanges.
/// `writer` must be that of a new session. After an error it holds a part of the HAR.
pub fn read(input: impl io::Read, writer: &mut Writer) -> Result<u64, ImportError> {
    read_limited(input, writer, ENTRY_LIMIT)
}

fn read_limited(input: impl io::Read, writer: &mut Writer, entry_limit: u64) -> Result<u64, ImportError> {
    let unspent = Cell::new(entry_limit);
    let budget = input::Budget {
        limit: entry_limit,
        unspent: &unspent,
    };
    let mut import = Import {
        writer,
        count: 0,
        hops: Hops::default(),
        first_urls: HashMap::new(),
        assumed_utc: false,
    };
    let log = document::parse(input::open(input, budget)?, budget, &mut import)?;
    import.finish(log)
}

/// Why an entry was not imported.
enum Failure {
    Invalid(String),
    Store(storage::Error),
}

impl From<storage::Error> for Failure {
    fn from(error: storage::Error) -> Self {
        Self::Store(error)
    }
}

/// Our export writes a revalidated response as a 200, for other tools' sake.
fn restore_304(entry: &mut schema::Entry) {
    let response = &mut entry.response.0;
    if let Some(not_modified) = response.not_modified.take() {
        response.status.0 = Some(304.0);
        response.status_text = not_modified.status_text;
        response.headers = not_modified.headers;
    }
}

struct Import<'a> {
    writer: &'a mut Writer,
    count: u64,
    hops: Hops,
    /// By page id. Most tools put a page's title, not its URL, in `title`.
    first_urls: HashMap<String, String>,
    /// Whether any entry's time had no offset.
    assumed_utc: bool,
}

impl Import<'_> {
    fn add(&mut self, mut entry: schema::Entry) -> Result<(), Failure> {
        restore_304(&mut entry);
        let mut exchange = exchange::convert(self.count + 1, &entry)?;
        if entry.own.is_none() {
            restated::restore(&entry, &mut exchange);
        }
        let extents = body::store_both(self.writer, &mut entry, &mut exchange)?;
        self.assumed_utc |= entry.started_date_time.lacks_offset;
        self.hops.link(&entry, &mut exchange);
        if !entry.pageref.is_empty() {
            self.first_urls
                .entry(entry.pageref.to_string())
                .or_insert_with(|| exchange.url().to_owned());
        }
        self.writer.append(Kind::Completed(exchange), extents);
        messages::append(self.writer, self.count + 1, entry)?;
        self.count += 1;
        if self.count.is_multiple_of(COMMIT_EVERY) {
            self.writer.commit()?;
        }
        Ok(())
    }

    fn finish(mut self, log: schema::Log) -> Result<u64, ImportError> {
        self.hops.amend_earlier_hops(self.writer)?;
        for page in log.pages.0 {
            let titled_by_url = page.own.is_some() || url::Url::parse(&page.title).is_ok_and(|url| url.has_host());
            let first_url = self.first_urls.remove(&*page.id).unwrap_or_default();
            let visit = Visit {
                id: page.id.to_string(),
                url: if titled_by_url {
                    page.title.to_string()
                } else {
                    first_url
                },
                page_id: page.own.map(|own| own.page.to_string()).unwrap_or_default(),
                start_time: page.started_date_time.time,
                content_loaded_ms: page.page_timings.on_content_load.0,
                loaded_ms: page.page_timings.on_load.0,
            };
            self.writer.append(Kind::Visit(visit), Extents::default());
        }
        let own = log.own.0;
        let losses = own.losses.0.into_iter().map(|loss| Loss {
            time: loss.time.time,
            reason: loss.reason.to_string(),
        });
        let redaction = own
            .redacted
            .then(|| Loss::now("cookies and credentials were redacted in the imported HAR"));
        let zone = self
            .assumed_utc
            .then(|| Loss::now("times in the imported HAR have no offset, and were read as UTC"));
        for loss in losses.chain(redaction).chain(zone) {
            self.writer.append(Kind::Loss(loss), Extents::default());
        }
        if !log.browser.name.is_empty() {
            let browser = format!("{}/{}", &*log.browser.name, &*log.browser.version);
            self.writer.set_browser(browser.trim_end_matches('/').to_owned())?;
        }
        self.writer.commit()?;
        Ok(self.count)
    }
}
