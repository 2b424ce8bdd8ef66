//! How the CLI finds the daemon and its token, in the data directory.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::Error;

const ADDRESS: &str = "daemon";
const LOCK: &str = "daemon.lock";
const TOKEN: &str = "token";

/// The right to be this data directory's daemon.
///
/// The address file counts only while it is locked, so one that a killed daemon left behind never
/// sends a token to whoever has its port now.
pub struct Claim {
    _lock: File,
    address: File,
    path: PathBuf,
}

impl Claim {
    pub fn take(data_dir: &Path) -> Result<Self, Error> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(data_dir).map_err(at(data_dir))?;
        let lock = private(&data_dir.join(LOCK))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(Error::AlreadyRunning(data_dir.to_owned())),
            locked => locked.map_err(|error| at(data_dir)(error.into()))?,
        }
        let path = data_dir.join(ADDRESS);
        Ok(Self { _lock: lock, address: private(&path)?, path })
    }

    pub fn publish(&mut self, address: &str) -> Result<(), Error> {
        writeln!(self.address, "{address}").and_then(|()| self.address.lock()).map_err(at(&self.path))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        drop(fs::remove_file(&self.path));
    }
}

/// The address of the daemon that is running for this data directory.
pub fn address(data_dir: &Path) -> Option<String> {
    let file = File::open(data_dir.join(ADDRESS)).ok()?;
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)).then_some(())?;
    Some(io::read_to_string(file).ok()?.trim().to_owned())
}

/// `$WIREMIRROR_TOKEN`, or else the one in the data directory.
pub fn token(data_dir: &Path) -> Option<String> {
    let usable =
        |token: String| Some(token.trim_start_matches('\u{feff}').trim().to_owned()).filter(|token| !token.is_empty());
    std::env::var("WIREMIRROR_TOKEN")
        .ok()
        .and_then(usable)
        .or_else(|| fs::read_to_string(data_dir.join(TOKEN)).ok().and_then(usable))
}

pub(super) fn ensure_token(data_dir: &Path) -> Result<String, Error> {
    match token(data_dir) {
        Some(token) if token.len() >= 8 && token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(token),
        Some(_) => Err(Error::WeakToken),
        None => {
            let (token, path) = (blake3::Hash::from_bytes(rand::random()).to_string(), data_dir.join(TOKEN));
            writeln!(private(&path)?, "{token}").map_err(at(&path))?;
            Ok(token)
        }
    }
}

fn private(path: &Path) -> Result<File, Error> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path).map_err(at(path))
}

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::File { path: path.to_owned(), cause }
}
