use std::time::Duration;

use engine::{Awaited, Compiler, Session};
use tonic::Request;

use super::error::status;
use super::{Grant, Reason, Reply, Services, reply, sessions, v1};

const WAIT_TIMEOUT: Duration = Duration::from_secs(30);

#[tonic::async_trait]
impl v1::rule_service_server::RuleService for Services {
    async fn list_rules(&self, request: Request<v1::ListRulesRequest>) -> Reply<v1::Rules> {
        let mut listing = self
            .running(&request, &request.get_ref().session_id)
            .await?
            .rules()
            .listing();
        if Grant::of(&request)?.require_owner().is_err() {
            // A rule may hold a credential that no exchange shows.
            for rule in &mut listing.rules {
                *rule = v1::Rule {
                    id: std::mem::take(&mut rule.id),
                    hits: rule.hits,
                    ..Default::default()
                };
            }
        }
        reply(listing)
    }

    async fn set_rules(&self, request: Request<v1::SetRulesRequest>) -> Reply<v1::Rules> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let rules = request.into_inner().rules.unwrap_or_default();
        reply(session.rules().set(self.compiler(), rules).await.map_err(status)?)
    }

    async fn add_rules(&self, request: Request<v1::SetRulesRequest>) -> Reply<v1::Rules> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        self.add_to(&session, request.into_inner().rules.unwrap_or_default())
            .await
    }

    async fn remove_rule(&self, request: Request<v1::RemoveRuleRequest>) -> Reply<v1::Rules> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        reply(
            session
                .rules()
                .remove(request.into_inner().rule_id)
                .await
                .map_err(status)?,
        )
    }

    async fn set_blocklist(&self, request: Request<v1::SetBlocklistRequest>) -> Reply<v1::Rules> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let blocklist = Some(request.into_inner().blocklist.unwrap_or_default());
        self.add_to(
            &session,
            v1::Rules {
                blocklist,
                ..Default::default()
            },
        )
        .await
    }

    async fn set_throttle(&self, request: Request<v1::SetThrottleRequest>) -> Reply<v1::Rules> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let throttle = Some(request.into_inner().throttle.unwrap_or_default());
        self.add_to(
            &session,
            v1::Rules {
                throttle,
                ..Default::default()
            },
        )
        .await
    }

    async fn load_html(&self, request: Request<v1::LoadHtmlRequest>) -> Reply<()> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let v1::LoadHtmlRequest { page_id, url, html, .. } = request.into_inner();
        let url = engine::parse_url(&url).map_err(status)?;
        let page = session.page_or_first(&page_id).await.map_err(status)?;
        reply(session.load_html(&page, &url, html).await.map_err(status)?)
    }

    async fn wait(&self, request: Request<v1::WaitRequest>) -> Reply<v1::WaitResponse> {
        let recording = self.recording(&request, &request.get_ref().session_id).await?;
        let session = recording.running().map_err(status)?;
        let v1::WaitRequest {
            url_patterns,
            response,
            swallow,
            timeout,
            after_sequence,
            ..
        } = request.into_inner();
        let timeout = sessions::duration(timeout, "timeout")?.unwrap_or(WAIT_TIMEOUT);
        if url_patterns.is_empty() || swallow && after_sequence.is_some() {
            let complaint = "url_patterns is required, and swallow does not go with after_sequence";
            return Err(Reason::BadArgument.with(complaint));
        }
        let awaited = Awaited {
            url_patterns,
            response,
            swallow,
            after_sequence,
            timeout,
        };
        reply(session.wait_for_exchange(awaited).await.map_err(status)?)
    }

    async fn clear_static_cache(&self, _: Request<()>) -> Reply<()> {
        reply(
            self.registry
                .clear_static_cache()
                .await
                .map_err(|error| Reason::StoreFailed.with(error))?,
        )
    }
}

impl Services {
    fn compiler(&self) -> Compiler {
        self.registry.compiler(!self.is_exposed)
    }

    async fn add_to(&self, session: &Session, rules: v1::Rules) -> Reply<v1::Rules> {
        reply(session.rules().add(self.compiler(), rules).await.map_err(status)?)
    }
}
