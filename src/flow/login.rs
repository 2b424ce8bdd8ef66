//! A flow's `login`: a form, and perhaps a one-time code.

use std::time::SystemTime;

use anyhow::Context;
use proto::v1::flow::Login;

use super::Run;
use super::totp::Totp;
use crate::page_client;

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

    async fn fill(&mut self, target: &str, text: &str) -> anyhow::Result<()> {
        self.act(page_client::fill(self.locator(target)?, text)).await.map(drop)
    }
}
