//! Runs a flow file's steps through the API.

mod check;
mod schema;
mod totp;
mod variables;

use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use proto::model::{Exchange, body};
use proto::v1::flow::extract::Source;
use proto::v1::flow::step::Kind;
use proto::v1::flow::{Extract, Login};
use proto::v1::{self, Flow};
use serde_json::{Map, Value, json};
use traffic::pattern::Patterns;

pub use self::check::check;
pub use self::schema::schema;
pub use self::variables::{Hidden, Withheld, expand};
use crate::by_json::{self, JsonSession, items, to_value};

const TIMEOUT: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(100);

pub struct Run<'a> {
    flow: &'a Flow,
    session: &'a JsonSession,
    /// The step in progress, such as `steps[2]`.
    pub step: String,
    pub values: Map<String, Value>,
    pub timings: Vec<Value>,
    /// What `fill` steps have put into password fields.
    pub passwords: Vec<String>,
}

impl<'a> Run<'a> {
    pub fn new(flow: &'a Flow, session: &'a JsonSession) -> Self {
        Self {
            flow,
            session,
            step: "rules".into(),
            values: Map::new(),
            timings: Vec::new(),
            passwords: Vec::new(),
        }
    }

    pub async fn run(&mut self) -> anyhow::Result<()> {
        let flow = self.flow;
        if flow.rules.is_some() {
            let rules = v1::SetRulesRequest {
                session_id: self.session.id.clone(),
                rules: flow.rules.clone(),
            };
            self.session.client.rules().set_rules(rules).await?;
        }
        if let Some(login) = &flow.login {
            self.timed("login".into(), async |run| run.log_in(login).await).await?;
        }
        self.timed("url".into(), async |run| run.goto(&flow.url).await).await?;
        for (index, kind) in flow.steps.iter().filter_map(|step| step.kind.as_ref()).enumerate() {
            self.timed(format!("steps[{index}]"), async |run| run.take(kind).await)
                .await?;
        }
        Ok(())
    }

    async fn timed(
        &mut self,
        step: String,
        work: impl AsyncFnOnce(&mut Self) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let start = Instant::now();
        self.step = step;
        work(self).await?;
        self.timings
            .push(json!({ "step": self.step, "ms": start.elapsed().as_millis() as u64 }));
        Ok(())
    }

    fn timeout(&self) -> Duration {
        self.flow
            .timeout
            .and_then(|timeout| timeout.try_into().ok())
            .unwrap_or(TIMEOUT)
    }

    async fn take(&mut self, kind: &Kind) -> anyhow::Result<()> {
        match kind {
            Kind::Goto(url) => self.goto(url).await?,
            Kind::Fill(fill) => {
                self.fill(&fill.target, fill.text()).await?;
                if self.may_be_password_field(&fill.target).await? {
                    self.passwords.push(fill.text().to_owned());
                }
            }
            Kind::Click(target) => self.click(target).await?,
            Kind::WaitFor(target) => drop(self.wait(&[target], false).await?),
            Kind::Sleep(time) => tokio::time::sleep((*time).try_into()?).await,
            Kind::Action(action) => self.act(to_value(action)).await?,
            Kind::Extract(extract) => {
                let mut found = match extract.source.as_ref().context("there is nothing to extract from")? {
                    Source::From(target) => self.elements(target, extract).await?,
                    Source::Response(pattern) => self.responses(pattern, extract).await?,
                };
                found.truncate(if extract.all { usize::MAX } else { 1 });
                self.values.insert(
                    extract.name.clone(),
                    if extract.all {
                        found.into()
                    } else {
                        found.pop().context("nothing matches")?
                    },
                );
            }
        }
        Ok(())
    }

    async fn goto(&self, url: &str) -> anyhow::Result<()> {
        let load = self
            .session
            .call("Page/Navigate", json!({ "url": url, "waitUntil": "WAIT_UNTIL_LOAD", "timeout": format!("{}s", self.timeout().as_secs() + 1) }));
        Ok(tokio::time::timeout(self.timeout(), load)
            .await
            .ok()
            .context("the page did not load in time")?
            .map(drop)?)
    }

    async fn act(&self, action: Value) -> anyhow::Result<()> {
        let request = json!({ "actions": [action], "timeout": format!("{:.3}s", self.timeout().as_secs_f64()) });
        Ok(self.session.call("Action/Act", request).await.map(drop)?)
    }

    async fn fill(&self, target: &str, text: &str) -> anyhow::Result<()> {
        self.act(json!({ "target": by_json::target(target, self.flow.all_frames)?, "fill": { "text": text } }))
            .await
    }

    /// A page that has moved on and no longer answers for the field cannot tell, which counts as yes.
    async fn may_be_password_field(&self, target: &str) -> anyhow::Result<bool> {
        let request = json!({ "locator": by_json::target(target, self.flow.all_frames)?, "attribute": "type" });
        let Ok(Ok(found)) = tokio::time::timeout(self.timeout(), self.session.call("Action/Find", request)).await
        else {
            return Ok(true);
        };
        let mut types = items(&found["matches"])
            .iter()
            .filter_map(|found| found["attribute"].as_str());
        Ok(types.any(|input_type| input_type.eq_ignore_ascii_case("password")))
    }

