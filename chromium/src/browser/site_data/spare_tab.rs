//! A tab of our own, since the browser reaches an origin's storage only through a document.

use proto::v1::state::DeviceBoundSession;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::{Stored, bound_sessions, reading, run};
use crate::browser::{Browser, Error};
use crate::cdp::{Event, SessionId, Targets};

/// It has an icon, so that the browser asks for none.
const EMPTY_PAGE: &[u8] = b"<link rel=icon href=data:,>";

/// It is not among the session's pages, and neither the recording nor the rules see it. It closes when it is dropped.
pub struct SpareTab {
    browser: Browser,
    id: String,
    session: SessionId,
    events: UnboundedReceiver<Event>,
    /// The origin that it shows.
    origin: String,
}

impl Browser {
    pub async fn open_spare_tab(&self) -> Result<SpareTab, Error> {
        // In a task of its own, the tab gets an owner that closes it even if the caller leaves.
        let opening = self.spawn(SpareTab::open(self.clone()));
        opening.await.unwrap_or_else(|_| Err(Error::NotRunning(self.id())))
    }
}

impl SpareTab {
    async fn open(browser: Browser) -> Result<Self, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            target_id: String,
        }
        let cdp = browser.cdp();
        let targets = browser.targets();
        let _opening = browser.0.own_tabs.opening();
        let create = json!({ "url": targets.spare_url(), "forTab": true, "background": true });
        let Created { target_id: id } = cdp.call(&SessionId::browser(), "Target.createTarget", create).await?;
        let attached = targets.wait_for(|targets| {
            let tab = targets.all().into_iter().find(|tab| tab.id == id)?;
            tab.spare_page.get().cloned()
        });
        let session = attached.await;
        let tab = Self {
            events: cdp.divert(&session),
            browser: browser.clone(),
            id,
            session,
            origin: String::new(),
        };
        tab.command("Fetch.enable", json!({})).await?;
        // A service worker is bypassed only for a session that has the Network domain enabled.
        tab.command("Network.enable", json!({})).await?;
        tab.command("Network.setBypassServiceWorker", json!({ "bypass": true }))
            .await?;
        Ok(tab)
    }

    pub async fn read(&mut self, origin: &str, is_exact: bool) -> Result<Stored, Error> {
        self.show(origin).await?;
        run(self.browser.cdp(), &self.session, None, &reading(origin, is_exact)).await
    }

    /// Adds an entry to what the origin stores. A trial fails as that would, and changes nothing.
    pub async fn write(&mut self, origin: &str, json: &str, is_trial: bool) -> Result<(), Error> {
        self.show(origin).await?;
        let call = format!("writeOrigin({}, {is_trial})", json!(json));
        run::<IgnoredAny>(self.browser.cdp(), &self.session, None, &call).await?;
        Ok(())
    }

    /// Unlike a script, the browser can delete a database that a page keeps open.
    pub async fn clear(&self, origin: &str) -> Result<(), Error> {
        let params = json!({ "origin": origin, "storageTypes": "local_storage,indexeddb" });
        self.command("Storage.clearDataForOrigin", params).await
    }

    pub async fn device_bound_sessions(&mut self) -> Vec<DeviceBoundSession> {
        bound_sessions::list(self.browser.cdp(), &self.session, &mut self.events).await
    }

    /// Loads an empty document of that origin, which is made up here.
    async fn show(&mut self, origin: &str) -> Result<(), Error> {
        if self.origin == origin {
            return Ok(());
        }
        let cdp = self.browser.cdp();
        let url = format!("{origin}/.wiremirror-state");
        let navigation = cdp.call::<Value>(&self.session, "Page.navigate", json!({ "url": url }));
        let mut navigation = std::pin::pin!(navigation);
        let outcome = loop {
            let event = tokio::select! {
                outcome = &mut navigation => break outcome?,
                Some(event) = self.events.recv() => event,
            };
            if event.method == "Fetch.requestPaused" {
                self.answer(&event.params.parse()?, &url);
            }
        };
        if let Some(cause) = outcome["errorText"].as_str() {
            return Err(Error::SiteData(format!("the browser does not open it ({cause})")));
        }
        origin.clone_into(&mut self.origin);
        Ok(())
    }

    /// The browser tries an http:// address as https:// first, and goes back to it only if that fails.
    fn answer(&self, paused: &Value, wanted_url: &str) {
        let cdp = self.browser.cdp();
        if paused["request"]["url"] != wanted_url {
            let refusal = json!({ "requestId": paused["requestId"], "errorReason": "ConnectionRefused" });
            return drop(cdp.run(&self.session, "Fetch.failRequest", refusal));
        }
        let page = json!({
            "requestId": paused["requestId"],
            "responseCode": 200,
            "responseHeaders": [{ "name": "Content-Type", "value": "text/html" }],
            "body": base64_simd::STANDARD.encode_to_string(EMPTY_PAGE),
        });
        drop(cdp.run(&self.session, "Fetch.fulfillRequest", page));
    }

    async fn command(&self, method: &str, params: Value) -> Result<(), Error> {
        Ok(self.browser.cdp().run(&self.session, method, params).await?)
    }
}

impl Drop for SpareTab {
    /// The browser drops its session cookies when its last window closes, so the tab stays until there is another.
    fn drop(&mut self) {
        let browser = self.browser.clone();
        let id = self.id.clone();
        if browser.targets().pages().is_empty() {
            drop(
                browser
                    .cdp()
                    .run(&self.session, "Page.navigate", json!({ "url": "about:blank" })),
            );
        }
        self.browser.spawn(async move {
            let targets = browser.targets();
            targets.wait_for(|targets| can_close(targets, &id).then_some(())).await;
            let close = json!({ "targetId": id });
            drop(
                browser
                    .cdp()
                    .run(&SessionId::browser(), "Target.closeTarget", close)
                    .await,
            );
        });
    }
}

/// Of several spare tabs, the newest stays.
fn can_close(targets: &Targets, id: &str) -> bool {
    let newest = targets.all().into_iter().rfind(|tab| tab.spare_page.get().is_some());
    !targets.pages().is_empty() || newest.is_none_or(|newest| newest.id != id)
}
