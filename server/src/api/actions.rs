use std::time::Duration;

use engine::Driver;
use tonic::{Request, Status};

use super::error::status;
use super::{Reason, Reply, Services, error, reply, v1};

impl Services {
    pub(super) async fn driver<T>(
        &self,
        request: &Request<T>,
        session_id: &str,
        page_id: &str,
        timeout: Option<prost_types::Duration>,
    ) -> Result<Driver, Status> {
        let negative = |_| Reason::BadArgument.with("a timeout cannot be negative");
        let timeout = timeout.map(Duration::try_from).transpose().map_err(negative)?;
        Ok(self
            .page(request, session_id, page_id)
            .await?
            .with_timeout(timeout)
            .driver())
    }
}

#[tonic::async_trait]
impl v1::action_service_server::ActionService for Services {
    async fn act(&self, request: Request<v1::ActRequest>) -> Reply<v1::ActResponse> {
        let v1::ActRequest {
            session_id,
            page_id,
            actions,
            timeout,
            report,
        } = request.get_ref();
        if self.is_exposed
            && actions
                .iter()
                .any(|action| action.download.is_some() || matches!(action.kind, Some(v1::action::Kind::Files(_))))
        {
            return Err(Reason::LocalOnly.with("a daemon that listens beyond loopback takes no paths of files"));
        }
        let mut uploads = Vec::new();
        for action in actions {
            if let Some(v1::action::Kind::Files(files)) = &action.kind {
                uploads.extend(&files.paths);
            }
        }
        if !uploads.is_empty() {
            let session = self.running(&request, session_id).await?;
            session.prepare_for_upload(&uploads).await.map_err(status)?;
        }
        let driver = self.driver(&request, session_id, page_id, *timeout).await?;
        let response = driver
            .act(actions, *report)
            .await
            .map_err(|failure| match failure.step {
                Some(step) => error::at_step(status(failure.cause), step, actions.len()),
                None => status(failure.cause),
            })?;
        reply(response)
    }

    async fn wait_for(&self, request: Request<v1::WaitForRequest>) -> Reply<v1::WaitForResponse> {
        let v1::WaitForRequest {
            session_id,
            page_id,
            conditions,
            timeout,
        } = request.get_ref();
        reply(
            self.driver(&request, session_id, page_id, *timeout)
                .await?
                .wait_for(conditions)
                .await
                .map_err(status)?,
        )
    }

    async fn find(&self, request: Request<v1::FindRequest>) -> Reply<v1::FindResponse> {
        let asked = request.get_ref();
        let page = self.page(&request, &asked.session_id, &asked.page_id).await?;
        reply(page.find(asked).await.map_err(status)?)
    }

    async fn set_reactions(&self, request: Request<v1::SetReactionsRequest>) -> Reply<()> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        reply(
            session
                .set_reactions(request.into_inner().click)
                .await
                .map_err(status)?,
        )
    }

    async fn observe(&self, request: Request<v1::ObserveRequest>) -> Reply<v1::Observation> {
        let asked = request.get_ref();
        reply(
            self.driver(&request, &asked.session_id, &asked.page_id, None)
                .await?
                .observe(asked)
                .await
                .map_err(status)?,
        )
    }

    async fn screenshot(&self, request: Request<v1::ScreenshotRequest>) -> Reply<v1::ScreenshotResponse> {
        let v1::ScreenshotRequest {
            session_id,
            page_id,
            of,
            timeout,
        } = request.get_ref();
        let data = self
            .driver(&request, session_id, page_id, *timeout)
            .await?
            .screenshot(of.as_ref())
            .await
            .map_err(status)?;
        reply(v1::ScreenshotResponse { data: data.into() })
    }

    async fn mark(&self, request: Request<v1::MarkRequest>) -> Reply<v1::Moment> {
        let v1::MarkRequest { session_id, page_id } = request.get_ref();
        reply(
            self.driver(&request, session_id, page_id, None)
                .await?
                .mark()
                .await
                .map_err(status)?,
        )
    }

    async fn what_happened(&self, request: Request<v1::WhatHappenedRequest>) -> Reply<v1::Happenings> {
        let v1::WhatHappenedRequest {
            session_id,
            page_id,
            since,
            until,
            stop,
        } = request.get_ref();
        reply(
            self.driver(&request, session_id, page_id, None)
                .await?
                .happened(since.unwrap_or_default(), *until, *stop)
                .await
                .map_err(status)?,
        )
    }
}
