//! Puts a downloaded file where it was asked for, whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use proto::v1::action::{Download, download};
use tempfile::NamedTempFile;

use crate::Error;
use crate::error::PromptError;

/// In bytes. Most file systems allow 255, and a number may be added.
const LONGEST_NAME: usize = 200;
const LONGEST_EXTENSION: usize = 20;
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
            if failure.error.kind() != io::ErrorKind::AlreadyExists {
                return Err(cannot_save(&path, failure.error));
            }
            if self.file.is_some() {
                break;
            }
            copy = failure.file;
            let (stem, extension) = split_extension(&name);
            path = self.folder.join(format!("{stem} ({number}){extension}"));
        }
        Err(PromptError::FileExists(path))
    }
}

fn cannot_save(path: &Path, cause: io::Error) -> PromptError {
    let path = path.to_owned();
    PromptError::CannotSave { path, cause }
}

/// A name that stays in its folder, is not hidden, does not pass for an option, and shows as what it is.
fn safe_name(suggested: &str) -> String {
    let turns_text = |character| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_unsafe = |character: char| character.is_control() || turns_text(character) || "/\\:".contains(character);
    let name = suggested.replace(is_unsafe, "_");
    let name = name.trim_start_matches(['.', '-', ' ']).trim_end();
    if name.is_empty() {
        return "download".into();
    }
    let (stem, extension) = split_extension(name);
    let end = stem.floor_char_boundary(LONGEST_NAME - extension.len());
    format!("{}{extension}", &stem[..end])
}

/// The extension keeps its dot.
fn split_extension(name: &str) -> (&str, &str) {
    match name.rfind('.') {
        Some(dot) if name.len() - dot <= LONGEST_EXTENSION => name.split_at(dot),
        _ => (name, ""),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Component;

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_ordinary_name_is_kept_and_an_odd_one_is_mended() {
        for (suggested, saved) in [
            ("Tee für zwei.csv", "Tee für zwei.csv"),
            ("../../.bashrc", "_.._.bashrc"),
            ("..", "download"),
            ("-rf", "rf"),
            ("a\u{202e}fdp.sh\n", "a_fdp.sh_"),
        ] {
            assert_eq!(safe_name(suggested), saved);
        }
        assert_eq!(safe_name(&("é".repeat(300) + ".csv")), "é".repeat(98) + ".csv");
    }

    proptest! {
        #![proptest_config(util::seeded())]

        #[test]
        fn any_name_is_one_visible_part_of_a_path(suggested in "[./\\\\ a\u{0}\né-]{0,300}") {
            let name = safe_name(&suggested);
            let parts: Vec<_> = Path::new(&name).components().collect();
            prop_assert_eq!(parts, [Component::Normal(name.as_ref())]);
            prop_assert!(!name.starts_with('.') && !name.contains('\0') && name.len() <= LONGEST_NAME);
        }
    }
}
