//! Files that only their owner can read, and the space that they take.

use std::fs::{DirBuilder, File, OpenOptions, Permissions};
use std::io;
/// Reads and writes at an offset, so that threads can share a file without seeking.
pub use std::os::unix::fs::FileExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};

use tempfile::TempDir;

use crate::os;

const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_FOLDER: u32 = 0o700;

/// A file that these options create is private. One that exists keeps its permissions.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(PRIVATE_FILE);
    options
}

/// Every folder that this builder creates is private.
pub fn private_folder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(PRIVATE_FOLDER);
    builder
}

pub fn private_temp_folder(prefix: &str) -> io::Result<TempDir> {
    tempfile::Builder::new()
        .prefix(prefix)
        .permissions(Permissions::from_mode(PRIVATE_FOLDER))
        .tempdir()
}

/// How many more bytes an ordinary user may write to the disk that holds `file`.
pub fn free_space(file: &File) -> io::Result<u64> {
    let disk = rustix::fs::fstatvfs(file)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Sets disk space aside for `len` bytes from `offset` on, without changing the file's length.
/// This fails only for want of space: a file system that cannot set any aside goes without.
pub fn reserve(file: &File, offset: u64, len: u64) -> io::Result<()> {
    match os::allocate(file, offset, len) {
        Err(error) if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => Err(error),
        _ => Ok(()),
    }
}
