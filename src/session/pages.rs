//! Opening, navigating and closing a session's pages.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use url::{Position, Url};

use super::{Error, Session};
use crate::cdp::protocol::page::{GetFrameTreeParams, NavigateParams};
use crate::cdp::protocol::target::{CloseTargetParams, CreateTargetParams, GetTargetInfoParams};
use crate::cdp::{self, SessionId, Target};

const IDLE_AFTER: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WaitUntil {
    Commit,
    DomReady,
    Load,
    Idle,
}

/// Checks a URL that a user wants opened.
pub fn parse_url(text: &str) -> Result<Url, Error> {
    let cause = match Url::parse(text.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https" | "file" | "data" | "about") => return Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => "it must start with http:// or https://".into(),
        Err(error) => error.to_string(),
    };
    Err(Error::BadUrl { url: text.to_owned(), cause })
}

impl Session {
    /// The target that a tab shows now; an empty id is the oldest tab.
    pub fn page(&self, page_id: &str) -> Result<Arc<Target>, Error> {
        let page = self.0.targets.pages().into_iter().find(|page| page_id.is_empty() || page.page_id() == page_id);
        page.ok_or_else(|| Error::NoPage(page_id.to_owned()))
    }

    /// Like `page`, but opens a first one if there is none.
    pub async fn page_or_first(&self, page_id: &str) -> Result<Arc<Target>, Error> {
        match self.page(page_id) {
            Err(_) if page_id.is_empty() => self.open_page().await,
            page => page,
        }
    }

    /// Opens a blank tab, and returns once capture is on in it.
    pub async fn open_page(&self) -> Result<Arc<Target>, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            target_id: String,
        }
        let (cdp, targets) = (&self.0.cdp, &self.0.targets);
        let create = CreateTargetParams { for_tab: Some(true), ..CreateTargetParams::new("about:blank") };
        let Created { target_id } = cdp.call(&SessionId::browser(), create).await?;
        let page = self.unless_ended(targets.wait_for(|_| self.page(&target_id).ok())).await?;
        targets.set_up(&page).await;
        // A navigation to another process carries over only the settings that the renderer has confirmed.
        cdp.run(&page.session, GetFrameTreeParams {}).await?;
        Ok(page)
    }

    /// Asks the browser process, which answers even for a frozen page.
    pub async fn url_and_title(&self, page: &Target) -> (String, String) {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Info {
            target_info: Option<Box<Info>>,
            url: String,
            title: String,
        }
        let ask = GetTargetInfoParams { target_id: Some(page.id.clone().into()) };
        let info = self.0.cdp.call::<Info, _>(&SessionId::browser(), ask).await.unwrap_or_default();
        info.target_info.map(|info| (info.url, info.title)).unwrap_or_default()
    }

    pub async fn close_page(&self, page: &Target) -> Result<(), Error> {
        self.0.cdp.run(&SessionId::browser(), CloseTargetParams::new(page.id.clone())).await?;
        self.unless_ended(self.page_closed(page.page_id())).await
    }

    pub async fn navigate(&self, page: &Target, url: &Url, until: WaitUntil) -> Result<(), Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Navigation {
            /// Absent within one document.
            loader_id: Option<String>,
            error_text: Option<String>,
            frame: Option<Box<Navigation>>,
        }
        let mut events =
            self.0.cdp.listen(&["Page.frameNavigated", "Page.domContentEventFired", "Page.loadEventFired"]);
        let Navigation { loader_id, error_text, .. } =
            self.0.cdp.call(&page.session, NavigateParams::new(url.as_str())).await?;
        let has_new_document = match error_text.as_deref() {
            // An error status with an empty body is still the server's answer.
            None | Some("net::ERR_HTTP_RESPONSE_CODE_FAILURE" | "net::ERR_INVALID_AUTH_CREDENTIALS") => {
                loader_id.is_some()
            }
            // A download, or a response with no content.
            Some("net::ERR_ABORTED") => false,
            Some(cause) => {
                let url = [&url[..Position::BeforeUsername], &url[Position::BeforeHost..Position::AfterPath]].concat();
                return Err(Error::Load { url, cause: cause.to_owned() });
            }
        };
        let awaited = match until {
            WaitUntil::Commit => "Page.frameNavigated",
            WaitUntil::DomReady => "Page.domContentEventFired",
            WaitUntil::Load | WaitUntil::Idle => "Page.loadEventFired",
        };
        // If the page moves on by itself, it is the next document's event that comes.
        let reached = async {
            let mut committed = false;
            while let Some(event) = events.recv().await {
                committed |=
                    event.params.parse::<Navigation>()?.frame.is_some_and(|frame| frame.loader_id == loader_id);
                if committed && event.session == page.session && event.method == awaited {
                    return Ok(());
                }
            }
            Err(cdp::Error::Closed)
        };
        if has_new_document {
            tokio::select! {
                reached = reached => reached?,
                // A page that closes itself, or that a prerendered one replaces, has nothing more to load.
                () = self.0.targets.wait_for(|targets| targets.get(&page.session).is_none().then_some(())) => {}
            }
        }
        if until == WaitUntil::Idle {
            self.idle().await;
        }
        Ok(())
    }

    /// Returns once no request has been in flight for a while, or the session has ended.
    pub async fn idle(&self) {
        let mut status = self.status();
        while status.wait_for(|status| !status.busy).await.is_ok() {
            let completed = status.borrow().progress.totals.exchanges;
            let stirs = status.wait_for(|status| status.busy || status.progress.totals.exchanges != completed);
            if !matches!(tokio::time::timeout(IDLE_AFTER, stirs).await, Ok(Ok(_))) {
                return;
            }
        }
    }

    /// Returns once the tab has closed.
    pub async fn page_closed(&self, page_id: &str) {
        self.0.targets.wait_for(|targets| targets.all().iter().all(|target| target.id != page_id).then_some(())).await;
    }

    pub async fn unless_ended<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        tokio::select! {
            biased;
            result = work => Ok(result),
            _ = self.ended() => Err(Error::NotRunning(self.id())),
        }
    }
}
