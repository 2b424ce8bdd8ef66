//! Opening and navigating a session's pages.

use std::sync::Arc;

use serde::Deserialize;
use url::Url;

use super::{Error, Session};
use crate::cdp::protocol::page::{GetFrameTreeParams, NavigateParams};
use crate::cdp::protocol::target::CreateTargetParams;
use crate::cdp::{self, SessionId, Target};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Navigation {
    Committed,
    /// The response was a download or had no content, so the page stays as it was.
    NoDocument,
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
    /// Opens a blank tab, and returns its id once capture is on in it.
    pub async fn open_page(&self) -> Result<String, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            target_id: String,
        }
        let (cdp, targets) = (&self.0.cdp, &self.0.targets);
        let create = CreateTargetParams { for_tab: Some(true), ..CreateTargetParams::new("about:blank") };
        let Created { target_id } = cdp.call(&SessionId::browser(), create).await?;
        let page = tokio::select! {
            page = targets.wait_for(|_| self.page(&target_id).ok()) => page,
            _ = self.ended() => return Err(cdp::Error::Closed.into()),
        };
        targets.set_up(&page).await;
        // A navigation to another process carries over only the settings that the renderer has confirmed.
        cdp.run(&page.session, GetFrameTreeParams {}).await?;
        Ok(target_id)
    }

    /// Returns once the new document has committed.
    pub async fn navigate(&self, page_id: &str, url: &Url) -> Result<Navigation, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Navigated {
            error_text: Option<String>,
        }
        let Navigated { error_text } =
            self.0.cdp.call(&self.page(page_id)?.session, NavigateParams::new(url.as_str())).await?;
        match error_text.as_deref() {
            // An error status with an empty body is still the server's answer.
            None | Some("net::ERR_HTTP_RESPONSE_CODE_FAILURE" | "net::ERR_INVALID_AUTH_CREDENTIALS") => {
                Ok(Navigation::Committed)
            }
            Some("net::ERR_ABORTED") => Ok(Navigation::NoDocument),
            Some(cause) => Err(Error::Load {
                url: url[..url::Position::BeforeUsername].to_owned()
                    + &url[url::Position::BeforeHost..url::Position::AfterPath],
                cause: cause.to_owned(),
            }),
        }
    }

    fn page(&self, page_id: &str) -> Result<Arc<Target>, Error> {
        let page = self.0.targets.pages().into_iter().find(|page| page.page_id() == page_id);
        page.ok_or_else(|| Error::NoPage(page_id.to_owned()))
    }
}
