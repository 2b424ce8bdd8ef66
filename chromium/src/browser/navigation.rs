//! Loading a document in a page, and waiting until it has arrived.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use url::Url;

use super::Browser;
use crate::Error;
use crate::cdp::{self, Event, Target};
use crate::error::without_secrets;

const LOAD_EVENTS: &[&str] = &[
    "Inspector.targetCrashed",
    "Page.domContentEventFired",
    "Page.frameNavigated",
    "Page.frameStartedNavigating",
    "Page.frameStoppedLoading",
    "Page.loadEventFired",
    "Page.navigatedWithinDocument",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WaitUntil {
    Commit,
    DomReady,
    Load,
    /// Loaded and then idle, all within this time.
    Idle(Duration),
}

impl WaitUntil {
    fn timeout(self) -> Duration {
        match self {
            Self::Idle(timeout) => timeout,
            _ => Duration::MAX,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Step {
    Reload,
    Back,
    Forward,
}

/// The fields of `LOAD_EVENTS` that matter here.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LoadEvent {
    frame_id: String,
    loader_id: String,
    frame: LoadedFrame,
    r#type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LoadedFrame {
    id: String,
    loader_id: String,
    /// Present if the frame shows the browser's error page.
    unreachable_url: Option<String>,
}

impl Browser {
    pub(crate) async fn navigate(&self, page: &Target, url: &Url, until: WaitUntil) -> Result<(), Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Navigation {
            /// Absent within one document.
            loader_id: Option<String>,
            error_text: Option<String>,
        }
        let allowed = self
            .0
            .conduct
            .allow_schemes
            .iter()
            .map(String::as_str)
            .chain(["http", "https", "about"]);
        if !allowed
            .into_iter()
            .any(|scheme| scheme.eq_ignore_ascii_case(url.scheme()))
        {
            return Err(Error::Forbidden(format!(
                "{}: URLs: name the scheme in its conduct's allow_schemes",
                url.scheme()
            )));
        }
        let began = Instant::now();
        self.targets().confirm_set_up(page).await;
        let events = self.0.cdp.listen(LOAD_EVENTS);
        let navigation = self
            .0
            .cdp
            .call(&page.session, "Page.navigate", json!({ "url": url.as_str() }));
        let Ok(navigation) = tokio::time::timeout(until.timeout(), navigation).await else {
            let cause = format!(
                "there was no answer within {}",
                humantime::format_duration(until.timeout())
            );
            return Err(Error::Load {
                url: without_secrets(url.as_str()),
                cause,
            });
        };
        let Navigation { loader_id, error_text } = navigation?;
        let has_new_document = match error_text.as_deref() {
            // An error status with an empty body is still the server's answer.
            None | Some("net::ERR_HTTP_RESPONSE_CODE_FAILURE" | "net::ERR_INVALID_AUTH_CREDENTIALS") => {
                loader_id.is_some()
            }
            // A download, or a response with no content.
            Some("net::ERR_ABORTED") => false,
            Some(cause) => {
                return Err(Error::Load {
                    url: without_secrets(url.as_str()),
                    cause: cause.to_owned(),
                });
            }
        };
        let arrival = async {
            if has_new_document {
                self.arrival(page, events, loader_id, until).await
            } else {
                Ok(())
            }
        };
        self.settle(page, arrival, until, began).await
    }

    pub(crate) async fn step(&self, page: &Target, step: Step, until: WaitUntil) -> Result<(), Error> {
        let cdp = &self.0.cdp;
        self.targets().confirm_set_up(page).await;
        let history: Value = cdp.call(&page.session, "Page.getNavigationHistory", json!({})).await?;
        let by = |by: i64| {
            let at = usize::try_from(history["currentIndex"].as_i64().unwrap_or(0) + by).ok();
            let entry = at.and_then(|at| history["entries"].get(at)).ok_or(Error::NoHistory)?;
            Ok::<_, Error>(("Page.navigateToHistoryEntry", json!({ "entryId": entry["id"] })))
        };
        let (method, params) = match step {
            Step::Reload => ("Page.reload", json!({})),
            Step::Back => by(-1)?,
            Step::Forward => by(1)?,
        };
        let events = cdp.listen(LOAD_EVENTS);
        cdp.call::<serde::de::IgnoredAny>(&page.session, method, params).await?;
        self.settle(page, self.arrival(page, events, None, until), until, Instant::now())
            .await
    }

    /// Waits for a document's arrival and then, if that was asked for, until its tab is idle.
    async fn settle(
        &self,
        page: &Target,
        arrival: impl Future<Output = Result<(), Error>>,
        until: WaitUntil,
        began: Instant,
    ) -> Result<(), Error> {
        let WaitUntil::Idle(timeout) = until else {
            return arrival.await;
        };
        match tokio::time::timeout(timeout.saturating_sub(began.elapsed()), arrival).await {
            Ok(arrived) => arrived?,
            Err(_) => {
                return Err(Error::NotIdle {
                    timeout,
                    cause: "it has not finished loading".into(),
                });
            }
        }
        self.idle_since(page.page_id(), began, timeout).await
    }

    /// Waits for the document of that loader or, with none, for the main frame's next.
    async fn arrival(
        &self,
        page: &Target,
        events: UnboundedReceiver<Event>,
        loader_id: Option<String>,
        until: WaitUntil,
    ) -> Result<(), Error> {
        tokio::select! {
            biased;
            // A page that closes itself, or that a prerendered one replaces, has nothing more to load.
            () = self.targets().ended(page) => Ok(()),
            reached = self.follow_loading(page, events, loader_id, until) => reached,
        }
    }

    async fn follow_loading(
        &self,
        page: &Target,
        mut events: UnboundedReceiver<Event>,
        loader_id: Option<String>,
        until: WaitUntil,
    ) -> Result<(), Error> {
        // If the page moves on by itself, it is the next document's event that comes.
        let awaited = match until {
            WaitUntil::Commit => "Page.frameNavigated",
            WaitUntil::DomReady => "Page.domContentEventFired",
            WaitUntil::Load | WaitUntil::Idle(_) => "Page.loadEventFired",
        };
        let is_awaited_loader = |id: &str| loader_id.as_ref().is_none_or(|awaited| awaited == id);
        let mut has_started = false;
        let mut has_committed = false;
        while let Some(event) = events.recv().await {
            if event.session != page.session {
                continue;
            }
            if event.method == "Inspector.targetCrashed" {
                return Err(cdp::Error::Crashed.into());
            }
            let params: LoadEvent = event.params.parse()?;
            let is_main_frame = params.frame_id == page.id || params.frame.id == page.id;
            match event.method.as_str() {
                _ if !is_main_frame => {}
                "Page.frameStartedNavigating" => has_started |= is_awaited_loader(&params.loader_id),
                // No load event comes if the page calls `stop()`, or if the navigation is cancelled after all.
                "Page.frameStoppedLoading" if has_started || has_committed => {
                    // A crash also stops the loading, and may be reported only afterwards.
                    return match self.cdp().run(&page.session, "Page.getFrameTree", json!({})).await {
                        Ok(()) | Err(cdp::Error::Detached) => Ok(()),
                        Err(error) => Err(error.into()),
                    };
                }
                "Page.frameNavigated" if loader_id.is_some() => {
                    has_committed |= is_awaited_loader(&params.frame.loader_id);
                }
                "Page.frameNavigated" | "Page.navigatedWithinDocument" if loader_id.is_none() => {
                    if let Some(url) = params.frame.unreachable_url {
                        return Err(Error::Load {
                            url: without_secrets(&url),
                            cause: "the browser shows its error page".into(),
                        });
                    }
                    // Neither a document from the back/forward cache nor the same one loads again.
                    if params.r#type != "Navigation" {
                        return Ok(());
                    }
                    has_committed = true;
                }
                _ => {}
            }
            if has_committed && event.method == awaited {
                return Ok(());
            }
        }
        Err(cdp::Error::Closed.into())
    }
}
