//! All sessions of a data directory: those running here, and the stored ones.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chromium::{Status, WaitUntil};
use storage::{Catalog, Manifest, Purpose, Store};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use url::Url;
use util::sync::{Lock, blocking};

use crate::Error;
use crate::rules::{self, Compiler};
use crate::session::{Config, Session};

/// Each open store has an index cache, so only the most recently used stay open.
const OPEN_STORES: usize = 4;
/// How often a session that another process records is looked at.
const GUEST_POLL: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Registry(Arc<Shared>);

struct Shared {
    data_dir: PathBuf,
    catalog: Catalog,
    running: Mutex<HashMap<String, Session>>,
    open: Mutex<VecDeque<(String, Store)>>,
    /// Held while opening, so that two calls do not both open, or repair, one store.
    opening: Mutex<()>,
}

/// A session to read, whether or not it is running.
#[derive(Clone)]
pub struct Recording {
    pub store: Store,
    pub session: Option<Session>,
    status: Option<watch::Receiver<Status>>,
    catalog: Catalog,
}

impl Registry {
    pub fn new(data_dir: &Path) -> Self {
        let (running, open, opening) = Default::default();
        Self(Arc::new(Shared {
            data_dir: data_dir.to_owned(),
            catalog: Catalog::new(data_dir),
            running,
            open,
            opening,
        }))
    }

    pub fn data_dir(&self) -> &Path {
        &self.0.data_dir
    }

    pub fn catalog(&self) -> &Catalog {
        &self.0.catalog
    }

    /// Makes rules that may name this directory's sessions.
    pub fn compiler(&self, may_read_files: bool) -> Compiler {
        let registry = self.clone();
        let open_store = Box::new(move |name: &str| Ok(registry.get_blocking(name)?.store));
        Compiler {
            data_dir: self.data_dir().to_owned(),
            open_store,
            may_read_files,
        }
    }

    pub async fn clear_static_cache(&self) -> std::io::Result<()> {
        let data_dir = self.data_dir().to_owned();
        blocking(move || rules::clear_static_cache(&data_dir)).await
    }

    /// Starts a session, opens `url` in it, and stops it after `lifetime`.
    pub async fn start(&self, config: Config, url: Option<Url>, lifetime: Option<Duration>) -> Result<Session, Error> {
        let session = self.start_blank(config).await?;
        // A caller that gets an error, or gives up, never learns of the session, so it must not stay.
        let unclaimed = CancellationToken::new();
        let watched = session.clone();
        let dropped = unclaimed.clone();
        tokio::spawn(async move {
            tokio::select! {
                _ = watched.ended() => {}
                () = dropped.cancelled() => watched.stop(),
                () = tokio::time::sleep(lifetime.unwrap_or(Duration::MAX)) => watched.stop(),
            }
        });
        let unclaimed = unclaimed.drop_guard();
        if let Some(url) = url {
            session
                .open_blank_page()
                .await?
                .navigate(&url, WaitUntil::Commit)
                .await?;
        }
        unclaimed.disarm();
        Ok(session)
    }

    async fn start_blank(&self, config: Config) -> Result<Session, Error> {
        let session = Session::start(config).await?;
        tracing::info!(session = session.id(), "session started");
        self.0.running.locked().insert(session.id(), session.clone());
        let (registry, watched) = (self.clone(), session.clone());
        tokio::spawn(async move {
            watched.ended().await;
            let mut running = registry.0.running.locked();
            // Gone already if it has been deleted.
            if running.remove(&watched.id()).is_some() && watched.store().manifest().is_finished() {
                registry.keep_open(watched.store().clone());
            }
        });
        Ok(session)
    }

    pub fn running(&self) -> Vec<Session> {
        self.0.running.locked().values().cloned().collect()
    }

    /// Finds a session by its id, the start of that, or its label. `purpose` says what an empty name means.
    pub async fn get(&self, purpose: Purpose, name: &str) -> Result<Recording, storage::Error> {
        if let Some(recording) = self.known(name).filter(|known| !known.is_recorded_elsewhere()) {
            return Ok(recording);
        }
        let registry = self.clone();
        let name = name.to_owned();
        blocking(move || registry.open(&registry.0.catalog.resolve_for(purpose, &name)?)).await
    }

