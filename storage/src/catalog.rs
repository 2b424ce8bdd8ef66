//! The data directory: creating, finding, opening and deleting sessions.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use util::sync::Lock;

use platform::files::{private_file, private_folder};

use crate::error::At;
use crate::index::{self, Index};
use crate::listing::{Listed, Listing};
use crate::manifest::{self, FORMAT, Manifest};
use crate::store::Access;
use crate::{Error, Progress, Result, Store, Writer, bodies, recovery};

const LOCK: &str = "lock";

/// The sessions under one data directory.
#[derive(Clone, Debug)]
pub struct Catalog {
    folder: PathBuf,
    listing: Arc<Mutex<Listing>>,
    /// The sessions whose lock is held only to open, and perhaps repair, them.
    opening: Arc<Mutex<HashSet<String>>>,
}

/// Takes a session out of `Catalog::opening` when it is dropped.
struct Opening<'a> {
    catalog: &'a Catalog,
    id: &'a str,
}

impl Drop for Opening<'_> {
    fn drop(&mut self) {
        self.catalog.opening.locked().remove(self.id);
    }
}

impl Catalog {
    /// Touches nothing until a session is created.
    pub fn new(data_dir: &Path) -> Self {
        Self {
            folder: data_dir.join("sessions"),
            listing: Arc::default(),
            opening: Arc::default(),
        }
    }

    pub fn create(&self, label: &str) -> Result<Writer> {
        private_folder().recursive(true).create(&self.folder).at(&self.folder)?;
        let start_time = SystemTime::now();
        let (id, folder) = (0u32..)
            .map(|attempt| {
                let id = blake3::hash(format!("{start_time:?} {} {attempt}", std::process::id()).as_bytes());
                let id = id.to_hex()[..8].to_owned();
                let folder = self.folder.join(&id);
                private_folder().create(&folder).map(|()| (id, folder))
            })
            .find(|made| !matches!(made, Err(error) if error.kind() == io::ErrorKind::AlreadyExists))
            .expect("the attempts do not run out")
            .at(&self.folder)?;
        private_folder().create(folder.join(bodies::FOLDER)).at(&folder)?;
        let lock = try_lock(&folder)?.ok_or_else(|| Error::Recording(id.clone()))?;
        let manifest = Manifest {
            format: FORMAT,
            id,
            label: label.to_owned(),
            browser: String::new(),
            start_time,
            end_time: None,
            end_reason: String::new(),
            failed: false,
            progress: Progress::default(),
            segment_bytes: None,
        };
        let index = Index::open(&folder.join(index::FOLDER), index::WRITING_CACHE)?;
        let store = Store::open(&folder, manifest.clone(), index, Access::Owner { _lock: lock })?;
        manifest.save(&folder)?;
        Writer::new(store)
    }

    /// The catalog that a store is in.
    pub(crate) fn of(store: &Store) -> Self {
        Self {
            folder: store.folder().with_file_name(""),
            listing: Arc::default(),
            opening: Arc::default(),
        }
    }

    /// All sessions, oldest first, whatever their format.
    pub fn list(&self) -> Result<Arc<Vec<Arc<Listed>>>> {
        self.listing.locked().refresh(&self.folder)
    }

    /// The ids of all sessions, oldest first.
    pub fn ids(&self) -> Result<Vec<String>> {
        Ok(self.list()?.iter().map(|session| session.id.clone()).collect())
    }

    /// A session whose writer was killed has no end either, but nobody holds its lock.
    pub(crate) fn is_running(&self, session: &Listed) -> bool {
        let has_no_end = |manifest: &Manifest| manifest.end_time.is_none();
        let has_writer = || {
            let opening = self.opening.locked();
            !opening.contains(&session.id) && matches!(try_lock(&self.folder.join(&session.id)), Ok(None))
        };
        // A reader keeps the lock after its repair, so the manifest is read again.
        session.manifest.as_ref().is_ok_and(has_no_end)
            && has_writer()
            && self.manifest(&session.id).as_ref().is_ok_and(has_no_end)
    }

