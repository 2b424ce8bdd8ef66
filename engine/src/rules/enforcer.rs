//! A session's rules, and the changes to them.

use std::sync::Arc;

use chromium::intercept::{HttpLogins, Interception};
use chromium::{Browser, CommandError};
use proto::v1;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinHandle};
use util::sync::blocking;

use super::{Compiler, Rule, RuleSet, static_cache};
use crate::deadline::{DEFAULT_TIMEOUT, within};
use crate::{BadRule, Error};

#[derive(Clone)]
pub struct Enforcer(Arc<Shared>);

struct Shared {
    browser: Browser,
    interception: Interception,
    current: watch::Sender<Arc<RuleSet>>,
    /// The task that fills the static cache. Each change of the rules holds this lock, so that none undoes another.
    cache_filler: tokio::sync::Mutex<Option<AbortHandle>>,
}

/// A rule for one request, which comes before all others and is not listed. Dropping this removes it.
pub(crate) struct Once {
    enforcer: Enforcer,
    rule: Arc<Rule>,
}

/// Who has to confirm a change before it counts as being in force.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ConfirmedBy {
    /// The browser process makes navigations by itself, so a rule for one need not wait for a frozen page.
    Browser,
    Pages,
}

impl Enforcer {
    pub(crate) fn new(browser: &Browser) -> Self {
        let no_rules = Arc::new(RuleSet::default());
        Self(Arc::new(Shared {
            browser: browser.clone(),
            interception: Interception::new(browser, no_rules.clone()),
            current: watch::Sender::new(no_rules),
            cache_filler: Default::default(),
        }))
    }

    pub fn listing(&self) -> v1::Rules {
        self.current().listing()
    }

    /// Replaces all rules, the blocklist and the throttle.
    pub async fn set(&self, compiler: Compiler, asked: v1::Rules) -> Result<v1::Rules, Error> {
        self.merge(compiler, asked, true).await
    }

    /// Adds rules after those in force. A blocklist or a throttle replaces the one in force.
    pub async fn add(&self, compiler: Compiler, asked: v1::Rules) -> Result<v1::Rules, Error> {
        self.merge(compiler, asked, false).await
    }

    pub async fn remove(&self, id: String) -> Result<v1::Rules, Error> {
        if self.current().rules.iter().all(|rule| rule.id() != id) {
            return Err(Error::NoRule(id));
        }
        Ok(self.change(ConfirmedBy::Pages, without(id)).await?.listing())
    }

    pub(crate) async fn once(
        &self,
        urls: Vec<String>,
        action: v1::rule::Action,
        by: ConfirmedBy,
    ) -> Result<Once, Error> {
        let asked = v1::Rule {
            r#match: Some(v1::Match {
                urls,
                ..Default::default()
            }),
            times: 1,
            action: Some(action),
            ..Default::default()
        };
        let rule = Compiler::inline().rule(asked, true)?;
        let once = Once {
            enforcer: self.clone(),
            rule: rule.clone(),
        };
        self.change(by, move |rules| {
            rules.rules.insert(0, rule);
            Ok(())
        })
        .await?;
        Ok(once)
    }

    /// Logins are no rules, but the browser has only one interception for both.
    pub(crate) async fn set_logins(&self, logins: HttpLogins) -> Result<(), Error> {
        let shared = self.0.clone();
        let change = async move { Ok(shared.interception.set_logins(logins).await?) };
        outcome(self.0.browser.spawn(change)).await
    }

    pub(crate) async fn spare_uploads(&self) -> Result<(), Error> {
        let shared = self.0.clone();
        let change = async move { Ok(shared.interception.spare_uploads().await?) };
        outcome(self.0.browser.spawn(change)).await
    }

    fn current(&self) -> Arc<RuleSet> {
        self.0.current.borrow().clone()
    }

    async fn merge(&self, compiler: Compiler, asked: v1::Rules, replace: bool) -> Result<v1::Rules, Error> {
        let compile = move || {
            let blocklist = asked
                .blocklist
                .map(|blocklist| compiler.blocklist(blocklist))
                .transpose()?;
            let rules = compiler.rules(asked.rules)?;
            let throttle = asked.throttle.map(Compiler::throttle).transpose()?;
            Ok::<_, BadRule>((blocklist, rules, throttle))
        };
        let (blocklist, added, throttle) = blocking(compile).await?;
        let edit = move |rules: &mut RuleSet| {
            if replace {
                rules.rules.retain(|rule| rule.is_temporary);
                rules.blocklist = None;
                rules.throttle = None;
            }
            Compiler::check_together(&rules.rules, &added)?;
            rules.rules.extend(added);
            rules.blocklist = blocklist.unwrap_or(rules.blocklist.take());
            rules.throttle = throttle.unwrap_or(rules.throttle);
            Ok(())
        };
        Ok(self.change(ConfirmedBy::Pages, edit).await?.listing())
    }

    /// Changes the rules, and returns when the change is in force. It is carried through even if the caller leaves.
    async fn change(
        &self,
        by: ConfirmedBy,
        edit: impl FnOnce(&mut RuleSet) -> Result<(), BadRule> + Send + 'static,
    ) -> Result<Arc<RuleSet>, Error> {
        let enforcer = self.clone();
        let change = self.0.browser.spawn(async move {
            let shared = &enforcer.0;
            let mut cache_filler = shared.cache_filler.lock().await;
            let mut rules = RuleSet::clone(&enforcer.current());
            edit(&mut rules)?;
            let rules = Arc::new(rules);
            shared.current.send_replace(rules.clone());
            if !rules.has_cache() {
                if let Some(filler) = cache_filler.take() {
                    filler.abort();
                }
            } else if cache_filler.is_none() {
                let fill = static_cache::fill(shared.browser.clone(), shared.current.subscribe());
                *cache_filler = Some(tokio::spawn(fill).abort_handle());
            }
            let in_force = shared.interception.apply(rules.clone()).await?;
            // A frozen page is slow to confirm the change, and the next change need not wait for that.
            drop(cache_filler);
            if by == ConfirmedBy::Pages {
                in_force.await;
            }
            Ok(rules)
        });
        outcome(change).await
    }
}

async fn outcome<T>(change: JoinHandle<Result<T, Error>>) -> Result<T, Error> {
    let closed = || Err(chromium::Error::from(CommandError::Closed).into());
    within(DEFAULT_TIMEOUT, async { change.await.unwrap_or_else(|_| closed()) }).await
}

impl Once {
    pub(crate) fn id(&self) -> &str {
        self.rule.id()
    }
}

impl Drop for Once {
    fn drop(&mut self) {
        let enforcer = self.enforcer.clone();
        let id = self.id().to_owned();
        self.enforcer
            .0
            .browser
            .spawn(async move { enforcer.change(ConfirmedBy::Pages, without(id)).await.map(drop) });
    }
}

fn without(id: String) -> impl FnOnce(&mut RuleSet) -> Result<(), BadRule> {
    move |rules| {
        rules.rules.retain(|rule| rule.id() != id);
        Ok(())
    }
}
