//! Where a browser puts its downloads, and following one of them to its end.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{Browser, Error};
use crate::cdp::{self, Cdp, Event, SessionId};

const SET_BEHAVIOR: &str = "Browser.setDownloadBehavior";
const EVENTS: &[&str] = &[
    "Page.downloadWillBegin",
    "Browser.downloadWillBegin",
    "Browser.downloadProgress",
];

/// Where downloads go while no action waits for one.
#[derive(Clone)]
pub(super) enum DownloadPlace {
    /// Nobody sees a headless browser's downloads, so they go to a temporary folder.
    Ours(PathBuf),
    /// A headed browser saves them where its user wants. The folder is for those that an action waits for.
    Users(PathBuf),
    /// An attached browser's downloads are its owner's business.
    Owners,
}

#[derive(Clone)]
pub(super) struct Downloads {
    place: DownloadPlace,
    /// A browser has only one setting for downloads, so its watches take turns.
    turn: Arc<Mutex<()>>,
}

/// While it lives, downloads go to a folder of ours and stay there. Dropping it cancels the one that it follows.
pub struct DownloadWatch {
    browser: Browser,
    events: UnboundedReceiver<Event>,
    /// The tabs that were open before, other than the watched one. Any newer tab is taken for its popup.
    other_tabs: Vec<String>,
    /// The id of the download that has begun and not ended.
    following: Option<String>,
    temporary_folder: Option<TempDir>,
    _files_are_kept: Arc<()>,
    _turn: OwnedMutexGuard<()>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BegunDownload {
    guid: String,
    pub url: String,
    /// It comes from the server or the page.
    #[serde(rename = "suggestedFilename")]
    pub suggested_name: String,
}

pub enum DownloadProgress {
    /// How many bytes have come so far.
    Running(u64),
    Whole(PathBuf),
    /// The browser does not say whether it was cancelled or cut off.
    Broken,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Progress {
    guid: String,
    state: State,
    received_bytes: f64,
    file_path: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum State {
    InProgress,
    Completed,
    Canceled,
}

impl Downloads {
    pub(super) fn new(cdp: &Cdp, place: DownloadPlace) -> Self {
        if !matches!(place, DownloadPlace::Owners) {
            cdp.send(&SessionId::browser(), SET_BEHAVIOR, usual_behavior(&place));
        }
        Self {
            place,
            turn: Arc::default(),
        }
    }
}

fn usual_behavior(place: &DownloadPlace) -> Value {
    match place {
        DownloadPlace::Ours(folder) => saving_in(folder),
        DownloadPlace::Users(_) => json!({ "behavior": "default", "eventsEnabled": true }),
        DownloadPlace::Owners => json!({ "behavior": "default" }),
    }
}

/// Each file is named by its download's id, so a server has no say in its path.
fn saving_in(folder: &Path) -> Value {
    json!({ "behavior": "allowAndName", "downloadPath": folder.to_string_lossy(), "eventsEnabled": true })
}

impl Browser {
    /// Waits for any other watch to end first.
    pub async fn watch_downloads(&self, page_id: &str) -> Result<DownloadWatch, Error> {
        let downloads = &self.0.downloads;
        let turn = downloads.turn.clone().lock_owned().await;
        let files_are_kept = self.with_recorder(|recorder| recorder.keep_downloads()).await?;
        let mut other_tabs = self.tab_ids();
        other_tabs.retain(|id| id != page_id);
        let mut watch = DownloadWatch {
            browser: self.clone(),
            events: self.cdp().listen(EVENTS),
            other_tabs,
            following: None,
            temporary_folder: None,
            _files_are_kept: files_are_kept,
            _turn: turn,
        };
        let folder = match &downloads.place {
            DownloadPlace::Ours(folder) | DownloadPlace::Users(folder) => folder,
            DownloadPlace::Owners => {
                let made = platform::files::private_temp_folder("wiremirror-downloads-");
                let made = made.map_err(Error::NoDownloadFolder)?;
                watch.temporary_folder.insert(made).path()
            }
        };
        // This is sent to a headless browser too, since another client may have changed its setting.
        let saving = saving_in(folder);
        self.cdp().run(&SessionId::browser(), SET_BEHAVIOR, saving).await?;
        Ok(watch)
    }
}

impl DownloadWatch {
    /// The first download of the watched tab, or of a popup.
    pub async fn begun(&mut self) -> Result<BegunDownload, Error> {
        // Only the browser's event is sure to come for a popup. That of a page comes before it, and names the tab.
        let mut of_other_tabs = HashSet::new();
        loop {
            let event = self.next_event().await?;
            if event.method == "Browser.downloadProgress" {
                continue;
            }
            let download: BegunDownload = event.params.parse()?;
            if event.method == "Page.downloadWillBegin" {
                let target = self.browser.targets().get(&event.session);
                if target.is_some_and(|target| self.other_tabs.iter().any(|id| id == target.page_id())) {
                    of_other_tabs.insert(download.guid);
                }
            } else if !of_other_tabs.contains(&download.guid) {
                self.following = Some(download.guid.clone());
                return Ok(download);
            }
        }
    }

    /// The next news of the download that has begun.
    pub async fn progress(&mut self) -> Result<DownloadProgress, Error> {
        loop {
            let event = self.next_event().await?;
            if event.method != "Browser.downloadProgress" {
                continue;
            }
            let progress: Progress = event.params.parse()?;
            if self.following.as_ref() != Some(&progress.guid) {
                continue;
            }
            let ended = match (progress.state, progress.file_path) {
                (State::InProgress, _) => return Ok(DownloadProgress::Running(progress.received_bytes as u64)),
                (State::Completed, Some(file)) => DownloadProgress::Whole(file),
                (State::Completed | State::Canceled, _) => DownloadProgress::Broken,
            };
            self.following = None;
            return Ok(ended);
        }
    }

    async fn next_event(&mut self) -> Result<Event, Error> {
        Ok(self.events.recv().await.ok_or(cdp::Error::Closed)?)
    }
}

impl Drop for DownloadWatch {
    fn drop(&mut self) {
        let cdp = self.browser.cdp();
        let browser = SessionId::browser();
        if let Some(guid) = &self.following {
            // The download may have ended meanwhile. Dropping the reply keeps that refusal out of the log.
            drop(cdp.run(&browser, "Browser.cancelDownload", json!({ "guid": guid })));
        }
        cdp.send(&browser, SET_BEHAVIOR, usual_behavior(&self.browser.0.downloads.place));
    }
}
