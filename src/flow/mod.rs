//! Runs a flow file's steps through the API.

mod check;
mod responses;
mod schema;
mod totp;
mod variables;

use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use client::locator;
use proto::v1::flow::extract::Source;
use proto::v1::flow::step::Kind;
use proto::v1::flow::{Extract, Login};
use proto::v1::{self, Flow, WaitUntil};
use serde_json::{Map, Value, json};

pub(crate) use self::check::check;
pub(crate) use self::schema::schema;
pub(crate) use self::variables::{Hidden, Withheld, expand};
use crate::page_client::{self, Destination, PageClient};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Run<'a> {
    flow: &'a Flow,
    page: &'a PageClient,
    /// The step in progress, such as `steps[2]`.
    pub step: String,
    pub values: Map<String, Value>,
    pub timings: Vec<Value>,
    /// What `fill` steps have put into password fields.
    pub passwords: Vec<String>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(flow: &'a Flow, page: &'a PageClient) -> Self {
        Self {
            flow,
            page,
            step: "rules".into(),
            values: Map::new(),
            timings: Vec::new(),
            passwords: Vec::new(),
        }
    }

    pub(crate) async fn run(&mut self) -> anyhow::Result<()> {
        let flow = self.flow;
        if flow.rules.is_some() {
            let rules = v1::SetRulesRequest {
                session_id: self.page.session_id.clone(),
                rules: flow.rules.clone(),
            };
            self.page.client.rules().set_rules(rules).await?;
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
            .unwrap_or(DEFAULT_TIMEOUT)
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
            Kind::Action(action) => self.act(action.clone()).await?,
            Kind::Extract(extract) => self.extract(extract).await?,
        }
        Ok(())
    }

    async fn extract(&mut self, extract: &Extract) -> anyhow::Result<()> {
        let found = match extract.source.as_ref().context("there is nothing to extract from")? {
            Source::From(target) => self.elements(target, &extract.attribute).await?,
            Source::Response(pattern) => {
                responses::extract(
                    &self.page.client,
                    &self.page.session_id,
                    pattern,
                    extract,
                    self.timeout(),
                )
                .await?
            }
        };
        let value = if extract.all {
            found.into()
        } else {
            found.into_iter().next().context("nothing matches")?
        };
        self.values.insert(extract.name.clone(), value);
        Ok(())
    }

    fn locator(&self, target: &str) -> anyhow::Result<v1::Locator> {
        Ok(locator::parse(target, self.flow.all_frames)?)
    }

    async fn goto(&self, url: &str) -> anyhow::Result<()> {
        self.page
            .navigate(Destination::Url(url.to_owned()), WaitUntil::Load, self.timeout())
            .await?;
        Ok(())
    }

    async fn act(&self, action: v1::Action) -> anyhow::Result<()> {
        self.page.act(vec![action], self.timeout(), false).await?;
        Ok(())
    }

    async fn fill(&self, target: &str, text: &str) -> anyhow::Result<()> {
        self.act(page_client::fill(self.locator(target)?, text)).await
    }

    /// A page that has moved on and no longer answers for the field cannot tell, which counts as yes.
    async fn may_be_password_field(&self, target: &str) -> anyhow::Result<bool> {
        let find = self.page.find(self.locator(target)?, "type");
        let Ok(Ok(matches)) = tokio::time::timeout(self.timeout(), find).await else {
            return Ok(true);
        };
        Ok(matches
            .iter()
            .any(|found| found.attribute().eq_ignore_ascii_case("password")))
    }

    async fn click(&self, target: &str) -> anyhow::Result<()> {
        self.act(page_client::click(self.locator(target)?)).await
    }

    /// Returns the index of the target that appeared.
    async fn wait(&self, targets: &[&str], allow_hidden: bool) -> anyhow::Result<u32> {
        let mut conditions = Vec::new();
        for target in targets {
            conditions.push(v1::Condition {
                allow_hidden,
                steady_for: Some(prost_types::Duration::default()),
                ..page_client::visible(self.locator(target)?)
            });
        }
        Ok(self.page.wait_for(conditions, self.timeout()).await?.index)
    }

    async fn log_in(&self, login: &Login) -> anyhow::Result<()> {
        self.goto(&login.url).await?;
        self.fill(&login.user_field, &login.user).await.context("userField")?;
        self.fill(&login.password_field, &login.password)
            .await
            .context("passwordField")?;
        self.click(&login.submit).await.context("submit")?;
        if let Some(key) = totp::key(&login.totp_secret) {
            self.enter_code_if_asked(login, &key).await?;
        }
        self.wait(&[&login.success], false)
            .await
            .context("success did not appear")?;
        Ok(())
    }

    async fn enter_code_if_asked(&self, login: &Login, key: &[u8]) -> anyhow::Result<()> {
        let appeared = self.wait(&[&login.success, &login.code_field], false).await;
        if appeared.context("neither success nor codeField appeared")? == 0 {
            return Ok(());
        }
        let code = totp::code(key, SystemTime::UNIX_EPOCH.elapsed()?.as_secs());
        self.fill(&login.code_field, &code).await?;
        match login.code_submit.as_str() {
            "" => self.act(page_client::press("Enter")).await,
            button => self.click(button).await.context("codeSubmit"),
        }
    }

    /// Gives each match's text, or else the attribute if one is named.
    async fn elements(&self, target: &str, attribute: &str) -> anyhow::Result<Vec<Value>> {
        self.wait(&[target], true).await?;
        let find = self.page.find(self.locator(target)?, attribute);
        let matches = tokio::time::timeout(self.timeout(), find)
            .await
            .ok()
            .context("the page does not answer")??;
        let value = |found: v1::find_response::Match| match attribute {
            "" => Value::from(found.text),
            _ => Value::from(found.attribute),
        };
        Ok(matches.into_iter().map(value).collect())
    }
}
