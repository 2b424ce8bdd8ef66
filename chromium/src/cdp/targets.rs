//! Follows every tab, page, out-of-process frame and worker, and sets each up before it runs.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use futures::FutureExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use util::sync::Lock;

use super::{Cdp, Error, Event, SessionId};

/// Only a worker that ends at once is not attached at the browser by then.
const HAND_OVER_PATIENCE: std::time::Duration = std::time::Duration::from_secs(1);

/// A tunnel's page can crash too, and must not keep new targets paused.
const TUNNEL_PATIENCE: std::time::Duration = std::time::Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetKind {
    /// Holds a page, and any that are being prerendered for it. Attaching to pages directly would
    /// turn prerendering off.
    Tab,
    Page,
    Iframe,
    Worker,
    SharedWorker,
    ServiceWorker,
    #[serde(other)]
    Other,
}

#[derive(Debug)]
pub struct Target {
    pub id: String,
    pub kind: TargetKind,
    pub session: SessionId,
    pub parent: Option<Arc<Target>>,
    /// Counts up in the order of attaching.
    pub serial: u64,
    /// Whether it is the page of a tab that was opened while targets were being followed.
    pub is_new_page: bool,
    /// With the session that opened it.
    second_session: Mutex<Option<(SessionId, SessionId)>>,
    info: Mutex<Info>,
    set_up: CancellationToken,
    crashed: AtomicBool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Info {
    target_id: String,
    r#type: TargetKind,
    #[serde(default)]
    subtype: String,
}

impl Target {
    /// A session on which no domain is enabled, for settings that must not affect the first.
    pub fn second_session(&self) -> Option<SessionId> {
        self.second_session
            .locked()
            .as_ref()
            .map(|(session, _)| session.clone())
    }

    /// Whether that is its first or its second session.
    pub fn has_session(&self, session: &SessionId) -> bool {
        self.session == *session || self.second_session().as_ref() == Some(session)
    }

    /// This target or its nearest ancestor of that kind.
    pub fn enclosing(&self, kind: TargetKind) -> Option<&Target> {
        std::iter::successors(Some(self), |target| target.parent.as_deref()).find(|target| target.kind == kind)
    }

    /// The id of the tab that it is in; empty for a shared or service worker.
    pub fn page_id(&self) -> &str {
        self.enclosing(TargetKind::Tab).map_or("", |tab| &tab.id)
    }

    /// Until it is loaded again.
    pub fn has_crashed(&self) -> bool {
        self.crashed.load(Ordering::Relaxed)
    }

    pub fn has_documents(&self) -> bool {
        matches!(self.kind, TargetKind::Page | TargetKind::Iframe)
    }
}

type Setup = Arc<dyn Fn(&Target) + Send + Sync>;
type SecondSetup = Box<dyn Fn(&SessionId) + Send + Sync>;

#[derive(Clone)]
pub struct Targets {
    cdp: Cdp,
    state: Arc<Mutex<State>>,
    second_setup: Arc<OnceLock<SecondSetup>>,
    changed: Arc<Notify>,
}

#[derive(Default)]
struct State {
    by_session: HashMap<SessionId, Arc<Target>>,
    setups: BTreeMap<&'static str, Setup>,
    last_serial: u64,
    route: Route,
    /// Whether the targets that existed at the start have all been attached.
    has_caught_up: bool,
}

/// Where second sessions are opened.
#[derive(Clone, Default)]
enum Route {
    #[default]
    Direct,
    Nowhere,
    Tunnel(SessionId),
}

impl Targets {
    pub fn new(cdp: Cdp) -> Self {
        Self {
            cdp,
            state: Arc::default(),
            second_setup: Arc::default(),
            changed: Arc::default(),
        }
    }

    /// Has `setup` send its commands to each new target while that is still paused. It must not
    /// need their replies: a paused service worker or a frozen tab gives none.
    pub fn on_each(&self, name: &'static str, setup: impl Fn(&Target) + Send + Sync + 'static) {
        self.state.locked().setups.insert(name, Arc::new(setup));
    }

    /// Applies a setting to the running targets, and returns what that gave. While it `lasts`, new ones get it too.
    pub fn apply<T>(
        &self,
        name: &'static str,
        lasts: bool,
        apply: impl Fn(&Target) -> T + Send + Sync + 'static,
    ) -> Vec<T> {
        let running = self
            .all()
            .iter()
            .filter(|target| target.kind != TargetKind::Tab)
            .map(|target| apply(target))
            .collect();
        self.on_each(name, move |target| drop(lasts.then(|| apply(target))));
        running
    }

    /// They may hold what holds this.
    pub fn forget_setups(&self) {
        let setups = std::mem::take(&mut self.state.locked().setups);
        drop(setups);
    }

    /// Like `on_each`, for second sessions. It is repeated after any session of the target
    /// detaches, since that resets the target's settings in the network service.
    pub fn on_each_second_session(&self, setup: impl Fn(&SessionId) + Send + Sync + 'static) {
        self.second_setup.get_or_init(|| Box::new(setup));
    }

