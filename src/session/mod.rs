//! One browser, launched or attached, and its recording.

mod dialogs;
mod emulation;
mod frames;
mod idle;
mod notices;
mod pages;
mod pump;
mod registry;
mod screencast;
mod usage;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

pub use self::emulation::{Emulation, Viewport};
pub use self::frames::{Evaluated, Frame};
pub use self::idle::IDLE_TIMEOUT;
pub use self::pages::{Step, WaitUntil, parse_url};
pub use self::registry::{Recording, Registry};
pub use self::screencast::Picture;
pub use self::usage::BrowserUsage;
use crate::browser;
use crate::capture::touches::Touches;
use crate::capture::{Keeper, Policy, Recorder};
use crate::cdp::{self, Cdp, Targets};
use storage::{Catalog, Progress, Store};
use util::sync::Lock;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Browser(#[from] browser::Error),
    #[error("the browser did not start: {0}")]
    NoStart(String),
    #[error(transparent)]
    Cdp(#[from] cdp::Error),
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error("{url:?} is not a URL that can be opened: {cause}")]
    BadUrl { url: String, cause: String },
    #[error("cannot load {url}: {cause}")]
    Load { url: String, cause: String },
    #[error("there is no page {0:?}")]
    NoPage(String),
    #[error("there is no frame {0:?} in this page")]
    NoFrame(String),
    #[error("the script threw {0}")]
    Threw(String),
    #[error("session {0} is not running here")]
    NotRunning(String),
    #[error("this session does not allow {0}")]
    Forbidden(String),
    #[error("the page's history goes no further that way")]
    NoHistory,
    #[error("the page was not idle within {}: {cause}", humantime::format_duration(*timeout))]
    NotIdle { timeout: std::time::Duration, cause: String },
}

#[derive(Clone, Debug)]
pub enum BrowserSource {
    Launch(browser::Options),
    Attach { endpoint: String },
}

#[derive(Clone, Debug)]
pub struct Config {
    pub browser: BrowserSource,
    pub label: String,
    pub data_dir: PathBuf,
    /// `None` to start with capture stopped.
    pub policy: Option<Arc<Policy>>,
    pub emulation: Emulation,
    pub conduct: Conduct,
    pub relay: Option<Arc<crate::proxy::Relay>>,
}

#[derive(Clone, Debug, Default)]
pub struct Conduct {
    pub forbid_evaluation: bool,
    pub allow_schemes: Vec<String>,
    pub accept_dialogs: Option<bool>,
    pub prompt_text: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    pub progress: Progress,
    /// Changes whenever a body grows.
    pub grown_bytes: u64,
    pub end: Option<End>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct End {
    pub reason: String,
    pub is_failure: bool,
}

/// A handle on a session. The session runs on a thread of its own, so that its disk writes and
/// its faults hold up no other.
#[derive(Clone)]
pub struct Session(Arc<Handle>);

struct Handle {
    store: Store,
    cdp: Cdp,
    targets: Targets,
    status: watch::Receiver<Status>,
    controls: Controls,
    conduct: Conduct,
    acting: Weak<()>,
    jobs: mpsc::UnboundedSender<Job>,
    process_id: Option<u32>,
    states: Mutex<Option<http::Extensions>>,
    cdp_endpoint: Option<String>,
    touches: Arc<Touches>,
    runtime: tokio::runtime::Handle,
}

type Job = Box<dyn FnOnce(&mut Recorder) + Send>;

#[derive(Clone, Default)]
struct Controls {
    stop: CancellationToken,
    abort: CancellationToken,
}

impl Session {
    /// Returns once capture is armed in every target.
    pub async fn start(config: Config) -> Result<Self, Error> {
        let (started, outcome) = oneshot::channel();
        let catalog = Catalog::new(&config.data_dir);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let thread = std::thread::Builder::new().name("session".into());
        let thread =
            runtime.and_then(|runtime| thread.spawn(move || runtime.block_on(pump::run(config, catalog, started))));
        thread.map_err(|error| Error::NoStart(error.to_string()))?;
        outcome.await.unwrap_or(Err(cdp::Error::Closed.into()))
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    pub fn id(&self) -> String {
        self.0.store.manifest().id
    }

    pub fn cdp(&self) -> &Cdp {
        &self.0.cdp
    }

    pub fn targets(&self) -> &Targets {
        &self.0.targets
    }

    /// This session's one `T`, for what other modules keep about it. It is dropped when the session ends.
    pub fn state<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        match &mut *self.0.states.locked() {
            Some(states) => states.get_or_insert_default::<Arc<T>>().clone(),
            None => Arc::default(),
        }
    }

    pub fn touches(&self) -> &Touches {
        &self.0.touches
    }

    /// Runs a task on the session's thread, where it is woken without a context switch. It ends with the session.
    pub fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        self.0.runtime.spawn(task)
    }

    pub fn cdp_endpoint(&self) -> Option<&str> {
        self.0.cdp_endpoint.as_deref()
    }

    /// Runs `job` on the session's thread, between two events.
    pub async fn with_keeper<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Keeper) -> T + Send + 'static,
    ) -> Result<T, Error> {
        self.with_recorder(|recorder| job(recorder.keeper())).await
    }

    async fn with_recorder<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Recorder) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (done, result) = oneshot::channel();
        drop(self.0.jobs.send(Box::new(move |recorder| drop(done.send(job(recorder))))));
        result.await.map_err(|_| Error::NotRunning(self.id()))
    }

    pub fn status(&self) -> watch::Receiver<Status> {
        self.0.status.clone()
    }

    /// Finishes what is in flight, then closes a launched browser or leaves an attached one.
    pub fn stop(&self) {
        self.0.controls.stop.cancel();
    }

    /// Like `stop`, but cuts off what is in flight.
    pub fn abort(&self) {
        self.0.controls.abort.cancel();
    }

    pub async fn ended(&self) -> End {
        let mut status = self.status();
        let end = status.wait_for(|status| status.end.is_some()).await.ok().and_then(|status| status.end.clone());
        end.unwrap_or_else(|| End { reason: "the recorder failed".into(), is_failure: true })
    }
}
