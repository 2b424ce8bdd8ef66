//! The ids by which callers know nodes.
//!
//! The page script numbers the nodes of its document from 1 as it first mentions them. Those *local* ids are mapped to
//! one counter for the whole session, in blocks. So an id is short, and never comes to mean another node.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use util::sync::Lock;

/// A block has this many ids to spare, and an eighth of those before it. Then even a document that makes nodes
/// for weeks has under 200 blocks.
const SPARE_IDS: u64 = 8;

/// A node's id in its session. No node has the id 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub u64);

impl NodeId {
    /// Each document's own local id.
    pub const DOCUMENT: u32 = 1;
}

/// Counts the ids that a session has handed out.
#[derive(Clone, Default)]
pub(crate) struct IdCounter(pub Arc<AtomicU64>);

impl IdCounter {
    /// Returns the first of `count` new ids.
    pub(crate) fn take(&self, count: u64) -> u64 {
        self.0.fetch_add(count, Ordering::Relaxed) + 1
    }
}

/// A run of local ids that stands for a run of the session's.
#[derive(Clone, Copy, Default)]
struct Block {
    first_local: u64,
    first_id: u64,
    count: u64,
}

impl Block {
    fn id_of(self, local: u32) -> Option<NodeId> {
        let offset = u64::from(local).checked_sub(self.first_local)?;
        (offset < self.count).then_some(NodeId(self.first_id + offset))
    }

    fn local_of(self, id: NodeId) -> Option<u32> {
        let offset = id.0.checked_sub(self.first_id).filter(|offset| *offset < self.count)?;
        u32::try_from(self.first_local + offset).ok()
    }
}

/// The ids of one document.
pub(crate) struct DocumentIds {
    counter: IdCounter,
    /// They cover the local ids from 1 on, in order and without a gap.
    blocks: Mutex<Vec<Block>>,
}

impl DocumentIds {
    pub(crate) fn new(counter: IdCounter) -> Self {
        let blocks = Mutex::default();
        Self { counter, blocks }
    }

    pub(crate) fn local_of(&self, id: NodeId) -> Option<u32> {
        self.blocks.locked().iter().find_map(|block| block.local_of(id))
    }

    fn block_with(&self, local: u32) -> Block {
        let local = u64::from(local);
        let mut blocks = self.blocks.locked();
        let covered = blocks.last().map_or(0, |last| last.first_local + last.count - 1);
        if local > covered {
            let count = local - covered + SPARE_IDS + covered / 8;
            let first_id = self.counter.take(count);
            match blocks.last_mut() {
                Some(last) if last.first_id + last.count == first_id => last.count += count,
                _ => blocks.push(Block {
                    first_local: covered + 1,
                    first_id,
                    count,
                }),
            }
        }
        blocks[blocks.partition_point(|block| block.first_local <= local) - 1]
    }
}

/// Maps one document's local ids. It remembers the last block, so most ids take no lock.
pub struct IdMapper<'a> {
    ids: &'a DocumentIds,
    last: Block,
}

impl<'a> IdMapper<'a> {
    pub(crate) fn new(ids: &'a DocumentIds) -> Self {
        let last = Block::default();
        Self { ids, last }
    }

    /// The local id 0 stands for no node.
    pub fn id(&mut self, local: u32) -> NodeId {
        if local != 0 && self.last.id_of(local).is_none() {
            self.last = self.ids.block_with(local);
        }
        self.last.id_of(local).unwrap_or(NodeId(0))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::prelude::*;

    use super::*;

    fn documents<const N: usize>() -> [DocumentIds; N] {
        let counter = IdCounter::default();
        std::array::from_fn(|_| DocumentIds::new(counter.clone()))
    }

    proptest! {
        #![proptest_config(util::seeded())]

        #[test]
        fn an_id_means_one_node_for_good(asked in prop::collection::vec((0..3usize, 1..2000u32), 1..200)) {
            let documents = documents::<3>();
            let mut mappers = documents.each_ref().map(IdMapper::new);
            let mut ids = HashMap::new();
            for &(document, local) in asked.iter().chain(&asked) {
                let id = mappers[document].id(local);
                prop_assert_eq!(*ids.entry((document, local)).or_insert(id), id);
                prop_assert!((1..7000).contains(&id.0));
                for (other, ids) in documents.iter().enumerate() {
                    prop_assert_eq!(ids.local_of(id), (other == document).then_some(local));
                }
            }
        }
    }

    #[test]
    fn documents_that_grow_by_turns_need_few_blocks() {
        let documents = documents::<2>();
        for local in (1..u32::MAX).step_by(100_000) {
            for document in &documents {
                IdMapper::new(document).id(local);
            }
        }
        assert!(documents[0].blocks.locked().len() < 200);
    }
}