    /// Gives every target a second session on a new connection. Until then they have none.
    pub fn renew_second_sessions(&self) {
        self.all()
            .iter()
            .for_each(|target| *target.second_session.locked() = None);
        self.state.locked().route = Route::Nowhere;
        let targets = self.clone();
        crate::task::spawn(async move {
            let Ok(tunnel) = targets.cdp.open_tunnel().await else {
                return;
            };
            targets.state.locked().route = Route::Tunnel(tunnel);
            for target in targets.all().iter().filter(|target| target.kind != TargetKind::Tab) {
                targets.open_second_session(target).await;
            }
        });
    }

    /// Starts following, and returns once the targets that exist have been sent their set-up.
    pub async fn follow(&self) -> Result<(), Error> {
        self.cdp
            .run(
                &SessionId::browser(),
                "Target.setAutoAttach",
                auto_attach(&["browser", "page"]),
            )
            .await?;
        for target in self.all() {
            target.set_up.cancelled().await;
        }
        self.state.locked().has_caught_up = true;
        Ok(())
    }

    pub fn get(&self, session: &SessionId) -> Option<Arc<Target>> {
        self.state.locked().by_session.get(session).cloned()
    }

    /// In the order of attaching.
    pub fn all(&self) -> Vec<Arc<Target>> {
        let mut all: Vec<_> = self.state.locked().by_session.values().cloned().collect();
        all.sort_by_key(|target| target.serial);
        all
    }

    /// The page that each tab shows, oldest tab first.
    pub fn pages(&self) -> Vec<Arc<Target>> {
        let mut pages = self.all();
        pages.retain(|target| target.kind == TargetKind::Page && target.info.locked().subtype.is_empty());
        pages.sort_by_key(|page| page.parent.as_ref().map(|tab| tab.serial));
        pages
    }

    /// A page's target, and those of its out-of-process frames.
    pub fn documents_of(&self, page: &Target) -> Vec<Arc<Target>> {
        let mut all = self.all();
        all.retain(|target| {
            target.has_documents() && target.enclosing(TargetKind::Page).is_some_and(|own| own.id == page.id)
        });
        all
    }

    /// Waits until `find` finds something, asking again whenever a target comes, goes or changes.
    pub async fn wait_for<T>(&self, mut find: impl FnMut(&Self) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = find(self) {
                return found;
            }
            changed.await;
        }
    }

    /// Waits until a target has been sent its set-up.
    pub async fn set_up(&self, target: &Target) {
        target.set_up.cancelled().await;
    }

