//! What a mirror needs of a page. A real tab gives it in `view.rs`, and the tests give it without a browser.

use std::sync::Arc;

use chromium::{Error, NodeId};
use futures::future::BoxFuture;

use super::report::Item;

/// The documents of one page.
pub(crate) trait Documents: Send + Sync {
    /// A new view of the document that the main frame has now.
    fn main_view(&self) -> BoxFuture<'_, Result<Arc<dyn View>, Error>>;

    /// Returns as soon as the page has crashed, and stays so until it is loaded again.
    fn crashed(&self) -> BoxFuture<'_, ()>;

    fn closed(&self) -> BoxFuture<'_, ()>;

    /// An id that no node has.
    fn spare_id(&self) -> NodeId;
}

/// One subscriber's view of one document. Dropping it frees what the page holds for it.
pub(crate) trait View: Send + Sync {
    /// The id of the document's own node.
    fn document(&self) -> NodeId;

    /// Whether the id is one of this document's.
    fn holds(&self, node: NodeId) -> bool;

    /// No other view has the same key.
    fn key(&self) -> u64;

    /// Whether the document has come back from the back/forward cache.
    fn is_restored(&self) -> bool;

    fn run(&self, op: Op) -> BoxFuture<'_, Result<Update, Error>>;

    /// Returns when there is something to pull, or the document has gone.
    fn changed(&self) -> BoxFuture<'static, ()>;

    /// A new view of the document in the frame that `owner`, an element of this document, holds.
    fn child_view(&self, owner: NodeId) -> BoxFuture<'_, Result<Arc<dyn View>, Error>>;
}

/// One thing that is asked of a view. A depth of -1 is all levels, and `keep` also opens nodes that appear later.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    /// A view that is not `live` observes nothing.
    Open {
        depth: i32,
        keep: bool,
        live: bool,
    },
    Pull,
    /// Also looks for changes that raise no mutation, and for closed roots if `scan`.
    Poll {
        scan: bool,
    },
    Expand {
        node: NodeId,
        depth: i32,
        keep: bool,
    },
    Collapse(NodeId),
    Reveal(NodeId),
}

impl Op {
    pub(super) fn node(self) -> Option<NodeId> {
        match self {
            Self::Expand { node, .. } | Self::Collapse(node) | Self::Reveal(node) => Some(node),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(crate) struct Update {
    pub items: Vec<Item>,
    /// The path to the operation's node within its document. It is empty if the node is unknown.
    pub path: Vec<u64>,
}