    /// Finds a session to read.
    fn get_blocking(&self, name: &str) -> Result<Recording, storage::Error> {
        self.open(&self.0.catalog.resolve(name)?)
    }

    /// Every session's id and manifest, oldest first.
    pub async fn manifests(&self) -> Result<Vec<(String, storage::Result<Manifest>)>, storage::Error> {
        let registry = self.clone();
        let manifest = move |registry: &Self, id: &str| match registry.0.catalog.manifest(id)? {
            manifest if manifest.end_time.is_some() => Ok(manifest),
            _ => Ok(registry.open(id)?.store.manifest()),
        };
        blocking(move || {
            Ok(registry
                .0
                .catalog
                .ids()?
                .into_iter()
                .map(|id| (id.clone(), manifest(&registry, &id)))
                .collect())
        })
        .await
    }

    pub async fn delete(&self, name: &str) -> Result<(), storage::Error> {
        let catalog = self.0.catalog.clone();
        let name = name.to_owned();
        let id = blocking(move || catalog.resolve_for(Purpose::Manage, &name)).await?;
        let running = self.0.running.locked().get(&id).cloned();
        if let Some(session) = running {
            session.abort();
            session.ended().await;
        }
        let registry = self.clone();
        blocking(move || {
            let _not_while_opening = registry.0.opening.locked();
            registry.0.running.locked().remove(&id);
            registry.0.open.locked().retain(|(open, _)| *open != id);
            tracing::info!(session = id, "deleting session");
            registry.0.catalog.delete(&id)
        })
        .await
    }

    /// Stops every running session, and waits for them.
    pub async fn stop_all(&self) {
        let running = self.running();
        running.iter().for_each(Session::stop);
        futures::future::join_all(running.iter().map(Session::ended)).await;
    }

    fn known(&self, id: &str) -> Option<Recording> {
        let session = self.0.running.locked().get(id).cloned();
        let store = session.as_ref().map(|session| session.store().clone()).or_else(|| {
            let mut open = self.0.open.locked();
            let used = open
                .iter()
                .position(|(open, _)| open == id)
                .and_then(|at| open.remove(at))?;
            open.push_back(used.clone());
            Some(used.1)
        })?;
        Some(Recording {
            store,
            status: session.as_ref().map(Session::status),
            session,
            catalog: self.0.catalog.clone(),
        })
    }

    fn open(&self, id: &str) -> storage::Result<Recording> {
        let _one_at_a_time = self.0.opening.locked();
        match self.known(id) {
            Some(known) if !known.is_recorded_elsewhere() || self.0.catalog.catch_up(&known.store)? => {
                return Ok(known);
            }
            _ => self.0.open.locked().retain(|(open, _)| open != id),
        }
        let store = self.0.catalog.open(id)?;
        self.keep_open(store.clone());
        Ok(Recording {
            store,
            session: None,
            status: None,
            catalog: self.0.catalog.clone(),
        })
    }

    fn keep_open(&self, store: Store) {
        let id = store.manifest().id;
        let mut open = self.0.open.locked();
        open.retain(|(other, _)| *other != id);
        open.push_back((id, store));
        if open.len() > OPEN_STORES {
            open.pop_front();
        }
    }
}

impl Recording {
    /// The session, if it is running in this process.
    pub fn running(&self) -> Result<&Session, Error> {
        let session = self
            .session
            .as_ref()
            .filter(|session| session.status().borrow().end.is_none());
        session.ok_or_else(|| chromium::Error::NotRunning(self.store.manifest().id).into())
    }

    /// Waits for news. Once it returns false, the store holds all that it ever will.
    pub async fn changed(&mut self) -> storage::Result<bool> {
        if let Some(status) = &mut self.status {
            let has_ended = status.borrow().end.is_some();
            return Ok(!has_ended && status.changed().await.is_ok());
        }
        if !self.is_recorded_elsewhere() {
            return Ok(false);
        }
        tokio::time::sleep(GUEST_POLL).await;
        let (catalog, store) = (self.catalog.clone(), self.store.clone());
        blocking(move || catalog.catch_up(&store)).await
    }

    fn is_recorded_elsewhere(&self) -> bool {
        self.store.is_snapshot() && self.store.manifest().end_time.is_none()
    }
}