    /// Takes note of an event, and returns the targets that it ended.
    pub fn observe(&self, event: &Event) -> Result<Vec<Arc<Target>>, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            #[serde(default)]
            session_id: SessionId,
            target_info: Option<Info>,
        }
        let mut ended = Vec::new();
        match event.method.as_str() {
            "Target.attachedToTarget" | "Target.targetInfoChanged" | "Target.detachedFromTarget" => {
                let Params {
                    session_id,
                    target_info,
                } = event.params.parse()?;
                match target_info {
                    Some(info) if session_id == SessionId::browser() => self.update(info),
                    Some(info) => self.adopt(&event.session, session_id, info),
                    None => ended = self.remove(&session_id),
                }
                self.changed.notify_waiters();
            }
            "Inspector.targetCrashed" => self.note_crash(&event.session, true),
            "Inspector.targetReloadedAfterCrash" => {
                self.note_crash(&event.session, false);
                // A restarted shared or service worker keeps its session, and waits to be resumed again.
                self.cdp
                    .send(&event.session, "Runtime.runIfWaitingForDebugger", json!({}));
            }
            _ => {}
        }
        Ok(ended)
    }

    fn note_crash(&self, session: &SessionId, crashed: bool) {
        self.get(session)
            .inspect(|target| target.crashed.store(crashed, Ordering::Relaxed));
        if crashed {
            self.cdp.fail_calls(session);
        }
        self.changed.notify_waiters();
    }

    fn update(&self, info: Info) {
        for target in self
            .state
            .locked()
            .by_session
            .values()
            .filter(|target| target.id == info.target_id)
        {
            *target.info.locked() = info.clone();
        }
    }

    fn adopt(&self, parent: &SessionId, session: SessionId, info: Info) {
        let mut state = self.state.locked();
        let parent = state.by_session.get(parent).cloned();
        if let Some(page) = parent.as_ref().filter(|_| info.r#type == TargetKind::ServiceWorker) {
            crate::task::spawn(self.clone().hand_over(page.session.clone(), session, info.target_id));
            return;
        }
        let is_second_session = state
            .by_session
            .values()
            .any(|known| known.id == info.target_id && known.second_session().is_none());
        if is_second_session {
            return;
        }
        state.last_serial += 1;
        let is_new_page = state.has_caught_up && info.r#type == TargetKind::Page && info.subtype.is_empty();
        let target = Arc::new(Target {
            is_new_page,
            id: info.target_id.clone(),
            kind: info.r#type,
            session: session.clone(),
            parent,
            serial: state.last_serial,
            second_session: Mutex::default(),
            info: Mutex::new(info),
            set_up: CancellationToken::new(),
            crashed: false.into(),
        });
        state.by_session.insert(session, target.clone());
        crate::task::spawn(self.clone().prepare(target));
    }

    /// Awaits only what the browser process answers by itself, so a stuck renderer holds up nothing.
    async fn prepare(self, target: Arc<Target>) {
        let children = auto_attach(&["tab"]);
        if target.kind == TargetKind::Tab {
            if let Err(Error::Refused(_)) = self
                .cdp
                .run(&target.session, "Target.setAutoAttach", children.clone())
                .await
            {
                // Nobody awaits this second try, so its refusal is reported.
                self.cdp.send(&target.session, "Target.setAutoAttach", children);
            }
            for page in self
                .all()
                .iter()
                .filter(|t| t.parent.as_ref().is_some_and(|tab| tab.session == target.session))
            {
                page.set_up.cancelled().await;
            }
        } else {
            // These go first, since nothing holds back the loaders of a shared worker.
            let setups: Vec<Setup> = self.state.locked().setups.values().cloned().collect();
            setups.iter().for_each(|setup| setup(&target));
            self.open_second_session(&target).await;
            self.cdp.send(&target.session, "Target.setAutoAttach", children);
        }
        self.cdp
            .send(&target.session, "Runtime.runIfWaitingForDebugger", json!({}));
        target.set_up.cancel();
        if self.get(&target.session).is_none() {
            self.release(&target);
        }
    }

    /// A service worker attaches at the browser, and again at each page that uses it. Only the
    /// page's session holds back the request for its script, and that is all it is kept for.
    async fn hand_over(self, page: SessionId, session: SessionId, worker_id: String) {
        let at_browser = self.wait_for(|targets| targets.all().into_iter().find(|target| target.id == worker_id));
        let worker = tokio::time::timeout(HAND_OVER_PATIENCE, at_browser).await.ok();
        if let Some(worker) = &worker {
            worker.set_up.cancelled().await;
        }
        self.cdp.send(&session, "Runtime.runIfWaitingForDebugger", json!({}));
        self.cdp.detach(&page, &session);
        worker.inspect(|worker| self.set_up_second_session(worker));
    }

    async fn open_second_session(&self, target: &Target) {
        let open = async |owner: SessionId| {
            if let Ok(session) = self.cdp.attach(&owner, &target.id).await {
                *target.second_session.locked() = Some((session, owner));
                self.set_up_second_session(target);
            }
        };
        let route = self.state.locked().route.clone();
        match route {
            // A session on a page that is not opened through its tab turns prerendering off.
            Route::Direct => {
                open(
                    target
                        .enclosing(TargetKind::Tab)
                        .map_or_else(SessionId::browser, |tab| tab.session.clone()),
                )
                .await
            }
            Route::Nowhere => {}
            Route::Tunnel(tunnel) => {
                // Without a reply to wait for, the target's resumption would overtake the set-up.
                let opened = open(tunnel.clone()).then(|()| self.cdp.run(&tunnel, "Browser.getVersion", json!({})));
                drop(tokio::time::timeout(TUNNEL_PATIENCE, opened).await);
            }
        }
    }

    fn set_up_second_session(&self, target: &Target) {
        if let Some((setup, second)) = self.second_setup.get().zip(target.second_session()) {
            setup(&second);
        }
    }

    /// A target's descendants go with it, though the browser does not always say so.
    fn remove(&self, session: &SessionId) -> Vec<Arc<Target>> {
        self.cdp.fail_calls(session);
        let within = |target: &Target| {
            std::iter::successors(Some(target), |t| t.parent.as_deref()).any(|ancestor| ancestor.session == *session)
        };
        let ended: Vec<_> = self
            .state
            .locked()
            .by_session
            .extract_if(|_, target| within(target))
            .map(|(_, t)| t)
            .collect();
        ended.iter().for_each(|target| self.release(target));
        ended
    }

    fn release(&self, target: &Target) {
        self.cdp.fail_calls(&target.session);
        if let Some((second, owner)) = &*target.second_session.locked() {
            self.cdp.detach(owner, second);
        }
    }
}

/// Also leaves out `browser_ui`: the browser's own pages, such as the omnibox.
fn auto_attach(excluded: &[&str]) -> Value {
    let excluded = excluded.iter().chain(&["browser_ui"]);
    let mut filter: Vec<Value> = excluded.map(|kind| json!({ "type": kind, "exclude": true })).collect();
    // An entry without a type admits all other kinds.
    filter.push(json!({}));
    json!({ "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": filter })
}
