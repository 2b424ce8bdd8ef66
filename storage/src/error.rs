use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no session has been recorded yet")]
    NoSessions,
    #[error("there is no session {0:?}")]
    NoSession(String),
    #[error("more than one session fits, so name one by its id: {0}")]
    AmbiguousSession(crate::Candidates),
    #[error("session {0} is still being recorded")]
    Recording(String),
    #[error(
        "session {id} has format {found}, but this wiremirror reads formats up to {}: upgrade wiremirror",
        crate::FORMAT
    )]
    NewerFormat { id: String, found: u32 },
    #[error("there is no exchange {0} in this session")]
    NoExchange(u64),
    #[error("the disk is nearly full")]
    DiskFull,
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("the store's index failed: {0}")]
    Index(String),
}

impl From<sled::Error> for Error {
    fn from(error: sled::Error) -> Self {
        Self::Index(error.to_string())
    }
}

impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// Names the file in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io {
            path: path.to_owned(),
            cause,
        })
    }
}
