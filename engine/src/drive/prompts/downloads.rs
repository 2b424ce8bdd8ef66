//! Waits for the download that an action starts.

use std::path::PathBuf;
use std::time::Duration;

use chromium::{DownloadProgress, DownloadWatch};
use proto::v1::act_response::Download;
use tokio::time::{Instant, timeout, timeout_at};
use util::sync::blocking;

use super::saving::Destination;
use crate::drive::{Driver, Error};
use crate::error::PromptError;

/// A download that keeps growing gets this long, or the action's timeout if that is longer.
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(10 * 60);
/// A `data:` URL holds the whole file, which would not fit in a reply.
const LONGEST_URL: usize = 2048;

pub(super) struct AwaitedDownload {
    watch: DownloadWatch,
    destination: Destination,
}

impl Driver {
    /// Fails before the action if its file could not be saved, since some links work only once.
    pub(super) async fn await_download(&self, destination: Destination) -> Result<AwaitedDownload, Error> {
        let destination = blocking(move || destination.prepare().map(|()| destination)).await?;
        let watching = self.tab.browser().watch_downloads(self.tab.id());
        let Ok(watch) = timeout(self.work_timeout(), watching).await else {
            return Err(PromptError::OtherDownload.into());
        };
        let watch = watch?;
        Ok(AwaitedDownload { watch, destination })
    }
}

impl AwaitedDownload {
    /// `longest_pause` limits the wait for the download's start, and each pause in it.
    pub(super) async fn save(mut self, longest_pause: Duration) -> Result<Download, Error> {
        let begun = timeout(longest_pause, self.watch.begun()).await;
        let begun = begun.map_err(|_| PromptError::NoDownload(longest_pause))??;
        let longest = LONGEST_DOWNLOAD.max(longest_pause);
        let whole = timeout(longest, self.whole_file(longest_pause)).await;
        let file = whole.map_err(|_| PromptError::EndlessDownload(longest))??;
        let suggested_name = begun.suggested_name.clone();
        // The watch moves along, since the browser's file is deleted once it has ended.
        let copy = move || {
            let Self { watch, destination } = self;
            let saved = destination.save(&file, &suggested_name);
            drop(watch);
            saved
        };
        let (path, size) = blocking(copy).await?;
        Ok(Download {
            path: path.to_string_lossy().into_owned(),
            url: begun.url.chars().take(LONGEST_URL).collect(),
            suggested_name: begun.suggested_name,
            size,
        })
    }

    async fn whole_file(&mut self, longest_pause: Duration) -> Result<PathBuf, Error> {
        let mut received = 0;
        let mut last_growth = Instant::now();
        loop {
            let give_up = last_growth + longest_pause.min(LONGEST_DOWNLOAD);
            let progress = timeout_at(give_up, self.watch.progress()).await;
            match progress.map_err(|_| PromptError::StalledDownload(longest_pause))?? {
                DownloadProgress::Whole(file) => return Ok(file),
                DownloadProgress::Broken => return Err(PromptError::BrokenDownload.into()),
                DownloadProgress::Running(bytes) if bytes != received => {
                    received = bytes;
                    last_growth = Instant::now();
                }
                DownloadProgress::Running(_) => {}
            }
        }
    }
}
