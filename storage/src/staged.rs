//! A body that is written apart from its session's writer, on any thread, and handed to it when it is whole.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::PathBuf;

use platform::files::{self, private_file};

use crate::bodies::segment_path;
use crate::error::At;
use crate::{Error, Extent, Result, Store};

/// Bodies are refused below this much free space, so that the log can go on saying so.
const DISK_RESERVE: u64 = 64 << 20;
/// Free space is looked up again after this many bytes, which are a small part of the reserve.
pub(crate) const SPACE_CHECK_EVERY: u64 = 4 << 20;
/// The segments of staged bodies are numbered from here, far above those that are named by an exchange's id.
pub(crate) const FIRST_SEGMENT: u64 = 1 << 48;
/// A body up to this size stays in memory and then joins the shared segment, so that files stay few.
const IN_MEMORY: usize = 256 << 10;

/// It leaves nothing behind unless it is given to `Writer::keep`.
pub struct StagedBody {
    store: Store,
    segment: u64,
    /// The whole body, until it has a file.
    memory: Vec<u8>,
    file: Option<File>,
    hasher: blake3::Hasher,
    /// The length up to which the disk is known to have room.
    checked_to: u64,
}

impl StagedBody {
    pub(crate) fn new(store: Store, segment: u64) -> Self {
        Self {
            store,
            segment,
            memory: Vec::new(),
            file: None,
            hasher: blake3::Hasher::new(),
            checked_to: 0,
        }
    }

    /// How many bytes have been written.
    pub fn size(&self) -> u64 {
        self.hasher.count()
    }

    /// After an error, the body still holds what was written before, and nothing more may be added.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if self.file.is_none() && self.memory.len() + bytes.len() <= IN_MEMORY {
            self.memory.extend(bytes);
        } else {
            self.write_to_file(bytes)?;
        }
        self.hasher.update(bytes);
        Ok(())
    }

    pub fn write_from(&mut self, mut source: impl Read) -> Result<()> {
        let mut buffer = vec![0; IN_MEMORY];
        loop {
            match source.read(&mut buffer).at(&self.store.0.folder)? {
                0 => return Ok(()),
                len => self.write(&buffer[..len])?,
            }
        }
    }

    fn write_to_file(&mut self, bytes: &[u8]) -> Result<()> {
        let end = self.size() + bytes.len() as u64;
        if end > self.checked_to {
            ensure_room(&self.store, bytes.len())?;
            self.checked_to = end + SPACE_CHECK_EVERY;
        }
        let path = self.path();
        let file = match &mut self.file {
            Some(file) => file,
            None => self
                .file
                .insert(private_file().write(true).create_new(true).open(&path).at(&path)?),
        };
        file.write_all(&self.memory).at(&path)?;
        self.memory = Vec::new();
        file.write_all(bytes).at(&path)
    }

    /// The whole body, unless it is in a file.
    pub(crate) fn in_memory(&self) -> Option<&[u8]> {
        (self.memory.len() as u64 == self.size()).then_some(&self.memory)
    }

    pub(crate) fn hash(&self) -> blake3::Hash {
        self.hasher.finalize()
    }

    /// Where the body is, if it is in a file.
    pub(crate) fn extent(&self) -> Extent {
        Extent {
            segment: self.segment,
            offset: 0,
            len: self.size(),
        }
    }

    /// Leaves the file in place for good.
    pub(crate) fn persist(mut self) {
        self.file = None;
    }

    fn path(&self) -> PathBuf {
        segment_path(&self.store.0.folder, self.segment)
    }
}

impl Drop for StagedBody {
    fn drop(&mut self) {
        if self.file.is_some() {
            // No record names the file, so one that stays only takes room.
            drop(fs::remove_file(self.path()));
        }
    }
}

/// Fails if `len` more bytes would leave the disk with less than its reserve.
pub(crate) fn ensure_room(store: &Store, len: usize) -> Result<()> {
    if files::free_space(&store.0.log).at(&store.0.folder)? < DISK_RESERVE + len as u64 {
        return Err(Error::DiskFull);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Catalog;

    #[test]
    fn only_a_large_new_body_that_is_kept_leaves_a_file() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Catalog::new(folder.path()).create("").unwrap();
        let store = writer.store().clone();
        let files = || crate::bodies::segments(&store.0.folder).unwrap().len();
        let before = files();
        let large: Vec<u8> = (0..3 * IN_MEMORY).map(|at| (at % 251) as u8).collect();

        writer.stage().write(&large).unwrap();
        assert_eq!(files(), before);

        for (bytes, new_files) in [(&large[..IN_MEMORY], 0), (&large[..], 1), (&large[..], 1)] {
            let mut body = writer.stage();
            body.write_from(bytes).unwrap();
            let extent = writer.keep(body).unwrap();
            assert!(store.read_extent(extent).unwrap().read_range(0, u64::MAX).unwrap() == bytes);
            assert_eq!(files(), before + new_files);
        }
    }
}