    /// Takes the session's lock, in a way that `is_running` does not mistake for a writer.
    fn lock_to_open<'a>(&'a self, id: &'a str, folder: &Path) -> Result<Option<(File, Opening<'a>)>> {
        let mut opening = self.opening.locked();
        let Some(lock) = try_lock(folder)? else { return Ok(None) };
        opening.insert(id.to_owned());
        Ok(Some((lock, Opening { catalog: self, id })))
    }

    /// The manifest as it was last saved. The counts of a session that has not ended are known only by opening it.
    pub fn manifest(&self, id: &str) -> Result<Manifest> {
        Manifest::load(&self.session_folder(id)?, id)
    }

    /// Opens a session, and repairs it if its writer died. While another process holds it, the
    /// result is a snapshot.
    pub fn open(&self, id: &str) -> Result<Store> {
        let folder = self.session_folder(id)?;
        self.manifest(id)?;
        let lock = self.lock_to_open(id, &folder)?;
        // Read again, since its holder may have finished it just before letting go.
        let manifest = self.manifest(id)?;
        let Some((lock, _opening)) = lock else {
            let scratch = tempfile::tempdir().at(&std::env::temp_dir())?;
            let store = Store::open(
                &folder,
                manifest.unindexed(),
                Index::open(scratch.path(), index::READING_CACHE)?,
                Access::Guest {
                    _index: scratch,
                    indexing: Default::default(),
                },
            )?;
            recovery::reindex(&store)?;
            return Ok(store);
        };
        let access = Access::Owner { _lock: lock };
        let index_folder = folder.join(index::FOLDER);
        if recovery::is_intact(&folder, &manifest)?
            && let Ok(index) = Index::open(&index_folder, index::READING_CACHE)
            && index.covers(manifest.progress.log_bytes)
        {
            return Store::open(&folder, manifest, index, access);
        }
        if index_folder.exists() {
            fs::remove_dir_all(&index_folder).at(&index_folder)?;
        }
        let store = Store::open(
            &folder,
            manifest.unindexed(),
            Index::open(&index_folder, index::READING_CACHE)?,
            access,
        )?;
        recovery::reindex(&store)?;
        recovery::repair(store, &manifest)
    }

    /// Brings a snapshot up to date, and returns whether more may come. If the writer has died, this
    /// repairs the session, so that the snapshot's readers learn what was interrupted.
    pub fn catch_up(&self, snapshot: &Store) -> Result<bool> {
        let id = snapshot.manifest().id;
        let is_held = try_lock(&snapshot.0.folder)?.is_none();
        if !is_held && !self.manifest(&id)?.is_finished() {
            self.open(&id)?;
        }
        let saved = self.manifest(&id)?;
        recovery::reindex(snapshot)?;
        let mut manifest = snapshot.lock_manifest();
        *manifest = Manifest {
            progress: manifest.progress,
            ..saved
        };
        Ok(manifest.end_time.is_none())
    }

    /// The size of a session's files.
    pub fn disk_bytes(&self, id: &str) -> Result<u64> {
        fn size(path: &Path) -> u64 {
            match fs::read_dir(path) {
                Ok(files) => files.flatten().map(|file| size(&file.path())).sum(),
                Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
            }
        }
        Ok(size(&self.session_folder(id)?))
    }

    /// Deletes a session of any format, unless it is being recorded.
    pub fn delete(&self, id: &str) -> Result<()> {
        let folder = self.session_folder(id)?;
        let lock = try_lock(&folder)?;
        if lock.is_none() && !self.manifest(id).is_ok_and(|manifest| manifest.end_time.is_some()) {
            return Err(Error::Recording(id.to_owned()));
        }
        fs::remove_dir_all(&folder).at(&folder)
    }

    /// Deletes a session that this process was writing and has given up. Its readers may still have it open.
    pub fn discard(&self, store: &Store) -> Result<()> {
        fs::remove_dir_all(store.folder()).at(store.folder())
    }

    pub(crate) fn session_folder(&self, id: &str) -> Result<PathBuf> {
        let folder = self.folder.join(id);
        let known = id.bytes().all(|byte| byte.is_ascii_alphanumeric()) && folder.join(manifest::FILE).exists();
        known.then_some(folder).ok_or_else(|| Error::NoSession(id.to_owned()))
    }
}

/// `None` while someone else holds the lock.
fn try_lock(folder: &Path) -> Result<Option<File>> {
    let path = folder.join(LOCK);
    let file = private_file().write(true).create(true).open(&path).at(&path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(Error::Io { path, cause }),
    }
}
