//! Gives each target our settings before it runs.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::{Value, json};
use util::sync::Lock;

use super::{Target, TargetKind, Targets};
use crate::cdp::{Error, SessionId};

/// A target that one session has heard of attaches to the others within this time, unless it ends at once.
const ATTACH_TIMEOUT: Duration = Duration::from_secs(1);
/// A renderer that is starting on a busy machine answers within this time. A frozen one never does.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) type Setup = Arc<dyn Fn(&Target) + Send + Sync>;

impl Targets {
    /// Has `setup` send its commands to each new target while that is still paused. It must not
    /// need their replies: a paused service worker or a frozen tab gives none.
    pub(crate) fn on_each(&self, name: &'static str, setup: impl Fn(&Target) + Send + Sync + 'static) {
        self.0.setups.locked().insert(name, Arc::new(setup));
    }

    /// Like `on_each`, for a worker that starts again. The browser restores its settings, but not what a script did.
    pub(crate) fn on_each_restart(&self, setup: impl Fn(&Target) + Send + Sync + 'static) {
        self.0.restart_setup.get_or_init(|| Arc::new(setup));
    }

    /// Applies a setting to the running targets, and returns what that gave. If it `lasts`, new ones get it too.
    pub(crate) fn apply<T>(
        &self,
        name: &'static str,
        lasts: bool,
        apply: impl Fn(&Target) -> T + Send + Sync + 'static,
    ) -> Vec<T> {
        let running = self.all().into_iter().filter(|target| target.kind != TargetKind::Tab);
        let results = running.map(|target| apply(&target)).collect();
        self.on_each(name, move |target| {
            if lasts {
                apply(target);
            }
        });
        results
    }

    /// Must be called at the session's end. A set-up may hold a clone of `Targets`, and then neither would be freed.
    pub(crate) fn forget_setups(&self) {
        // They are dropped after the lock has been released.
        let setups = std::mem::take(&mut *self.0.setups.locked());
        drop(setups);
    }

    /// Starts following, and returns once the targets that exist have been sent their set-up.
    pub(crate) async fn follow(&self) -> Result<(), Error> {
        let params = auto_attach(&["browser", "page"]);
        self.0
            .cdp
            .run(&SessionId::browser(), "Target.setAutoAttach", params)
            .await?;
        for target in self.all() {
            self.set_up(&target).await;
        }
        self.0.tree.locked().has_caught_up = true;
        Ok(())
    }

    /// Waits until a target has been sent its set-up.
    pub(crate) async fn set_up(&self, target: &Target) {
        target.set_up.cancelled().await;
    }

    /// Waits until the target with this id has attached and been sent its set-up, or seems to have ended first.
    pub(crate) async fn set_up_by_id(&self, id: &str) -> Option<Arc<Target>> {
        let attached = self.wait_for(|targets| targets.all().into_iter().find(|target| target.id == id));
        let target = tokio::time::timeout(ATTACH_TIMEOUT, attached).await.ok()?;
        self.set_up(&target).await;
        Some(target)
    }

    /// Waits until a page's renderer has taken its set-up, or seems frozen. Only the first call waits.
    ///
    /// A navigation to another process starts with the settings that the old renderer has confirmed. The others are
    /// sent again only after it has committed, too late for the new document's first events
    /// (`AttachToAgent` in content/browser/devtools/devtools_session.cc).
    pub(crate) async fn confirm_set_up(&self, page: &Target) {
        if page.was_confirmed.load(Ordering::Relaxed) {
            return;
        }
        self.set_up(page).await;
        let reply = self.0.cdp.run(&page.session, "Page.getFrameTree", json!({}));
        drop(tokio::time::timeout(CONFIRM_TIMEOUT, reply).await);
        page.was_confirmed.store(true, Ordering::Relaxed);
    }

    /// Sets a new target up and lets it run. It awaits only what the browser process answers by itself, so that a
    /// stuck renderer holds up nothing.
    pub(super) fn prepare(&self, target: Arc<Target>) {
        let targets = self.clone();
        // Those who wait for the set-up are also released if the session ends first, which drops the task.
        let sent = target.set_up.clone().drop_guard();
        crate::task::spawn(async move {
            if target.kind == TargetKind::Tab {
                targets.prepare_tab(&target).await;
            } else {
                targets.prepare_contents(&target).await;
            }
            targets.resume(&target.session);
            drop(sent);
            if targets.get(&target.session).is_none() {
                targets.release(&target);
            }
        });
    }

    async fn prepare_tab(&self, tab: &Target) {
        let cdp = &self.0.cdp;
        if let Err(Error::Refused(_)) = cdp
            .run(&tab.session, "Target.setAutoAttach", auto_attach(&["tab"]))
            .await
        {
            // Nobody awaits this second try, so its refusal is reported.
            cdp.send(&tab.session, "Target.setAutoAttach", auto_attach(&["tab"]));
        }
        for page in self.all() {
            if page.parent.as_ref().is_some_and(|parent| parent.session == tab.session) {
                self.set_up(&page).await;
            }
        }
    }

    /// Prepares a page, a frame or a worker.
    async fn prepare_contents(&self, target: &Target) {
        // These go first, since nothing holds back the loaders of a shared worker.
        let setups: Vec<Setup> = self.0.setups.locked().values().cloned().collect();
        for setup in setups {
            setup(target);
        }
        self.open_second_session(target).await;
        self.0
            .cdp
            .send(&target.session, "Target.setAutoAttach", auto_attach(&["tab"]));
    }

    /// A service worker attaches at the browser, and again at each page that uses it
    /// (content/browser/devtools/frame_auto_attacher.cc). Only the page's session holds back the request for its
    /// script, so that session is kept until the other has been set up.
    pub(super) async fn hand_over(self, page: SessionId, session: SessionId, worker_id: String) {
        let worker = self.set_up_by_id(&worker_id).await;
        self.resume(&session);
        self.0.cdp.detach(&page, &session);
        if let Some(worker) = &worker {
            self.set_up_second_session(worker);
        }
    }

    pub(super) fn resume(&self, session: &SessionId) {
        self.0.cdp.send(session, "Runtime.runIfWaitingForDebugger", json!({}));
    }
}

/// The parameters that attach new targets paused, except for these kinds.
/// It also leaves out `browser_ui`: the browser's own pages, such as the omnibox.
fn auto_attach(excluded: &[&str]) -> Value {
    let excluded = excluded.iter().chain(&["browser_ui"]);
    let mut filter: Vec<Value> = excluded.map(|kind| json!({ "type": kind, "exclude": true })).collect();
    // An entry without a type admits all other kinds.
    filter.push(json!({}));
    json!({ "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": filter })
}
