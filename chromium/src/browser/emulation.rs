//! Viewport, user agent, locale and time zone, for every page and worker.

use serde_json::json;

use crate::cdp::{Cdp, Target, TargetKind, Targets};

#[derive(Clone, Debug, Default)]
pub struct Emulation {
    pub viewport: Option<Viewport>,
    pub user_agent: Option<String>,
    pub locale: Option<String>,
    pub time_zone: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Viewport {
    pub width: u32,
    pub height: u32,
    pub scale: f64,
    pub mobile: bool,
}

impl Emulation {
    /// These also cover the requests that no target makes, such as for a service worker's script.
    pub(super) fn flags(&self) -> Vec<String> {
        let user_agent = self.user_agent.iter().map(|agent| format!("--user-agent={agent}"));
        user_agent
            .chain(self.locale.iter().map(|locale| format!("--accept-lang={locale}")))
            .collect()
    }

    pub(super) fn install(&self, cdp: &Cdp, targets: &Targets) {
        let emulation = self.clone();
        let cdp = cdp.clone();
        targets.on_each("emulation", move |target| emulation.apply(&cdp, target));
    }

    fn apply(&self, cdp: &Cdp, target: &Target) {
        let session = &target.session;
        if let Some(viewport) = self.viewport
            && target.kind == TargetKind::Page
        {
            let metrics = json!({
                "width": viewport.width,
                "height": viewport.height,
                "deviceScaleFactor": viewport.scale,
                "mobile": viewport.mobile,
            });
            cdp.send(session, "Emulation.setDeviceMetricsOverride", metrics);
        }
        if self.user_agent.is_some() || self.locale.is_some() {
            // Workers have this command in the Network domain only. An empty agent leaves the browser's.
            let mut params = json!({ "userAgent": self.user_agent.as_deref().unwrap_or_default() });
            if let Some(locale) = &self.locale {
                params["acceptLanguage"] = json!(locale);
            }
            cdp.send(session, "Network.setUserAgentOverride", params);
        }
        if let Some(locale) = &self.locale {
            cdp.send(session, "Emulation.setLocaleOverride", json!({ "locale": locale }));
        }
        if let Some(time_zone) = &self.time_zone {
            cdp.send(
                session,
                "Emulation.setTimezoneOverride",
                json!({ "timezoneId": time_zone }),
            );
        }
    }
}
