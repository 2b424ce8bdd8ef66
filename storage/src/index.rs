//! The sled trees that find records in the log. All of it can be rebuilt from the log.

use std::fs::File;
use std::path::Path;

use bytes::Buf;
use prost::Message as _;
use proto::model::Totals;
use proto::model::event::Kind;

use crate::error::At;
use crate::log::{Entry, RecordSpan};
use crate::{Extent, Result};

pub(crate) const FOLDER: &str = "index";
const COVERS: &str = "covers";
/// sled takes about five times its cache's size in memory. A writer gains only a tenth from more than this.
pub(crate) const WRITING_CACHE: u64 = 1 << 20;
/// Holds the index of about 100,000 exchanges, for repeated scans.
pub(crate) const READING_CACHE: u64 = 8 << 20;
/// A seek reads at most this many records more than it needs.
const CHECKPOINT_EVERY: u64 = 64;

pub(crate) struct Index {
    db: sled::Db,
    /// Maps the sequence number of every 64th event to its record.
    checkpoints: sled::Tree,
    /// Maps an exchange's id to its latest record.
    exchanges: sled::Tree,
    /// Maps an exchange's id and a sequence number to the record of that message.
    messages: sled::Tree,
    /// Maps a visit's id to its latest record.
    visits: sled::Tree,
    /// Maps the sequence number of a loss to its record.
    losses: sled::Tree,
    /// Maps a BLAKE3 hash to the extent that holds those bytes.
    hashes: sled::Tree,
}

impl Index {
    pub(crate) fn open(path: &Path, cache_bytes: u64) -> Result<Self> {
        platform::files::private_folder()
            .recursive(true)
            .create(path)
            .at(path)?;
        // The log is what survives a crash, so sled needs no background flusher.
        let db = sled::Config::new()
            .path(path)
            .cache_capacity(cache_bytes)
            .flush_every_ms(None)
            .open()?;
        Ok(Self {
            checkpoints: db.open_tree("checkpoints")?,
            exchanges: db.open_tree("exchanges")?,
            messages: db.open_tree("messages")?,
            visits: db.open_tree("visits")?,
            losses: db.open_tree("losses")?,
            hashes: db.open_tree("hashes")?,
            db,
        })
    }

    /// Indexes a record that is already in `log`, and counts it.
    pub(crate) fn add(&self, log: &File, span: RecordSpan, entry: &Entry, totals: &mut Totals) -> Result<()> {
        let sequence = entry.event().sequence;
        let value = encode(span);
        if sequence % CHECKPOINT_EVERY == 1 {
            self.checkpoints.insert(sequence.to_be_bytes(), &value)?;
        }
        match &entry.event().kind {
            Some(Kind::Pending(exchange) | Kind::Completed(exchange) | Kind::Amended(exchange)) => {
                if let Some(earlier) = self.exchanges.insert(exchange.id.to_be_bytes(), &value)? {
                    let earlier = decode(&earlier).read(log)?;
                    if let Some(earlier) = earlier.exchange() {
                        totals.count(earlier, -1);
                    }
                }
                totals.count(exchange, 1);
            }
            Some(Kind::Message(message)) => {
                self.messages.insert(pair(message.exchange_id, sequence), &value)?;
                totals.messages += 1;
            }
            Some(Kind::Visit(visit)) => drop(self.visits.insert(&visit.id, &value)?),
            Some(Kind::Loss(_)) => {
                self.losses.insert(sequence.to_be_bytes(), &value)?;
                totals.losses += 1;
            }
            Some(Kind::Notice(_)) | None => {}
        }
        Ok(())
    }

    /// The offset of an event at or shortly before `sequence`.
    pub(crate) fn checkpoint(&self, sequence: u64) -> Result<u64> {
        let found = self
            .checkpoints
            .range(..=sequence.to_be_bytes())
            .next_back()
            .transpose()?;
        Ok(found.map_or(0, |(_, value)| decode(&value).offset))
    }

    pub(crate) fn exchange(&self, id: u64) -> Result<Option<RecordSpan>> {
        Ok(self.exchanges.get(id.to_be_bytes())?.as_deref().map(decode))
    }

    pub(crate) fn exchanges(&self, ids: std::ops::RangeInclusive<u64>) -> RecordSpans {
        spans(
            self.exchanges
                .range(ids.start().to_be_bytes()..=ids.end().to_be_bytes()),
        )
    }

    pub(crate) fn messages(&self, exchange_id: u64, from_sequence: u64) -> RecordSpans {
        spans(
            self.messages
                .range(pair(exchange_id, from_sequence)..=pair(exchange_id, u64::MAX)),
        )
    }

    pub(crate) fn visits(&self) -> RecordSpans {
        spans(self.visits.iter())
    }

    pub(crate) fn losses(&self) -> RecordSpans {
        spans(self.losses.iter())
    }

    pub(crate) fn body(&self, hash: &blake3::Hash) -> Result<Option<Extent>> {
        Ok(self
            .hashes
            .get(hash.as_bytes())?
            .map(|value| Extent::decode(&*value))
            .transpose()?)
    }

    pub(crate) fn add_body(&self, hash: &blake3::Hash, extent: Extent) -> Result<()> {
        self.hashes.insert(hash.as_bytes(), extent.encode_to_vec())?;
        Ok(())
    }

    /// Puts the index on disk, with a note of how much of the log it covers.
    pub(crate) fn flush(&self, log_bytes: u64) -> Result<()> {
        self.db.insert(COVERS, &log_bytes.to_be_bytes())?;
        self.db.flush()?;
        Ok(())
    }

    pub(crate) fn covers(&self, log_bytes: u64) -> bool {
        self.db
            .get(COVERS)
            .is_ok_and(|noted| noted.is_some_and(|noted| noted == log_bytes.to_be_bytes()))
    }
}

pub(crate) type RecordSpans =
    std::iter::Map<sled::Iter, fn(sled::Result<(sled::IVec, sled::IVec)>) -> Result<RecordSpan>>;

fn spans(items: sled::Iter) -> RecordSpans {
    items.map(|item| Ok(decode(&item?.1)))
}

fn pair(high: u64, low: u64) -> [u8; 16] {
    (u128::from(high) << 64 | u128::from(low)).to_be_bytes()
}

fn encode(span: RecordSpan) -> [u8; 16] {
    pair(span.offset, span.len.into())
}

fn decode(mut value: &[u8]) -> RecordSpan {
    RecordSpan {
        offset: value.get_u64(),
        len: value.get_u64() as u32,
    }
}
