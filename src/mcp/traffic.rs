//! The tools that read traffic or change it.

use std::convert::Infallible;

use serde_json::{Value, json};
use tonic::Status;

use super::page::text;
use super::tools::Tool;
use super::{Browser, part};
use crate::api::by_json::{items, to_value};
use crate::api::{Reason, v1};
use crate::model::Exchange;
use crate::redact::{self, Format, INSPECTION_LIMIT, Outcome};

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
        redact::url(text(&request["url"]))
    )
}

impl Browser {
    pub(super) async fn run_on_traffic(&mut self, tool: Tool) -> Result<String, Status> {
        let (url, mock) = match tool {
            Tool::Exchanges { filter, page_token } => {
                let request = json!({ "filter": filter, "pageToken": page_token, "pageSize": 40, "newestFirst": true, "brief": true });
                let page = self.session.call("Exchange/ListExchanges", request).await?;
                let end = page["nextPageToken"]
                    .as_str()
                    .map_or("[No more.]".into(), |token| format!("[Go on with page_token {token}]"));
                return Ok(items(&page["exchanges"]).iter().map(line).chain([end]).collect::<Vec<_>>().join("\n"));
            }
            Tool::Exchange { id } => return Ok(to_value(&self.exchange(id).await?).to_string()),
            Tool::ReadBody { id, request, offset, length } => {
                return self
                    .read_body(id, request == Some(true), offset.unwrap_or(0), length.unwrap_or(u64::MAX))
                    .await;
            }
            Tool::Block { url } => (url, json!({ "fail": "BLOCKED_BY_CLIENT" })),
            Tool::Mock { url, body, status, content_type } => {
                let headers =
                    [json!({ "name": "Content-Type", "value": content_type.as_deref().unwrap_or("application/json") })];
                (url, json!({ "status": status, "headers": headers, "body": { "text": body } }))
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
        let request = v1::GetExchangeRequest { session_id: self.session.id.clone(), exchange_id };
        let mut exchange = self.session.client.exchanges().get_exchange(request).await?.into_inner();
        if self.redacts {
            redact::exchange(&mut exchange);
        }
        Ok(exchange)
    }

    /// A range can only be redacted as part of the whole, so offsets count in the redacted text.
    async fn read_body(&mut self, id: u64, is_request: bool, offset: u64, length: u64) -> Result<String, Status> {
        let side = to_value(&self.exchange(id).await?)[if is_request { "request" } else { "response" }].take();
        if side["body"]["size"].as_u64() > Some(INSPECTION_LIMIT) {
            return Err(Reason::OutOfRange.with("the body is over 16 MiB; the user can read it with `wiremirror body`"));
        }
        let mut bytes = self.session.body(id, is_request, 0, 0).await?;
        let content_type = items(&side["headers"]["entries"])
            .iter()
            .find(|header| text(&header["name"]).eq_ignore_ascii_case("content-type"));
        let format =
            Format::of_body(content_type.map_or("", |header| text(&header["value"])), &bytes).filter(|_| self.redacts);
        if let Some(Ok(Outcome::Redacted(redacted))) =
            format.map(|format| format.inspect(bytes.len() as u64, || Ok::<_, Infallible>(&bytes)))
        {
            bytes = redacted;
        }
        let warning = match text(&side["body"]["state"]) {
            "" | "COMPLETE" => String::new(),
            state => format!("[The body is {}: {}]\n", state.to_lowercase(), text(&side["body"]["reason"])),
        };
        Ok(warning + &part(&self.hide(&String::from_utf8_lossy(&bytes)).await?, offset, length))
    }
}
