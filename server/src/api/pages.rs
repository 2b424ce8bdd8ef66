use engine::{Step, WaitUntil};
use futures::future::join_all;
use tonic::{Request, Status};

use super::error::status;
use super::sessions::duration;
use super::time_limit::time_limit;
use super::v1::navigate_request::History;
use super::{Reason, Reply, Services, reply, v1};

/// Where a call of `Navigate` wants to go.
enum Destination {
    Url(url::Url),
    Step(Step),
}

#[tonic::async_trait]
impl v1::page_service_server::PageService for Services {
    async fn list_pages(&self, request: Request<v1::ListPagesRequest>) -> Reply<v1::ListPagesResponse> {
        let pages = self.running(&request, &request.get_ref().session_id).await?.pages();
        reply(v1::ListPagesResponse {
            pages: join_all(pages.iter().map(|page| page.describe())).await,
        })
    }

    async fn open_page(&self, request: Request<v1::OpenPageRequest>) -> Reply<v1::Page> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let timeout = time_limit(&request, duration(request.get_ref().timeout, "timeout")?);
        let request = request.into_inner();
        let until = wait_until(request.wait_until(), request.idle_timeout)?;
        let page = match request.url.as_str() {
            "" => session.open_blank_page().await,
            url => {
                let url = engine::parse_url(url).map_err(status)?;
                session.open_page(&url, until, timeout).await
            }
        };
        reply(page.map_err(status)?.describe().await)
    }

    async fn close_page(&self, request: Request<v1::ClosePageRequest>) -> Reply<()> {
        let v1::ClosePageRequest { session_id, page_id } = request.get_ref();
        reply(
            self.page(&request, session_id, page_id)
                .await?
                .close()
                .await
                .map_err(status)?,
        )
    }

    async fn focus_page(&self, request: Request<v1::FocusPageRequest>) -> Reply<()> {
        let v1::FocusPageRequest { session_id, page_id } = request.get_ref();
        reply(
            self.page(&request, session_id, page_id)
                .await?
                .bring_to_front()
                .await
                .map_err(status)?,
        )
    }

    async fn navigate(&self, request: Request<v1::NavigateRequest>) -> Reply<v1::Page> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let timeout = time_limit(&request, duration(request.get_ref().timeout, "timeout")?);
        let request = request.into_inner();
        let destination = destination(&request)?;
        let until = wait_until(request.wait_until(), request.idle_timeout)?;
        let page = session.page_or_first(&request.page_id).await.map_err(status)?;
        let page = page.with_timeout(timeout);
        let arrived = match destination {
            Destination::Url(url) => page.navigate(&url, until).await,
            Destination::Step(step) => page.step(step, until).await,
        };
        arrived.map_err(status)?;
        reply(page.describe().await)
    }

    async fn wait_for_idle(&self, request: Request<v1::WaitForIdleRequest>) -> Reply<()> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let v1::WaitForIdleRequest { page_id, timeout, .. } = request.into_inner();
        let timeout = duration(timeout, "timeout")?.unwrap_or(engine::IDLE_TIMEOUT);
        reply(session.idle(&page_id, timeout).await.map_err(status)?)
    }

    async fn evaluate(&self, request: Request<v1::EvaluateRequest>) -> Reply<v1::EvaluateResponse> {
        let asked = request.get_ref();
        let timeout = time_limit(&request, duration(asked.timeout, "timeout")?);
        let page = self.page(&request, &asked.session_id, &asked.page_id).await?;
        reply(page.with_timeout(timeout).evaluate(asked).await.map_err(status)?)
    }
}

fn destination(request: &v1::NavigateRequest) -> Result<Destination, Status> {
    match request.history() {
        History::Unspecified => Ok(Destination::Url(engine::parse_url(&request.url).map_err(status)?)),
        _ if !request.url.is_empty() => Err(Reason::BadArgument.with("give a url or a step in the history, not both")),
        History::Reload => Ok(Destination::Step(Step::Reload)),
        History::Back => Ok(Destination::Step(Step::Back)),
        History::Forward => Ok(Destination::Step(Step::Forward)),
    }
}

fn wait_until(until: v1::WaitUntil, idle_timeout: Option<prost_types::Duration>) -> Result<WaitUntil, Status> {
    let idle_timeout = duration(idle_timeout, "idle_timeout")?.unwrap_or(engine::IDLE_TIMEOUT);
    Ok(match until {
        v1::WaitUntil::Commit => WaitUntil::Commit,
        v1::WaitUntil::DomReady => WaitUntil::DomReady,
        v1::WaitUntil::Load => WaitUntil::Load,
        v1::WaitUntil::Idle => WaitUntil::Idle(idle_timeout),
    })
}
