//! Payload bytes, in append-only segment files.
//!
//! Bodies that arrive whole share one segment. One that arrives in pieces gets a segment of its
//! own, named by its exchange, so every body is one extent and a range read is one `pread`.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use platform::files::FileExt;

use crate::Result;
use crate::error::At;

pub(crate) const FOLDER: &str = "bodies";
pub(crate) const SHARED_SEGMENT: u64 = 0;

/// A run of bytes in a segment.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message)]
pub struct Extent {
    #[prost(uint64, tag = "1")]
    pub segment: u64,
    #[prost(uint64, tag = "2")]
    pub offset: u64,
    #[prost(uint64, tag = "3")]
    pub len: u64,
}

pub(crate) fn segment_path(session: &Path, segment: u64) -> PathBuf {
    session.join(FOLDER).join(format!("{segment}.seg"))
}

/// The files of all segments.
pub(crate) fn segments(session: &Path) -> Result<Vec<PathBuf>> {
    let folder = session.join(FOLDER);
    fs::read_dir(&folder)
        .and_then(|files| files.map(|file| Ok(file?.path())).collect())
        .at(&folder)
}

/// One body, to be read by range or from start to end.
#[derive(Clone, Debug, Default)]
pub struct BodyReader {
    file: Option<Arc<File>>,
    extent: Extent,
    position: u64,
}

impl BodyReader {
    pub(crate) fn new(file: Arc<File>, extent: Extent) -> Self {
        Self {
            file: Some(file),
            extent,
            position: 0,
        }
    }

    pub(crate) fn within_file(mut self) -> Result<Self> {
        if let Some(file) = &self.file {
            let stored = file.metadata().at(Path::new(FOLDER))?.len();
            self.extent.len = self.extent.len.min(stored.saturating_sub(self.extent.offset));
        }
        Ok(self)
    }

    /// The body's size when it was opened.
    pub fn size(&self) -> u64 {
        self.extent.len
    }

    /// Up to `len` bytes from `offset`; fewer only at the body's end.
    pub fn read_range(&self, offset: u64, len: u64) -> Result<Vec<u8>> {
        let mut buffer = vec![0; len.min(self.size().saturating_sub(offset)) as usize];
        self.fill(&mut buffer, offset).at(Path::new(FOLDER))?;
        Ok(buffer)
    }

    fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match &self.file {
            Some(file) if !buffer.is_empty() => file.read_exact_at(buffer, self.extent.offset + offset),
            _ => Ok(()),
        }
    }
}

impl Read for BodyReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.size().saturating_sub(self.position).min(buffer.len() as u64) as usize;
        self.fill(&mut buffer[..len], self.position)?;
        self.position += len as u64;
        Ok(len)
    }
}

impl Seek for BodyReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(delta) => self.size().checked_add_signed(delta),
            SeekFrom::Current(delta) => self.position.checked_add_signed(delta),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
