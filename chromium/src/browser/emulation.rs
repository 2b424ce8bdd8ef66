//! Viewport, user agent, locale and time zone, for every page and worker.

use crate::cdp::protocol::emulation::{
    SetDeviceMetricsOverrideParams, SetLocaleOverrideParams, SetTimezoneOverrideParams,
};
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
        let (emulation, cdp) = (self.clone(), cdp.clone());
        targets.on_each("emulation", move |target| emulation.apply(&cdp, target));
    }

    fn apply(&self, cdp: &Cdp, target: &Target) {
        let session = &target.session;
        if let Some(Viewport {
            width,
            height,
            scale,
            mobile,
        }) = self.viewport.filter(|_| target.kind == TargetKind::Page)
        {
            cdp.send(
                session,
                SetDeviceMetricsOverrideParams::new(width, height, scale, mobile),
            );
        }
        if self.user_agent.is_some() || self.locale.is_some() {
            // Workers have this command in the Network domain only. An empty agent leaves the browser's.
            let mut params = serde_json::json!({ "userAgent": self.user_agent.as_deref().unwrap_or_default() });
            self.locale
                .iter()
                .for_each(|locale| params["acceptLanguage"] = locale.as_str().into());
            cdp.send_raw(session, "Network.setUserAgentOverride", params);
        }
        if let Some(locale) = &self.locale {
            cdp.send(
                session,
                SetLocaleOverrideParams {
                    locale: Some(locale.clone()),
                },
            );
        }
        if let Some(time_zone) = &self.time_zone {
            cdp.send(session, SetTimezoneOverrideParams::new(time_zone));
        }
    }
}
