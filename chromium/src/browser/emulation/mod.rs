//! The device, language and place that every page and worker believes it is in.

mod popups;
mod user_agent;

use std::sync::Arc;

use serde_json::{Value, json};

pub(super) use self::popups::OwnTabs;
pub use self::user_agent::UserAgent;
use crate::cdp::{self, Cdp, SessionId, TargetKind, Targets};

/// What most phones report.
const TOUCH_POINTS: u32 = 5;
/// The browser starts with a screen of this pixel ratio, and crashes with one of 0.1.
const SMALLEST_SCREEN_SCALE: f64 = 0.5;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Emulation {
    pub viewport: Option<Viewport>,
    pub touch: bool,
    pub user_agent: Option<UserAgent>,
    pub locale: Option<String>,
    pub time_zone: Option<String>,
    pub prefers_dark: Option<bool>,
    pub position: Option<Position>,
    /// By their names in the Permissions API.
    pub permissions: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Viewport {
    pub width: u32,
    pub height: u32,
    pub scale: f64,
    pub mobile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Position {
    pub latitude: f64,
    pub longitude: f64,
    /// In metres.
    pub accuracy: f64,
}

impl Emulation {
    /// These cover what no command does, such as the request for a service worker's script.
    pub(super) fn flags(&self, is_headed: bool) -> Vec<String> {
        let mut flags = Vec::new();
        if let Some(agent) = &self.user_agent {
            flags.push(format!("--user-agent={}", agent.text));
        }
        if let Some(locale) = &self.locale {
            flags.push(format!("--accept-lang={locale}"));
        }
        if self.touch {
            flags.push("--touch-events=enabled".into());
        }
        // A frame of another site takes its screen's size and pixel ratio from the real screen, not from its page.
        if let Some(viewport) = self
            .viewport
            .filter(|viewport| !is_headed && viewport.scale >= SMALLEST_SCREEN_SCALE)
        {
            let scale = viewport.scale;
            let width = (f64::from(viewport.width) * scale).floor().max(1.0);
            let height = (f64::from(viewport.height) * scale).floor().max(1.0);
            flags.push(format!("--screen-info={{{width}x{height} devicePixelRatio={scale}}}"));
        }
        flags
    }

    /// Must be called before targets are followed.
    pub(super) fn install(&self, cdp: &Cdp, targets: &Targets) {
        if *self == Self::default() {
            return;
        }
        for name in &self.permissions {
            let grant = json!({ "permission": { "name": name }, "setting": "granted" });
            cdp.send(&SessionId::browser(), "Browser.setPermission", grant);
        }
        let emulator = Emulator {
            settings: Arc::new(self.clone()),
            cdp: cdp.clone(),
        };
        let for_new = emulator.clone();
        targets.on_each("emulation", move |target| for_new.apply(&target.session, target.kind));
        let for_restarted = emulator.clone();
        targets.on_each_restart(move |target| for_restarted.patch_navigator(&target.session, target.kind));
        if self.locale.is_some() || self.time_zone.is_some() {
            let ends = cdp.listen(&["Target.detachedFromTarget"]);
            crate::task::spawn(emulator.renew_process_settings(ends, targets.clone()));
        }
    }

    /// Has a tab that a page opens without an opener wait for its settings.
    pub(super) async fn hold_popups(&self, cdp: &Cdp, targets: &Targets, own_tabs: &OwnTabs) -> Result<(), cdp::Error> {
        if *self == Self::default() {
            return Ok(());
        }
        let emulator = Emulator {
            settings: Arc::new(self.clone()),
            cdp: cdp.clone(),
        };
        popups::hold(emulator, targets.clone(), own_tabs.clone()).await
    }
}

#[derive(Clone)]
struct Emulator {
    settings: Arc<Emulation>,
    cdp: Cdp,
}

impl Emulator {
    fn apply(&self, session: &SessionId, kind: TargetKind) {
        if kind == TargetKind::Other {
            return;
        }
        if let Some(viewport) = self.settings.viewport
            && kind == TargetKind::Page
        {
            let metrics = json!({
                "width": viewport.width,
                "height": viewport.height,
                "screenWidth": viewport.width,
                "screenHeight": viewport.height,
                "deviceScaleFactor": viewport.scale,
                "mobile": viewport.mobile,
            });
            self.cdp.send(session, "Emulation.setDeviceMetricsOverride", metrics);
        }
        if matches!(kind, TargetKind::Page | TargetKind::Iframe) {
            self.apply_to_documents(session);
        }
        self.set_user_agent(session);
        self.patch_navigator(session, kind);
        self.set_process_settings(session);
    }

    fn apply_to_documents(&self, session: &SessionId) {
        if self.settings.touch {
            let touch = json!({ "enabled": true, "maxTouchPoints": TOUCH_POINTS });
            self.cdp.send(session, "Emulation.setTouchEmulationEnabled", touch);
        }
        if let Some(is_dark) = self.settings.prefers_dark {
            let scheme = if is_dark { "dark" } else { "light" };
            let media = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
            self.cdp.send(session, "Emulation.setEmulatedMedia", media);
        }
        if let Some(position) = self.settings.position {
            self.cdp
                .send(session, "Emulation.setGeolocationOverride", json!(position));
        }
    }

    fn set_user_agent(&self, session: &SessionId) {
        let mut params = match (&self.settings.user_agent, &self.settings.locale) {
            (Some(agent), _) => agent.override_params(),
            // An empty agent leaves the browser's.
            (None, Some(_)) => json!({ "userAgent": "" }),
            (None, None) => return,
        };
        if let Some(locale) = &self.settings.locale {
            params["acceptLanguage"] = json!(locale);
        }
        self.cdp.send(session, "Network.setUserAgentOverride", params);
    }

    /// The override does not hold for `navigator.platform`: workers ignore it, and in a document every other session on
    /// the page resets it. Nor does it take `navigator.userAgentData` away, which only Chromium has.
    fn patch_navigator(&self, session: &SessionId, kind: TargetKind) {
        let Some(agent) = &self.settings.user_agent else { return };
        let has_hints = agent.has_client_hints();
        let source = format!(
            "({PATCH_NAVIGATOR})({}, {has_hints})",
            json!(agent.navigator_platform())
        );
        match kind {
            TargetKind::Worker | TargetKind::SharedWorker | TargetKind::ServiceWorker => {
                self.try_to(session, "Runtime.evaluate", json!({ "expression": source }));
            }
            TargetKind::Page | TargetKind::Iframe => {
                let script = json!({ "source": source, "runImmediately": true });
                self.try_to(session, "Page.enable", json!({}));
                self.try_to(session, "Page.addScriptToEvaluateOnNewDocument", script);
            }
            _ => {}
        }
    }

    /// A renderer process has one locale and one time zone. The first target that sets them owns them, and the
    /// browser refuses the others.
    fn set_process_settings(&self, session: &SessionId) {
        if let Some(locale) = &self.settings.locale {
            self.try_to(session, "Emulation.setLocaleOverride", json!({ "locale": locale }));
        }
        if let Some(zone) = &self.settings.time_zone {
            self.try_to(session, "Emulation.setTimezoneOverride", json!({ "timezoneId": zone }));
        }
    }

    /// When the owner of those settings ends, its process loses them, so the remaining targets set them again.
    async fn renew_process_settings(
        self,
        mut ends: tokio::sync::mpsc::UnboundedReceiver<cdp::Event>,
        targets: Targets,
    ) {
        let mut batch = Vec::new();
        while ends.recv_many(&mut batch, usize::MAX).await > 0 {
            batch.clear();
            for target in targets.all() {
                if !matches!(target.kind, TargetKind::Tab | TargetKind::Other) {
                    self.set_process_settings(&target.session);
                }
            }
        }
    }

    /// Sends a command whose refusal is no fault, and so is kept out of the log.
    fn try_to(&self, session: &SessionId, method: &str, params: Value) {
        drop(self.cdp.run(session, method, params));
    }
}

const PATCH_NAVIGATOR: &str = concat!("(() => {", include_str!("navigator.js"), "return patchNavigator; })()");
