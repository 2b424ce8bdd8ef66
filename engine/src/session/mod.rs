//! One browser that is being recorded, with its pages and rules.

mod capture;
mod logins;
mod pages;
mod reactions;
mod state;
mod wait;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use chromium::{Browser, BrowserUsage, End, Status};
use proto::v1;
use storage::Store;
use tokio::sync::watch;
use tokio::task::AbortHandle;
use wire::{Relay, Route};

pub(crate) use self::logins::logins_by_origin;
pub use self::state::CheckedState;
pub use self::wait::Awaited;
use crate::Error;
use crate::page::Page;
use crate::rules::Enforcer;

pub struct Config {
    /// Its `policy` is made here, from `capture`.
    pub browser: chromium::Config,
    /// `None` to start with capture stopped.
    pub capture: Option<v1::CaptureConfig>,
    /// Whether console messages are logged from the start.
    pub console: bool,
    /// The registry sets it before the first page opens.
    pub state: Option<CheckedState>,
    pub http_logins: Vec<v1::HttpLogin>,
}

/// A handle on a running session. Its clones share all state.
#[derive(Clone)]
pub struct Session(Arc<Parts>);

struct Parts {
    browser: Browser,
    /// The tabs that a call has named, by their ids.
    pages: Mutex<HashMap<String, Page>>,
    rules: Enforcer,
    /// The origins of the states that were set, which no page may have visited.
    loaded_origins: Mutex<BTreeSet<String>>,
    capture: Mutex<Option<v1::CaptureConfig>>,
    /// The task that clicks whatever the session reacts to.
    reactions: Mutex<Option<AbortHandle>>,
}

impl Session {
    /// Returns once capture is armed in every tab and worker.
    pub(crate) async fn start(config: Config) -> Result<Self, Error> {
        let policy = config.capture.as_ref().map(capture::policy).transpose()?;
        let browser = Browser::start(chromium::Config {
            policy,
            ..config.browser
        })
        .await?;
        if config.console {
            browser.listen_to_consoles();
        }
        Ok(Self(Arc::new(Parts {
            pages: Mutex::default(),
            loaded_origins: Mutex::default(),
            rules: Enforcer::new(&browser),
            capture: Mutex::new(config.capture),
            reactions: Mutex::default(),
            browser,
        })))
    }

    pub fn id(&self) -> String {
        self.0.browser.id()
    }

    pub fn store(&self) -> &Store {
        self.0.browser.store()
    }

    pub fn rules(&self) -> &Enforcer {
        &self.0.rules
    }

    /// Where other clients can attach to a browser that was launched with a debugging port.
    pub fn cdp_endpoint(&self) -> Option<&str> {
        self.0.browser.cdp_endpoint()
    }

    /// It reads the system's process table, so it blocks.
    pub fn browser_usage(&self) -> BrowserUsage {
        self.0.browser.browser_usage()
    }

    pub fn relay(&self) -> Result<&Relay, Error> {
        self.0.browser.relay().ok_or(Error::NoRelay)
    }

    pub async fn switch_route(&self, route: Route) -> Result<(), Error> {
        self.relay()?;
        self.0.browser.switch_route(route).await;
        Ok(())
    }

    /// Finishes what is in flight, then closes a launched browser or leaves an attached one.
    pub fn stop(&self) {
        self.0.browser.stop();
    }

    /// Stops the session, and cuts off what is in flight.
    pub fn abort(&self) {
        self.0.browser.abort();
    }

    pub async fn ended(&self) -> End {
        self.0.browser.ended().await
    }

    pub async fn unless_ended<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        Ok(self.0.browser.unless_ended(work).await?)
    }

    pub(crate) fn status(&self) -> watch::Receiver<Status> {
        self.0.browser.status()
    }
}
