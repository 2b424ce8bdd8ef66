//! The tools that act on a page or read it.

use std::time::Duration;

use client::locator;
use proto::Reason;
use proto::model::Side;
use proto::v1::action::{Kind, Select};
use proto::v1::node_query::{By, Point};
use proto::v1::observation::PasswordField;
use proto::v1::observe_request::Form;
use proto::v1::{self, WaitUntil};
use tonic::Status;
use traffic::redact::Format;

use super::{BUDGET, CALL_TIMEOUT, ToolRunner, describe, part};
use crate::page_client::{self, Destination, action};

/// An action's target has this long to become ready. A model that expects it later calls `wait` first.
const ACTION_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_WAIT_SECONDS: u32 = 10;
/// This leaves time to answer before the whole call's timeout.
const LONGEST_WAIT_SECONDS: u32 = 50;

impl ToolRunner {
    pub(super) async fn navigate(&mut self, url: &str) -> Result<String, Status> {
        let session_id = self.page.session_id.clone();
        if self.page.list_pages().await?.is_empty() {
            let blank = v1::OpenPageRequest {
                session_id: session_id.clone(),
                ..Default::default()
            };
            self.page.page_id = self.page.client.pages().open_page(blank).await?.into_inner().id;
        }
        let mut actions = self.page.client.actions();
        let mark = v1::MarkRequest {
            session_id: session_id.clone(),
            page_id: self.page.page_id.clone(),
        };
        let since = actions.mark(mark).await?.into_inner();
        let mut page = self
            .page
            .navigate(Destination::parse(url), WaitUntil::Load, CALL_TIMEOUT)
            .await?;
        let request = v1::WhatHappenedRequest {
            session_id,
            page_id: self.page.page_id.clone(),
            since: Some(since),
            until: None,
            stop: true,
        };
        let mut happened = actions.what_happened(request).await?.into_inner();
        let mut texts = describe::effect_texts(&mut happened);
        texts.extend([&mut page.url, &mut page.title]);
        self.hide(texts).await?;
        Ok(format!(
            "{}\n{}",
            describe::url_and_title(&page),
            describe::effects(&happened)
        ))
    }

    pub(super) async fn observe(&mut self, form: Form, from_line: u32) -> Result<String, Status> {
        let mut seen = self.page.observe(form, None, BUDGET as u32, from_line).await?;
        let mut texts = Vec::new();
        for frame in &mut seen.frames {
            texts.extend([&mut frame.url, &mut frame.title, &mut frame.error, &mut frame.content]);
        }
        self.hide(texts).await?;
        let mut answer = String::new();
        for frame in &seen.frames {
            answer += &format!("# {} {} {}\n{}", frame.url, frame.title, frame.error, frame.content);
        }
        if seen.next_line > 0 {
            answer += &format!("[Go on with from_line {}.]", seen.next_line);
        }
        Ok(answer)
    }

    pub(super) async fn click(&mut self, target: &str) -> Result<String, Status> {
        self.act(page_client::click(locator::parse(target, true)?)).await
    }

    pub(super) async fn fill(&mut self, target: &str, text: &str) -> Result<String, Status> {
        // A password must not end up in whichever frame happens to have such a field.
        let target = locator::parse(target, false)?;
        let node = self.inspect(target.clone(), false).await.unwrap_or_default().node;
        if node.is_some_and(|node| node.local_name == "select") {
            let select = Select {
                labels: vec![text.to_owned()],
                ..Default::default()
            };
            return self.act(action(Some(target), Kind::Select(select))).await;
        }
        self.enter(text, page_client::fill(target, text)).await
    }

    pub(super) async fn type_text(&mut self, text: &str) -> Result<String, Status> {
        let entered = text.trim_end_matches(['\n', '\t']);
        self.enter(entered, action(None, Kind::Type(text.to_owned()))).await
    }

