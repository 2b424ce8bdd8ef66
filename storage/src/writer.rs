//! Writing one session.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::time::SystemTime;

use platform::files::{self, FileExt, private_file};
use proto::model::Event;
use proto::model::event::Kind;

use crate::bodies::{SHARED_SEGMENT, segment_path, segments};
use crate::error::At;
use crate::known::KnownBodies;
use crate::log::{self, RecordSpan};
use crate::staged::{self, SPACE_CHECK_EVERY, StagedBody};
use crate::{Entry, Extent, Extents, Progress, Result, Store};

/// A streamed body up to this size moves to the shared segment, so that files stay few.
const OWN_SEGMENT_FROM: u64 = 256 << 10;

/// The log has at least this much disk set aside, so that it can say how a full disk ended the session.
const LOG_RESERVE: u64 = 2 << 20;

/// The one writer of a session. Events become visible to readers at `commit`.
pub struct Writer {
    store: Store,
    /// This counts the events that are not yet committed too.
    last_sequence: u64,
    unwritten: Vec<u8>,
    unindexed: Vec<(RecordSpan, Entry)>,
    shared_len: u64,
    known: KnownBodies,
    growing: HashMap<u64, Growing>,
    /// Segments to delete once the records that stop naming them are committed.
    obsolete: Vec<u64>,
    unchecked_bytes: u64,
    grown_bytes: u64,
    /// The last sequence number and the grown bytes of which followers have been told.
    announced: (u64, u64),
    /// The length that the log can reach on a full disk.
    reserved_to: u64,
    last_staged_segment: u64,
}

#[derive(Default)]
struct Growing {
    len: u64,
    hasher: blake3::Hasher,
}

impl Drop for Writer {
    /// Followers must learn of the end even if the writer's thread has panicked.
    fn drop(&mut self) {
        self.store.0.has_writer.send_replace(false);
    }
}

