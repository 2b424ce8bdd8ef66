//! Opening, navigating and closing a session's pages.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use url::{Position, Url};

use super::{Browser, Error};
use crate::cdp::{self, SessionId, Target};

const LOAD_EVENTS: &[&str] = &[
    "Page.frameNavigated",
    "Page.navigatedWithinDocument",
    "Page.domContentEventFired",
    "Page.loadEventFired",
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

/// Checks a URL that a user wants opened.
pub fn parse_url(text: &str) -> Result<Url, Error> {
    Ok(util::address::parse_page_url(text)?)
}

/// A URL for a message: without its login and its query, which may hold credentials.
pub(super) fn without_secrets(url: &str) -> String {
    match Url::parse(url) {
        Ok(url) if url.cannot_be_a_base() => format!("a {}: URL", url.scheme()),
        Ok(url) => [
            &url[..Position::BeforeUsername],
            &url[Position::BeforeHost..Position::AfterPath],
        ]
        .concat(),
        Err(_) => "a URL that cannot be read".into(),
    }
}

impl Browser {
    /// The target that a tab shows now; an empty id is the oldest tab.
    pub(crate) fn page(&self, page_id: &str) -> Result<Arc<Target>, Error> {
        let page = self
            .0
            .targets
            .pages()
            .into_iter()
            .find(|page| page_id.is_empty() || page.page_id() == page_id);
        page.ok_or_else(|| Error::NoPage(page_id.to_owned()))
    }

    /// The ids of the open tabs, oldest first.
    pub fn tab_ids(&self) -> Vec<String> {
        self.0
            .targets
            .pages()
            .iter()
            .map(|page| page.page_id().to_owned())
            .collect()
    }

    /// Opens a blank tab, and returns its id once capture is on in it.
    pub async fn open_tab(&self) -> Result<String, Error> {
        Ok(self.open_page().await?.page_id().to_owned())
    }

    /// Opens a blank tab, and returns once capture is on in it.
    pub(crate) async fn open_page(&self) -> Result<Arc<Target>, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            target_id: String,
        }
        let (cdp, targets) = (&self.0.cdp, &self.0.targets);
        let create = json!({ "url": "about:blank", "forTab": true });
        let Created { target_id } = cdp.call(&SessionId::browser(), "Target.createTarget", create).await?;
        let page = self
            .unless_ended(targets.wait_for(|_| self.page(&target_id).ok()))
            .await?;
        targets.set_up(&page).await;
        // A navigation to another process carries over only the settings that the renderer has confirmed.
        cdp.run(&page.session, "Page.getFrameTree", json!({})).await?;
        Ok(page)
    }

    /// Asks the browser process, which answers even for a frozen page.
    pub(crate) async fn url_and_title(&self, page: &Target) -> (String, String) {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Info {
            target_info: Option<Box<Info>>,
            url: String,
            title: String,
        }
        let params = json!({ "targetId": page.id });
        let reply = self
            .cdp()
            .call::<Info>(&SessionId::browser(), "Target.getTargetInfo", params);
        let info = reply.await.unwrap_or_default();
        info.target_info.map(|info| (info.url, info.title)).unwrap_or_default()
    }

    pub(crate) async fn close_page(&self, page: &Target) -> Result<(), Error> {
        self.0
            .cdp
            .run(
                &SessionId::browser(),
                "Target.closeTarget",
                json!({ "targetId": page.id }),
            )
            .await?;
        self.unless_ended(self.page_closed(page.page_id())).await
    }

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
        mut events: UnboundedReceiver<cdp::Event>,
        loader_id: Option<String>,
        until: WaitUntil,
    ) -> Result<(), Error> {
        let awaited = match until {
            WaitUntil::Commit => "Page.frameNavigated",
            WaitUntil::DomReady => "Page.domContentEventFired",
            WaitUntil::Load | WaitUntil::Idle(_) => "Page.loadEventFired",
        };
        // If the page moves on by itself, it is the next document's event that comes.
        let reached = async {
            let mut committed = false;
            while let Some(event) = events.recv().await {
                let said: Value = event.params.parse()?;
                let frame = &said["frame"];
                if let Some(loader_id) = &loader_id {
                    committed |= frame["loaderId"] == **loader_id;
                } else if frame["id"] == *page.id || said["frameId"] == *page.id {
                    if let Some(url) = frame["unreachableUrl"].as_str() {
                        let url = url.split(['?', '#']).next().unwrap_or_default().to_owned();
                        return Err(Error::Load {
                            url,
                            cause: "the browser shows its error page".into(),
                        });
                    }
                    // Neither a document from the back/forward cache nor the same one loads again.
                    if said["type"] != "Navigation" {
                        return Ok(());
                    }
                    committed = true;
                }
                if committed && event.session == page.session && event.method == awaited {
                    return Ok(());
                }
            }
            Err(cdp::Error::Closed.into())
        };
        tokio::select! {
            reached = reached => reached,
            // A page that closes itself, or that a prerendered one replaces, has nothing more to load.
            () = self.0.targets.wait_for(|targets| targets.get(&page.session).is_none().then_some(())) => Ok(()),
        }
    }

    /// Returns once the tab has closed.
    pub(crate) async fn page_closed(&self, page_id: &str) {
        self.0
            .targets
            .wait_for(|targets| targets.all().iter().all(|target| target.id != page_id).then_some(()))
            .await;
    }

    pub async fn unless_ended<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        tokio::select! {
            biased;
            result = work => Ok(result),
            _ = self.ended() => Err(Error::NotRunning(self.id())),
        }
    }
}
