//! The tools that act on a page or read it.

use proto::Reason;
use proto::model::Side;
use serde_json::{Value, json};
use tonic::Status;
use traffic::redact::Format;

use super::tools::{Form, Tool};
use super::traffic::line;
use super::{BUDGET, Browser, part};
use crate::by_json::{items, target};

const LISTED: usize = 30;

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Browser {
    pub(super) async fn in_page(&self, method: &str, mut request: Value) -> Result<Value, Status> {
        request["pageId"] = json!(self.page_id);
        self.session.call(method, request).await
    }

    pub(super) async fn run(&mut self, tool: Tool) -> Result<String, Status> {
        match tool {
            Tool::Navigate { url } => {
                if items(&self.session.call("Page/ListPages", json!({})).await?["pages"]).is_empty() {
                    self.page_id = text(&self.session.call("Page/OpenPage", json!({})).await?["id"]).into();
                }
                let mut request = match url.as_str() {
                    "back" | "forward" | "reload" => json!({ "history": url.to_uppercase() }),
                    _ => json!({ "url": url }),
                };
                request["waitUntil"] = "WAIT_UNTIL_LOAD".into();
                let since = self.in_page("Action/Mark", json!({})).await?;
                let page = self.in_page("Page/Navigate", request).await?;
                let happened = self
                    .in_page("Action/WhatHappened", json!({ "since": since, "stop": true }))
                    .await?;
                let shown = self.hide(json!({ "page": page, "happened": happened })).await?;
                Ok(format!(
                    "{} {}\n{}",
                    text(&shown["page"]["url"]),
                    shown["page"]["title"],
                    report(&shown["happened"])
                ))
            }
            Tool::Observe { form, from_line } => {
                let form = ["ELEMENTS", "INTERACTIVE", "TEXT"][form.unwrap_or(Form::Elements) as usize];
                let seen = self
                    .in_page(
                        "Action/Observe",
                        json!({ "form": form, "fromLine": from_line, "budget": BUDGET }),
                    )
                    .await?;
                let seen = self.hide(seen).await?;
                let frame = |frame: &Value| {
                    format!(
                        "# {} {} {}\n{}",
                        text(&frame["url"]),
                        text(&frame["title"]),
                        text(&frame["error"]),
                        text(&frame["content"])
                    )
                };
                let rest = seen["nextLine"]
                    .as_u64()
                    .map(|line| format!("[Go on with from_line {line}.]"));
                Ok(items(&seen["frames"]).iter().map(frame).chain(rest).collect())
            }
            Tool::Click { target: to } => self.act(json!({ "target": target(&to, true)?, "click": {} })).await,
            Tool::Fill { target: to, text } => {
                // A password must not end up in whichever frame happens to have such a field.
                let to = target(&to, false)?;
                match self
                    .inspect(&to, false)
                    .await
                    .is_ok_and(|found| found["node"]["localName"] == "select")
                {
                    true => self.act(json!({ "target": to, "select": { "labels": [text] } })).await,
                    false => {
                        self.enter(&text, json!({ "target": to, "fill": { "text": text } }))
                            .await
                    }
                }
            }
            Tool::Type { text } => {
                self.enter(text.trim_end_matches(['\n', '\t']), json!({ "type": text }))
                    .await
            }
            Tool::Press { keys } => self.act(json!({ "key": { "keys": keys } })).await,
            Tool::Scroll { down, target: over } => {
                self.act(
                    json!({ "target": over.map(|over| target(&over, true)).transpose()?, "scroll": { "y": down } }),
                )
                .await
            }
            Tool::Wait {
                target: awaited,
                seconds,
            } => {
                let request = json!({ "conditions": [{ "locator": target(&awaited, true)? }], "timeout": format!("{}s", seconds.unwrap_or(10).min(50)) });
                Ok(format!(
                    "It is there: node={}",
                    self.in_page("Action/WaitFor", request).await?["nodeId"]
                ))
            }
            Tool::Evaluate { expression } => {
                // The script may remove from the page the very value that it returns.
                self.catch_up().await?;
                let result = self
                    .in_page("Page/Evaluate", json!({ "expression": expression }))
                    .await?;
                self.hide_body(Format::Json, Side::Response, result.to_string().as_bytes())
                    .await
            }
            Tool::Tabs { switch_to, close } => {
                if let Some(id) = switch_to {
                    self.session.call("Page/FocusPage", json!({ "pageId": id })).await?;
                    self.page_id = id;
                }
                if let Some(id) = close {
                    self.session.call("Page/ClosePage", json!({ "pageId": id })).await?;
                }
                let pages = self.session.call("Page/ListPages", json!({})).await?["pages"].take();
                if items(&pages).iter().all(|page| page["id"] != *self.page_id) {
                    self.page_id = text(&pages[0]["id"]).into();
                }
                let tab = |page: &Value| {
                    format!(
                        "{}{} {} {}\n",
                        text(&page["id"]),
                        if page["id"] == *self.page_id { " (in use)" } else { "" },
                        text(&page["url"]),
                        page["title"]
                    )
                };
                let tabs: Vec<String> = items(&pages).iter().map(tab).collect();
                Ok(items(&self.hide(tabs.into()).await?).iter().map(text).collect())
            }
            Tool::ExpandDom { target: of, offset } => {
                let found = self.inspect(&target(&of, true)?, true).await?;
                let html = self
                    .hide_body(Format::Markup, Side::Response, text(&found["outerHtml"]).as_bytes())
                    .await?;
                Ok(part(&html, offset.unwrap_or(0), u64::MAX))
            }
            other => self.run_on_traffic(other).await,
        }
    }

    async fn inspect(&self, locator: &Value, with_html: bool) -> Result<Value, Status> {
        let node_id = self.in_page("Action/Find", json!({ "locator": locator })).await?["matches"][0]["nodeId"].take();
        if node_id.is_null() {
            return Err(Reason::NotReady.with("the target is absent"));
        }
        self.in_page(
            "Dom/Inspect",
            json!({ "node": { "nodeId": node_id }, "outerHtml": with_html }),
        )
        .await
    }

    async fn act(&mut self, action: Value) -> Result<String, Status> {
        let happened = self.perform(action).await?;
        Ok(report(&self.hide(happened).await?))
    }

    /// Returns what the action caused, with nothing hidden yet.
    async fn perform(&self, action: Value) -> Result<Value, Status> {
        let request = json!({ "actions": [action], "report": true, "timeout": "5s" });
        Ok(self.in_page("Action/Act", request).await?["happened"].take())
    }

    /// Text is a secret if entering it changes a password field, or takes one away.
    async fn enter(&mut self, entered: &str, action: Value) -> Result<String, Status> {
        if self.privacy.is_none() {
            return self.act(action).await;
        }
        let before = self.password_fields().await;
        let happened = self.perform(action).await;
        let after = self.password_fields().await;
        let has_changed = before.iter().any(|field| !after.contains(field));
        let has_its_length = after
            .iter()
            .any(|field| field["length"] == entered.encode_utf16().count());
        if let Some(privacy) = &mut self.privacy
            && (has_changed || has_its_length)
        {
            privacy.redactor.learn_secret(entered);
        }
        Ok(report(&self.hide(happened?).await?))
    }

    async fn password_fields(&self) -> Vec<Value> {
        let seen = self
            .in_page("Action/Observe", json!({ "form": "INTERACTIVE", "budget": 1 }))
            .await
            .unwrap_or_default();
        items(&seen["frames"])
            .iter()
            .flat_map(|frame| items(&frame["passwordFields"]))
            .cloned()
            .collect()
    }
}

/// Cuts long texts, so the secrets in `happened` must be hidden already.
fn report(happened: &Value) -> String {
    let list = |name: &str, describe: &dyn Fn(&Value) -> String| {
        let all = items(&happened[name]);
        let more = (all.len() > LISTED).then(|| format!("[{} more {name}.]\n", all.len() - LISTED));
        all.iter()
            .take(LISTED)
            .map(|item| describe(item) + "\n")
            .chain(more)
            .collect::<String>()
    };
    let notice = |notice: &Value| {
        format!(
            "{}: {:.300} {}",
            text(&notice["kind"]).to_lowercase(),
            text(&notice["text"]),
            text(&notice["url"])
        )
    };
    let all = [
        list("navigations", &|visit| format!("navigated: {}", text(&visit["url"]))),
        list("exchanges", &line),
        list("notices", &notice),
        list("addedNodes", &|node| format!("added: {}", text(node))),
    ];
    Some(all.concat())
        .filter(|all| !all.is_empty())
        .unwrap_or_else(|| "Done. It caused no request, navigation or new node.".into())
}
