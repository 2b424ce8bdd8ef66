//! Deletes the files that a headless browser has downloaded, once the store has them or does not want them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) struct Downloads {
    /// Our own temporary folder. A file anywhere else belongs to the user, or to another client of the browser.
    folder: Option<PathBuf>,
    files: Vec<PathBuf>,
    /// Nothing is deleted while a clone of this lives.
    pub keeper: Arc<()>,
}

impl Downloads {
    pub(super) fn new(folder: Option<PathBuf>) -> Self {
        Self {
            folder,
            files: Vec::new(),
            keeper: Arc::default(),
        }
    }

    pub(super) fn ended(&mut self, file: &Path) {
        if self.folder.as_ref().is_some_and(|folder| file.starts_with(folder)) {
            self.files.push(file.to_owned());
        }
    }

    pub(super) fn delete_unless(&mut self, is_needed: impl Fn(&Path) -> bool) {
        if Arc::strong_count(&self.keeper) > 1 {
            return;
        }
        for file in self.files.extract_if(.., |file| !is_needed(file)) {
            // A file that cannot be deleted now goes with its folder when the session ends.
            tokio::task::spawn_blocking(move || std::fs::remove_file(file));
        }
    }
}
