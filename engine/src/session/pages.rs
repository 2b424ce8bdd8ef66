//! Finding and opening a session's pages.

use std::time::Duration;

use chromium::{Tab, WaitUntil};
use proto::model::Header;
use proto::v1::content::Source;
use proto::v1::rule::Action;
use proto::v1::{self};
use url::{Position, Url};
use util::sync::Lock;

use super::Session;
use crate::Error;
use crate::deadline::{DEFAULT_TIMEOUT, within};
use crate::page::Page;
use crate::rules::ConfirmedBy;

impl Session {
    /// The open pages, oldest first.
    pub fn pages(&self) -> Vec<Page> {
        let browser = &self.0.browser;
        let ids = browser.tab_ids();
        let mut pages = self.0.pages.locked();
        pages.retain(|id, _| ids.contains(id));
        let page = |id: String| {
            pages
                .entry(id)
                .or_insert_with_key(|id| Page::new(Tab::new(browser, id)))
                .clone()
        };
        ids.into_iter().map(page).collect()
    }

    /// An empty id stands for the oldest page.
    pub fn page(&self, page_id: &str) -> Result<Page, Error> {
        let page = self
            .pages()
            .into_iter()
            .find(|page| page_id.is_empty() || page.id() == page_id);
        Ok(page.ok_or_else(|| chromium::Error::NoPage(page_id.to_owned()))?)
    }

    /// Like `page`, but opens a first one if there is none.
    pub async fn page_or_first(&self, page_id: &str) -> Result<Page, Error> {
        match self.page(page_id) {
            Err(_) if page_id.is_empty() => self.open_blank_page().await,
            page => page,
        }
    }

    pub fn page_of_mirror(&self, mirror_id: &str) -> Result<Page, Error> {
        let page = self.pages().into_iter().find(|page| page.has_mirror(mirror_id));
        page.ok_or_else(|| Error::NoMirror(mirror_id.to_owned()))
    }

    /// Returns once capture is on in the new page.
    pub async fn open_blank_page(&self) -> Result<Page, Error> {
        let page_id = within(DEFAULT_TIMEOUT, async { Ok(self.0.browser.open_tab().await?) }).await?;
        self.page(&page_id)
    }

    /// A page whose URL cannot be loaded is closed again. One that merely takes too long stays open.
    pub async fn open_page(&self, url: &Url, until: WaitUntil, timeout: Option<Duration>) -> Result<Page, Error> {
        let page = self.open_blank_page().await?;
        match page.clone().with_timeout(timeout).navigate(url, until).await {
            Ok(()) => Ok(page),
            Err(error @ (Error::NotLoaded(_) | Error::Browser(chromium::Error::NotIdle { .. }))) => Err(error),
            Err(error) => {
                drop(page.close().await);
                Err(error)
            }
        }
    }

    /// Returns once that page is idle, or every page if `page_id` is empty.
    pub async fn idle(&self, page_id: &str, timeout: Duration) -> Result<(), Error> {
        if !page_id.is_empty() {
            self.page(page_id)?;
        }
        Ok(self.0.browser.idle(page_id, timeout).await?)
    }

    /// Has a page show `html` as if it came from `url`.
    pub async fn load_html(&self, page: &Page, url: &Url, html: String) -> Result<(), Error> {
        let mock = v1::Mock {
            headers: vec![
                Header::new("Content-Type", "text/html; charset=utf-8"),
                Header::new("Cache-Control", "no-store"),
            ],
            body: Some(v1::Content {
                source: Some(Source::Text(html)),
            }),
            ..Default::default()
        };
        let urls = vec![url[..Position::AfterQuery].to_owned()];
        let _once = self
            .rules()
            .once(urls, Action::Mock(mock), ConfirmedBy::Browser)
            .await?;
        page.navigate(url, WaitUntil::Commit).await
    }
}
