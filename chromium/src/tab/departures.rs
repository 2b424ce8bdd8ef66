//! Following the navigations that input starts.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use super::Tab;
use crate::Error;
use crate::cdp::{Event, Target};
use crate::error::without_secrets;

const EVENTS: &[&str] = &[
    "Network.loadingFailed",
    "Page.domContentEventFired",
    "Page.downloadWillBegin",
    "Page.frameClearedScheduledNavigation",
    "Page.frameDetached",
    "Page.frameNavigated",
    "Page.frameRequestedNavigation",
    "Page.frameStartedNavigating",
    "Page.frameStoppedLoading",
    "Page.navigatedWithinDocument",
];
/// The longest wait for what is only convenient: for a new document to be parsed, and for a frame that a script has
/// sent elsewhere, which may be an advertisement.
const OPTIONAL_WAIT: Duration = Duration::from_secs(2);
/// The browser shows its error page for these too, but the server has answered.
const ANSWERS: [&str; 2] = [
    "net::ERR_HTTP_RESPONSE_CODE_FAILURE",
    "net::ERR_INVALID_AUTH_CREDENTIALS",
];

/// The navigations that have begun in a tab since this was made.
pub struct Departures {
    tab: Tab,
    page: Arc<Target>,
    events: UnboundedReceiver<Event>,
    /// The frame that gets the input.
    frame_id: String,
    /// The keys are the ids of frames.
    under_way: HashMap<String, Departure>,
    failure: Option<Error>,
}

struct Departure {
    url: String,
    stage: Stage,
    /// Whether it is surely what the input was meant to do.
    is_intended: bool,
    loader_id: String,
    network_error: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The page may still cancel it, or keep its document.
    Requested,
    Loading,
    Parsing,
}

/// The fields of `EVENTS` that matter here.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    frame_id: String,
    frame: CommittedFrame,
    url: String,
    reason: String,
    disposition: String,
    navigation_type: String,
    r#type: String,
    loader_id: String,
    request_id: String,
    error_text: String,
    canceled: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CommittedFrame {
    id: String,
    /// Present if the frame shows the browser's error page.
    unreachable_url: Option<String>,
}

impl Tab {
    /// Starts to watch, before input is sent to that frame.
    pub fn departures(&self, frame_id: &str) -> Result<Departures, Error> {
        Ok(Departures {
            tab: self.clone(),
            page: self.target()?,
            events: self.browser.cdp().listen(EVENTS),
            frame_id: frame_id.to_owned(),
            under_way: HashMap::new(),
            failure: None,
        })
    }
}

impl Departures {
    /// The URL that is still waited for, without its secrets.
    pub fn awaited_url(&mut self) -> Option<String> {
        while let Ok(event) = self.events.try_recv() {
            self.note(&event);
        }
        let is_awaited = |departure: &&Departure| departure.is_intended && departure.stage == Stage::Loading;
        let awaited = self.under_way.values().find(is_awaited)?;
        Some(without_secrets(&awaited.url))
    }

