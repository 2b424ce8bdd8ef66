//! Keeping the session's secrets out of answers. Hide a text before cutting it, which could leave half of a secret.

use std::time::Duration;

use proto::model::event::Kind;
use proto::model::{Exchange, Message, Side};
use proto::v1::{self, subscribe_response};
use serde_json::{Value, json};
use tonic::Status;
use traffic::redact::{self, Format, INSPECTION_LIMIT, Redactor};

use super::Browser;
use super::page::text;
use crate::by_json::{each_text, items};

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

impl Browser {
    /// Hides the secrets in every text of a reply. Each text is learned from first, since one may give away another.
    pub(super) async fn hide(&mut self, mut reply: Value) -> Result<Value, Status> {
        self.catch_up().await?;
        if let Some(Privacy { redactor, .. }) = &mut self.privacy {
            each_text(&mut reply, &mut |text| redactor.learn_text(text));
            each_text(&mut reply, &mut |text| *text = redactor.hide_text(text));
        }
        Ok(reply)
    }

    pub(super) async fn hide_body(&mut self, format: Format, side: Side, body: &[u8]) -> Result<String, Status> {
        self.catch_up().await?;
        let Some(Privacy { redactor, .. }) = &mut self.privacy else {
            return Ok(String::from_utf8_lossy(body).into());
        };
        redactor.learn_body(format, side, body);
        Ok(String::from_utf8_lossy(&redactor.hide_body(format, body)).into())
    }

    /// Hides with what is known, even if the session has gone.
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
        let state = self
            .session
            .call("State/GetState", json!({ "cookiesOnly": true }))
            .await?;
        for cookie in items(&state["cookies"]) {
            self.redactor()
                .learn_cookie(text(&cookie["name"]), text(&cookie["value"]));
        }
        Ok(())
    }

    /// This fails under `--no-evaluate`, where no tool can read a page's storage either.
    async fn learn_from_page(&mut self) {
        let request = json!({ "expression": NAMED_VALUES, "isolated": true, "allFrames": true });
        let Ok(Ok(reply)) = tokio::time::timeout(PAGE_TIMEOUT, self.in_page("Page/Evaluate", request)).await else {
            return;
        };
        for frame in reply["frames"]
            .as_object()
            .into_iter()
            .flat_map(|frames| frames.values())
        {
            for pair in items(&frame["value"]) {
                self.redactor().learn_field(text(&pair[0]), text(&pair[1]));
            }
        }
    }

    async fn learn_from_log(&mut self) -> Result<(), Status> {
        let session = self.session.call("Session/GetSession", json!({})).await?;
        let last = session["lastSequence"].as_u64().unwrap_or(0);
        let mut last_read = self.privacy.get_or_insert_default().last_read;
        if last_read >= last {
            return Ok(());
        }
        // Every event is asked for, so that the last one is sure to come.
        let request = v1::SubscribeRequest {
            session_id: self.session.id.clone(),
            after_sequence: Some(last_read),
            filter: "is:web,internal".into(),
            include_pending: true,
            include_messages: true,
            include_visits: true,
            ..Default::default()
        };
        let mut events = self.session.client.capture().subscribe(request).await?.into_inner();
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
                    .session
                    .body(exchange.id, side == Side::Request, 0, INSPECTION_LIMIT)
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
