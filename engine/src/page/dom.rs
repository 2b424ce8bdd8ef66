//! A page's DOM: mirrors, snapshots, and questions about one node. A depth of -1 stands for all levels.

use std::sync::Arc;

use chromium::NodeId;
use futures::StreamExt;
use futures::stream::BoxStream;
use proto::tree::Tree;
use proto::v1::node_query::By;
use proto::v1::{DomBatch, Inspection, MirrorAnswer};

use super::Page;
use crate::Error;
use crate::deadline::{unless_crashed, within};
use crate::drive::check_point;
use crate::mirror::{Op, Options};

pub type Batches = BoxStream<'static, Result<DomBatch, Error>>;

impl Page {
    /// Follows the DOM until the stream is dropped, or the page closes.
    pub fn mirror(&self, depth: i32, keep_open: bool) -> Batches {
        self.start_mirror(Options {
            depth,
            keep: keep_open,
            live: true,
        })
    }

    /// The DOM as it is now, as one batch.
    pub fn snapshot(&self, depth: i32) -> Batches {
        self.start_mirror(Options {
            depth,
            keep: false,
            live: false,
        })
    }

    pub async fn dom_hash(&self, depth: i32) -> Result<String, Error> {
        let hash = async {
            let mut parts = self.snapshot(depth);
            let mut tree = Tree::default();
            while let Some(part) = parts.next().await.transpose()? {
                if !part.unanswered_frames.is_empty() {
                    return Err(Error::SilentFrame);
                }
                tree.apply(part)
                    .map_err(|mismatch| Error::Mismatch(mismatch.to_string()))?;
            }
            Ok(tree.hash())
        };
        unless_crashed(&self.tab, hash).await
    }

    pub async fn revision(&self, frame_id: &str) -> Result<u64, Error> {
        self.ask(self.lookup().revision(frame_id)).await
    }

    pub async fn inspect(&self, query: &By, with_html: bool, with_style: bool) -> Result<Inspection, Error> {
        check_query(query)?;
        self.ask(self.lookup().inspect(query, with_html, with_style)).await
    }

    /// Marks one node in place of any earlier one. `None` removes the mark.
    pub async fn highlight(&self, query: Option<&By>) -> Result<(), Error> {
        self.tab.clear_highlight();
        let Some(query) = query else { return Ok(()) };
        check_query(query)?;
        self.ask(self.lookup().highlight(query)).await
    }

    pub(crate) fn has_mirror(&self, mirror_id: &str) -> bool {
        self.mirrors.has(mirror_id)
    }

    pub async fn expand(&self, mirror_id: &str, node: u64, depth: i32, keep: bool) -> Result<MirrorAnswer, Error> {
        let node = NodeId(node);
        self.command(mirror_id, Op::Expand { node, depth, keep }).await
    }

    pub async fn collapse(&self, mirror_id: &str, node: u64) -> Result<MirrorAnswer, Error> {
        self.command(mirror_id, Op::Collapse(NodeId(node))).await
    }

    /// Opens the path down to a node, through each frame on the way.
    pub async fn reveal(&self, mirror_id: &str, query: &By) -> Result<MirrorAnswer, Error> {
        check_query(query)?;
        let reveal = async {
            let mut whole = MirrorAnswer::default();
            let mut route = self.lookup().route(query).await?.into_iter().peekable();
            while let Some(found) = route.next() {
                let answer = self.command(mirror_id, Op::Reveal(found.id())).await?;
                if answer.path.is_empty() {
                    return Ok(answer);
                }
                whole.sequence = answer.sequence;
                whole.path.extend(answer.path);
                if route.peek().is_some() {
                    self.expand(mirror_id, found.id().0, 1, false).await?;
                }
            }
            Ok(whole)
        };
        self.ask(reveal).await
    }

    /// A mirror outlives a crash of its page, and answers for it meanwhile.
    async fn command(&self, mirror_id: &str, op: Op) -> Result<MirrorAnswer, Error> {
        within(self.timeout(), self.mirrors.command(mirror_id, op)).await
    }

    fn start_mirror(&self, options: Options) -> Batches {
        let session_id = self.tab.browser().id();
        let timeout = self.timeout();
        let mut batches = self.mirrors.start(Arc::new(self.tab.clone()), options);
        Box::pin(async_stream::try_stream! {
            let first = within(timeout, async { batches.recv().await.ok_or(Error::PageClosed) }).await?;
            let mut is_whole = !first.more;
            yield DomBatch { session_id, ..first };
            while let Some(batch) = batches.recv().await {
                is_whole = !batch.more;
                yield batch;
            }
            if !is_whole {
                Err(Error::PageClosed)?;
            }
        })
    }
}

fn check_query(query: &By) -> Result<(), Error> {
    match query {
        By::Position(point) => check_point(*point),
        By::NodeId(_) | By::Selector(_) => Ok(()),
    }
}