    /// Returns when each navigation has its document or has come to nothing. A server can delay that for ever.
    pub async fn arrived(&mut self) -> Result<(), Error> {
        let mut give_up_at = None;
        loop {
            let is_awaited = self.awaited_url().is_some();
            if self.under_way.is_empty() {
                break;
            }
            let limit = async {
                if is_awaited {
                    std::future::pending::<()>().await;
                }
                tokio::time::sleep_until(*give_up_at.get_or_insert(Instant::now() + OPTIONAL_WAIT)).await;
            };
            let event = tokio::select! {
                event = self.events.recv() => event,
                // A page that closes itself, or that a prerendered one replaces, has nothing more to load.
                () = self.tab.browser.targets().ended(&self.page) => None,
                () = limit => None,
            };
            let Some(event) = event else { break };
            self.note(&event);
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    fn note(&mut self, event: &Event) {
        let target = self.tab.browser.targets().get(&event.session);
        if target.is_none_or(|target| target.page_id() != self.page.page_id()) {
            return;
        }
        let Ok(params) = event.params.parse::<Params>() else {
            return;
        };
        let stage = self.under_way.get(&params.frame_id).map(|departure| departure.stage);
        let has_ended = match event.method.as_str() {
            "Page.frameRequestedNavigation" => return self.note_request(params),
            "Page.frameStartedNavigating" => return self.note_start(params),
            "Page.frameNavigated" => return self.note_commit(params),
            "Network.loadingFailed" => return self.note_network_error(params),
            "Page.domContentEventFired" => {
                let is_parsed = |id: &String, stage: Stage| *id == self.page.id && stage == Stage::Parsing;
                if event.session == self.page.session {
                    self.under_way.retain(|id, departure| !is_parsed(id, departure.stage));
                }
                return;
            }
            // The frame has moved to another process, which happens at its commit.
            "Page.frameDetached" if params.reason == "swap" => {
                if let Some(departure) = self.under_way.get_mut(&params.frame_id) {
                    departure.stage = Stage::Parsing;
                }
                return;
            }
            "Page.frameClearedScheduledNavigation" | "Page.navigatedWithinDocument" => stage == Some(Stage::Requested),
            "Page.frameStoppedLoading" => stage != Some(Stage::Requested),
            _ => true,
        };
        if has_ended {
            self.under_way.remove(&params.frame_id);
        }
    }

    fn is_own(&self, frame_id: &str) -> bool {
        frame_id == self.page.id || frame_id == self.frame_id
    }

    fn note_request(&mut self, params: Params) {
        if params.disposition != "currentTab" || params.reason == "initialFrameNavigation" {
            return;
        }
        let is_users = ["anchorClick", "formSubmissionGet", "formSubmissionPost"].contains(&params.reason.as_str());
        let departure = Departure::new(params.url, is_users || self.is_own(&params.frame_id));
        self.under_way.insert(params.frame_id, departure);
    }

    fn note_start(&mut self, params: Params) {
        // A step through the history starts without a request.
        if self.is_own(&params.frame_id) {
            let departure = Departure::new(params.url, true);
            self.under_way.insert(params.frame_id.clone(), departure);
        }
        let keeps_document = ["sameDocument", "historySameDocument"].contains(&params.navigation_type.as_str());
        if !keeps_document && let Some(departure) = self.under_way.get_mut(&params.frame_id) {
            departure.stage = Stage::Loading;
            departure.loader_id = params.loader_id;
        }
    }

    /// A download or a response with no content cancels its request. While the old document is still loading,
    /// nothing else tells of that.
    fn note_network_error(&mut self, params: Params) {
        self.under_way.retain(|_, departure| {
            if departure.loader_id != params.request_id {
                return true;
            }
            departure.network_error = Some(params.error_text.clone());
            !params.canceled
        });
    }

    fn note_commit(&mut self, params: Params) {
        let Some(mut departure) = self.under_way.remove(&params.frame.id) else {
            return;
        };
        if params.frame.id == self.page.id {
            self.under_way.clear();
        }
        let cause = departure.network_error.take();
        let cause = cause.unwrap_or_else(|| "the browser shows its error page".into());
        if let Some(url) = params.frame.unreachable_url
            && departure.is_intended
            && !ANSWERS.contains(&cause.as_str())
        {
            let url = without_secrets(&url);
            self.failure = Some(Error::Load { url, cause });
        }
        // A document from the back/forward cache is not parsed again.
        if params.r#type == "Navigation" {
            departure.stage = Stage::Parsing;
            self.under_way.insert(params.frame.id, departure);
        }
    }
}

impl Departure {
    fn new(url: String, is_intended: bool) -> Self {
        Self {
            url,
            stage: Stage::Requested,
            is_intended,
            loader_id: String::new(),
            network_error: None,
        }
    }
}
