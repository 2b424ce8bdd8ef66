use futures::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Status};

use super::v1::{self, node_query::By};
use super::{Reason, Reply, Services, Stream, reply};
use crate::mirror::{Lookup, Mirrors, NodeId, Op, Options};
use crate::session::Session;
use proto::tree::Tree;

#[tonic::async_trait]
impl v1::dom_service_server::DomService for Services {
    type MirrorStream = Stream<v1::DomBatch>;
    type GetDomStream = Stream<v1::DomBatch>;

    async fn mirror(&self, request: Request<v1::MirrorRequest>) -> Reply<Self::MirrorStream> {
        let v1::MirrorRequest { session_id, page_id, depth: levels, keep_open } = request.get_ref();
        let options = Options { depth: depth(*levels, 2)?, keep: *keep_open, live: true };
        reply(start(self.lookup(&request, session_id, page_id).await?, options))
    }

    async fn expand(&self, request: Request<v1::ExpandRequest>) -> Reply<v1::MirrorAnswer> {
        let v1::ExpandRequest { session_id, mirror_id, node_id, depth: levels, keep_open } = request.get_ref();
        let op = Op::Expand { node: NodeId(*node_id), depth: depth(*levels, 1)?, keep: *keep_open };
        reply(self.running(&request, session_id).await?.state::<Mirrors>().command(mirror_id, op).await?)
    }

    async fn collapse(&self, request: Request<v1::CollapseRequest>) -> Reply<v1::MirrorAnswer> {
        let v1::CollapseRequest { session_id, mirror_id, node_id } = request.get_ref();
        reply(
            self.running(&request, session_id)
                .await?
                .state::<Mirrors>()
                .command(mirror_id, Op::Collapse(NodeId(*node_id)))
                .await?,
        )
    }

    async fn reveal(&self, request: Request<v1::RevealRequest>) -> Reply<v1::MirrorAnswer> {
        let v1::RevealRequest { session_id, mirror_id, node } = request.get_ref();
        let session: Session = self.running(&request, session_id).await?;
        let mirrors = session.state::<Mirrors>();
        let lookup = Lookup { page: session.page(&mirrors.page_id(mirror_id)?)?, session };
        let mut whole = v1::MirrorAnswer::default();
        let mut route = lookup.route(query(node)?).await?.into_iter().peekable();
        while let Some(node) = route.next() {
            let answer = mirrors.command(mirror_id, Op::Reveal(node)).await?;
            if answer.path.is_empty() {
                return reply(answer);
            }
            whole = v1::MirrorAnswer { sequence: answer.sequence, path: [whole.path, answer.path].concat() };
            if route.peek().is_some() {
                mirrors.command(mirror_id, Op::Expand { node, depth: 1, keep: false }).await?;
            }
        }
        reply(whole)
    }

    async fn get_dom(&self, request: Request<v1::GetDomRequest>) -> Reply<Self::GetDomStream> {
        let v1::GetDomRequest { session_id, page_id, depth: levels } = request.get_ref();
        let options = Options { depth: depth(*levels, -1)?, keep: false, live: false };
        reply(start(self.lookup(&request, session_id, page_id).await?, options))
    }

    async fn get_dom_hash(&self, request: Request<v1::GetDomRequest>) -> Reply<v1::DomHash> {
        let (mut parts, mut tree) = (self.get_dom(request).await?.into_inner(), Tree::default());
        while let Some(part) = parts.next().await.transpose()? {
            if !part.unanswered_frames.is_empty() {
                return Err(Reason::TargetGone.with("a frame does not answer"));
            }
            tree.apply(part).map_err(|mismatch| Status::internal(mismatch.to_string()))?;
        }
        reply(v1::DomHash { hash: tree.hash() })
    }

    async fn get_revision(&self, request: Request<v1::GetRevisionRequest>) -> Reply<v1::Revision> {
        let v1::GetRevisionRequest { session_id, page_id, frame_id } = request.get_ref();
        reply(v1::Revision { revision: self.lookup(&request, session_id, page_id).await?.revision(frame_id).await? })
    }

    async fn inspect(&self, request: Request<v1::InspectRequest>) -> Reply<v1::Inspection> {
        let v1::InspectRequest { session_id, page_id, node, outer_html, computed_style } = request.get_ref();
        reply(
            self.lookup(&request, session_id, page_id)
                .await?
                .inspect(query(node)?, *outer_html, *computed_style)
                .await?,
        )
    }

    async fn highlight(&self, request: Request<v1::HighlightRequest>) -> Reply<()> {
        let v1::HighlightRequest { session_id, page_id, node } = request.get_ref();
        reply(self.lookup(&request, session_id, page_id).await?.highlight(query(node).ok()).await?)
    }
}

impl Services {
    async fn lookup<T>(&self, request: &Request<T>, session_id: &str, page_id: &str) -> Result<Lookup, Status> {
        let session = self.running(request, session_id).await?;
        Ok(Lookup { page: session.page(page_id)?, session })
    }
}

fn start(Lookup { session, page }: Lookup, options: Options) -> Stream<v1::DomBatch> {
    let mut session_id = session.id();
    let mut batches = ReceiverStream::new(Mirrors::start(session, page.page_id().to_owned(), options));
    Box::pin(async_stream::try_stream! {
        let mut is_whole = false;
        while let Some(mut batch) = batches.next().await {
            batch.session_id = std::mem::take(&mut session_id);
            is_whole = !batch.more;
            yield batch;
        }
        if !is_whole {
            Err(Reason::TargetGone.with("the page closed before its tree was sent"))?;
        }
    })
}

fn depth(asked: Option<i32>, default: i32) -> Result<i32, Status> {
    Some(asked.unwrap_or(default))
        .filter(|&depth| depth >= -1)
        .ok_or_else(|| Reason::BadArgument.with("depth is a number of levels, or -1 for all"))
}

fn query(node: &Option<v1::NodeQuery>) -> Result<&By, Status> {
    match node.as_ref().and_then(|node| node.by.as_ref()) {
        Some(By::Position(point)) if !(point.x + point.y).is_finite() => {
            Err(Reason::BadArgument.with("the position is not a number"))
        }
        by => by.ok_or_else(|| Reason::BadArgument.with("node needs a node_id, a selector or a position")),
    }
}
