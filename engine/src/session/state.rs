//! A session's cookies and localStorage.

use std::collections::BTreeSet;
use std::time::Duration;

use chromium::{Evaluated, WaitUntil, parse_url};
use proto::v1::{self, state};
use serde_json::{Value, json};
use util::sync::blocking;

use super::Session;
use crate::Error;
use crate::deadline::{DEFAULT_TIMEOUT, ask_page, within};

/// This script gives the pairs of name and value in localStorage, sorted by name.
const ITEMS: &str = "[...Array(localStorage.length).keys()].map((at) => localStorage.key(at)).sort()\
    .map((key) => [key, localStorage.getItem(key)])";
/// An open page that takes longer than this leaves the reading to a spare tab.
const OPEN_PAGE_TIMEOUT: Duration = Duration::from_secs(1);
/// Each origin that a call names may need a tab of its own.
const MOST_ORIGINS: usize = 1000;

impl Session {
    pub async fn state(&self, request: &v1::StateRequest) -> Result<v1::State, Error> {
        let cookies = within(DEFAULT_TIMEOUT, async { Ok(self.0.browser.cookies().await?) }).await?;
        let mut origins = Vec::new();
        for origin in self.known_origins(request).await? {
            let items = match self.items_in_open_tab(&origin).await {
                Some(items) => items,
                None => self.in_origin(&origin, ITEMS).await?,
            };
            let text = |value: &Value| value.as_str().map(str::to_owned);
            let item = |pair: &Value| state::Item {
                name: text(&pair[0]),
                value: text(&pair[1]),
            };
            let local_storage: Vec<_> = items.as_array().into_iter().flatten().map(item).collect();
            if !local_storage.is_empty() {
                origins.push(state::Origin { origin, local_storage });
            }
        }
        Ok(v1::State { cookies, origins })
    }

    pub async fn set_state(&self, state: &v1::State) -> Result<(), Error> {
        check_origin_count(state.origins.len())?;
        let origins = state
            .origins
            .iter()
            .map(|origin| named_origin(&origin.origin))
            .collect::<Result<Vec<_>, _>>()?;
        let set_cookies = async { Ok(self.0.browser.set_cookies(&state.cookies).await?) };
        within(DEFAULT_TIMEOUT, set_cookies).await?;
        for (origin, stored) in origins.iter().zip(&state.origins) {
            let pairs: Vec<_> = stored
                .local_storage
                .iter()
                .map(|item| [item.name(), item.value()])
                .collect();
            let script = format!("{}.forEach((pair) => localStorage.setItem(...pair))", json!(pairs));
            self.in_origin(origin, &script).await?;
        }
        Ok(())
    }

    pub async fn clear_state(&self, request: &v1::StateRequest) -> Result<(), Error> {
        for origin in self.known_origins(request).await? {
            self.in_origin(&origin, "localStorage.clear()").await?;
        }
        within(DEFAULT_TIMEOUT, async { Ok(self.0.browser.clear_cookies().await?) }).await
    }

    /// Runs a script in an origin. It has a task of its own, so that its tab is closed even if the caller leaves.
    async fn in_origin(&self, origin: &str, script: &str) -> Result<Value, Error> {
        let session = self.clone();
        let origin = origin.to_owned();
        let script = script.to_owned();
        let task = self
            .0
            .browser
            .spawn(async move { session.in_spare_tab(&origin, &script).await });
        task.await.unwrap_or(Err(Error::EndedFirst))
    }

    /// The browser reaches localStorage only through a document, so a spare tab gets an empty one, with no network.
    async fn in_spare_tab(&self, origin: &str, script: &str) -> Result<Value, Error> {
        let page = self.open_blank_page().await?;
        let run = async {
            page.tab.bypass_service_workers()?;
            let url = parse_url(&format!("{origin}/.wiremirror-state"))?;
            self.load_html(&page, &url, "<link rel=icon href=data:,>".into())
                .await?;
            Ok(page.tab.run_script(script).await?)
        };
        let result = ask_page(&page.tab, DEFAULT_TIMEOUT, run).await;
        // The browser drops session cookies when its last window closes.
        match self.pages().len() {
            1 => page.navigate(&parse_url("about:blank")?, WaitUntil::Commit).await?,
            _ => page.close().await?,
        }
        Ok(if let Evaluated::Json(value) = result? {
            value
        } else {
            Value::Null
        })
    }

    /// This is many times quicker than a spare tab, but the page may be leaving, sandboxed or held up by a dialog.
    async fn items_in_open_tab(&self, origin: &str) -> Option<Value> {
        let script = format!("self.origin === {} && {ITEMS}", json!(origin));
        for page in self.pages() {
            if origin_of(&page.tab.url_and_title().await.0).as_deref() == Some(origin)
                && let Ok(Ok(Evaluated::Json(items @ Value::Array(_)))) =
                    tokio::time::timeout(OPEN_PAGE_TIMEOUT, page.tab.run_script(&script)).await
            {
                return Some(items);
            }
        }
        None
    }

    async fn known_origins(&self, request: &v1::StateRequest) -> Result<BTreeSet<String>, Error> {
        if request.cookies_only {
            return Ok(BTreeSet::new());
        }
        check_origin_count(request.origins.len())?;
        let mut origins = request
            .origins
            .iter()
            .map(|text| named_origin(text))
            .collect::<Result<BTreeSet<_>, _>>()?;
        let store = self.store().clone();
        let visits = blocking(move || store.visits()).await?;
        origins.extend(visits.iter().filter_map(|visit| origin_of(&visit.url)));
        for page in self.pages() {
            origins.extend(origin_of(&page.tab.url_and_title().await.0));
        }
        Ok(origins)
    }
}

fn origin_of(url: &str) -> Option<String> {
    Some(
        url::Url::parse(url)
            .ok()
            .filter(|url| url.scheme().starts_with("http"))?
            .origin()
            .ascii_serialization(),
    )
}

fn check_origin_count(count: usize) -> Result<(), Error> {
    if count > MOST_ORIGINS {
        return Err(Error::Invalid(format!(
            "a call may name {MOST_ORIGINS} origins at most"
        )));
    }
    Ok(())
}

fn named_origin(text: &str) -> Result<String, Error> {
    origin_of(text).ok_or_else(|| Error::BadOrigin(text.to_owned()))
}