    async fn click(&self, target: &str) -> anyhow::Result<()> {
        self.act(json!({ "target": by_json::target(target, self.flow.all_frames)?, "click": {} }))
            .await
    }

    /// Returns which appeared.
    async fn wait(&self, targets: &[&String], allow_hidden: bool) -> anyhow::Result<u64> {
        let condition = |target: &&String| {
            anyhow::Ok(
                json!({ "locator": by_json::target(target, self.flow.all_frames)?, "allowHidden": allow_hidden, "steadyFor": "0s" }),
            )
        };
        let conditions = targets.iter().map(condition).collect::<Result<Vec<_>, _>>()?;
        let request = json!({ "conditions": conditions, "timeout": format!("{:.3}s", self.timeout().as_secs_f64()) });
        Ok(self.session.call("Action/WaitFor", request).await?["index"]
            .as_u64()
            .unwrap_or(0))
    }

    async fn log_in(&self, login: &Login) -> anyhow::Result<()> {
        self.goto(&login.url).await?;
        self.fill(&login.user_field, &login.user).await.context("userField")?;
        self.fill(&login.password_field, &login.password)
            .await
            .context("passwordField")?;
        self.click(&login.submit).await.context("submit")?;
        if let Some(key) = totp::key(&login.totp_secret)
            && self
                .wait(&[&login.success, &login.code_field], false)
                .await
                .context("neither success nor codeField appeared")?
                == 1
        {
            self.fill(
                &login.code_field,
                &totp::code(&key, SystemTime::UNIX_EPOCH.elapsed()?.as_secs()),
            )
            .await?;
            match login.code_submit.as_str() {
                "" => self.act(json!({ "key": { "keys": "Enter" } })).await?,
                button => self.click(button).await.context("codeSubmit")?,
            }
        }
        self.wait(&[&login.success], false)
            .await
            .map(drop)
            .context("success did not appear")
    }

    async fn elements(&self, target: &String, extract: &Extract) -> anyhow::Result<Vec<Value>> {
        self.wait(&[target], true).await?;
        let request =
            json!({ "locator": by_json::target(target, self.flow.all_frames)?, "attribute": extract.attribute });
        let value = |found: &Value| match extract.attribute.as_str() {
            "" => found["text"].as_str().unwrap_or_default().into(),
            _ => found["attribute"].clone(),
        };
        Ok(items(&self.session.call("Action/Find", request).await?["matches"])
            .iter()
            .map(value)
            .collect())
    }

    async fn responses(&self, pattern: &str, extract: &Extract) -> anyhow::Result<Vec<Value>> {
        let (patterns, start) = (Patterns::new(&[pattern])?, Instant::now());
        // The step before may have started a request that is newer than any recorded so far.
        drop(
            tokio::time::timeout(
                self.timeout().min(Duration::from_secs(2)),
                self.session.call("Page/WaitForIdle", json!({})),
            )
            .await,
        );
        let mut matching = self.exchanges(&patterns).await?;
        while matching.is_empty() || matching.iter().any(|exchange| exchange.in_flight) {
            anyhow::ensure!(
                start.elapsed() < self.timeout(),
                "no response that matches {pattern} was complete in time"
            );
            tokio::time::sleep(LOOK_EVERY).await;
            matching = self.exchanges(&patterns).await?;
        }
        let pointer = match extract.field.as_str() {
            field if field.is_empty() || field.starts_with('/') => field.to_owned(),
            field => format!("/{}", field.replace('.', "/")),
        };
        let mut values = Vec::new();
        for Exchange { id, response, .. } in &matching[if extract.all { 0 } else { matching.len() - 1 }..] {
            let state = response
                .as_ref()
                .and_then(|response| response.body.as_ref())
                .map(|body| body.state());
            anyhow::ensure!(
                matches!(state, Some(body::State::Complete | body::State::Transcoded)),
                "exchange {id} has no complete response"
            );
            let json: Value = serde_json::from_slice(&self.session.body(*id, false, 0, 0).await?)
                .with_context(|| format!("the response of exchange {id} is not JSON"))?;
            values.push(
                json.pointer(&pointer)
                    .with_context(|| format!("the response of exchange {id} has no {}", extract.field))?
                    .clone(),
            );
        }
        Ok(values)
    }

    /// Oldest first, without preflights and the hops that redirect.
    async fn exchanges(&self, patterns: &Patterns) -> anyhow::Result<Vec<Exchange>> {
        let mut request = v1::ListExchangesRequest {
            session_id: self.session.id.clone(),
            brief: true,
            page_size: 10_000,
            ..Default::default()
        };
        let mut matching = Vec::new();
        loop {
            let page = self
                .session
                .client
                .exchanges()
                .list_exchanges(request.clone())
                .await?
                .into_inner();
            let is_wanted = |exchange: &Exchange| {
                exchange.next_hop == 0
                    && exchange
                        .request
                        .as_ref()
                        .is_some_and(|sent| sent.method != "OPTIONS" && patterns.matches(&sent.url))
            };
            matching.extend(page.exchanges.into_iter().filter(is_wanted));
            if page.next_page_token.is_empty() {
                return Ok(matching);
            }
            request.page_token = page.next_page_token;
        }
    }
}
