//! A file that appears whole or not at all, readable by its owner only.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use tempfile::NamedTempFile;

pub(super) enum Output {
    Stdout,
    /// A pipe or a device, which cannot be replaced.
    Special(PathBuf),
    File(PathBuf),
}

impl Output {
    pub(super) fn save(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
        let mut draft = Self::check(path)?.open()?;
        draft.write(bytes)?;
        draft.finish()
    }

    /// Fails now if the path cannot be written, rather than after the work. `-` is standard output.
    pub(super) fn check(path: &Path) -> anyhow::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stdout);
        }
        match fs::metadata(path) {
            Ok(existing) if existing.is_dir() => bail!("cannot write {}: it is a folder", path.display()),
            Ok(existing) if !existing.is_file() => return Ok(Self::Special(path.to_owned())),
            _ if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                bail!("cannot write {}: it names a folder", path.display())
            }
            _ => {}
        }
        // Through a symbolic link, it is the target that is replaced.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        tempfile::tempfile_in(folder_of(&path))
            .map_err(|error| io::Error::from(error.kind()))
            .with_context(|| cannot_write(&path))?;
        Ok(Self::File(path))
    }

    pub(super) fn open(&self) -> anyhow::Result<Draft> {
        let (file, path) = match self {
            Self::Stdout => {
                return Ok(Draft {
                    out: Box::new(io::stdout()),
                    path: "standard output".into(),
                    temporary: None,
                });
            }
            Self::Special(path) => (File::options().write(true).open(path).map(|file| (file, None)), path),
            Self::File(path) => {
                let temporary = NamedTempFile::with_prefix_in(".wiremirror-", folder_of(path));
                (
                    temporary.and_then(|temporary| Ok((temporary.reopen()?, Some(temporary)))),
                    path,
                )
            }
        };
        let (file, temporary) = file.with_context(|| cannot_write(path))?;
        Ok(Draft {
            out: Box::new(file),
            path: path.clone(),
            temporary,
        })
    }
}

/// A file that is being written. If it is dropped before `finish`, the file at its path stays as it was.
pub(super) struct Draft {
    out: Box<dyn Write + Send>,
    path: PathBuf,
    temporary: Option<NamedTempFile>,
}

impl Draft {
    pub(super) fn write(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        self.out.write_all(bytes).with_context(|| cannot_write(&self.path))
    }

    pub(super) fn finish(mut self) -> anyhow::Result<()> {
        let finish = || {
            self.out.flush()?;
            let Some(temporary) = self.temporary else { return Ok(()) };
            temporary.as_file().sync_data()?;
            temporary.persist(&self.path).map(drop).map_err(|failure| failure.error)
        };
        finish().with_context(|| cannot_write(&self.path))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
