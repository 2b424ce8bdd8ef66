//! Following a session as it is written, by this process or by another.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use util::sync::blocking;

use crate::log::Cursor;
use crate::{Catalog, Entry, Result, Store};

/// How often a session that another process records is looked at.
const GUEST_POLL: Duration = Duration::from_millis(200);
/// A batch ends at either of these, so they bound what a stalled follower holds.
const BATCH_EVENTS: usize = 256;
const BATCH_BYTES: u64 = 256 << 10;
/// This much of the end of a log that is being written is taken to be in the system's cache.
const FRESH_BYTES: u64 = 64 << 10;

/// Enough to keep a disk busy. Without a limit, each of a burst of calls would start a thread.
static READERS: Semaphore = Semaphore::const_new(16);

/// Runs a short read on a thread that may block. Long work would hold up other reads, and belongs in `blocking`.
pub async fn short_read<T: Send + 'static>(read: impl FnOnce() -> T + Send + 'static) -> T {
    let permit = READERS.acquire().await;
    blocking(move || {
        let _permit = permit;
        read()
    })
    .await
}

/// Tells when a session's log or one of its bodies has grown.
pub struct Changes {
    store: Store,
    has_writer: watch::Receiver<bool>,
}

/// A reader's position in a session's log. It holds up neither the writer nor other readers.
pub struct LogTail {
    changes: Changes,
    position: Position,
    unread: VecDeque<Entry>,
    may_grow: bool,
}

#[derive(Clone, Copy)]
enum Position {
    /// After the event with this number, whose place in the file has not been looked up yet.
    After(u64),
    Offset(u64),
}

impl Store {
    /// Tells of the changes from now on.
    pub fn changes(&self) -> Changes {
        Changes {
            store: self.clone(),
            has_writer: self.0.has_writer.subscribe(),
        }
    }

    /// Follows the log from the event after `sequence`. If that is beyond the log's end, it follows from now.
    pub fn tail_after(&self, sequence: u64) -> LogTail {
        let changes = self.changes();
        let progress = self.progress();
        let position = if sequence < progress.last_sequence {
            Position::After(sequence)
        } else {
            Position::Offset(progress.log_bytes)
        };
        LogTail {
            changes,
            position,
            unread: VecDeque::new(),
            may_grow: true,
        }
    }
}

impl Changes {
    /// Waits until there may be more to read. Once it returns false, the store holds all that it ever will.
    pub async fn wait(&mut self) -> Result<bool> {
        if self.store.is_recorded_elsewhere() {
            tokio::time::sleep(GUEST_POLL).await;
            let store = self.store.clone();
            return blocking(move || Catalog::of(&store).catch_up(&store)).await;
        }
        if !*self.has_writer.borrow() {
            return Ok(false);
        }
        Ok(self.has_writer.changed().await.is_ok() && *self.has_writer.borrow())
    }
}

impl LogTail {
    /// Waits for the next event. `None` once the session has ended and all are read. Cancelling it loses no event.
    pub async fn next(&mut self) -> Result<Option<Entry>> {
        self.fill().await?;
        Ok(self.unread.pop_front())
    }

    /// Like `next`, but gives all that one read brought. Empty at the end.
    pub async fn next_batch(&mut self) -> Result<Vec<Entry>> {
        self.fill().await?;
        Ok(std::mem::take(&mut self.unread).into())
    }

    /// The next event if it is in the log already and its number is at most `last`. It does not wait for the writer.
    pub async fn next_until(&mut self, last: u64) -> Result<Option<Entry>> {
        if self.unread.is_empty() {
            self.read().await?;
        }
        match self.unread.front() {
            Some(entry) if entry.event().sequence <= last => Ok(self.unread.pop_front()),
            _ => Ok(None),
        }
    }

    async fn fill(&mut self) -> Result<()> {
        while self.unread.is_empty() {
            self.read().await?;
            if !self.unread.is_empty() || !self.may_grow {
                break;
            }
            self.may_grow = self.changes.wait().await?;
        }
        Ok(())
    }

    async fn read(&mut self) -> Result<()> {
        let store = self.changes.store.clone();
        let position = self.position;
        let backlog = match position {
            Position::Offset(offset) => store.progress().log_bytes.saturating_sub(offset),
            Position::After(_) => u64::MAX,
        };
        if backlog == 0 {
            return Ok(());
        }
        // A follower that keeps up reads what was written a moment ago. That needs no disk, and handing it to
        // another thread would cost more than the read.
        let is_fresh = backlog <= FRESH_BYTES && *self.changes.has_writer.borrow();
        let (entries, offset) = if is_fresh {
            tokio::task::consume_budget().await;
            read_batch(&store, position)?
        } else {
            short_read(move || read_batch(&store, position)).await?
        };
        self.unread = entries;
        self.position = Position::Offset(offset);
        Ok(())
    }
}

/// Gives the next events, and the offset after them.
fn read_batch(store: &Store, position: Position) -> Result<(VecDeque<Entry>, u64)> {
    let mut cursor = match position {
        Position::After(sequence) => store.cursor_after(sequence)?,
        Position::Offset(offset) => Cursor::at(offset),
    };
    let start = cursor.offset();
    let mut entries = VecDeque::new();
    while entries.len() < BATCH_EVENTS && cursor.offset() - start < BATCH_BYTES {
        match store.next_event(&mut cursor)? {
            Some(entry) => entries.push_back(entry),
            None => break,
        }
    }
    Ok((entries, cursor.offset()))
}
