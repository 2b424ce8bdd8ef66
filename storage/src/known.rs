//! Finds the stored body that a new one equals.

use std::collections::HashMap;

use crate::index::Index;
use crate::{Extent, Result};

/// The index takes memory for each key that it has ever held, which smaller bodies are not worth.
const INDEXED_FROM: u64 = 16 << 10;
/// At least this many of the small bodies used last are remembered, and at most twice as many.
const GENERATION: usize = 7000;

#[derive(Default)]
pub(crate) struct KnownBodies {
    recent: [HashMap<blake3::Hash, Extent>; 2],
}

impl KnownBodies {
    pub fn find(&mut self, hash: blake3::Hash, len: u64, index: &Index) -> Result<Option<Extent>> {
        if len >= INDEXED_FROM {
            return index.body(&hash);
        }
        if let Some(older) = self.recent[1].remove(&hash) {
            self.add(hash, older, index)?;
        }
        Ok(self.recent[0].get(&hash).copied())
    }

    pub fn add(&mut self, hash: blake3::Hash, extent: Extent, index: &Index) -> Result<()> {
        if extent.len >= INDEXED_FROM {
            return index.add_body(&hash, extent);
        }
        if self.recent[0].len() == GENERATION {
            self.recent.swap(0, 1);
            self.recent[0].clear();
        }
        self.recent[0].insert(hash, extent);
        Ok(())
    }
}
