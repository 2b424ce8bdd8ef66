use std::sync::Arc;
use std::time::Duration;

use tonic::{Request, Status};

use super::error::stored;
use super::v1::{self, content::Source, rule::Action};
use super::{Reason, Reply, Services, reply, sessions};
use crate::rules::{BadRule, Compiler, Enforcer, Rule, RuleSet, static_cache};
use crate::session::{self, Session, WaitUntil};
use proto::model::{Header, event::Kind};
use traffic::pattern::Patterns;
use util::sync::{Lock, blocking};

const WAIT_TIMEOUT: Duration = Duration::from_secs(30);

#[tonic::async_trait]
impl v1::rule_service_server::RuleService for Services {
    async fn list_rules(&self, request: Request<v1::ListRulesRequest>) -> Reply<v1::Rules> {
        let mut listing =
            self.running(&request, &request.get_ref().session_id).await?.state::<Enforcer>().current().listing();
        if super::Grant::of(&request)?.require_owner().is_err() {
            // A rule may hold a credential that no exchange shows.
            listing.rules.iter_mut().for_each(|rule| {
                *rule = v1::Rule { id: std::mem::take(&mut rule.id), hits: rule.hits, ..Default::default() }
            });
        }
        reply(listing)
    }

    async fn set_rules(&self, request: Request<v1::SetRulesRequest>) -> Reply<v1::Rules> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        reply(self.apply_rules(&session, request.into_inner().rules.unwrap_or_default(), true).await?)
    }

    async fn add_rules(&self, request: Request<v1::SetRulesRequest>) -> Reply<v1::Rules> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        reply(self.apply_rules(&session, request.into_inner().rules.unwrap_or_default(), false).await?)
    }

    async fn remove_rule(&self, request: Request<v1::RemoveRuleRequest>) -> Reply<v1::Rules> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let id = request.into_inner().rule_id;
        if !session.state::<Enforcer>().current().rules.iter().any(|rule| rule.id() == id) {
            return Err(Reason::NoRule.with(format!("there is no rule {id:?}")));
        }
        reply(Enforcer::change(&session, without(id)).await?.listing())
    }

    async fn set_blocklist(&self, request: Request<v1::SetBlocklistRequest>) -> Reply<v1::Rules> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let blocklist = Some(request.into_inner().blocklist.unwrap_or_default());
        reply(self.apply_rules(&session, v1::Rules { blocklist, ..Default::default() }, false).await?)
    }

    async fn set_throttle(&self, request: Request<v1::SetThrottleRequest>) -> Reply<v1::Rules> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let throttle = Some(request.into_inner().throttle.unwrap_or_default());
        reply(self.apply_rules(&session, v1::Rules { throttle, ..Default::default() }, false).await?)
    }

    async fn load_html(&self, request: Request<v1::LoadHtmlRequest>) -> Reply<()> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let v1::LoadHtmlRequest { page_id, url, html, .. } = request.into_inner();
        let (url, page) = (session::parse_url(&url)?, session.page_or_first(&page_id).await?);
        reply(self.show_html(&session, &page, &url, html).await?)
    }

    async fn wait(&self, request: Request<v1::WaitRequest>) -> Reply<v1::WaitResponse> {
        let mut recording = self.recording(&request, &request.get_ref().session_id).await?;
        let session = recording.running()?.clone();
        let v1::WaitRequest { url_patterns, response, swallow, timeout, after_sequence, .. } = request.into_inner();
        let timeout = sessions::duration(timeout, "timeout")?.unwrap_or(WAIT_TIMEOUT);
        let patterns =
            Patterns::new(&url_patterns).map_err(|error| Reason::BadArgument.with(format!("url_patterns: {error}")))?;
        if patterns.is_empty() || swallow && after_sequence.is_some() {
            return Err(
                Reason::BadArgument.with("url_patterns is required, and swallow does not go with after_sequence")
            );
        }
        if session.state::<super::capture::Asked>().0.locked().is_none() {
            return Err(Reason::NotRunning.with("capture is stopped, so no exchange would be seen"));
        }
        let store = recording.store.clone();
        let mut cursor = store.cursor_after(after_sequence.unwrap_or(u64::MAX)).map_err(stored)?;
        let empty = v1::Modify { status: 200, body: Some(v1::Content::default()), ..Default::default() };
        let action = if response { Action::Modify(empty) } else { Action::Mock(v1::Mock::default()) };
        let swallower = if swallow { Some(self.once(&session, url_patterns.clone(), action).await?) } else { None };
        let find = async {
            loop {
                while let Some(entry) = store.next_event(&mut cursor).map_err(stored)? {
                    let exchange = match (&entry.event().kind, &swallower) {
                        (Some(Kind::Completed(exchange)), Some(once))
                            if exchange.rules.iter().any(|id| id == once.rule.id())
                                && exchange.method() != "OPTIONS" =>
                        {
                            exchange
                        }
                        (Some(Kind::Completed(exchange)), None) if !response || exchange.response.is_some() => exchange,
                        (Some(Kind::Pending(exchange)), None) if response == exchange.response.is_some() => exchange,
                        _ => continue,
                    };
                    if let Some(at) = patterns.first_match(exchange.url()).filter(|_| !exchange.browser_internal) {
                        let exchange = Some(entry.into_exchange().map_err(stored)?);
                        return Ok(v1::WaitResponse {
                            pattern_index: at as u32,
                            pattern: url_patterns[at].clone(),
                            exchange,
                        });
                    }
                }
                if !recording.changed().await.map_err(stored)? {
                    return Err(Reason::NotRunning.with("the session ended first"));
                }
            }
        };
        let found = tokio::time::timeout(timeout, find).await;
        reply(found.map_err(|_| {
            Reason::DeadlineExceeded.with(format!("nothing matched within {}", humantime::format_duration(timeout)))
        })??)
    }

    async fn clear_static_cache(&self, _: Request<()>) -> Reply<()> {
        let data_dir = self.registry.data_dir().to_owned();
        reply(blocking(move || static_cache::clear(&data_dir)).await.map_err(|error| Reason::StoreFailed.with(error))?)
    }
}

