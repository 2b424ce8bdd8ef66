use engine::{Batches, Page};
use futures::TryStreamExt;
use tonic::{Request, Status};

use super::error::status;
use super::v1::node_query::By;
use super::v1::{self};
use super::{Reason, Reply, Services, Stream, reply};

#[tonic::async_trait]
impl v1::dom_service_server::DomService for Services {
    type MirrorStream = Stream<v1::DomBatch>;
    type GetDomStream = Stream<v1::DomBatch>;

    async fn mirror(&self, request: Request<v1::MirrorRequest>) -> Reply<Self::MirrorStream> {
        let v1::MirrorRequest {
            session_id,
            page_id,
            depth: levels,
            keep_open,
        } = request.get_ref();
        let depth = depth(*levels, 2)?;
        reply(stream(
            self.page(&request, session_id, page_id)
                .await?
                .mirror(depth, *keep_open),
        ))
    }

    async fn expand(&self, request: Request<v1::ExpandRequest>) -> Reply<v1::MirrorAnswer> {
        let v1::ExpandRequest {
            session_id,
            mirror_id,
            node_id,
            depth: levels,
            keep_open,
        } = request.get_ref();
        let depth = depth(*levels, 1)?;
        let page = self.page_of_mirror(&request, session_id, mirror_id).await?;
        reply(
            page.expand(mirror_id, *node_id, depth, *keep_open)
                .await
                .map_err(status)?,
        )
    }

    async fn collapse(&self, request: Request<v1::CollapseRequest>) -> Reply<v1::MirrorAnswer> {
        let v1::CollapseRequest {
            session_id,
            mirror_id,
            node_id,
        } = request.get_ref();
        let page = self.page_of_mirror(&request, session_id, mirror_id).await?;
        reply(page.collapse(mirror_id, *node_id).await.map_err(status)?)
    }

    async fn reveal(&self, request: Request<v1::RevealRequest>) -> Reply<v1::MirrorAnswer> {
        let v1::RevealRequest {
            session_id,
            mirror_id,
            node,
        } = request.get_ref();
        let page = self.page_of_mirror(&request, session_id, mirror_id).await?;
        reply(page.reveal(mirror_id, query(node)?).await.map_err(status)?)
    }

    async fn get_dom(&self, request: Request<v1::GetDomRequest>) -> Reply<Self::GetDomStream> {
        let v1::GetDomRequest {
            session_id,
            page_id,
            depth: levels,
        } = request.get_ref();
        let depth = depth(*levels, -1)?;
        reply(stream(self.page(&request, session_id, page_id).await?.snapshot(depth)))
    }

    async fn get_dom_hash(&self, request: Request<v1::GetDomRequest>) -> Reply<v1::DomHash> {
        let v1::GetDomRequest {
            session_id,
            page_id,
            depth: levels,
        } = request.get_ref();
        let depth = depth(*levels, -1)?;
        let page = self.page(&request, session_id, page_id).await?;
        reply(v1::DomHash {
            hash: page.dom_hash(depth).await.map_err(status)?,
        })
    }

    async fn get_revision(&self, request: Request<v1::GetRevisionRequest>) -> Reply<v1::Revision> {
        let v1::GetRevisionRequest {
            session_id,
            page_id,
            frame_id,
        } = request.get_ref();
        let page = self.page(&request, session_id, page_id).await?;
        reply(v1::Revision {
            revision: page.revision(frame_id).await.map_err(status)?,
        })
    }

    async fn inspect(&self, request: Request<v1::InspectRequest>) -> Reply<v1::Inspection> {
        let v1::InspectRequest {
            session_id,
            page_id,
            node,
            outer_html,
            computed_style,
        } = request.get_ref();
        let page = self.page(&request, session_id, page_id).await?;
        reply(
            page.inspect(query(node)?, *outer_html, *computed_style)
                .await
                .map_err(status)?,
        )
    }

    async fn highlight(&self, request: Request<v1::HighlightRequest>) -> Reply<()> {
        let v1::HighlightRequest {
            session_id,
            page_id,
            node,
        } = request.get_ref();
        let page = self.page(&request, session_id, page_id).await?;
        reply(page.highlight(query(node).ok()).await.map_err(status)?)
    }
}

impl Services {
    async fn page_of_mirror<T>(&self, request: &Request<T>, session_id: &str, mirror_id: &str) -> Result<Page, Status> {
        self.running(request, session_id)
            .await?
            .page_of_mirror(mirror_id)
            .map_err(status)
    }
}

fn stream(batches: Batches) -> Stream<v1::DomBatch> {
    Box::pin(batches.map_err(status))
}

fn depth(asked: Option<i32>, default: i32) -> Result<i32, Status> {
    Some(asked.unwrap_or(default))
        .filter(|&depth| depth >= -1)
        .ok_or_else(|| Reason::BadArgument.with("depth is a number of levels, or -1 for all"))
}

fn query(node: &Option<v1::NodeQuery>) -> Result<&By, Status> {
    let by = node.as_ref().and_then(|node| node.by.as_ref());
    by.ok_or_else(|| Reason::BadArgument.with("node needs a node_id, a selector or a position"))
}
