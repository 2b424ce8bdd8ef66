//! Reading one session, while it is recorded or afterwards.

use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use proto::model::event::Kind;
use proto::model::{Loss, Side, Visit, body};
use tokio::sync::watch;
use util::sync::Lock;

use crate::bodies::{SHARED_SEGMENT, segment_path};
use crate::error::At;
use crate::index::{Index, RecordSpans};
use crate::log::{self, Cursor};
use crate::{BodyReader, Entry, Error, Extent, Manifest, Progress, Result};

/// A handle for reading a session. Clones share the open files.
#[derive(Clone)]
pub struct Store(pub(crate) Arc<Files>);

pub(crate) struct Files {
    pub folder: PathBuf,
    pub log: File,
    pub shared_segment: Arc<File>,
    pub index: Index,
    pub manifest: Mutex<Manifest>,
    /// Whether a writer in this process has the session. It is sent again whenever there is more to read.
    pub has_writer: watch::Sender<bool>,
    // This comes last, so that the lock is released after sled has let go of its files.
    pub access: Access,
}

pub(crate) enum Access {
    /// This process holds the session's lock, and with it the index.
    Owner { _lock: File },
    /// Another process holds the lock, so this one has indexed the log for itself.
    Guest {
        _index: tempfile::TempDir,
        indexing: Mutex<()>,
    },
}

impl Store {
    pub(crate) fn open(folder: &Path, manifest: Manifest, index: Index, access: Access) -> Result<Self> {
        let open = |path: PathBuf| {
            let owner = matches!(access, Access::Owner { .. });
            platform::files::private_file()
                .read(true)
                .write(owner)
                .create(owner)
                .open(&path)
                .at(&path)
        };
        Ok(Self(Arc::new(Files {
            folder: folder.to_owned(),
            log: open(folder.join(log::FILE))?,
            shared_segment: Arc::new(open(segment_path(folder, SHARED_SEGMENT))?),
            index,
            manifest: Mutex::new(manifest),
            has_writer: watch::Sender::new(false),
            access,
        })))
    }

    pub fn manifest(&self) -> Manifest {
        self.lock_manifest().clone()
    }

    pub fn folder(&self) -> &std::path::Path {
        &self.0.folder
    }

    pub fn progress(&self) -> Progress {
        self.lock_manifest().progress
    }

    /// Whether this is a view, as of its opening, of a session that another process holds.
    pub fn is_snapshot(&self) -> bool {
        matches!(self.0.access, Access::Guest { .. })
    }

    /// Whether another process was still recording the session when this view was last brought up to date.
    pub fn is_recorded_elsewhere(&self) -> bool {
        self.is_snapshot() && self.lock_manifest().end_time.is_none()
    }

    pub(crate) fn lock_manifest(&self) -> MutexGuard<'_, Manifest> {
        self.0.manifest.locked()
    }

    /// A cursor whose first event is the one after `sequence`, or the next to be written.
    pub(crate) fn cursor_after(&self, sequence: u64) -> Result<Cursor> {
        let progress = self.progress();
        if sequence >= progress.last_sequence {
            return Ok(Cursor::at(progress.log_bytes));
        }
        let mut cursor = Cursor::at(self.0.index.checkpoint(sequence + 1)?);
        while let Some((span, entry)) = cursor.next(&self.0.log, progress.log_bytes)? {
            if entry.event().sequence > sequence {
                return Ok(Cursor::at(span.offset));
            }
        }
        Ok(cursor)
    }

    /// The cursor's next event, or `None` while it has caught up.
    pub(crate) fn next_event(&self, cursor: &mut Cursor) -> Result<Option<Entry>> {
        Ok(cursor
            .next(&self.0.log, self.progress().log_bytes)?
            .map(|(_, entry)| entry))
    }

    /// The latest record of one exchange.
    pub fn exchange(&self, id: u64) -> Result<Entry> {
        self.0
            .index
            .exchange(id)?
            .ok_or(Error::NoExchange(id))?
            .read(&self.0.log)
    }

    /// The latest record of each exchange, by ascending id.
    pub fn exchanges(&self, from_id: u64) -> impl DoubleEndedIterator<Item = Result<Entry>> + use<> {
        self.exchanges_in(from_id..=u64::MAX)
    }

    pub fn exchanges_in(&self, ids: RangeInclusive<u64>) -> impl DoubleEndedIterator<Item = Result<Entry>> + use<> {
        self.entries(self.0.index.exchanges(ids))
    }

    pub fn messages(&self, exchange_id: u64, from_sequence: u64) -> impl Iterator<Item = Result<Entry>> + use<> {
        self.entries(self.0.index.messages(exchange_id, from_sequence))
    }

    /// The visits, in the order in which they started.
    pub fn visits(&self) -> Result<Vec<Visit>> {
        let mut visits = Vec::new();
        for entry in self.entries(self.0.index.visits()) {
            if let Some(Kind::Visit(visit)) = entry?.into_event()?.kind {
                visits.push(visit);
            }
        }
        visits.sort_by_key(|visit| visit.start_time.map(|time| (time.seconds, time.nanos)));
        Ok(visits)
    }

    pub fn losses(&self) -> Result<Vec<Loss>> {
        let mut losses = Vec::new();
        for entry in self.entries(self.0.index.losses()) {
            if let Some(Kind::Loss(loss)) = entry?.into_event()?.kind {
                losses.push(loss);
            }
        }
        Ok(losses)
    }

    /// One body of an exchange, or a message's payload. A growing body ends where it stands now.
    pub fn body(&self, entry: &Entry, side: Side) -> Result<BodyReader> {
        if let Some(extent) = *entry.extents().side(side) {
            let reader = self.read_extent(extent)?;
            // Repair amends exchanges only, so a message may name bytes that were cut off.
            return if entry.message().is_some() {
                reader.within_file()
            } else {
                Ok(reader)
            };
        }
        let growing = |x: &&proto::model::Exchange| x.body(side).is_some_and(|b| b.state() == body::State::Growing);
        let Some(exchange) = entry.exchange().filter(|x| side == Side::Response && growing(x)) else {
            return Ok(BodyReader::default());
        };
        let path = segment_path(&self.0.folder, exchange.id);
        match File::open(&path) {
            Ok(file) => {
                let extent = Extent {
                    segment: exchange.id,
                    offset: 0,
                    len: file.metadata().at(&path)?.len(),
                };
                Ok(BodyReader::new(Arc::new(file), extent))
            }
            // No byte has come yet, or the body has just been sealed into another segment.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                let extent = *self.exchange(exchange.id)?.extents().side(side);
                extent.map_or(Ok(BodyReader::default()), |extent| self.read_extent(extent))
            }
            Err(cause) => Err(Error::Io { path, cause }),
        }
    }

    pub fn read_extent(&self, extent: Extent) -> Result<BodyReader> {
        let file = match extent.segment {
            SHARED_SEGMENT => self.0.shared_segment.clone(),
            segment => {
                let path = segment_path(&self.0.folder, segment);
                Arc::new(File::open(&path).at(&path)?)
            }
        };
        Ok(BodyReader::new(file, extent))
    }

    fn entries(&self, spans: RecordSpans) -> impl DoubleEndedIterator<Item = Result<Entry>> + use<> {
        let store = self.clone();
        let end = self.progress().log_bytes;
        let mut window = log::Window::default();
        spans.map(move |span| window.read(&store.0.log, span?, end))
    }
}
