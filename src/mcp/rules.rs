//! The tools that change traffic.

use proto::model::Header;
use proto::v1;
use tonic::Status;

use super::ToolRunner;

impl ToolRunner {
    pub(super) async fn block(&self, url: String) -> Result<String, Status> {
        let mock = v1::Mock {
            fail: v1::mock::Failure::BlockedByClient.into(),
            ..Default::default()
        };
        self.add_mock(url, mock).await
    }

    pub(super) async fn mock(
        &self,
        url: String,
        body: String,
        status: Option<u16>,
        content_type: Option<String>,
    ) -> Result<String, Status> {
        let content_type = content_type.as_deref().unwrap_or("application/json");
        let mock = v1::Mock {
            status: status.unwrap_or_default().into(),
            headers: vec![Header::new("Content-Type", content_type)],
            body: Some(v1::Content {
                source: Some(v1::content::Source::Text(body)),
            }),
            ..Default::default()
        };
        self.add_mock(url, mock).await
    }

    async fn add_mock(&self, url: String, mock: v1::Mock) -> Result<String, Status> {
        let mut service = self.page.client.rules();
        let rule = v1::Rule {
            id: format!("agent {url}"),
            r#match: Some(v1::Match {
                urls: vec![url],
                ..Default::default()
            }),
            action: Some(v1::rule::Action::Mock(mock)),
            ..Default::default()
        };
        // The first mock that matches answers, so an earlier rule for the same pattern has to go.
        let removal = v1::RemoveRuleRequest {
            session_id: self.page.session_id.clone(),
            rule_id: rule.id.clone(),
        };
        drop(service.remove_rule(removal).await);
        let addition = v1::SetRulesRequest {
            session_id: self.page.session_id.clone(),
            rules: Some(v1::Rules {
                rules: vec![rule],
                ..Default::default()
            }),
        };
        service.add_rules(addition).await?;
        Ok("The rule is in force.".into())
    }
}
