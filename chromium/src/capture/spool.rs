//! NetLog's copies of bodies, kept until it is known whether CDP has a better one.

use std::collections::HashMap;

use proto::model::Side;
use storage::{StagedBody, Writer};

use super::assembler::WireKey;
use super::shortfall::{OVER_CAP, not_stored};

#[derive(Default)]
pub(super) struct Spool {
    copies: HashMap<(WireKey, Side), SpooledBody>,
}

pub(super) struct SpooledBody {
    pub bytes: StagedBody,
    /// Why it stopped being written.
    pub cut: Option<String>,
}

impl Spool {
    pub(super) fn add(&mut self, key: WireKey, side: Side, bytes: &[u8], cap: u64, writer: &mut Writer) {
        let copy = self.copy(key, side, writer);
        if copy.cut.is_some() {
            return;
        }
        let room = cap.saturating_sub(copy.bytes.size());
        let wanted = &bytes[..room.min(bytes.len() as u64) as usize];
        if let Err(error) = copy.bytes.write(wanted) {
            copy.cut = Some(not_stored(&error));
        } else if wanted.len() < bytes.len() {
            copy.cut = Some(OVER_CAP.to_owned());
        }
    }

    /// Leaves out a piece, and with it all that follows.
    pub(super) fn skip(&mut self, key: WireKey, side: Side, reason: &str, writer: &mut Writer) {
        self.copy(key, side, writer)
            .cut
            .get_or_insert_with(|| reason.to_owned());
    }

    pub(super) fn take(&mut self, key: WireKey, side: Side) -> Option<SpooledBody> {
        self.copies.remove(&(key, side))
    }

    pub(super) fn retain(&mut self, is_wanted: impl Fn(WireKey) -> bool) {
        self.copies.retain(|&(key, _), _| is_wanted(key));
    }

    fn copy(&mut self, key: WireKey, side: Side, writer: &mut Writer) -> &mut SpooledBody {
        self.copies.entry((key, side)).or_insert_with(|| SpooledBody {
            bytes: writer.stage(),
            cut: None,
        })
    }
}
