//! The one folder whose files a model may upload, and in which it may save downloads.

use std::path::{Path, PathBuf};

use proto::Reason;
use tonic::Status;

pub(crate) struct SharedFolder(PathBuf);

impl SharedFolder {
    pub(crate) fn open(path: &Path) -> std::io::Result<Self> {
        let path = path.canonicalize()?;
        path.read_dir()?;
        Ok(Self(path))
    }

    pub(super) fn path(&self) -> String {
        self.0.to_string_lossy().into_owned()
    }

    /// The absolute path of a file in the folder. Links are followed first, so none can lead out of it.
    /// The error is the same whether a file is missing or outside, so it tells nothing of other folders.
    pub(super) fn file(&self, name: &str) -> Result<String, Status> {
        match self.0.join(name).canonicalize() {
            Ok(path) if path.starts_with(&self.0) && path.is_file() => Ok(path.to_string_lossy().into_owned()),
            _ => Err(Reason::BadArgument.with(format!("{name:?} is not a file in the shared folder"))),
        }
    }
}
