//! A tree that follows a page through the API.

use proto::tree::Tree;
use proto::v1::dom_change::Kind;
use proto::v1::node_query::By;
use proto::v1::{self, DomBatch, MirrorAnswer};
use tonic::{Status, Streaming};

use crate::Client;

/// A copy of a page's DOM, which stays current as long as its batches are read.
///
/// ```no_run
/// # async fn example(client: wiremirror_client::Client) -> Result<(), tonic::Status> {
/// use proto::v1::{MirrorRequest, node_query::By};
///
/// let mut live = wiremirror_client::LiveTree::open(&client, MirrorRequest::default()).await?;
/// if let Some(&list) = live.reveal(By::Selector("#cart".into())).await?.last() {
///     live.expand(list, -1, true).await?;
///     while live.next().await? {
///         println!("{} items", live.tree().children(list).count());
///     }
/// }
/// # Ok(()) }
/// ```
pub struct LiveTree {
    client: Client,
    stream: Streaming<DomBatch>,
    tree: Tree,
    session_id: String,
    mirror_id: String,
    /// The sequence number of the last batch that was applied.
    sequence: u64,
    /// A batch may come as several messages, which wait here until the last one is in.
    parts: Vec<DomBatch>,
}

impl LiveTree {
    /// Returns once the top of the tree is there.
    pub async fn open(client: &Client, request: v1::MirrorRequest) -> Result<Self, Status> {
        let mut live = Self::subscribe(client, request).await?;
        live.next().await?;
        Ok(live)
    }

    /// Returns with an empty tree, for a caller that wants to see the first batch too.
    pub async fn subscribe(client: &Client, request: v1::MirrorRequest) -> Result<Self, Status> {
        let stream = client.dom().mirror(request).await?.into_inner();
        Ok(Self {
            client: client.clone(),
            stream,
            tree: Tree::default(),
            session_id: String::new(),
            mirror_id: String::new(),
            sequence: 0,
            parts: Vec::new(),
        })
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Applies the next batch. Returns false once the page has closed. Safe to cancel.
    pub async fn next(&mut self) -> Result<bool, Status> {
        self.next_with(|_| {}, |_, _| {}).await
    }

    /// Like `next`, and shows each message, then each of its changes with the tree as it is before it.
    pub async fn next_with(
        &mut self,
        mut on_message: impl FnMut(&DomBatch),
        mut on_change: impl FnMut(&Tree, &Kind),
    ) -> Result<bool, Status> {
        while self.parts.last().is_none_or(|part| part.more) {
            let Some(part) = self.stream.message().await? else {
                return Ok(false);
            };
            self.parts.push(part);
        }
        for part in self.parts.drain(..) {
            on_message(&part);
            self.sequence = part.sequence;
            self.session_id += &part.session_id;
            self.mirror_id += &part.mirror_id;
            for kind in part.changes.into_iter().filter_map(|change| change.kind) {
                on_change(&self.tree, &kind);
                self.tree
                    .apply_change(kind)
                    .map_err(|mismatch| Status::data_loss(mismatch.to_string()))?;
            }
        }
        Ok(true)
    }

    /// Opens `depth` levels below a node, or all for -1. Returns whether the node is known.
    pub async fn expand(&mut self, node_id: u64, depth: i32, keep_open: bool) -> Result<bool, Status> {
        let answer = self
            .client
            .dom()
            .expand(v1::ExpandRequest {
                session_id: self.session_id.clone(),
                mirror_id: self.mirror_id.clone(),
                node_id,
                depth: Some(depth),
                keep_open,
            })
            .await?;
        Ok(!self.reach(answer.into_inner()).await?.is_empty())
    }

    pub async fn collapse(&mut self, node_id: u64) -> Result<bool, Status> {
        let answer = self
            .client
            .dom()
            .collapse(v1::CollapseRequest {
                session_id: self.session_id.clone(),
                mirror_id: self.mirror_id.clone(),
                node_id,
            })
            .await?;
        Ok(!self.reach(answer.into_inner()).await?.is_empty())
    }

    /// Opens the path down to a node, and returns its ids; none if there is no such node.
    pub async fn reveal(&mut self, by: By) -> Result<Vec<u64>, Status> {
        let answer = self
            .client
            .dom()
            .reveal(v1::RevealRequest {
                session_id: self.session_id.clone(),
                mirror_id: self.mirror_id.clone(),
                node: Some(v1::NodeQuery { by: Some(by) }),
            })
            .await?;
        self.reach(answer.into_inner()).await
    }

    /// Takes in every change that the page has made so far.
    pub async fn catch_up(&mut self) -> Result<(), Status> {
        while let Some(root) = self.tree.root() {
            if root.frame_id.is_empty() {
                break;
            }
            let root_id = root.node_id;
            if self.expand(root_id, 0, false).await? {
                break;
            }
            // The page has gone on to another document. If we still have the old one, we wait for the new.
            if self.tree.get(root_id).is_some() && !self.next().await? {
                break;
            }
        }
        Ok(())
    }

    /// Applies batches until the tree shows the result of a call, and returns the path in its answer.
    async fn reach(&mut self, answer: MirrorAnswer) -> Result<Vec<u64>, Status> {
        while self.sequence < answer.sequence && self.next().await? {}
        Ok(answer.path)
    }
}
