//! A session's cookies, and what its origins store.

mod cookies;
mod origins;

use std::collections::BTreeSet;
use std::time::Duration;

use chromium::{SpareTab, Stored};
use proto::v1::{self, state};
use util::sync::{Lock, blocking};

use self::origins::Entry;
use super::Session;
use crate::Error;
use crate::deadline::{DEFAULT_TIMEOUT, within};

/// An open page that takes longer than this leaves the reading to a spare tab.
const OPEN_PAGE_TIMEOUT: Duration = Duration::from_secs(2);

/// A state in which no fault was found without asking a browser.
pub struct CheckedState {
    cookies: Vec<state::Cookie>,
    entries: Vec<Entry>,
}

impl CheckedState {
    pub fn new(state: &v1::State) -> Result<Self, Error> {
        if state.credentials.as_ref().is_some_and(|list| !list.values.is_empty()) {
            return Err(Error::Invalid(
                "passkeys cannot be loaded: leave `credentials` out to load the rest".into(),
            ));
        }
        Ok(Self {
            cookies: cookies::checked(&state.cookies)?,
            entries: origins::entries(&state.origins)?,
        })
    }
}

impl Session {
    pub async fn state(&self, request: &v1::StateRequest) -> Result<v1::State, Error> {
        let browser = &self.0.browser;
        let mut state = v1::State {
            cookies: in_time(browser.cookies()).await?,
            ..Default::default()
        };
        let mut spare = None;
        for origin in self.known_origins(request).await? {
            let stored = match self.read_in_open_page(&origin, request.as_text).await {
                Some(stored) => stored,
                None => {
                    let tab = self.spare_tab(&mut spare).await?;
                    in_origin(&origin, tab.read(&origin, request.as_text)).await?
                }
            };
            let omitted = stored.omitted.iter().map(|what| format!("{origin}: {what}"));
            state.omitted.extend(omitted);
            if stored.json.is_empty() {
                continue;
            }
            state.origins.push(if request.as_text {
                state::Origin {
                    origin,
                    json: stored.json,
                    ..Default::default()
                }
            } else {
                blocking(move || origins::spread(origin, stored.json)).await
            });
        }
        state.device_bound_sessions = match browser.device_bound_sessions().await {
            Some(sessions) => sessions,
            None => self.spare_tab(&mut spare).await?.device_bound_sessions().await,
        };
        Ok(state)
    }

    /// Everything is tried before anything is written, so a bad state changes nothing.
    pub async fn set_state(&self, state: CheckedState) -> Result<(), Error> {
        if let Some((index, refusal)) = in_time(self.0.browser.try_cookies(&state.cookies)).await? {
            return Err(cookies::refused(index, &state.cookies[index], refusal));
        }
        let mut spare = None;
        for Entry { origin, json } in &state.entries {
            in_origin(origin, self.spare_tab(&mut spare).await?.write(origin, json, true)).await?;
        }
        let loaded = state.entries.iter().map(|entry| entry.origin.clone());
        self.0.loaded_origins.locked().extend(loaded);
        // In a task of its own, the writing is not left half done if the caller leaves.
        let session = self.clone();
        let writing = tokio::spawn(async move {
            for Entry { origin, json } in &state.entries {
                in_origin(origin, session.spare_tab(&mut spare).await?.write(origin, json, false)).await?;
            }
            in_time(session.0.browser.set_cookies(&state.cookies)).await
        });
        writing.await.unwrap_or(Err(Error::EndedFirst))
    }

    pub async fn clear_state(&self, request: &v1::StateRequest) -> Result<(), Error> {
        let mut spare = None;
        for origin in self.known_origins(request).await? {
            in_origin(&origin, self.spare_tab(&mut spare).await?.clear(&origin)).await?;
        }
        in_time(self.0.browser.clear_cookies()).await
    }

    /// A call opens its spare tab when it first needs one.
    async fn spare_tab<'a>(&self, spare: &'a mut Option<SpareTab>) -> Result<&'a mut SpareTab, Error> {
        let tab = match spare.take() {
            Some(tab) => tab,
            None => in_time(self.0.browser.open_spare_tab()).await?,
        };
        Ok(spare.insert(tab))
    }

    /// This is many times quicker than a spare tab, but the page may be leaving, sandboxed or held up by a dialog.
    async fn read_in_open_page(&self, origin: &str, is_exact: bool) -> Option<Stored> {
        for page in self.pages() {
            let (url, _) = page.tab.url_and_title().await;
            if origins::of_url(&url).as_deref() == Some(origin) {
                let reading = page.tab.read_storage(origin, is_exact);
                return tokio::time::timeout(OPEN_PAGE_TIMEOUT, reading).await.ok()?.ok();
            }
        }
        None
    }

    async fn known_origins(&self, request: &v1::StateRequest) -> Result<BTreeSet<String>, Error> {
        let mut known = BTreeSet::new();
        if request.cookies_only {
            return Ok(known);
        }
        origins::check_count(request.origins.len())?;
        for text in &request.origins {
            known.insert(origins::named(text)?);
        }
        known.extend(self.0.loaded_origins.locked().iter().cloned());
        let store = self.store().clone();
        let visits = blocking(move || store.visits()).await?;
        known.extend(visits.iter().filter_map(|visit| origins::of_url(&visit.url)));
        for page in self.pages() {
            let (url, _) = page.tab.url_and_title().await;
            let Some(top) = origins::of_url(&url) else { continue };
            // What a frame of another site stores is kept apart for each site that embeds it, out of a spare tab's reach.
            let frames = page.tab.frames().await.unwrap_or_default();
            let of_frames = frames.iter().filter_map(|frame| origins::of_url(&frame.url));
            known.extend(of_frames.filter(|origin| origins::site(origin) == origins::site(&top)));
            known.insert(top);
        }
        Ok(known)
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, chromium::Error>>) -> Result<T, Error> {
    within(DEFAULT_TIMEOUT, async { Ok(work.await?) }).await
}

/// Names the origin if its storage refuses the work.
async fn in_origin<T>(origin: &str, work: impl Future<Output = Result<T, chromium::Error>>) -> Result<T, Error> {
    match in_time(work).await {
        Err(Error::Browser(chromium::Error::SiteData(problem))) => Err(Error::Invalid(format!("{origin}: {problem}"))),
        outcome => outcome,
    }
}
