//! Runs a flow file's steps through the API.
//!
//! [`check`] turns the file into a [`Plan`] before a browser starts. A [`Run`] then takes its steps, and fills in each
//! step's `${NAME}`s just before it, since they may stand for what earlier steps have extracted.

mod actions;
mod check;
mod conditions;
mod extract;
mod locators;
mod login;
mod loops;
mod matches;
mod new_rows;
mod responses;
mod rows;
mod schema;
mod settle;
mod template;
mod totp;
mod values;
mod variables;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use proto::Reason;
use proto::v1::find_response::Match;
use proto::v1::flow::Step;
use proto::v1::flow::step::Kind;
use proto::v1::{self, Flow, WaitUntil};
use serde_json::{Map, Value, json};

pub(crate) use self::check::check;
use self::loops::Loop;
use self::rows::Reading;
pub(crate) use self::schema::schema;
use self::template::Filling;
use self::values::{Data, Values};
use self::variables::Variables;
pub(crate) use self::variables::{Hidden, Withheld};
use crate::page_client::{self, Destination, PageClient};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// A flow that has been checked.
pub(crate) struct Plan {
    /// Its variables are filled in, except in its steps.
    pub flow: Flow,
    variables: Variables,
    /// Where its relative paths start.
    folder: PathBuf,
}

pub(crate) struct Run<'a> {
    plan: &'a Plan,
    page: &'a PageClient,
    hidden: &'a mut Hidden,
    /// The path of the step in progress, such as `steps[2].then[0]`.
    step: String,
    /// The outermost is first.
    loops: Vec<Loop>,
    values: Values,
    timings: Vec<Value>,
    /// The keys are the names of lists, and the paths of the loops over rows.
    readings: HashMap<String, Reading>,
    /// How many actions and navigations there have been.
    actions: u64,
    last_action: SystemTime,
    /// Whether the page may still be answering the last of them.
    is_unsettled: bool,
}

/// What a run leaves, whether or not it succeeded.
pub(crate) struct Outcome {
    /// The path of the last step.
    pub step: String,
    /// Where the loops around that step were, such as "page 2, row 7".
    pub iteration: String,
    pub values: Map<String, Value>,
    pub timings: Vec<Value>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(plan: &'a Plan, page: &'a PageClient, hidden: &'a mut Hidden) -> Self {
        Self {
            plan,
            page,
            hidden,
            step: "rules".into(),
            loops: Vec::new(),
            values: Values::default(),
            timings: Vec::new(),
            readings: HashMap::new(),
            actions: 0,
            last_action: SystemTime::now(),
            is_unsettled: false,
        }
    }

