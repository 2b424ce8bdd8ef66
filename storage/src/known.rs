//! Finds the stored body that a new one equals.

use util::recent::RecentMap;

use crate::index::Index;
use crate::{Extent, Result};

/// The index takes memory for each key that it has ever held, which smaller bodies are not worth.
const INDEXED_FROM: u64 = 16 << 10;
/// At least this many of the small bodies used last are remembered, and at most twice as many.
const GENERATION: usize = 7000;

pub(crate) struct KnownBodies {
    recent: RecentMap<blake3::Hash, Extent>,
}

impl Default for KnownBodies {
    fn default() -> Self {
        Self {
            recent: RecentMap::new(GENERATION),
        }
    }
}

impl KnownBodies {
    pub(crate) fn find(&mut self, hash: blake3::Hash, len: u64, index: &Index) -> Result<Option<Extent>> {
        if len >= INDEXED_FROM {
            return index.body(&hash);
        }
        let found = self.recent.get(&hash).copied();
        if let Some(extent) = found {
            // A body that is in use stays among the newest.
            self.recent.insert(hash, extent);
        }
        Ok(found)
    }

    pub(crate) fn add(&mut self, hash: blake3::Hash, extent: Extent, index: &Index) -> Result<()> {
        if extent.len >= INDEXED_FROM {
            return index.add_body(&hash, extent);
        }
        self.recent.insert(hash, extent);
        Ok(())
    }
}
