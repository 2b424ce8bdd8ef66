use tonic::{Request, Status};

use super::v1::navigate_request::History;
use super::{Reply, Services, reply, v1};
use crate::cdp::Target;
use crate::session::{self, Evaluated, Frame, Session, Step, WaitUntil};

#[tonic::async_trait]
impl v1::page_service_server::PageService for Services {
    async fn list_pages(&self, request: Request<v1::ListPagesRequest>) -> Reply<v1::ListPagesResponse> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let pages = session.targets().pages();
        reply(v1::ListPagesResponse {
            pages: futures::future::join_all(pages.iter().map(|page| describe(&session, page))).await,
        })
    }

    async fn open_page(&self, request: Request<v1::OpenPageRequest>) -> Reply<v1::Page> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let request = request.into_inner();
        let url = (!request.url.is_empty()).then(|| session::parse_url(&request.url)).transpose()?;
        let until = wait_until(request.wait_until(), request.idle_timeout)?;
        let page = session.open_page().await?;
        if let Some(url) = url
            && let Err(error) = session.navigate(&page, &url, until).await
        {
            if !matches!(error, session::Error::NotIdle { .. }) {
                drop(session.close_page(&page).await);
            }
            return Err(error.into());
        }
        reply(describe(&session, &page).await)
    }

    async fn close_page(&self, request: Request<v1::ClosePageRequest>) -> Reply<()> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        reply(session.close_page(&*session.page(&request.get_ref().page_id)?).await?)
    }

    async fn focus_page(&self, request: Request<v1::FocusPageRequest>) -> Reply<()> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let page = session.page(&request.get_ref().page_id)?;
        session
            .cdp()
            .call_raw::<serde::de::IgnoredAny>(&page.session, "Page.bringToFront", serde_json::json!({}))
            .await?;
        reply(())
    }

    async fn navigate(&self, request: Request<v1::NavigateRequest>) -> Reply<v1::Page> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let request = request.into_inner();
        let step = match request.history() {
            History::Unspecified => Err(session::parse_url(&request.url)?),
            _ if !request.url.is_empty() => {
                return Err(super::Reason::BadArgument.with("give a url or a step in the history, not both"));
            }
            History::Reload => Ok(Step::Reload),
            History::Back => Ok(Step::Back),
            History::Forward => Ok(Step::Forward),
        };
        let until = wait_until(request.wait_until(), request.idle_timeout)?;
        let page = session.page_or_first(&request.page_id).await?;
        match step {
            Ok(step) => session.step(&page, step, until).await?,
            Err(url) => session.navigate(&page, &url, until).await?,
        }
        reply(describe(&session, &page).await)
    }

    async fn wait_for_idle(&self, request: Request<v1::WaitForIdleRequest>) -> Reply<()> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let v1::WaitForIdleRequest { page_id, timeout, .. } = request.into_inner();
        if !page_id.is_empty() {
            session.page(&page_id)?;
        }
        let timeout = super::sessions::duration(timeout, "timeout")?.unwrap_or(session::IDLE_TIMEOUT);
        reply(session.idle(&page_id, timeout).await?)
    }

    async fn evaluate(&self, request: Request<v1::EvaluateRequest>) -> Reply<v1::EvaluateResponse> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let (request, mut all) = (request.into_inner(), v1::EvaluateResponse::default());
        if !request.all_frames {
            return reply(evaluate(&session, &request, &request.frame_id).await?);
        }
        for frame in session.frames(&*session.page(&request.page_id)?).await {
            all.frames.insert(frame.id.clone(), evaluate(&session, &request, &frame.id).await?);
        }
        reply(all)
    }
}

async fn evaluate(
    session: &Session,
    request: &v1::EvaluateRequest,
    frame_id: &str,
) -> Result<v1::EvaluateResponse, Status> {
    let (page, mut response) = (session.page(&request.page_id)?, v1::EvaluateResponse::default());
    match session.evaluate(&page, frame_id, &request.expression, request.isolated).await? {
        Evaluated::Json(json) => response.value = Some(value(json, 0)?),
        Evaluated::Other(description) => response.description = description,
        Evaluated::Node(node) => {
            let agent =
                crate::drive::Driver::new(session.clone(), &request.page_id)?.agents(frame_id, false).await?.remove(0);
            let id = v1::node_query::By::NodeId(agent.id(agent.handles().pass("found", &[node]).await?).0);
            response.element =
                Some(crate::mirror::Lookup { session: session.clone(), page }.inspect(&id, false, false).await?);
        }
    }
    Ok(response)
}

fn wait_until(until: v1::WaitUntil, idle_timeout: Option<prost_types::Duration>) -> Result<WaitUntil, Status> {
    let idle_timeout = super::sessions::duration(idle_timeout, "idle_timeout")?.unwrap_or(session::IDLE_TIMEOUT);
    Ok(match until {
        v1::WaitUntil::Commit => WaitUntil::Commit,
        v1::WaitUntil::DomReady => WaitUntil::DomReady,
        v1::WaitUntil::Load => WaitUntil::Load,
        v1::WaitUntil::Idle => WaitUntil::Idle(idle_timeout),
    })
}

async fn describe(session: &Session, page: &Target) -> v1::Page {
    fn tree(frame: &Frame, all: &[Frame]) -> v1::Frame {
        v1::Frame {
            id: frame.id.clone(),
            url: frame.url.clone(),
            name: frame.name.clone(),
            out_of_process: !frame.parent_id.is_empty() && frame.id == frame.target.id,
            children: all.iter().filter(|child| child.parent_id == frame.id).map(|child| tree(child, all)).collect(),
        }
    }
    let (frames, (url, title)) = tokio::join!(session.frames(page), session.url_and_title(page));
    let main_frame = frames.iter().find(|frame| frame.id == page.id).map(|main| tree(main, &frames));
    v1::Page { id: page.page_id().to_owned(), url, title, main_frame }
}

/// Protobuf decoders refuse messages nested over 100 deep, and each level of JSON takes three.
const DEEPEST_VALUE: usize = 30;

fn value(json: serde_json::Value, depth: usize) -> Result<prost_types::Value, Status> {
    use prost_types::value::Kind;
    use serde_json::Value as Json;
    if depth > DEEPEST_VALUE {
        return Err(super::Reason::OutOfRange
            .with(format!("the result is nested over {DEEPEST_VALUE} deep: return JSON.stringify of it")));
    }
    let kind = match json {
        Json::Null => Kind::NullValue(0),
        Json::Bool(value) => Kind::BoolValue(value),
        Json::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or_default()),
        Json::String(text) => Kind::StringValue(text),
        Json::Array(items) => Kind::ListValue(prost_types::ListValue {
            values: items.into_iter().map(|item| value(item, depth + 1)).collect::<Result<_, _>>()?,
        }),
        Json::Object(fields) => Kind::StructValue(prost_types::Struct {
            fields: fields
                .into_iter()
                .map(|(key, item)| Ok((key, value(item, depth + 1)?)))
                .collect::<Result<_, Status>>()?,
        }),
    };
    Ok(kind.into())
}
