//! The tools that read a page, or choose which page is used.

use std::time::Duration;

use proto::Reason;
use proto::model::Side;
use proto::v1::node_query::By;
use proto::v1::screenshot_request::Of;
use proto::v1::{self, WaitUntil, observe_request};
use serde_json::json;
use tonic::Status;
use traffic::redact::Format;

use super::tools::{Extract, Form, Observe, Tabs};
use super::{BUDGET, CALL_TIMEOUT, ToolRunner, excerpt, target};
use crate::{page_client, report};

const SCREENSHOT_TIMEOUT: Duration = Duration::from_secs(20);
const DEFAULT_WAIT_SECONDS: u32 = 10;
/// This leaves time to answer before the whole call's timeout.
const LONGEST_WAIT_SECONDS: u32 = 50;
/// A search reads this many bytes of a page's tree in one call.
const SEARCH_BUDGET: u32 = 2 << 20;

impl ToolRunner {
    pub(super) async fn observe(&mut self, asked: Observe) -> Result<String, Status> {
        let form = match asked.form {
            None | Some(Form::Elements) => observe_request::Form::Elements,
            Some(Form::Interactive) => observe_request::Form::Interactive,
            Some(Form::Text) => observe_request::Form::Text,
        };
        let within = asked.within.as_deref().map(target::in_any_frame).transpose()?;
        let budget = match asked.containing {
            Some(_) => SEARCH_BUDGET,
            None => BUDGET as u32,
        };
        let from_line = asked.from_line.unwrap_or(0);
        let mut seen = self.page.observe(form, within, budget, from_line).await?;
        let mut texts = Vec::new();
        for frame in &mut seen.frames {
            texts.extend([&mut frame.url, &mut frame.title, &mut frame.error, &mut frame.content]);
        }
        self.hide(texts).await?;
        let mut answer = String::new();
        for frame in &mut seen.frames {
            if let Some(words) = &asked.containing {
                frame.content = excerpt::lines_with(&frame.content, words);
                // A heading is needed only to say that the lines are from an inner frame, or that one was not read.
                if (frame.content.is_empty() || frame.owner_id == 0) && frame.error.is_empty() {
                    answer += &frame.content;
                    continue;
                }
            }
            answer += &format!("{}\n{}", report::frame_heading(frame), frame.content);
        }
        if answer.is_empty() {
            answer += "No line has these words.\n";
        }
        if seen.next_line > 0 {
            answer += &format!("[Go on with from_line {}.]", seen.next_line);
        }
        Ok(answer)
    }

    pub(super) async fn extract(&mut self, asked: Extract) -> Result<String, Status> {
        let request = v1::FindRequest {
            locator: Some(target::in_any_frame(&asked.target)?),
            attribute: asked.attribute.clone().unwrap_or_default(),
            records: asked.table == Some(true),
            ..Default::default()
        };
        let mut matches = self.page.find_all(request).await?;
        if let (Some(privacy), Some(name)) = (&mut self.privacy, &asked.attribute) {
            for value in matches.iter().filter_map(|found| found.attribute.as_ref()) {
                privacy.redactor.learn_field(name, value);
            }
        }
        let mut texts = Vec::new();
        for found in &mut matches {
            texts.push(&mut found.text);
            texts.extend(&mut found.attribute);
            texts.extend(&mut found.columns);
            texts.extend(found.records.iter_mut().flat_map(|record| &mut record.cells));
        }
        self.hide(texts).await?;
        let mut lines = Vec::new();
        for found in &matches {
            let value = match (asked.table, &asked.attribute) {
                (Some(true), _) => json!(found.columns),
                (_, Some(_)) => json!(found.attribute),
                (_, None) => json!(found.text),
            };
            lines.push(format!("[{}] {value}", found.node_id));
            lines.extend(found.records.iter().map(|record| json!(record.cells).to_string()));
        }
        if lines.is_empty() {
            return Ok("Nothing matches.".into());
        }
        Ok(excerpt::part(&lines.join("\n"), asked.offset.unwrap_or(0), u64::MAX))
    }

