//! The tools that read traffic or change it.

use proto::model::{Exchange, Header, Side, body};
use proto::{Reason, v1};
use tonic::Status;
use traffic::redact::{self, Format, INSPECTION_LIMIT};

use super::{ToolRunner, describe, part};

const PAGE_SIZE: u32 = 40;

impl ToolRunner {
    pub(super) async fn list_exchanges(&mut self, filter: String, page_token: String) -> Result<String, Status> {
        let request = v1::ListExchangesRequest {
            session_id: self.page.session_id.clone(),
            filter,
            page_token,
            page_size: PAGE_SIZE,
            newest_first: true,
            brief: true,
        };
        let mut listed = self.page.client.exchanges().list_exchanges(request).await?.into_inner();
        let texts = listed.exchanges.iter_mut().flat_map(describe::exchange_texts);
        self.hide(texts.collect()).await?;
        let mut lines: Vec<String> = listed.exchanges.iter().map(describe::exchange).collect();
        lines.push(match listed.next_page_token.as_str() {
            "" => "[No more.]".to_owned(),
            token => format!("[Go on with page_token {token}]"),
        });
        Ok(lines.join("\n"))
    }

    pub(super) async fn show_exchange(&mut self, id: u64) -> Result<String, Status> {
        let mut exchange = self.exchange(id).await?;
        self.catch_up().await?;
        if let Some(privacy) = &self.privacy {
            privacy.redactor.hide_exchange(&mut exchange);
        }
        Ok(proto::json::to_string(&exchange))
    }

    /// A range can only be redacted as part of the whole, so offsets count in the redacted text.
    pub(super) async fn read_body(&mut self, id: u64, side: Side, offset: u64, length: u64) -> Result<String, Status> {
        let exchange = self.exchange(id).await?;
        if exchange.body_size(side) > INSPECTION_LIMIT {
            return Err(Reason::OutOfRange.with("the body is over 16 MiB; the user can read it with `wiremirror body`"));
        }
        let bytes = self.page.client.body(&self.page.session_id, id, side, None).await?;
        let format = Format::of_body(redact::content_type(&exchange, side), &bytes);
        let content = part(&self.hide_body(format, side, &bytes).await?, offset, length);
        match exchange.body(side) {
            Some(body) if !matches!(body.state(), body::State::Complete | body::State::Unspecified) => {
                let state = body.state().as_str_name().to_lowercase();
                Ok(format!("[The body is {state}: {}]\n{content}", body.reason))
            }
            _ => Ok(content),
        }
    }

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

    async fn exchange(&self, exchange_id: u64) -> Result<Exchange, Status> {
        let request = v1::GetExchangeRequest {
            session_id: self.page.session_id.clone(),
            exchange_id,
        };
        Ok(self.page.client.exchanges().get_exchange(request).await?.into_inner())
    }
}
