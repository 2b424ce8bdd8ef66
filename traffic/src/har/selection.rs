//! What an export holds, which is worked out before any of it is written.
//!
//! An entry can name a page that is left out, or hold a secret that only a later exchange gives away, so the whole
//! session is read first.

use std::collections::{HashMap, HashSet};

use proto::model::{Exchange, Side, Source, Visit};
use storage::{Entry, Result, Store};

use super::left_out::LeftOut;
use super::payload::Payload;
use crate::redact::{self, Format, Redactor};

pub struct Selection<'a> {
    pub(super) store: &'a Store,
    /// The exchanges to export, in ascending order.
    ids: Vec<u64>,
    /// The visits that have an entry.
    pub(super) pages: Vec<Visit>,
    pub(super) left_out: LeftOut,
    /// For a revalidated exchange, the latest earlier one that fetched its URL in full.
    pub(super) originals: HashMap<u64, u64>,
    /// Present if the export is redacted.
    pub(super) redactor: Option<Redactor>,
    /// The log's last event when reading began. A live session goes on.
    last_read: u64,
}

impl<'a> Selection<'a> {
    /// `entries` are those to export, by ascending id. Reading ends early once `is_cancelled` says so.
    pub fn new(
        store: &'a Store,
        entries: impl Iterator<Item = Result<Entry>>,
        redact: bool,
        is_cancelled: impl Fn() -> bool,
    ) -> Result<Self> {
        let progress = store.progress();
        let mut selection = Self {
            store,
            ids: Vec::new(),
            pages: Vec::new(),
            left_out: LeftOut::default(),
            originals: HashMap::new(),
            redactor: redact.then(Redactor::default),
            last_read: progress.last_sequence,
        };
        let mut visit_ids = HashSet::new();
        let mut revalidated = HashMap::new();
        for entry in entries {
            let entry = entry?;
            let Some(exchange) = entry.exchange() else { continue };
            selection.ids.push(exchange.id);
            selection.left_out.keep(exchange.url());
            if let Some(requester) = exchange.requester.as_ref().filter(|found| !found.visit_id.is_empty()) {
                visit_ids.insert(requester.visit_id.clone());
            }
            if exchange.source() == Source::Revalidated {
                revalidated.insert(exchange.url().to_owned(), None);
            }
        }
        let is_filtered = (selection.ids.len() as u64) < progress.totals.exchanges + progress.totals.in_flight;
        selection.choose_pages(&visit_ids, is_filtered)?;
        let shows_every_visit = visit_ids.iter().all(|id| selection.left_out.shows_visit(id));
        let has_every_id = selection.ids.last().is_none_or(|last| *last == selection.count());
        if redact || is_filtered || !has_every_id || !shows_every_visit || !revalidated.is_empty() {
            for entry in store.exchanges(0).take_while(|_| !is_cancelled()) {
                selection.read(entry?, &mut revalidated)?;
            }
        }
        Ok(selection)
    }

    fn choose_pages(&mut self, visit_ids: &HashSet<String>, is_filtered: bool) -> Result<()> {
        for mut visit in self.store.visits()? {
            if let Some(redactor) = &mut self.redactor {
                redactor.learn_text(&visit.url);
            }
            // A page that the browser restored from its back/forward cache has no entry of its own.
            let has_entry = visit_ids.contains(&visit.id) || self.left_out.is_kept(&visit.url);
            self.left_out.note_visit(&visit, is_filtered);
            if has_entry {
                visit.url = self.left_out.shown(&visit.url);
                self.pages.push(visit);
            }
        }
        Ok(())
    }

    /// Reads any exchange of the session. `originals` has the latest full response for each revalidated URL.
    fn read(&mut self, mut entry: Entry, originals: &mut HashMap<String, Option<u64>>) -> Result<()> {
        self.left_out.note_exchange(self.store, &mut entry)?;
        if let Some(exchange) = entry.exchange()
            && let Some(original) = originals.get_mut(exchange.url())
        {
            if exchange.source() == Source::Revalidated {
                self.originals.extend(original.map(|original| (exchange.id, original)));
            } else if exchange.status() == 200 && exchange.method() == "GET" {
                *original = Some(exchange.id);
            }
        }
        self.learn(&mut entry)
    }

    fn learn(&mut self, entry: &mut Entry) -> Result<()> {
        let Some(redactor) = &mut self.redactor else {
            return Ok(());
        };
        entry.load_details()?;
        let Some(exchange) = entry.exchange() else {
            return Ok(());
        };
        redactor.learn_exchange(exchange);
        for side in Side::BOTH {
            if let Some(payload) = Payload::of_body(self.store, entry, side)? {
                payload.teach(redactor, payload.format(redact::content_type(exchange, side))?, side)?;
            }
        }
        let end = self.store.progress().last_sequence;
        for entry in self.store.messages(exchange.id, 0) {
            let entry = entry?;
            let Some(message) = entry.message().filter(|_| entry.event().sequence <= end) else {
                break;
            };
            let side = if message.sent { Side::Request } else { Side::Response };
            Payload::of_message(self.store, &entry, message)?.teach(redactor, Format::of_message(message), side)?;
        }
        Ok(())
    }

    /// The latest record of each exchange to export.
    pub fn entries(&self) -> impl Iterator<Item = Result<Entry>> + use<> {
        let ids = self.ids.clone();
        let range = ids.first().copied().unwrap_or(0)..=ids.last().copied().unwrap_or(0);
        self.store.exchanges_in(range).filter(move |entry| {
            entry.as_ref().map_or(true, |entry| {
                entry
                    .exchange()
                    .is_some_and(|found| ids.binary_search(&found.id).is_ok())
            })
        })
    }

    pub(super) fn has(&self, exchange_id: u64) -> bool {
        self.ids.binary_search(&exchange_id).is_ok()
    }

    pub fn count(&self) -> u64 {
        self.ids.len() as u64
    }

    /// Learns what a live session has added to an entry since it was first read.
    pub(super) fn catch_up(&mut self, entry: &mut Entry) -> Result<()> {
        let has_changed = entry.event().sequence > self.last_read || entry.exchange().is_some_and(|x| x.in_flight);
        if has_changed { self.learn(entry) } else { Ok(()) }
    }

    /// The entry's exchange as it is exported.
    pub fn exchange(&mut self, mut entry: Entry) -> Result<Exchange> {
        self.catch_up(&mut entry)?;
        let mut exchange = entry.into_exchange()?;
        self.make_shareable(&mut exchange);
        Ok(exchange)
    }

    pub(super) fn make_shareable(&self, exchange: &mut Exchange) {
        self.left_out.remove_from(exchange);
        if let Some(redactor) = &self.redactor {
            self.left_out.remove_from_redirect(exchange);
            self.left_out.remove_from_parameters(exchange);
            redactor.hide_exchange(exchange);
        }
    }

    pub(super) fn shareable_text(&self, text: &str) -> String {
        let text = self.left_out.remove_from_text(text);
        match &self.redactor {
            Some(redactor) => redactor.hide_text(&text),
            None => text,
        }
    }
}
