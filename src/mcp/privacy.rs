//! Keeping the session's secrets out of answers. Hide a text before cutting it, which could leave half of a secret.

use std::time::Duration;

use prost_types::value::Kind as ValueKind;
use proto::model::event::Kind;
use proto::model::{Exchange, Message, Side};
use proto::v1::{self, subscribe_response};
use tonic::Status;
use traffic::redact::{self, Format, INSPECTION_LIMIT, Redactor};

use super::ToolRunner;

/// A larger script is a library, which is not worth reading at every page load. `read_body` still reads it.
const LARGEST_SCRIPT: u64 = 256 << 10;
/// A page that is busy or shows a dialog must not hold up an answer that does not need it.
const PAGE_TIMEOUT: Duration = Duration::from_secs(1);

/// Lists the named values that a page holds and that need not have crossed the wire.
const NAMED_VALUES: &str = "[
    ...['localStorage', 'sessionStorage'].flatMap((name) => { try { return Object.entries(self[name]) } catch { return [] } }),
    ...[...document.querySelectorAll('meta[name]')].map((meta) => [meta.name, meta.content]),
    ...[...document.querySelectorAll('input:read-write, input[readonly], input[type=hidden]')]
        .map((input) => [input.type === 'password' ? 'password' : input.name || input.id, input.value]),
].map((pair) => pair.map((text) => text.toWellFormed()))";

#[derive(Default)]
pub(super) struct Privacy {
    pub redactor: Redactor,
    /// The last event of the session's log that the redactor has learned from.
    last_read: u64,
}

impl ToolRunner {
    /// Hides the secrets in the texts of one answer. It learns from all of them first, since one may give away another.
    pub(super) async fn hide(&mut self, texts: Vec<&mut String>) -> Result<(), Status> {
        self.catch_up().await?;
        let Some(Privacy { redactor, .. }) = &mut self.privacy else {
            return Ok(());
        };
        for text in &texts {
            redactor.learn_text(text);
        }
        for text in texts {
            *text = redactor.hide_text(text);
        }
        Ok(())
    }

    pub(super) async fn hide_body(&mut self, format: Format, side: Side, body: &[u8]) -> Result<String, Status> {
        self.catch_up().await?;
        let Some(Privacy { redactor, .. }) = &mut self.privacy else {
            return Ok(String::from_utf8_lossy(body).into());
        };
        redactor.learn_body(format, side, body);
        Ok(String::from_utf8_lossy(&redactor.hide_body(format, body)).into())
    }

    /// If the session has gone, this hides the secrets that are known already.
    pub(super) async fn hide_error(&mut self, message: &str) -> String {
        drop(tokio::time::timeout(2 * PAGE_TIMEOUT, self.catch_up()).await);
        let Some(Privacy { redactor, .. }) = &mut self.privacy else {
            return message.to_owned();
        };
        redactor.learn_text(message);
        redactor.hide_text(message)
    }

    /// Learns from the cookies, the page, and the traffic since the last call.
    pub(super) async fn catch_up(&mut self) -> Result<(), Status> {
        if self.privacy.is_none() {
            return Ok(());
        }
        self.learn_from_page().await;
        let learned = async {
            self.learn_from_cookies().await?;
            self.learn_from_log().await
        };
        // The tool's own work is done, so the error must not be one that invites a retry.
        learned
            .await
            .map_err(|cause| Status::internal(format!("cannot tell what is secret: {}", cause.message())))
    }

    fn redactor(&mut self) -> &mut Redactor {
        &mut self.privacy.get_or_insert_default().redactor
    }

    async fn learn_from_cookies(&mut self) -> Result<(), Status> {
        let request = v1::StateRequest {
            session_id: self.page.session_id.clone(),
            cookies_only: true,
            ..Default::default()
        };
        let state = self.page.client.state().get_state(request).await?.into_inner();
        for cookie in state.cookies {
            self.redactor().learn_cookie(cookie.name(), cookie.value());
        }
        Ok(())
    }

    /// This fails under `--no-evaluate`, where no tool can read a page's storage either.
    async fn learn_from_page(&mut self) {
        let request = v1::EvaluateRequest {
            session_id: self.page.session_id.clone(),
            page_id: self.page.page_id.clone(),
            expression: NAMED_VALUES.into(),
            isolated: true,
            all_frames: true,
            ..Default::default()
        };
        let Ok(Ok(reply)) = tokio::time::timeout(PAGE_TIMEOUT, self.page.client.pages().evaluate(request)).await else {
            return;
        };
        for pairs in reply.into_inner().frames.into_values().filter_map(|frame| frame.value) {
            for pair in items(&pairs) {
                if let [name, value] = items(pair) {
                    self.redactor().learn_field(text(name), text(value));
                }
            }
        }
    }

    async fn learn_from_log(&mut self) -> Result<(), Status> {
        let last = self.page.session().await?.last_sequence;
        let mut last_read = self.privacy.get_or_insert_default().last_read;
        if last_read >= last {
            return Ok(());
        }
        // Every event is asked for, so that the last one is sure to come.
        let request = v1::SubscribeRequest {
            session_id: self.page.session_id.clone(),
            after_sequence: Some(last_read),
            filter: "is:web,internal".into(),
            include_pending: true,
            include_messages: true,
            include_visits: true,
            ..Default::default()
        };
        let mut events = self.page.client.capture().subscribe(request).await?.into_inner();
        while last_read < last
            && let Some(reply) = events.message().await?
        {
            let Some(subscribe_response::Kind::Event(event)) = reply.kind else {
                continue;
            };
            match event.kind {
                Some(Kind::Pending(exchange)) => self.redactor().learn_exchange(&exchange),
                Some(Kind::Completed(exchange) | Kind::Amended(exchange)) => {
                    self.learn_from_exchange(&exchange).await?
                }
                Some(Kind::Message(message)) => self.learn_from_message(&message),
                Some(Kind::Visit(visit)) => self.redactor().learn_text(&visit.url),
                Some(Kind::Notice(notice)) => self.redactor().learn_text(&notice.text),
                _ => {}
            }
            last_read = event.sequence;
            self.privacy.get_or_insert_default().last_read = last_read;
        }
        Ok(())
    }

    async fn learn_from_exchange(&mut self, exchange: &Exchange) -> Result<(), Status> {
        self.redactor().learn_exchange(exchange);
        for side in Side::BOTH {
            let content_type = redact::content_type(exchange, side);
            let size = exchange.body_size(side);
            let is_worth_reading = match Format::of_body(content_type, &[]) {
                Format::Binary => false,
                Format::Code => size <= LARGEST_SCRIPT,
                _ => true,
            };
            if size > 0 && is_worth_reading {
                let body = self
                    .page
                    .client
                    .body(&self.page.session_id, exchange.id, side, Some(INSPECTION_LIMIT))
                    .await?;
                self.redactor()
                    .learn_body(Format::of_body(content_type, &body), side, &body);
            }
        }
        Ok(())
    }

    fn learn_from_message(&mut self, message: &Message) {
        let side = if message.sent { Side::Request } else { Side::Response };
        let payload = if message.text.is_empty() {
            &message.binary[..]
        } else {
            message.text.as_bytes()
        };
        self.redactor().learn_body(Format::of_message(message), side, payload);
    }
}

fn items(list: &prost_types::Value) -> &[prost_types::Value] {
    match &list.kind {
        Some(ValueKind::ListValue(list)) => &list.values,
        _ => &[],
    }
}

fn text(value: &prost_types::Value) -> &str {
    match &value.kind {
        Some(ValueKind::StringValue(text)) => text,
        _ => "",
    }
}