impl Writer {
    pub(crate) fn new(store: Store) -> Result<Self> {
        let writer = Self {
            last_sequence: store.progress().last_sequence,
            unwritten: Vec::new(),
            unindexed: Vec::new(),
            shared_len: store.0.shared_segment.metadata().at(&store.0.folder)?.len(),
            known: KnownBodies::default(),
            growing: HashMap::new(),
            obsolete: Vec::new(),
            unchecked_bytes: SPACE_CHECK_EVERY,
            grown_bytes: 0,
            reserved_to: 0,
            last_staged_segment: staged::FIRST_SEGMENT,
            announced: (0, 0),
            store,
        };
        writer.store.0.has_writer.send_replace(true);
        Ok(writer)
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The number of the last event appended, committed or not.
    pub fn last_sequence(&self) -> u64 {
        self.last_sequence
    }

    /// Adds an event to the log, and returns its sequence number.
    pub fn append(&mut self, kind: Kind, extents: Extents) -> u64 {
        self.last_sequence += 1;
        let entry = Entry::new(
            Event {
                sequence: self.last_sequence,
                kind: Some(kind),
            },
            extents,
        );
        let start = self.unwritten.len();
        entry.frame(&mut self.unwritten);
        let span = RecordSpan {
            offset: start as u64,
            len: (self.unwritten.len() - start) as u32,
        };
        self.unindexed.push((span, entry));
        self.last_sequence
    }

    /// Writes the appended events. From here on they survive the end of this process.
    /// If the log cannot be written, they are kept for the next call.
    pub fn commit(&mut self) -> Result<Progress> {
        let progress = self.write_log()?;
        let readable = (progress.last_sequence, self.grown_bytes);
        if self.announced != readable {
            self.announced = readable;
            self.store.0.has_writer.send_replace(true);
        }
        if self.reserved_to < progress.log_bytes + LOG_RESERVE {
            self.reserved_to = progress.log_bytes + 2 * LOG_RESERVE;
            files::reserve(&self.store.0.log, progress.log_bytes, 2 * LOG_RESERVE).at(&self.store.0.folder)?;
        }
        Ok(progress)
    }

    pub(crate) fn write_log(&mut self) -> Result<Progress> {
        let files = &self.store.0;
        let mut progress = self.store.progress();
        if !self.unwritten.is_empty() {
            let base = progress.log_bytes;
            files
                .log
                .write_all_at(&self.unwritten, base)
                .at(&files.folder.join(log::FILE))?;
            progress.log_bytes += self.unwritten.len() as u64;
            progress.last_sequence = self.last_sequence;
            self.unwritten.clear();
            let indexed = self.unindexed.drain(..).try_for_each(|(span, entry)| {
                let span = RecordSpan {
                    offset: base + span.offset,
                    ..span
                };
                files.index.add(&files.log, span, &entry, &mut progress.totals)
            });
            self.store.lock_manifest().progress = progress;
            indexed?;
        }
        for segment in self.obsolete.drain(..) {
            let path = segment_path(&files.folder, segment);
            fs::remove_file(&path).at(&path)?;
        }
        Ok(progress)
    }

    /// Stores a whole body. Equal bodies share their bytes.
    pub fn put(&mut self, bytes: &[u8]) -> Result<Extent> {
        if bytes.is_empty() {
            return Ok(Extent::default());
        }
        let hash = blake3::hash(bytes);
        if let Some(extent) = self.known.find(hash, bytes.len() as u64, &self.store.0.index)? {
            return Ok(extent);
        }
        let offset = self.shared_len;
        self.write_shared(bytes, offset)?;
        self.keep_shared(&hash, bytes.len() as u64)
    }

    /// Stores a whole body that may be too large for memory.
    pub fn put_from(&mut self, mut source: impl Read) -> Result<Extent> {
        let mut hasher = blake3::Hasher::new();
        let mut buffer = vec![0; 256 << 10];
        let mut copy = || loop {
            let len = source.read(&mut buffer).at(&self.store.0.folder)?;
            if len == 0 {
                return self.known.find(hasher.finalize(), hasher.count(), &self.store.0.index);
            }
            self.write_shared(&buffer[..len], self.shared_len + hasher.count())?;
            hasher.update(&buffer[..len]);
        };
        match copy().transpose() {
            None => self.keep_shared(&hasher.finalize(), hasher.count()),
            Some(known_or_failed) => {
                self.store
                    .0
                    .shared_segment
                    .set_len(self.shared_len)
                    .at(&self.store.0.folder)?;
                known_or_failed
            }
        }
    }

    /// Begins a body that can be written on another thread.
    pub fn stage(&mut self) -> StagedBody {
        self.last_staged_segment += 1;
        StagedBody::new(self.store.clone(), self.last_staged_segment)
    }

    /// Stores a staged body without copying its file. Equal bodies share their bytes.
    pub fn keep(&mut self, body: StagedBody) -> Result<Extent> {
        if let Some(bytes) = body.in_memory() {
            return self.put(bytes);
        }
        let hash = body.hash();
        let extent = body.extent();
        if let Some(known) = self.known.find(hash, extent.len, &self.store.0.index)? {
            return Ok(known);
        }
        self.known.add(hash, extent, &self.store.0.index)?;
        body.persist();
        Ok(extent)
    }

    /// Like `keep`, for at most `len` bytes from the body's start.
    pub fn keep_start(&mut self, body: StagedBody, len: u64) -> Result<Extent> {
        if body.size() <= len {
            return self.keep(body);
        }
        match body.in_memory() {
            Some(bytes) => self.put(&bytes[..len as usize]),
            None => self.put_from(self.store.read_extent(Extent { len, ..body.extent() })?),
        }
    }

    /// Adds to the response body of an exchange in flight. Readers see the bytes at once.
    pub fn grow(&mut self, exchange_id: u64, bytes: &[u8]) -> Result<()> {
        self.check_space(bytes.len())?;
        let path = segment_path(&self.store.0.folder, exchange_id);
        let starts = !self.growing.contains_key(&exchange_id);
        // Opened each time, since a page can hold more streams open than a process can files.
        let file = private_file()
            .write(true)
            .create(true)
            .truncate(starts)
            .open(&path)
            .at(&path)?;
        if starts {
            // It may take over the segment of a body that was discarded since the last commit.
            self.obsolete.retain(|&segment| segment != exchange_id);
        }
        let body = self.growing.entry(exchange_id).or_default();
        file.write_all_at(bytes, body.len).at(&path)?;
        body.len += bytes.len() as u64;
        body.hasher.update(bytes);
        self.grown_bytes += bytes.len() as u64;
        Ok(())
    }

    /// Changes whenever a body grows.
    pub fn grown_bytes(&self) -> u64 {
        self.grown_bytes
    }

    /// Ends a growing body. The caller appends the record that names the extent before it commits.
    pub fn seal(&mut self, exchange_id: u64) -> Result<Extent> {
        let Some(body) = self.growing.remove(&exchange_id) else {
            return Ok(Extent::default());
        };
        let own = Extent {
            segment: exchange_id,
            offset: 0,
            len: body.len,
        };
        let hash = body.hasher.finalize();
        let elsewhere = match self.known.find(hash, own.len, &self.store.0.index)? {
            None if own.len < OWN_SEGMENT_FROM => self.put(&self.store.read_extent(own)?.read_range(0, own.len)?).ok(),
            known => known,
        };
        match elsewhere {
            Some(_) => self.obsolete.push(exchange_id),
            None => self.known.add(hash, own, &self.store.0.index)?,
        }
        Ok(elsewhere.unwrap_or(own))
    }

    /// Drops a growing body, for which a better copy has been found.
    pub fn discard(&mut self, exchange_id: u64) {
        if self.growing.remove(&exchange_id).is_some() {
            self.obsolete.push(exchange_id);
        }
    }

    /// Notes which browser is being recorded.
    pub fn set_browser(&mut self, browser: String) -> Result<()> {
        let mut manifest = self.store.lock_manifest();
        manifest.browser = browser;
        manifest.save(&self.store.0.folder)
    }

    /// Ends the session and puts it on disk for good. It stays readable through the result.
    pub fn finish(self, reason: &str) -> Result<Store> {
        self.finish_at(SystemTime::now(), reason, false)
    }

    /// Like `finish`, for a session that a fault has ended.
    pub fn fail(self, reason: &str) -> Result<Store> {
        self.finish_at(SystemTime::now(), reason, true)
    }

    pub(crate) fn finish_at(mut self, time: SystemTime, reason: &str, failed: bool) -> Result<Store> {
        let files = self.store.0.clone();
        let written = self.write_log();
        // This frees what was set aside, for the index and the manifest.
        let freed = files.log.set_len(self.store.progress().log_bytes).at(&files.folder);
        let synced = freed.and(written).and_then(|progress| {
            let mut segment_bytes = 0;
            for path in segments(&files.folder)? {
                let file = File::open(&path).at(&path)?;
                file.sync_data().at(&path)?;
                segment_bytes += file.metadata().at(&path)?.len();
            }
            files.log.sync_data().at(&files.folder)?;
            files.index.flush(progress.log_bytes)?;
            Ok(segment_bytes)
        });
        let mut manifest = self.store.lock_manifest();
        manifest.end_time.get_or_insert(time);
        if manifest.end_reason.is_empty() {
            manifest.end_reason = reason.to_owned();
            manifest.failed = failed;
        }
        manifest.segment_bytes = synced.as_ref().ok().copied();
        let saved = manifest.save(&files.folder);
        manifest.segment_bytes.take_if(|_| saved.is_err());
        drop(manifest);
        synced.and(saved).map(|()| self.store.clone())
    }

    fn write_shared(&mut self, bytes: &[u8], offset: u64) -> Result<()> {
        self.check_space(bytes.len())?;
        self.store
            .0
            .shared_segment
            .write_all_at(bytes, offset)
            .at(&self.store.0.folder)
    }

    fn keep_shared(&mut self, hash: &blake3::Hash, len: u64) -> Result<Extent> {
        let extent = Extent {
            segment: SHARED_SEGMENT,
            offset: self.shared_len,
            len,
        };
        self.shared_len += len;
        self.known.add(*hash, extent, &self.store.0.index)?;
        Ok(extent)
    }

    /// Fails if `len` more bytes would leave the disk with less than its reserve.
    fn check_space(&mut self, len: usize) -> Result<()> {
        self.unchecked_bytes += len as u64;
        if self.unchecked_bytes < SPACE_CHECK_EVERY {
            return Ok(());
        }
        staged::ensure_room(&self.store, len)?;
        self.unchecked_bytes = 0;
        Ok(())
    }
}
