//! One session of a daemon, with the calls that several benchmarks make.

use serde_json::Value;
use wiremirror::api::{Client, v1};

pub struct Session {
    pub client: Client,
    pub id: String,
}

impl Session {
    /// Returns once the page has loaded.
    pub async fn navigate(&self, url: String) -> anyhow::Result<()> {
        let request = v1::NavigateRequest {
            session_id: self.id.clone(),
            url,
            wait_until: v1::WaitUntil::Load.into(),
            ..Default::default()
        };
        self.client.pages().navigate(request).await?;
        Ok(())
    }

    pub async fn evaluate(&self, expression: &str) -> anyhow::Result<Value> {
        let request = v1::EvaluateRequest {
            session_id: self.id.clone(),
            expression: expression.to_owned(),
            // Some scripts load the daemon for minutes.
            timeout: Some(std::time::Duration::from_secs(20 * 60).try_into()?),
            ..Default::default()
        };
        let response = self.client.pages().evaluate(request).await?.into_inner();
        let mut response: Value = serde_json::from_str(&proto::json::to_string(&response))?;
        Ok(response["value"].take())
    }

    pub async fn wait_for_idle(&self) -> anyhow::Result<()> {
        let request = v1::WaitForIdleRequest {
            session_id: self.id.clone(),
            ..Default::default()
        };
        self.client.pages().wait_for_idle(request).await?;
        Ok(())
    }

    /// `rules` is what a rules file would hold.
    pub async fn set_rules(&self, rules: Value) -> anyhow::Result<()> {
        let request = v1::SetRulesRequest {
            session_id: self.id.clone(),
            rules: Some(wiremirror::api::dynamic::parse_as(&rules.to_string())?),
        };
        self.client.rules().set_rules(request).await?;
        Ok(())
    }

    pub async fn stop(&self) -> anyhow::Result<v1::Session> {
        let request = v1::StopSessionRequest {
            session_id: self.id.clone(),
            now: false,
        };
        Ok(self.client.sessions().stop_session(request).await?.into_inner())
    }

    pub async fn delete(&self) -> anyhow::Result<()> {
        let request = v1::DeleteSessionRequest {
            session_id: self.id.clone(),
        };
        self.client.sessions().delete_session(request).await?;
        Ok(())
    }
}
