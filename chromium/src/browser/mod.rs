//! One browser, launched or attached, and its recording.

mod awaited;
mod cookies;
mod dialogs;
mod downloads;
mod emulation;
mod frames;
mod idle;
mod navigation;
mod notices;
mod pages;
mod pump;
mod relay;
mod site_data;
#[cfg(test)]
mod tests;
mod usage;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

use futures::FutureExt;
use storage::{Catalog, Progress, Store};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use self::awaited::Awaited;
pub(crate) use self::awaited::AwaitedChooser;
pub use self::awaited::{AwaitedDialog, DialogAnswer};
pub use self::cookies::CookieRefusal;
use self::dialogs::RunningActions;
use self::downloads::Downloads;
pub use self::downloads::{BegunDownload, DownloadProgress, DownloadWatch};
pub use self::emulation::{Emulation, Position, UserAgent, Viewport};
pub use self::frames::{DEEPEST_VALUE, Evaluated, Frame, NodeHandle};
pub use self::idle::IDLE_TIMEOUT;
pub use self::navigation::{Step, WaitUntil};
pub use self::pages::parse_url;
pub use self::site_data::{SpareTab, Stored};
pub use self::usage::BrowserUsage;
use crate::capture::rule_outcomes::RuleOutcomes;
use crate::capture::{Policy, Recorder};
use crate::cdp::{self, Cdp, Targets};
use crate::{Error, launch};

#[derive(Clone, Debug)]
pub enum BrowserSource {
    Launch(launch::Options),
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
    pub relay: Option<Arc<wire::Relay>>,
}

#[derive(Clone, Debug, Default)]
pub struct Conduct {
    pub forbid_evaluation: bool,
    pub allow_schemes: Vec<String>,
    pub accept_dialogs: Option<bool>,
    pub prompt_text: String,
    pub refuse_unknown_logins: bool,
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

/// A handle on a browser that is being recorded. The recording runs on a thread of its own, so that its disk writes and
/// its faults hold up no other.
#[derive(Clone)]
pub struct Browser(Arc<Handle>);

struct Handle {
    store: Store,
    cdp: Cdp,
    targets: Targets,
    status: watch::Receiver<Status>,
    controls: Controls,
    conduct: Conduct,
    /// Whether a person or another client is there to answer what the browser asks.
    is_watched: bool,
    actions: Arc<RunningActions>,
    awaited: Arc<Awaited>,
    downloads: Downloads,
    jobs: mpsc::UnboundedSender<Job>,
    process_id: Option<u32>,
    relay: Option<Arc<wire::Relay>>,
    /// Set once console messages are being logged.
    hears_consoles: OnceLock<()>,
    /// Numbers the documents of all tabs, so that a node's id is unique in the session.
    next_document: Arc<AtomicU32>,
    /// How many node ids have been handed out.
    node_ids: Arc<AtomicU64>,
    own_tabs: emulation::OwnTabs,
    cdp_endpoint: Option<String>,
    rule_outcomes: Arc<RuleOutcomes>,
    runtime: tokio::runtime::Handle,
}

type Job = Box<dyn FnOnce(&mut Recorder) + Send>;

#[derive(Clone, Default)]
struct Controls {
    stop: CancellationToken,
    abort: CancellationToken,
}

impl Browser {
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

    pub(crate) fn cdp(&self) -> &Cdp {
        &self.0.cdp
    }

    pub(crate) fn targets(&self) -> &Targets {
        &self.0.targets
    }

    pub(crate) fn is_watched(&self) -> bool {
        self.0.is_watched
    }

    pub fn refuses_unknown_logins(&self) -> bool {
        self.0.conduct.refuse_unknown_logins
    }

    pub(crate) fn node_ids(&self) -> Arc<AtomicU64> {
        self.0.node_ids.clone()
    }

    pub(crate) fn next_document(&self) -> Arc<AtomicU32> {
        self.0.next_document.clone()
    }

    pub(crate) fn rule_outcomes(&self) -> &RuleOutcomes {
        &self.0.rule_outcomes
    }

    /// Runs a task on the session's thread, where it is woken without a context switch. It ends with the session,
    /// and a panic in it fails the session.
    pub fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        self.0.runtime.spawn(crate::task::supervised(task))
    }

    pub fn cdp_endpoint(&self) -> Option<&str> {
        self.0.cdp_endpoint.as_deref()
    }

    /// Changes what is captured, or stops capture. Returns the last event before the change.
    /// The change is queued at once, whether or not the result is awaited.
    pub fn set_policy(&self, policy: Option<Arc<Policy>>) -> impl Future<Output = Result<u64, Error>> + use<> {
        self.with_recorder(|recorder| {
            recorder.policy_writer().policy = policy;
            recorder.policy_writer().writer.store().progress().last_sequence
        })
        .boxed()
    }

    /// Writes all that has been heard so far, and returns the last event.
    pub async fn commit(&self) -> Result<u64, Error> {
        Ok(self
            .with_recorder(|recorder| recorder.policy_writer().writer.commit())
            .await??
            .last_sequence)
    }

    /// Runs `job` on the session's thread, between two events.
    fn with_recorder<T, J>(&self, job: J) -> impl Future<Output = Result<T, Error>> + use<T, J>
    where
        T: Send + 'static,
        J: FnOnce(&mut Recorder) -> T + Send + 'static,
    {
        let (done, result) = oneshot::channel();
        drop(
            self.0
                .jobs
                .send(Box::new(move |recorder| drop(done.send(job(recorder))))),
        );
        let browser = self.clone();
        async move { result.await.map_err(|_| Error::NotRunning(browser.id())) }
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
        let end = status
            .wait_for(|status| status.end.is_some())
            .await
            .ok()
            .and_then(|status| status.end.clone());
        end.unwrap_or_else(|| End {
            reason: pump::PANICKED.into(),
            is_failure: true,
        })
    }
}
