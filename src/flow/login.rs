//! A flow's logins: a form with perhaps a one-time code, and those of HTTP.

use std::time::{Duration, SystemTime};

use anyhow::Context;
use proto::model::notice::Kind;
use proto::v1::flow::Login;
use proto::v1::{Moment, WhatHappenedRequest};

use super::Run;
use super::totp::Totp;
use crate::page_client;

/// A page that hangs may be why the flow failed.
const HINT_TIMEOUT: Duration = Duration::from_secs(3);

impl Run<'_> {
    pub(super) async fn log_in(&mut self, login: &Login) -> anyhow::Result<()> {
        self.goto(&login.url).await?;
        self.fill(&login.user_field, &login.user).await.context("userField")?;
        self.fill(&login.password_field, &login.password)
            .await
            .context("passwordField")?;
        self.click(&login.submit).await.context("submit")?;
        if !login.totp_secret.is_empty() {
            self.enter_code_if_asked(login).await?;
        }
        self.wait(&[&login.success], false)
            .await
            .context("success did not appear")?;
        Ok(())
    }

    async fn enter_code_if_asked(&mut self, login: &Login) -> anyhow::Result<()> {
        let appeared = self.wait(&[&login.success, &login.code_field], false).await;
        if appeared.context("neither success nor codeField appeared")? == 0 {
            return Ok(());
        }
        let code = Totp::parse(&login.totp_secret)?.code(SystemTime::UNIX_EPOCH.elapsed()?.as_secs());
        self.fill(&login.code_field, &code).await.context("codeField")?;
        match login.code_submit.as_str() {
            "" => self.act(page_client::press("Enter")).await.map(drop),
            button => self.click(button).await.context("codeSubmit"),
        }
    }

    /// A step that fails after a challenge sees only an error page, so the challenge is named with it.
    pub(crate) async fn refused_http_login(&self) -> Option<String> {
        let request = WhatHappenedRequest {
            session_id: self.page.session_id.clone(),
            since: Some(Moment::default()),
            ..Default::default()
        };
        let mut actions = self.page.client.actions();
        let happened = tokio::time::timeout(HINT_TIMEOUT, actions.what_happened(request)).await;
        let notices = happened.ok()?.ok()?.into_inner().notices;
        let refusal = notices.iter().rfind(|notice| notice.kind() == Kind::Login)?;
        Some(format!("{} at {}", refusal.text, refusal.url))
    }

    async fn fill(&mut self, target: &str, text: &str) -> anyhow::Result<()> {
        self.act(page_client::fill(self.locator(target)?, text)).await.map(drop)
    }
}
