//! Opening, finding and closing a session's pages.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{Browser, Error};
use crate::cdp::{SessionId, Target};

/// A new tab's page attaches within moments, unless something closes the tab first.
const OPEN_TIMEOUT: Duration = Duration::from_secs(10);

/// Checks a URL that a user wants opened.
pub fn parse_url(text: &str) -> Result<Url, Error> {
    Ok(util::address::parse_page_url(text)?)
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
        let cdp = self.cdp();
        let targets = self.targets();
        let _opening = self.0.own_tabs.opening();
        let create = json!({ "url": "about:blank", "forTab": true });
        let Created { target_id } = cdp.call(&SessionId::browser(), "Target.createTarget", create).await?;
        let attached = tokio::time::timeout(OPEN_TIMEOUT, targets.wait_for(|_| self.page(&target_id).ok()));
        let Ok(page) = self.unless_ended(attached).await? else {
            return Err(Error::NoPage(target_id));
        };
        targets.confirm_set_up(&page).await;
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
