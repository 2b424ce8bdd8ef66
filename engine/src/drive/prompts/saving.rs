//! Puts a downloaded file where it was asked for, whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use proto::v1::action::{Download, download};
use tempfile::NamedTempFile;
use util::file_name::{safe_name, split_extension};

use crate::Error;
use crate::error::PromptError;

const MOST_NAMESAKES: u32 = 10_000;

pub(super) struct Destination {
    folder: PathBuf,
    /// `None` if the server's suggestion names the file.
    file: Option<PathBuf>,
    overwrite: bool,
}

impl Destination {
    pub(super) fn of(asked: &Download) -> Result<Self, Error> {
        let (folder, file) = match &asked.to {
            Some(download::To::Folder(folder)) => (Some(Path::new(folder)), None),
            Some(download::To::File(file)) if !file.ends_with('/') => (Path::new(file).parent(), Some(file.into())),
            _ => (None, None),
        };
        let Some(folder) = folder.filter(|folder| folder.is_absolute()) else {
            let cause = "a download needs the absolute path of a `folder` or a `file`";
            return Err(Error::Invalid(cause.into()));
        };
        Ok(Self {
            folder: folder.to_owned(),
            file,
            overwrite: asked.overwrite,
        })
    }

    /// Makes the folder, and fails if the file could not be written.
    pub(super) fn prepare(&self) -> Result<(), PromptError> {
        if let Some(file) = &self.file {
            if file.is_dir() {
                return Err(cannot_save(file, io::ErrorKind::IsADirectory.into()));
            }
            if !self.overwrite && file.symlink_metadata().is_ok() {
                return Err(PromptError::FileExists(file.clone()));
            }
        }
        let writable = fs::create_dir_all(&self.folder).and_then(|()| NamedTempFile::new_in(&self.folder));
        writable.map(drop).map_err(|cause| cannot_save(&self.folder, cause))
    }

    /// Copies the browser's file, and returns the copy's path and size.
    pub(super) fn save(&self, source: &Path, suggested_name: &str) -> Result<(PathBuf, u64), PromptError> {
        let mut source = File::open(source).map_err(PromptError::DownloadOutOfReach)?;
        let in_folder = |cause| cannot_save(&self.folder, cause);
        let mut copy = NamedTempFile::new_in(&self.folder).map_err(in_folder)?;
        let size = io::copy(&mut source, copy.as_file_mut()).map_err(in_folder)?;
        let name = safe_name(suggested_name);
        let mut path = self.file.clone().unwrap_or_else(|| self.folder.join(&name));
        for number in 1..=MOST_NAMESAKES {
            let moved = if self.overwrite {
                copy.persist(&path)
            } else {
                copy.persist_noclobber(&path)
            };
            let Err(failure) = moved else {
                return Ok((path, size));
            };
            if failure.error.kind() != io::ErrorKind::AlreadyExists || self.file.is_some() {
                return Err(cannot_save(&path, failure.error));
            }
            copy = failure.file;
            let (stem, extension) = split_extension(&name);
            path = self.folder.join(format!("{stem} ({number}){extension}"));
        }
        Err(cannot_save(&path, io::ErrorKind::AlreadyExists.into()))
    }
}

fn cannot_save(path: &Path, cause: io::Error) -> PromptError {
    let path = path.to_owned();
    PromptError::CannotSave { path, cause }
}