    pub(crate) async fn run(&mut self) -> anyhow::Result<()> {
        let flow = &self.plan.flow;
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
        for (index, step) in flow.steps.iter().enumerate() {
            self.timed(format!("steps[{index}]"), async |run| run.take(step).await)
                .await?;
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Outcome {
        let passes: Vec<String> = self.loops.iter().map(Loop::describe).collect();
        Outcome {
            step: self.step,
            iteration: passes.join(", "),
            values: self.values.into_json(),
            timings: self.timings,
        }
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

    /// Takes the steps under one key of the step in progress. After a failure, `self.step` names the one that failed.
    async fn take_all(&mut self, steps: &[Step], key: &str) -> anyhow::Result<()> {
        let outer = self.step.clone();
        for (index, step) in steps.iter().enumerate() {
            self.step = format!("{outer}.{key}[{index}]");
            Box::pin(self.take(step)).await?;
        }
        self.step = outer;
        Ok(())
    }

    async fn take(&mut self, step: &Step) -> anyhow::Result<()> {
        let filled = self.filled(step)?;
        let kind = filled.kind.as_ref().context("the step is empty")?;
        match kind {
            Kind::Goto(url) => self.goto(url).await,
            Kind::WaitFor(target) => self.wait(&[target], false).await.map(drop),
            Kind::Sleep(time) => {
                tokio::time::sleep((*time).try_into()?).await;
                Ok(())
            }
            Kind::Extract(extract) => self.extract(extract).await,
            Kind::Assert(test) => self.assert(test).await,
            Kind::If(test) if self.holds(test).await? => self.take_all(&step.then, "then").await,
            Kind::If(_) => self.take_all(&step.r#else, "else").await,
            Kind::While(_) | Kind::Until(_) => self.repeat(step).await,
            Kind::ForEach(each) => self.for_each(each, step).await,
            Kind::ForEachPage(pages) => self.for_each_page(pages, step).await,
            _ => {
                let locator = |target: &str| self.locator(target);
                let action = actions::action_of(kind, filled.dialog.as_ref(), &self.plan.folder, locator)?;
                let name = loops::kept_name(&filled).unwrap_or_default();
                self.perform(action.context("the step does nothing")?, name).await
            }
        }
    }

    /// The step with its `${NAME}`s filled in, and without the steps inside it.
    fn filled(&self, step: &Step) -> anyhow::Result<Step> {
        let mut look_up = |reference: &str| match self.plan.variables.get(reference) {
            Some(value) => Ok(Filling::Written(value.clone())),
            None => {
                let mut value = self.values.text(reference)?;
                value.has_credential = self.hidden.in_data.appear_in(value.text.as_bytes());
                Ok(Filling::Extracted(value))
            }
        };
        template::fill(&own_part(step), &self.plan.folder, &mut look_up)
    }

    /// In a loop, the data is added to the name's list, and the name stands for it alone until the loop ends.
    fn keep(&mut self, name: &str, data: Data, append: bool) {
        if !self.loops.is_empty() {
            self.values.set_current(name, data.clone());
            self.values.append(name, data);
        } else if append {
            self.values.append(name, data);
        } else {
            self.values.set(name, data);
        }
    }

    fn timeout(&self) -> Duration {
        let timeout = self.plan.flow.timeout.and_then(|timeout| timeout.try_into().ok());
        timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    fn locator(&self, target: &str) -> anyhow::Result<v1::Locator> {
        Ok(client::locator::parse(target, self.plan.flow.all_frames)?)
    }

    fn note_action(&mut self) {
        self.actions += 1;
        self.last_action = SystemTime::now();
        self.is_unsettled = true;
    }

    async fn goto(&mut self, url: &str) -> anyhow::Result<()> {
        self.note_action();
        let destination = Destination::parse(url);
        self.page.navigate(destination, WaitUntil::Load, self.timeout()).await?;
        Ok(())
    }

    async fn act(&mut self, action: v1::Action) -> anyhow::Result<v1::ActResponse> {
        self.note_action();
        Ok(self.page.act_and_save(vec![action], self.timeout(), false).await?)
    }

    /// Returns the index of the target that appeared.
    async fn wait(&self, targets: &[&str], allow_hidden: bool) -> anyhow::Result<u32> {
        self.wait_within(targets, allow_hidden, self.timeout()).await
    }

    async fn wait_within(&self, targets: &[&str], allow_hidden: bool, timeout: Duration) -> anyhow::Result<u32> {
        let mut conditions = Vec::new();
        for target in targets {
            conditions.push(v1::Condition {
                allow_hidden,
                ..page_client::present(self.locator(target)?)
            });
        }
        Ok(self.page.wait_for(conditions, timeout).await?.index)
    }

    /// What a locator matches now. It asks again if the document is replaced meanwhile.
    async fn find(&self, target: &str, mut request: v1::FindRequest) -> anyhow::Result<Vec<Match>> {
        request.locator = Some(self.locator(target)?);
        let find = async {
            loop {
                let status = match self.page.find_all(request.clone()).await {
                    Ok(matches) => return Ok(matches),
                    Err(status) => status,
                };
                let is = |reason: Reason| proto::reason_of(&status) == reason.name();
                if is(Reason::StaleNode) {
                    // A loop's row has gone.
                    return Ok(Vec::new());
                }
                if !is(Reason::TargetGone) && !is(Reason::BrowserRefused) {
                    return Err(status);
                }
                tokio::time::sleep(settle::LOOK_AGAIN_AFTER).await;
            }
        };
        let found = tokio::time::timeout(self.timeout(), find).await;
        Ok(found.ok().context("the page does not answer")??)
    }

    async fn page_url(&self) -> anyhow::Result<String> {
        let oldest = self.page.list_pages().await?.into_iter().next();
        Ok(oldest.context("the page has closed")?.url)
    }
}

/// A step without the steps inside it.
fn own_part(step: &Step) -> Step {
    Step {
        kind: step.kind.clone(),
        dialog: step.dialog.clone(),
        ..Default::default()
    }
}
