//! All sessions of a data directory: those running here, and the stored ones.

mod list;
mod open_stores;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use chromium::WaitUntil;
use futures::Stream;
use proto::v1;
use storage::{Candidate, Catalog, Purpose, Store, short_read};
use tokio_util::sync::CancellationToken;
use url::Url;
use util::sync::{Lock, blocking};

use self::open_stores::OpenStores;
use crate::Error;
use crate::RecordingError;
use crate::recording::{Imports, Recording, clean_label, describe};
use crate::rules::{self, Compiler};
use crate::session::{Config, Session};

#[derive(Clone)]
pub struct Registry(Arc<Shared>);

struct Shared {
    data_dir: PathBuf,
    catalog: Catalog,
    running: Mutex<HashMap<String, Session>>,
    imports: Imports,
    stores: OpenStores,
}

impl Registry {
    pub fn new(data_dir: &Path) -> Self {
        Self(Arc::new(Shared {
            data_dir: data_dir.to_owned(),
            catalog: Catalog::new(data_dir),
            running: Mutex::default(),
            imports: Imports::default(),
            stores: OpenStores::default(),
        }))
    }

    pub fn data_dir(&self) -> &Path {
        &self.0.data_dir
    }

    /// Makes rules that may name this directory's sessions.
    pub fn compiler(&self, may_read_files: bool) -> Compiler {
        let registry = self.clone();
        let open_store = Box::new(move |name: &str| registry.store_blocking(name));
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

    /// Starts a session, opens `url` in it within `timeout`, and stops it after `lifetime`.
    pub async fn start(
        &self,
        mut config: Config,
        url: Option<Url>,
        timeout: Option<Duration>,
        lifetime: Option<Duration>,
    ) -> Result<Session, Error> {
        let logins = crate::session::logins_by_origin(&config.http_logins)?;
        let answers_challenges = !logins.is_empty() || config.browser.conduct.refuse_unknown_logins;
        let state = config.state.take();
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
        if answers_challenges {
            session.rules().set_logins(logins).await?;
        }
        if let Some(state) = state
            && let Err(error) = session.set_state(state).await
        {
            self.delete(&session.id()).await?;
            return Err(error);
        }
        if let Some(url) = url {
            session
                .open_blank_page()
                .await?
                .with_timeout(timeout)
                .navigate(&url, WaitUntil::Commit)
                .await?;
        }
        unclaimed.disarm();
        Ok(session)
    }

    async fn start_blank(&self, mut config: Config) -> Result<Session, Error> {
        config.browser.label = clean_label(&config.browser.label);
        let session = Session::start(config).await?;
        tracing::info!(session = session.id(), "session started");
        self.0.running.locked().insert(session.id(), session.clone());
        tokio::spawn(self.clone().retire(session.clone()));
        Ok(session)
    }

    /// Once a session has ended, it is read like any stored one.
    async fn retire(self, session: Session) {
        session.ended().await;
        let id = session.id();
        let lock = self.0.stores.lock(&id).await;
        blocking(move || {
            let _lock = lock;
            let was_deleted = !self.0.running.locked().contains_key(&id);
            if !was_deleted && session.store().manifest().is_finished() {
                self.0.stores.keep(session.store().clone());
            }
            let _retired = self.0.running.locked().remove(&id);
        })
        .await;
    }

    /// Makes a session of a HAR. If that fails, or the caller leaves, no session remains.
    pub async fn import(&self, label: &str, data: impl Stream<Item = io::Result<Bytes>>) -> Result<v1::Session, Error> {
        let store = self.0.imports.run(self.0.catalog.clone(), label, data).await?;
        Ok(describe(store.manifest()))
    }

    pub fn running(&self) -> Vec<Session> {
        self.0.running.locked().values().cloned().collect()
    }

    /// Finds a session by its id, the start of that, or its label. `purpose` says what an empty name means.
    pub async fn get(&self, purpose: Purpose, name: &str) -> Result<Recording, storage::Error> {
        match self.current(name) {
            Some(recording) => Ok(recording),
            None => self.open(&self.resolve(purpose, name).await?).await,
        }
    }

    /// Gives the session with this id if `name` fits it. No other is looked at, so no error tells of any other.
    pub async fn get_if_named(&self, id: &str, name: &str) -> Result<Option<Recording>, storage::Error> {
        let recording = self.open(id).await?;
        let manifest = recording.store.manifest();
        let candidate = Candidate {
            is_running: manifest.end_time.is_none(),
            id: manifest.id,
            label: manifest.label,
        };
        Ok(candidate.answers_to(name).then_some(recording))
    }

    /// Measures what a session takes of the machine.
    pub async fn usage(&self, recording: Recording) -> Result<v1::Usage, Error> {
        let catalog = self.0.catalog.clone();
        blocking(move || {
            let browser = recording.running().map(Session::browser_usage).unwrap_or_default();
            Ok(v1::Usage {
                browser_cpu_seconds: browser.cpu_seconds,
                browser_memory_bytes: browser.memory_bytes,
                disk_bytes: catalog.disk_bytes(&recording.id())?,
            })
        })
        .await
    }

    /// Ends a session and waits for that. `now` cuts off what is in flight. An import that is stopped is not kept.
    pub async fn stop(&self, recording: &Recording, now: bool) -> Result<v1::Session, Error> {
        if recording.store.is_recorded_elsewhere() {
            return Err(RecordingError::RecordedElsewhere.into());
        }
        if let Some(session) = &recording.session {
            if now {
                session.abort();
            } else {
                session.stop();
            }
            session.ended().await;
        }
        let was_importing = self.0.imports.stop(&recording.id()).await;
        let mut manifest = recording.store.manifest();
        if was_importing && manifest.end_time.is_none() {
            manifest.end_time = Some(SystemTime::now());
            manifest.end_reason = "the import was stopped, and nothing of it is kept".into();
            manifest.failed = true;
        }
        Ok(describe(manifest))
    }

    pub async fn delete(&self, name: &str) -> Result<(), storage::Error> {
        let id = self.resolve(Purpose::Manage, name).await?;
        let running = self.0.running.locked().get(&id).cloned();
        if let Some(session) = running {
            session.abort();
            session.ended().await;
        }
        let was_importing = self.0.imports.stop(&id).await;
        let lock = self.0.stores.lock(&id).await;
        let shared = self.0.clone();
        blocking(move || {
            let _lock = lock;
            let session = shared.running.locked().remove(&id);
            drop(session);
            shared.stores.close(&id);
            tracing::info!(session = id, "deleting session");
            match shared.catalog.delete(&id) {
                Err(storage::Error::NoSession(_)) if was_importing => Ok(()),
                outcome => outcome,
            }
        })
        .await
    }

    /// Stops every running session and every import, and waits for them.
    pub async fn stop_all(&self) {
        let running = self.running();
        running.iter().for_each(Session::stop);
        for id in self.0.imports.ids() {
            self.0.imports.stop(&id).await;
        }
        futures::future::join_all(running.iter().map(Session::ended)).await;
    }

    async fn resolve(&self, purpose: Purpose, name: &str) -> storage::Result<String> {
        let catalog = self.0.catalog.clone();
        let name = name.to_owned();
        short_read(move || catalog.resolve_for(purpose, &name)).await
    }

    /// The session with this id, if it is open and up to date.
    fn current(&self, id: &str) -> Option<Recording> {
        let session = self.0.running.locked().get(id).cloned();
        let store = match &session {
            Some(session) => session.store().clone(),
            None => self.0.imports.store(id).or_else(|| self.0.stores.get(id))?,
        };
        (!store.is_recorded_elsewhere()).then_some(Recording { store, session })
    }

    async fn open(&self, id: &str) -> storage::Result<Recording> {
        if let Some(recording) = self.current(id) {
            return Ok(recording);
        }
        // Callers wait here and not on a thread, so any number of them can wait for one repair.
        let lock = self.0.stores.lock(id).await;
        let registry = self.clone();
        let id = id.to_owned();
        blocking(move || {
            let _lock = lock;
            registry.open_locked(&id)
        })
        .await
    }

    /// Like `get`, for a thread that may block.
    fn store_blocking(&self, name: &str) -> storage::Result<Store> {
        let id = self.0.catalog.resolve(name)?;
        let _lock = futures::executor::block_on(self.0.stores.lock(&id));
        Ok(self.open_locked(&id)?.store)
    }

    fn open_locked(&self, id: &str) -> storage::Result<Recording> {
        match self.current(id) {
            Some(recording) => Ok(recording),
            None => Ok(Recording {
                store: self.0.stores.open(&self.0.catalog, id)?,
                session: None,
            }),
        }
    }
}