    pub(super) async fn scroll(&mut self, down: f64, target: Option<String>) -> Result<String, Status> {
        let target = target.map(|target| locator::parse(&target, true)).transpose()?;
        self.act(action(target, Kind::Scroll(Point { x: 0.0, y: down }))).await
    }

    pub(super) async fn wait(&self, target: &str, seconds: Option<u32>) -> Result<String, Status> {
        let condition = page_client::visible(locator::parse(target, true)?);
        let seconds = seconds.unwrap_or(DEFAULT_WAIT_SECONDS).min(LONGEST_WAIT_SECONDS);
        let met = self
            .page
            .wait_for(vec![condition], Duration::from_secs(seconds.into()))
            .await?;
        Ok(format!("It is there: node={}", met.node_id))
    }

    pub(super) async fn evaluate(&mut self, expression: &str) -> Result<String, Status> {
        // The script may remove from the page the very value that it returns.
        self.catch_up().await?;
        let result = proto::json::to_string(&self.page.evaluate(expression, false, CALL_TIMEOUT).await?);
        self.hide_body(Format::Json, Side::Response, result.as_bytes()).await
    }

    pub(super) async fn tabs(&mut self, switch_to: Option<String>, close: Option<String>) -> Result<String, Status> {
        let mut service = self.page.client.pages();
        if let Some(page_id) = switch_to {
            let request = v1::FocusPageRequest {
                session_id: self.page.session_id.clone(),
                page_id: page_id.clone(),
            };
            service.focus_page(request).await?;
            self.page.page_id = page_id;
        }
        if let Some(page_id) = close {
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
            answer += &format!("{}{in_use} {}\n", page.id, describe::url_and_title(page));
        }
        Ok(answer)
    }

    pub(super) async fn expand_dom(&mut self, target: &str, offset: u64) -> Result<String, Status> {
        let html = self.inspect(locator::parse(target, true)?, true).await?.outer_html;
        let html = self.hide_body(Format::Markup, Side::Response, html.as_bytes()).await?;
        Ok(part(&html, offset, u64::MAX))
    }

    async fn inspect(&self, target: v1::Locator, with_html: bool) -> Result<v1::Inspection, Status> {
        match self.page.find(target, "").await?.first() {
            Some(found) => self.page.inspect(By::NodeId(found.node_id), with_html).await,
            None => Err(Reason::NotReady.with("the target is absent")),
        }
    }

    pub(super) async fn act(&mut self, action: v1::Action) -> Result<String, Status> {
        let happened = self.page.act(vec![action], ACTION_TIMEOUT, true).await?;
        self.report(happened).await
    }

    async fn report(&mut self, mut happened: v1::Happenings) -> Result<String, Status> {
        self.hide(describe::effect_texts(&mut happened)).await?;
        Ok(describe::effects(&happened))
    }

    /// Text is a secret if entering it changes a password field, or takes one away.
    async fn enter(&mut self, entered: &str, action: v1::Action) -> Result<String, Status> {
        if self.privacy.is_none() {
            return self.act(action).await;
        }
        let before = self.password_fields().await;
        let happened = self.page.act(vec![action], ACTION_TIMEOUT, true).await;
        let after = self.password_fields().await;
        let has_changed = before.iter().any(|field| !after.contains(field));
        let length = entered.encode_utf16().count();
        let has_its_length = after.iter().any(|field| field.length as usize == length);
        if let Some(privacy) = &mut self.privacy
            && (has_changed || has_its_length)
        {
            privacy.redactor.learn_secret(entered);
        }
        self.report(happened?).await
    }

    async fn password_fields(&self) -> Vec<PasswordField> {
        // The fields are listed whatever the budget, so we ask for the least content.
        let seen = self
            .page
            .observe(Form::Interactive, None, 1, 0)
            .await
            .unwrap_or_default();
        seen.frames
            .into_iter()
            .flat_map(|frame| frame.password_fields)
            .collect()
    }
}
