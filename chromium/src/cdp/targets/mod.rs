//! Follows every target, and sets each up before it runs.
//!
//! A *target* is something that a CDP session can attach to: a tab, a page, an out-of-process frame or a worker.

mod second_sessions;
mod setup;
mod target;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};

use serde::Deserialize;
use tokio::sync::Notify;
use util::sync::Lock;

use self::second_sessions::{Route, SecondSetup};
use self::setup::Setup;
pub(crate) use self::target::{Target, TargetKind};
use self::tree::{Attached, TargetInfo, Tree};
use super::{Cdp, Error, Event, SessionId};

#[derive(Clone)]
pub(crate) struct Targets(Arc<Shared>);

struct Shared {
    cdp: Cdp,
    tree: Mutex<Tree>,
    /// What each new target is sent, by the name under which it can be replaced.
    setups: Mutex<BTreeMap<&'static str, Setup>>,
    second_setup: OnceLock<SecondSetup>,
    restart_setup: OnceLock<Setup>,
    route: Mutex<Route>,
    changed: Notify,
}

/// The parameters of the Target domain's events.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    /// Absent if the target has only changed.
    session_id: Option<SessionId>,
    /// Absent if the session has detached.
    target_info: Option<TargetInfo>,
}

impl Targets {
    pub(crate) fn new(cdp: Cdp) -> Self {
        Self(Arc::new(Shared {
            cdp,
            tree: Mutex::default(),
            setups: Mutex::default(),
            second_setup: OnceLock::new(),
            restart_setup: OnceLock::new(),
            route: Mutex::default(),
            changed: Notify::new(),
        }))
    }

    pub(crate) fn get(&self, session: &SessionId) -> Option<Arc<Target>> {
        self.0.tree.locked().get(session)
    }

    /// The page of a tab that is opened with this URL is not followed.
    pub(crate) fn spare_url(&self) -> &'static str {
        &tree::SPARE_URL
    }

    /// In the order of attaching.
    pub(crate) fn all(&self) -> Vec<Arc<Target>> {
        self.0.tree.locked().all()
    }

    /// The page that each tab shows, oldest tab first.
    pub(crate) fn pages(&self) -> Vec<Arc<Target>> {
        let mut pages = self.all();
        pages.retain(|target| target.kind == TargetKind::Page && !target.is_hidden.load(Ordering::Relaxed));
        pages.sort_by_key(|page| page.parent.as_ref().map(|tab| tab.serial));
        pages
    }

    /// A page's target, and those of its out-of-process frames.
    pub(crate) fn documents_of(&self, page: &Target) -> Vec<Arc<Target>> {
        let mut all = self.all();
        all.retain(|target| {
            target.has_documents() && target.enclosing(TargetKind::Page).is_some_and(|own| own.id == page.id)
        });
        all
    }

    /// Waits until `find` finds something, asking again whenever a target comes, goes or changes.
    pub(crate) async fn wait_for<T>(&self, mut find: impl FnMut(&Self) -> Option<T>) -> T {
        loop {
            let changed = self.0.changed.notified();
            if let Some(found) = find(self) {
                return found;
            }
            changed.await;
        }
    }

    /// Returns once a target has gone.
    pub(crate) async fn ended(&self, target: &Target) {
        self.wait_for(|targets| targets.get(&target.session).is_none().then_some(()))
            .await;
    }

    /// Takes note of an event, and returns the targets that it ended.
    pub(crate) fn observe(&self, event: &Event) -> Result<Vec<Arc<Target>>, Error> {
        let mut ended = Vec::new();
        match event.method.as_str() {
            "Target.attachedToTarget" | "Target.targetInfoChanged" | "Target.detachedFromTarget" => {
                let change: Change = event.params.parse()?;
                match (change.session_id, change.target_info) {
                    (Some(session), Some(info)) => self.attached(&event.session, session, info),
                    (Some(session), None) => ended = self.detached(&session),
                    (None, Some(info)) => self.0.tree.locked().update(&info),
                    (None, None) => {}
                }
            }
            "Inspector.targetCrashed" => {
                self.set_crashed(&event.session, true);
                self.0.cdp.fail_calls(&event.session, &self.crash_error(&event.session));
            }
            "Inspector.targetReloadedAfterCrash" => {
                self.set_crashed(&event.session, false);
                if let Some((setup, target)) = self.0.restart_setup.get().zip(self.get(&event.session))
                    && !target.has_documents()
                {
                    setup(&target);
                }
                // A restarted shared or service worker keeps its session, and waits to be resumed again
                // (content/browser/devtools/shared_worker_devtools_agent_host.cc).
                self.resume(&event.session);
            }
            _ => return Ok(ended),
        }
        self.0.changed.notify_waiters();
        Ok(ended)
    }

    fn attached(&self, parent: &SessionId, session: SessionId, info: TargetInfo) {
        let attached = self.0.tree.locked().attach(parent, session.clone(), &info);
        match attached {
            Attached::New(target) => self.prepare(target),
            Attached::SecondSession | Attached::NotFollowed => {}
            Attached::ServiceWorkerOfPage => {
                crate::task::spawn(self.clone().hand_over(parent.clone(), session, info.target_id));
            }
        }
    }

    fn detached(&self, session: &SessionId) -> Vec<Arc<Target>> {
        self.0.cdp.fail_calls(session, &Error::Detached);
        let ended = self.0.tree.locked().remove(session);
        for target in &ended {
            self.release(target);
        }
        ended
    }

    fn set_crashed(&self, session: &SessionId, has_crashed: bool) {
        let Some(target) = self.get(session) else { return };
        target.crashed.store(has_crashed, Ordering::Relaxed);
        if target.has_documents() {
            self.0.cdp.set_crashed(session, has_crashed);
        }
    }

    /// The browser also reports a crash for a worker that merely stops.
    fn crash_error(&self, session: &SessionId) -> Error {
        match self.get(session) {
            Some(target) if target.has_documents() => Error::Crashed,
            _ => Error::Detached,
        }
    }

    /// Frees what is held for a target that has ended.
    fn release(&self, target: &Target) {
        self.0.cdp.fail_calls(&target.session, &Error::Detached);
        self.0.cdp.set_crashed(&target.session, false);
        self.close_second_session(target);
    }
}
