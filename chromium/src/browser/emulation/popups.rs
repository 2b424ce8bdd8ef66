//! Settings for a tab that a page opens.
//!
//! A tab without an opener, such as that of a link with `target=_blank` or of a middle click, starts to navigate as it
//! is created. Until its document has committed, the browser keeps our commands from the renderer
//! (`SuspendSendingMessagesToAgent` in content/browser/devtools/render_frame_devtools_agent_host.cc), and then they
//! race with the first script. They win only on a session that attached to the page itself as it was created, not
//! through its tab. Such a session turns prerendering off in that page, so it is kept only for tabs that a page opens.
//!
//! It is kept for a window with an opener too, since a session that detaches resets touch and media for all others.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;

use super::Emulator;
use crate::cdp::{Error, Event, SessionId, TargetKind, Targets};

/// Tells whether a new tab may be one that we are opening. Those start blank, and need no holding.
#[derive(Clone, Default)]
pub(in crate::browser) struct OwnTabs(Arc<AtomicUsize>);

/// A tab counts as opening until this is dropped.
pub(in crate::browser) struct Opening(Arc<AtomicUsize>);

impl OwnTabs {
    pub(in crate::browser) fn opening(&self) -> Opening {
        self.0.fetch_add(1, Ordering::SeqCst);
        Opening(self.0.clone())
    }

    fn is_any_opening(&self) -> bool {
        self.0.load(Ordering::SeqCst) > 0
    }
}

impl Drop for Opening {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    session_id: SessionId,
    /// Absent if the session has detached.
    target_info: Option<PageInfo>,
    #[serde(default)]
    waiting_for_debugger: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    target_id: String,
    /// Absent for the page that a tab shows.
    subtype: Option<String>,
    can_access_opener: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Paused {
    request_id: String,
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    headers: BTreeMap<String, String>,
}

/// One session cannot attach to both tabs and pages by itself, so this opens another on the browser.
pub(super) async fn hold(emulator: Emulator, targets: Targets, own_tabs: OwnTabs) -> Result<(), Error> {
    let cdp = emulator.cdp.clone();
    let opened: Change = cdp
        .call(&SessionId::browser(), "Target.attachToBrowserTarget", json!({}))
        .await?;
    let events = cdp.divert(&opened.session_id);
    crate::task::spawn(follow(emulator, targets, own_tabs, events));
    let pages = json!({
        "autoAttach": true,
        "waitForDebuggerOnStart": true,
        "flatten": true,
        "filter": [{ "type": "page" }],
    });
    cdp.run(&opened.session_id, "Target.setAutoAttach", pages).await
}

async fn follow(emulator: Emulator, targets: Targets, own_tabs: OwnTabs, mut events: UnboundedReceiver<Event>) {
    let cdp = &emulator.cdp;
    while let Some(event) = events.recv().await {
        let Ok(change) = event.params.parse::<Change>() else {
            continue;
        };
        let session = &change.session_id;
        let Some(page) = change.target_info else {
            cdp.fail_calls(session, &Error::Detached);
            continue;
        };
        let is_new_tab = change.waiting_for_debugger && page.subtype.is_none();
        let needs_holding = is_new_tab && (page.can_access_opener || !own_tabs.is_any_opening());
        if needs_holding {
            let page_events = cdp.divert(session);
            if emulator.settings.user_agent.is_some() && !page.can_access_opener {
                let documents = json!({ "patterns": [{ "resourceType": "Document" }] });
                emulator.try_to(session, "Fetch.enable", documents);
                crate::task::spawn(correct_first_request(emulator.clone(), page_events));
            }
            emulator.apply(session, TargetKind::Page);
        }
        let emulator = emulator.clone();
        let targets = targets.clone();
        crate::task::spawn(async move {
            // A window with an opener waits in its renderer, and any one session can end that wait. This one must not
            // do so before the window's usual session has sent its settings and turned capture on.
            if is_new_tab && page.can_access_opener {
                targets.set_up_by_id(&page.target_id).await;
            }
            emulator.try_to(&change.session_id, "Runtime.runIfWaitingForDebugger", json!({}));
            if !needs_holding {
                let detach = json!({ "sessionId": change.session_id });
                emulator.try_to(&event.session, "Target.detachFromTarget", detach);
            }
        });
    }
}

/// The browser has written its own client hints into the tab's first request before any session could attach.
async fn correct_first_request(emulator: Emulator, mut events: UnboundedReceiver<Event>) {
    let Some(agent) = &emulator.settings.user_agent else {
        return;
    };
    while let Some(event) = events.recv().await {
        if event.method != "Fetch.requestPaused" {
            continue;
        }
        if let Ok(paused) = event.params.parse::<Paused>() {
            let mut headers = Vec::new();
            for (name, sent) in paused.request.headers {
                if let Some(value) = agent.corrected_header(&name, sent) {
                    headers.push(json!({ "name": name, "value": value }));
                }
            }
            let corrected = json!({ "requestId": paused.request_id, "headers": headers });
            drop(
                emulator
                    .cdp
                    .run(&event.session, "Fetch.continueRequest", corrected)
                    .await,
            );
        }
        return emulator.try_to(&event.session, "Fetch.disable", json!({}));
    }
}
