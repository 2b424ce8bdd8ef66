//! A file that appears whole or not at all, readable by its owner only.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use tempfile::NamedTempFile;

pub enum Output {
    Stdout,
    /// A pipe or a device, which cannot be replaced.
    Special(PathBuf),
    File(PathBuf),
}

impl Output {
    /// Fails now if the path cannot be written, rather than after the work. `-` is standard output.
    pub fn check(path: &Path) -> anyhow::Result<Self> {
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

    pub fn write<T>(&self, fill: impl FnOnce(&mut dyn Write) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let buffered = |out: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(256 << 10, out);
            let result = fill(&mut out)?;
            out.flush()?;
            anyhow::Ok(result)
        };
        match self {
            Self::Stdout => buffered(&mut io::stdout().lock()),
            Self::Special(path) => {
                buffered(&mut File::options().write(true).open(path).with_context(|| cannot_write(path))?)
            }
            Self::File(path) => {
                let replace = || {
                    let mut draft = NamedTempFile::with_prefix_in(".wiremirror-", folder_of(path))?;
                    let result = buffered(draft.as_file_mut())?;
                    draft.as_file().sync_data()?;
                    draft.persist(path).map_err(|failure| failure.error)?;
                    anyhow::Ok(result)
                };
                replace().with_context(|| cannot_write(path))
            }
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
