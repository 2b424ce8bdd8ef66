//! The tools that read traffic or change it.

use proto::model::{Exchange, Side, body};
use proto::{Reason, v1};
use serde_json::{Value, json};
use tonic::Status;
use traffic::redact::{self, Format, INSPECTION_LIMIT};

use super::page::text;
use super::tools::Tool;
use super::{Browser, part};
use crate::by_json::{items, to_value};

/// Cuts a long URL, so the secrets in `exchange` must be hidden already.
pub(super) fn line(exchange: &Value) -> String {
    let (request, response) = (&exchange["request"], &exchange["response"]);
    let outcome = match response["status"].as_u64() {
        Some(status) => format!("{status}, {} bytes", response["body"]["size"].as_u64().unwrap_or(0)),
        None => exchange["error"].as_str().unwrap_or("in flight").to_owned(),
    };
    format!(
        "exchange {}: {} {:.500} ({outcome})",
        exchange["id"],
        text(&request["method"]),
        text(&request["url"])
    )
}

impl Browser {
    pub(super) async fn run_on_traffic(&mut self, tool: Tool) -> Result<String, Status> {
        let (url, mock) = match tool {
            Tool::Exchanges { filter, page_token } => {
                let request = json!({ "filter": filter, "pageToken": page_token, "pageSize": 40, "newestFirst": true, "brief": true });
                let mut page = self.session.call("Exchange/ListExchanges", request).await?;
                let end = page["nextPageToken"]
                    .as_str()
                    .map_or("[No more.]".into(), |token| format!("[Go on with page_token {token}]"));
                let exchanges = self.hide(page["exchanges"].take()).await?;
                return Ok(items(&exchanges)
                    .iter()
                    .map(line)
                    .chain([end])
                    .collect::<Vec<_>>()
                    .join("\n"));
            }
            Tool::Exchange { id } => {
                let mut exchange = self.exchange(id).await?;
                self.catch_up().await?;
                if let Some(privacy) = &self.privacy {
                    privacy.redactor.hide_exchange(&mut exchange);
                }
                return Ok(to_value(&exchange).to_string());
            }
            Tool::ReadBody {
                id,
                request,
                offset,
                length,
            } => {
                return self
                    .read_body(
                        id,
                        request == Some(true),
                        offset.unwrap_or(0),
                        length.unwrap_or(u64::MAX),
                    )
                    .await;
            }
            Tool::Block { url } => (url, json!({ "fail": "BLOCKED_BY_CLIENT" })),
            Tool::Mock {
                url,
                body,
                status,
                content_type,
            } => {
                let headers =
                    [json!({ "name": "Content-Type", "value": content_type.as_deref().unwrap_or("application/json") })];
                (
                    url,
                    json!({ "status": status, "headers": headers, "body": { "text": body } }),
                )
            }
            _ => return Err(Reason::NoMethod.with("this tool is not about traffic")),
        };
        // The first mock that matches answers, so a new rule for the same pattern replaces the old.
        let id = format!("agent {url}");
        drop(self.session.call("Rule/RemoveRule", json!({ "ruleId": id })).await);
        self.session
            .call(
                "Rule/AddRules",
                json!({ "rules": { "rules": [{ "id": id, "match": { "urls": [url] }, "mock": mock }] } }),
            )
            .await?;
        Ok("The rule is in force.".into())
    }

    async fn exchange(&self, exchange_id: u64) -> Result<Exchange, Status> {
        let request = v1::GetExchangeRequest {
            session_id: self.session.id.clone(),
            exchange_id,
        };
        Ok(self
            .session
            .client
            .exchanges()
            .get_exchange(request)
            .await?
            .into_inner())
    }

    /// A range can only be redacted as part of the whole, so offsets count in the redacted text.
    async fn read_body(&mut self, id: u64, is_request: bool, offset: u64, length: u64) -> Result<String, Status> {
        let side = if is_request { Side::Request } else { Side::Response };
        let exchange = self.exchange(id).await?;
        if exchange.body_size(side) > INSPECTION_LIMIT {
            return Err(Reason::OutOfRange.with("the body is over 16 MiB; the user can read it with `wiremirror body`"));
        }
        let bytes = self.session.body(id, is_request, 0, 0).await?;
        let format = Format::of_body(redact::content_type(&exchange, side), &bytes);
        let content = part(&self.hide_body(format, side, &bytes).await?, offset, length);
        match exchange
            .body(side)
            .filter(|body| !matches!(body.state(), body::State::Complete | body::State::Unspecified))
        {
            Some(body) => Ok(format!(
                "[The body is {}: {}]\n{content}",
                body.state().as_str_name().to_lowercase(),
                body.reason
            )),
            None => Ok(content),
        }
    }
}
