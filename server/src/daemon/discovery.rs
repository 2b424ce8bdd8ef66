//! How the CLI finds the daemon and its token, in the data directory.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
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
        platform::files::private_folder()
            .recursive(true)
            .create(data_dir)
            .map_err(at(data_dir))?;
        let lock = private(&data_dir.join(LOCK))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(Error::AlreadyRunning(data_dir.to_owned())),
            locked => locked.map_err(|error| at(data_dir)(error.into()))?,
        }
        let path = data_dir.join(ADDRESS);
        Ok(Self {
            _lock: lock,
            address: private(&path)?,
            path,
        })
    }

    /// The first address is the one that commands use unless they are given another.
    pub fn publish(&mut self, addresses: &[String]) -> Result<(), Error> {
        writeln!(self.address, "{}", addresses.join("\n"))
            .and_then(|()| self.address.lock())
            .map_err(at(&self.path))
    }

    /// This must be called before the ports are closed, since anyone may take them then.
    pub(crate) fn withdraw(&self) {
        drop(self.address.unlock());
        drop(fs::remove_file(&self.path));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.withdraw();
    }
}

/// Where this data directory's daemon listens. Empty if none is running.
pub fn addresses(data_dir: &Path) -> Vec<String> {
    let Ok(file) = File::open(data_dir.join(ADDRESS)) else {
        return Vec::new();
    };
    if !matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
        return Vec::new();
    }
    io::read_to_string(file)
        .unwrap_or_default()
        .lines()
        .map(str::to_owned)
        .collect()
}

/// The token of this data directory's daemon, which must go to no other: `$WIREMIRROR_TOKEN`, or
/// else the one in the directory.
pub fn token(data_dir: &Path) -> Option<String> {
    token_from_environment().or_else(|| usable(&fs::read_to_string(data_dir.join(TOKEN)).ok()?))
}

pub fn token_from_environment() -> Option<String> {
    usable(&std::env::var("WIREMIRROR_TOKEN").ok()?)
}

fn usable(token: &str) -> Option<String> {
    Some(util::address::trim(token).to_owned()).filter(|token| !token.is_empty())
}

pub(super) fn ensure_token(data_dir: &Path) -> Result<String, Error> {
    match token(data_dir) {
        Some(token) if token.len() >= 8 && token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(token),
        Some(_) => Err(Error::WeakToken),
        None => {
            let token = blake3::Hash::from_bytes(rand::random()).to_string();
            let path = data_dir.join(TOKEN);
            writeln!(private(&path)?, "{token}").map_err(at(&path))?;
            Ok(token)
        }
    }
}

fn private(path: &Path) -> Result<File, Error> {
    platform::files::private_file()
        .write(true)
        .create(true)
        .truncate(true)
        .open(path)
        .map_err(at(path))
}

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::File {
        path: path.to_owned(),
        cause,
    }
}