    pub(super) async fn screenshot(&self, target: Option<String>) -> Result<Vec<u8>, Status> {
        let element = target.as_deref().map(target::in_any_frame).transpose()?;
        self.page.screenshot(element.map(Of::Element), SCREENSHOT_TIMEOUT).await
    }

    pub(super) async fn wait(&self, target: &str, seconds: Option<u32>) -> Result<String, Status> {
        let condition = page_client::visible(target::in_any_frame(target)?);
        let seconds = seconds.unwrap_or(DEFAULT_WAIT_SECONDS).min(LONGEST_WAIT_SECONDS);
        let timeout = Duration::from_secs(seconds.into());
        let met = self.page.wait_for(vec![condition], timeout).await?;
        Ok(format!("It is there: node={}", met.node_id))
    }

    pub(super) async fn evaluate(&mut self, expression: &str) -> Result<String, Status> {
        // The script may remove from the page the very value that it returns.
        self.catch_up().await?;
        let result = proto::json::to_string(&self.page.evaluate(expression, false, CALL_TIMEOUT).await?);
        self.catch_up().await?;
        Ok(self.hide_body(Format::Json, Side::Response, result.as_bytes()))
    }

    pub(super) async fn expand_dom(&mut self, target: &str, offset: u64) -> Result<String, Status> {
        let matches = self.page.find(target::in_any_frame(target)?, "").await?;
        let first = matches.first().ok_or(Reason::NotReady.with("the target is absent"))?;
        let html = self.page.inspect(By::NodeId(first.node_id), true).await?.outer_html;
        self.catch_up().await?;
        let html = self.hide_body(Format::Markup, Side::Response, html.as_bytes());
        let part = excerpt::part(&html, offset, u64::MAX);
        if matches.len() > 1 {
            return Ok(format!("[The first of {} matches:]\n{part}", matches.len()));
        }
        Ok(part)
    }

    pub(super) async fn tabs(&mut self, asked: Tabs) -> Result<String, Status> {
        let mut service = self.page.client.pages();
        if let Some(url) = asked.open {
            self.open_tab(&url).await?;
        }
        if let Some(page_id) = asked.switch_to {
            let request = v1::FocusPageRequest {
                session_id: self.page.session_id.clone(),
                page_id: page_id.clone(),
            };
            service.focus_page(request).await?;
            self.page.page_id = page_id;
        }
        if let Some(page_id) = asked.close {
            let request = v1::ClosePageRequest {
                session_id: self.page.session_id.clone(),
                page_id,
            };
            service.close_page(request).await?;
        }
        let mut pages = self.page.list_pages().await?;
        if pages.iter().all(|page| page.id != self.page.page_id) {
            self.page.page_id = pages.first().map(|page| page.id.clone()).unwrap_or_default();
        }
        let texts = pages.iter_mut().flat_map(|page| [&mut page.url, &mut page.title]);
        self.hide(texts.collect()).await?;
        let mut answer = String::new();
        for page in &pages {
            let in_use = if page.id == self.page.page_id { " (in use)" } else { "" };
            answer += &format!("{}{in_use} {} {}\n", page.id, page.url, report::quoted(&page.title));
        }
        Ok(answer)
    }

    /// Whether the tab in use is still open. A page can close its own.
    pub(super) async fn has_tab(&self) -> Result<bool, Status> {
        let in_use = &self.page.page_id;
        let pages = self.page.list_pages().await?;
        Ok(pages.iter().any(|page| in_use.is_empty() || page.id == *in_use))
    }

    /// Opens a tab, which later tools then use. An empty URL gives a blank one.
    pub(super) async fn open_tab(&mut self, url: &str) -> Result<(), Status> {
        let request = v1::OpenPageRequest {
            session_id: self.page.session_id.clone(),
            url: url.to_owned(),
            wait_until: WaitUntil::Load.into(),
            ..Default::default()
        };
        self.page.page_id = self.page.client.pages().open_page(request).await?.into_inner().id;
        Ok(())
    }
}
