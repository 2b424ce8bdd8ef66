//! A page's mirrors, and snapshots of its DOM. A depth of -1 stands for all levels.

use chromium::NodeId;
use futures::StreamExt;
use futures::stream::BoxStream;
use proto::tree::Tree;
use proto::v1::node_query::By;
use proto::v1::{DomBatch, MirrorAnswer};

use super::Page;
use crate::Error;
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
    }

    pub(crate) fn has_mirror(&self, mirror_id: &str) -> bool {
        self.mirrors.has(mirror_id)
    }

    pub async fn expand(&self, mirror_id: &str, node: u64, depth: i32, keep_open: bool) -> Result<MirrorAnswer, Error> {
        self.mirrors
            .command(
                mirror_id,
                Op::Expand {
                    node: NodeId(node),
                    depth,
                    keep: keep_open,
                },
            )
            .await
    }

    pub async fn collapse(&self, mirror_id: &str, node: u64) -> Result<MirrorAnswer, Error> {
        self.mirrors.command(mirror_id, Op::Collapse(NodeId(node))).await
    }

    /// Opens the path down to a node, through each frame on the way.
    pub async fn reveal(&self, mirror_id: &str, query: &By) -> Result<MirrorAnswer, Error> {
        let mut whole = MirrorAnswer::default();
        let mut route = self.lookup().route(query).await?.into_iter().peekable();
        while let Some(node) = route.next() {
            let answer = self.mirrors.command(mirror_id, Op::Reveal(node)).await?;
            if answer.path.is_empty() {
                return Ok(answer);
            }
            whole.sequence = answer.sequence;
            whole.path.extend(answer.path);
            if route.peek().is_some() {
                self.expand(mirror_id, node.0, 1, false).await?;
            }
        }
        Ok(whole)
    }

    fn start_mirror(&self, options: Options) -> Batches {
        let mut session_id = self.tab.browser().id();
        let mut batches = self.mirrors.start(self.tab.clone(), options);
        Box::pin(async_stream::try_stream! {
            let mut is_whole = false;
            while let Some(mut batch) = batches.recv().await {
                // Only the first batch names the session.
                batch.session_id = std::mem::take(&mut session_id);
                is_whole = !batch.more;
                yield batch;
            }
            if !is_whole {
                Err(Error::PageClosed)?;
            }
        })
    }
}