impl Services {
    /// Has a page show `html` as if it came from `url`.
    pub(super) async fn show_html(
        &self,
        session: &Session,
        page: &Arc<crate::cdp::Target>,
        url: &url::Url,
        html: String,
    ) -> Result<(), Status> {
        let mock = v1::Mock {
            headers: vec![
                Header::new("Content-Type", "text/html; charset=utf-8"),
                Header::new("Cache-Control", "no-store"),
            ],
            body: Some(v1::Content { source: Some(Source::Text(html)) }),
            ..Default::default()
        };
        let _once = self.once(session, vec![url[..url::Position::AfterQuery].to_owned()], Action::Mock(mock)).await?;
        Ok(session.navigate(page, url, WaitUntil::Commit).await?)
    }

    fn compiler(&self) -> Compiler {
        Compiler { registry: self.registry.clone(), may_read_files: !self.is_exposed }
    }

    pub(super) async fn apply_rules(
        &self,
        session: &Session,
        asked: v1::Rules,
        replace: bool,
    ) -> Result<v1::Rules, Status> {
        let compiler = self.compiler();
        let compile = move || {
            let blocklist = asked.blocklist.map(|blocklist| compiler.blocklist(blocklist)).transpose()?;
            Ok::<_, BadRule>((
                blocklist,
                compiler.rules(asked.rules)?,
                asked.throttle.map(Compiler::throttle).transpose()?,
            ))
        };
        let (blocklist, added, throttle) = blocking(compile).await?;
        let edit = move |rules: &mut RuleSet| {
            if replace {
                rules.rules.retain(|rule| rule.is_temporary);
                (rules.blocklist, rules.throttle) = (None, None);
            }
            Compiler::check_together(&rules.rules, &added)?;
            rules.rules.extend(added);
            rules.blocklist = blocklist.unwrap_or(rules.blocklist.take());
            rules.throttle = throttle.unwrap_or(rules.throttle);
            Ok(())
        };
        Ok(Enforcer::change(session, edit).await?.listing())
    }

    /// Puts a rule for one request before all others.
    async fn once(&self, session: &Session, urls: Vec<String>, action: Action) -> Result<Once, Status> {
        let rule = v1::Rule {
            r#match: Some(v1::Match { urls, ..Default::default() }),
            times: 1,
            action: Some(action),
            ..Default::default()
        };
        let once = Once { session: session.clone(), rule: self.compiler().rule(rule, true)? };
        let rule = once.rule.clone();
        Enforcer::change(session, move |rules| {
            rules.rules.insert(0, rule);
            Ok(())
        })
        .await?;
        Ok(once)
    }
}

/// Removes its rule when the call ends, however it ends.
struct Once {
    session: Session,
    rule: Arc<Rule>,
}

impl Drop for Once {
    fn drop(&mut self) {
        let (session, id) = (self.session.clone(), self.rule.id().to_owned());
        self.session.spawn(async move { Enforcer::change(&session, without(id)).await.map(drop) });
    }
}

fn without(id: String) -> impl FnOnce(&mut RuleSet) -> Result<(), BadRule> {
    move |rules| {
        rules.rules.retain(|rule| rule.id() != id);
        Ok(())
    }
}
