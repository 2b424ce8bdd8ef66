//! The bytes of a HAR: recognised by their start, and rationed so that memory stays bounded.

use std::cell::Cell;
use std::io::{self, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::ImportError;

/// How many more bytes may be read before the next entry starts.
#[derive(Clone, Copy)]
pub(super) struct Budget<'a> {
    pub limit: u64,
    pub unspent: &'a Cell<u64>,
}

impl Budget<'_> {
    pub(super) fn renew(self) {
        self.unspent.set(self.limit);
    }

    pub(super) fn is_spent(self) -> bool {
        self.unspent.get() == 0
    }
}

struct Rationed<'a, R>(R, Budget<'a>);

impl<R: Read> Read for Rationed<'_, R> {
    /// Ends early rather than fails, so that the parser names the place.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let unspent = self.1.unspent;
        let len = self.0.by_ref().take(unspent.get()).read(buffer)?;
        unspent.set(unspent.get() - len as u64);
        Ok(len)
    }
}

/// The result is valid UTF-8. A BOM may say that the file is UTF-16.
pub(super) fn open(input: impl Read, budget: Budget) -> Result<BufReader<impl Read>, ImportError> {
    let mut input = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(input);
    let mut start = Vec::new();
    input
        .by_ref()
        .take(4)
        .read_to_end(&mut start)
        .map_err(ImportError::Read)?;
    Err(ImportError::NotHar(match start[..] {
        [] => "the file is empty",
        [b'P', b'K', ..] => "this is a zip archive; unzip it and import the .har inside",
        [0x1f, ..] => "this is a gzip file; decompress it first",
        [1..=255, 0, 1..=255, 0] | [0, 1..=255, 0, 1..=255] => {
            "the text is UTF-16 without a BOM; convert it to UTF-8 first"
        }
        _ => return Ok(BufReader::new(Rationed(io::Cursor::new(start).chain(input), budget))),
    }))
}
