//! The data directory: creating, finding, opening and deleting sessions.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use platform::files::{private_file, private_folder};

use crate::error::At;
use crate::index::{self, Index};
use crate::store::Access;
use crate::{Candidate, Error, Progress, Result, Store, Writer, bodies, recovery};

/// The newest format that this version reads, and the one that it writes.
pub const FORMAT: u32 = 1;
const MANIFEST: &str = "session.json";
const LOCK: &str = "lock";

/// What is known of a session without opening it.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub id: String,
    /// What was recorded: the first URL, an endpoint or an imported file.
    pub label: String,
    pub browser: String,
    pub start_time: SystemTime,
    pub end_time: Option<SystemTime>,
    pub end_reason: String,
    /// Whether a fault ended it.
    pub failed: bool,
    pub progress: Progress,
    /// The size of all segments, once everything is on disk for good.
    pub(crate) segment_bytes: Option<u64>,
}

/// The sessions under one data directory.
#[derive(Clone, Debug)]
pub struct Catalog {
    folder: PathBuf,
}

impl Catalog {
    /// Touches nothing until a session is created.
    pub fn new(data_dir: &Path) -> Self {
        Self {
            folder: data_dir.join("sessions"),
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

    /// The ids of all sessions, oldest first, whatever their format.
    pub fn ids(&self) -> Result<Vec<String>> {
        Ok(self.candidates()?.into_iter().map(|session| session.id).collect())
    }

    /// All sessions, oldest first. One whose manifest cannot be read has no label.
    pub(crate) fn candidates(&self) -> Result<Vec<Candidate>> {
        let folders = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            folders => folders.at(&self.folder)?,
        };
        let mut sessions = Vec::new();
        for folder in folders {
            let folder = folder.at(&self.folder)?;
            let (Ok(id), Ok(file)) = (
                folder.file_name().into_string(),
                fs::metadata(folder.path().join(MANIFEST)),
            ) else {
                continue;
            };
            sessions.push(match self.manifest(&id) {
                Ok(manifest) => {
                    // A session whose writer was killed has no end either, but nobody holds its lock.
                    let is_running = manifest.end_time.is_none() && matches!(try_lock(&folder.path()), Ok(None));
                    (
                        manifest.start_time,
                        Candidate {
                            id,
                            label: manifest.label,
                            is_running,
                        },
                    )
                }
                Err(_) => (
                    file.modified().at(&self.folder)?,
                    Candidate {
                        id,
                        label: String::new(),
                        is_running: false,
                    },
                ),
            });
        }
        sessions.sort_by_cached_key(|(started, session)| (*started, session.id.clone()));
        Ok(sessions.into_iter().map(|(_, session)| session).collect())
    }

    /// As last saved: the counts of a session that has not ended are known only by opening it.
    pub fn manifest(&self, id: &str) -> Result<Manifest> {
        #[derive(serde::Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = self.session_folder(id)?.join(MANIFEST);
        let json = fs::read(&path).at(&path)?;
        let damaged = |error: serde_json::Error| Error::Damaged(format!("{}: {error}", path.display()));
        match serde_json::from_slice::<Versioned>(&json).map_err(damaged)?.format {
            found if found > FORMAT => Err(Error::NewerFormat {
                id: id.to_owned(),
                found,
            }),
            _ => Ok(Manifest {
                id: id.to_owned(),
                ..serde_json::from_slice(&json).map_err(damaged)?
            }),
        }
    }

    /// Opens a session, and repairs it if its writer died. While another process holds it, the
    /// result is a snapshot.
    pub fn open(&self, id: &str) -> Result<Store> {
        let folder = self.session_folder(id)?;
        self.manifest(id)?;
        let lock = try_lock(&folder)?;
        // Read again, since its holder may have finished it just before letting go.
        let manifest = self.manifest(id)?;
        let Some(lock) = lock else {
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

    pub(crate) fn session_folder(&self, id: &str) -> Result<PathBuf> {
        let folder = self.folder.join(id);
        let known = id.bytes().all(|byte| byte.is_ascii_alphanumeric()) && folder.join(MANIFEST).exists();
        known.then_some(folder).ok_or_else(|| Error::NoSession(id.to_owned()))
    }
}

impl Manifest {
    /// Whether its writer put everything on disk. If not, the next opening repairs it.
    pub fn is_finished(&self) -> bool {
        self.segment_bytes.is_some()
    }

    fn unindexed(&self) -> Self {
        Self {
            progress: Progress::default(),
            ..self.clone()
        }
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        let path = folder.join(MANIFEST);
        let replace = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            file.as_file().sync_data()?;
            file.persist(&path)?;
            Ok(())
        };
        replace().at(&path)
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
