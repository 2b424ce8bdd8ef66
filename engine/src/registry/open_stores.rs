//! The stores that are open for reading, of sessions that this process does not write.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use storage::{Catalog, Store};
use tokio::sync::OwnedMutexGuard;
use util::sync::Lock;

/// Each open store has an index cache, so of the sessions that have ended only the most recently used stay open.
const ENDED_STORES: usize = 4;
/// Opening a session that another process records means indexing its whole log, so any number of those stay open,
/// until they have not been used for this long.
const GUEST_IDLE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct OpenStores {
    /// The least recently used comes first.
    stores: Mutex<Vec<Open>>,
    locks: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

struct Open {
    id: String,
    store: Store,
    last_used: Instant,
}

impl OpenStores {
    /// This is held while a session is opened, repaired or deleted. Other sessions are not held up.
    pub(super) async fn lock(&self, id: &str) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.locks.locked();
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = locks.get(id).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(id.to_owned(), Arc::downgrade(&lock));
            lock
        };
        lock.lock_owned().await
    }

    /// `None` also if another process has deleted the session, whose open files could still be read.
    pub(super) fn get(&self, id: &str) -> Option<Store> {
        self.mark_used(id).filter(|store| store.folder().exists())
    }

    fn mark_used(&self, id: &str) -> Option<Store> {
        let mut stores = self.stores.locked();
        let at = stores.iter().position(|open| open.id == id)?;
        stores[at..].rotate_left(1);
        let open = stores.last_mut()?;
        open.last_used = Instant::now();
        Some(open.store.clone())
    }

    /// Gives the store, up to date. It blocks, and the caller holds the session's lock.
    pub(super) fn open(&self, catalog: &Catalog, id: &str) -> storage::Result<Store> {
        if let Some(store) = self.get(id) {
            if !store.is_recorded_elsewhere() || catalog.catch_up(&store).unwrap_or(false) {
                return Ok(store);
            }
            // Its recorder has ended or deleted it. Opening it again gives its own index, or the reason why not.
            self.close(id);
        }
        let store = catalog.open(id)?;
        self.keep(store.clone());
        Ok(store)
    }

    /// It may close other stores, which blocks.
    pub(super) fn keep(&self, store: Store) {
        let id = store.manifest().id;
        let mut stores = self.stores.locked();
        let mut closed: Vec<_> = stores.extract_if(.., |open| open.id == id).collect();
        stores.push(Open {
            id,
            store,
            last_used: Instant::now(),
        });
        let ended = stores.iter().filter(|open| !open.store.is_recorded_elsewhere());
        let mut excess = ended.count().saturating_sub(ENDED_STORES);
        closed.extend(stores.extract_if(.., |open| {
            if open.store.is_recorded_elsewhere() {
                return open.last_used.elapsed() > GUEST_IDLE_TIMEOUT;
            }
            let is_excess = excess > 0;
            excess = excess.saturating_sub(1);
            is_excess
        }));
        // Closing writes to disk, so it happens after the list is free again.
        drop(stores);
    }

    /// It blocks.
    pub(super) fn close(&self, id: &str) {
        let closed: Vec<_> = self.stores.locked().extract_if(.., |open| open.id == id).collect();
        drop(closed);
    }

    /// Closes deleted sessions, and the views of other processes' sessions for which `is_over` holds. It blocks.
    pub(super) fn close_outdated(&self, is_over: impl Fn(&str) -> bool) {
        let is_closed = |open: &mut Open| {
            !open.store.folder().exists() || (open.store.is_recorded_elsewhere() && is_over(&open.id))
        };
        let closed: Vec<_> = self.stores.locked().extract_if(.., is_closed).collect();
        drop(closed);
    }
}
