//! NetLog's copies of bodies, kept until it is known whether CDP has a better one.

use std::collections::HashMap;
use std::io::{Seek, Write};

use proto::model::Side;
use storage::Writer;
use tempfile::SpooledTempFile;

use super::assembler::WireKey;
use super::keeper::{OVER_CAP, not_stored};

/// A larger copy moves to a nameless file.
const IN_MEMORY: usize = 256 << 10;

#[derive(Default)]
pub struct Spool {
    copies: HashMap<(WireKey, Side), Copy>,
}

pub struct Copy {
    pub bytes: SpooledTempFile,
    len: u64,
    /// Why it stopped being written.
    pub cut: Option<String>,
}

impl Spool {
    pub fn add(&mut self, key: WireKey, side: Side, bytes: &[u8], cap: u64, writer: &mut Writer) {
        let copy = self.copy(key, side, writer);
        if copy.cut.is_some() {
            return;
        }
        let wanted = &bytes[..cap.saturating_sub(copy.len).min(bytes.len() as u64) as usize];
        let room = writer.check_space(wanted.len()).map_err(|error| not_stored(&error));
        let written = room.and_then(|()| copy.bytes.write_all(wanted).map_err(|error| not_stored(&error)));
        copy.cut = written
            .err()
            .or((wanted.len() < bytes.len()).then(|| OVER_CAP.to_owned()));
        copy.len += wanted.len() as u64;
    }

    /// Leaves out a piece, and with it all that follows.
    pub fn skip(&mut self, key: WireKey, side: Side, reason: &str, writer: &Writer) {
        self.copy(key, side, writer)
            .cut
            .get_or_insert_with(|| reason.to_owned());
    }

    pub fn take(&mut self, key: WireKey, side: Side) -> Option<Copy> {
        let mut copy = self.copies.remove(&(key, side))?;
        copy.bytes.rewind().ok()?;
        Some(copy)
    }

    pub fn retain(&mut self, is_wanted: impl Fn(WireKey) -> bool) {
        self.copies.retain(|&(key, _), _| is_wanted(key));
    }

    fn copy(&mut self, key: WireKey, side: Side, writer: &Writer) -> &mut Copy {
        let bytes = || tempfile::spooled_tempfile_in(IN_MEMORY, writer.store().folder());
        self.copies.entry((key, side)).or_insert_with(|| Copy {
            bytes: bytes(),
            len: 0,
            cut: None,
        })
    }
}
