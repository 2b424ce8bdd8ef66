//! Keeping the session's secrets out of answers. Hide a text before cutting it, which could leave half of a secret.

use std::collections::HashMap;
use std::time::Duration;

use prost_types::value::Kind as ValueKind;
use proto::model::event::Kind;
use proto::model::{Exchange, Message, Side};
use proto::v1;
use tonic::Status;
use traffic::redact::{self, Format, INSPECTION_LIMIT, Redactor};

use super::ToolRunner;
use super::log::LogReader;

/// A larger script is a library, which is not worth reading at every page load. `read_body` still reads it.
const LARGEST_SCRIPT: u64 = 256 << 10;
/// A page that is busy or shows a dialog must not hold up an answer that does not need it.
const PAGE_TIMEOUT: Duration = Duration::from_secs(1);

/// Lists the named values that a page holds and that need not have crossed the wire.
const NAMED_VALUES: &str = "(() => {
    const storages = ['localStorage', 'sessionStorage'];
    const pairs = storages.flatMap((name) => { try { return Object.entries(self[name]) } catch { return [] } });
    for (const meta of document.querySelectorAll('meta[name]')) pairs.push([meta.name, meta.content]);
    const fields = 'input:is(:read-write, [readonly], [type=hidden], [type=text], [type=password], :not([type])), textarea';
    const roots = [document];
    for (const root of roots) {
        for (const { shadowRoot } of root.querySelectorAll('*')) {
            if (shadowRoot instanceof ShadowRoot) roots.push(shadowRoot);
        }
        for (const field of root.querySelectorAll(fields)) {
            pairs.push([field.type === 'password' ? 'password' : field.name || field.id, field.value]);
        }
    }
    return pairs.map((pair) => pair.map((text) => text.toWellFormed()));
})()";

#[derive(Default)]
pub(super) struct Privacy {
    pub redactor: Redactor,
    /// The last event that the redactor has learned from, by the session's id.
    last_read: HashMap<String, u64>,
}

impl ToolRunner {
    /// Hides the secrets in texts that have just come from the page.
    pub(super) async fn hide(&mut self, texts: Vec<&mut String>) -> Result<(), Status> {
        self.catch_up().await?;
        self.hide_known(texts);
        Ok(())
    }

    /// The caller has caught up. This learns from all of the texts first, since one may give away another.
    pub(super) fn hide_known(&mut self, texts: Vec<&mut String>) {
        let Some(Privacy { redactor, .. }) = &mut self.privacy else {
            return;
        };
        for text in &texts {
            redactor.learn_text(text);
        }
        for text in texts {
            *text = redactor.hide_text(text);
        }
    }

    /// The caller has caught up.
    pub(super) fn hide_body(&mut self, format: Format, side: Side, body: &[u8]) -> String {
        let Some(Privacy { redactor, .. }) = &mut self.privacy else {
            return String::from_utf8_lossy(body).into();
        };
        redactor.learn_body(format, side, body);
        String::from_utf8_lossy(&redactor.hide_body(format, body)).into()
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
        self.catch_up_with(&self.page.session_id.clone()).await
    }

    /// Of another session than the model's own, only the log is read.
    pub(super) async fn catch_up_with(&mut self, session_id: &str) -> Result<(), Status> {
        if self.privacy.is_none() {
            return Ok(());
        }
        let learned = async {
            if session_id == self.page.session_id {
                self.learn_from_browser().await?;
            }
            self.learn_from_log(session_id).await
        };
        // The tool's own work is done, so the error must not be one that invites a retry.
        learned
            .await
            .map_err(|cause| Status::internal(format!("cannot tell what is secret: {}", cause.message())))
    }

    fn redactor(&mut self) -> &mut Redactor {
        &mut self.privacy.get_or_insert_default().redactor
    }

    async fn learn_from_browser(&mut self) -> Result<(), Status> {
        let request = v1::StateRequest {
            session_id: self.page.session_id.clone(),
            cookies_only: true,
            ..Default::default()
        };
        let mut service = self.page.client.state();
        let (state, named_values) = tokio::join!(service.get_state(request), self.named_values());
        for pair in named_values.iter().flat_map(items) {
            if let [name, value] = items(pair) {
                self.redactor().learn_field(text(name), text(value));
            }
        }
        for cookie in state?.into_inner().cookies {
            self.redactor().learn_cookie(cookie.name(), cookie.value());
        }
        Ok(())
    }

    /// Gives a list of pairs for each frame. It gives none under `--no-evaluate`, where no tool can read a page's
    /// storage either.
    async fn named_values(&self) -> Vec<prost_types::Value> {
        let request = v1::EvaluateRequest {
            session_id: self.page.session_id.clone(),
            page_id: self.page.page_id.clone(),
            expression: NAMED_VALUES.into(),
            isolated: true,
            all_frames: true,
            ..Default::default()
        };
        let Ok(Ok(reply)) = tokio::time::timeout(PAGE_TIMEOUT, self.page.client.pages().evaluate(request)).await else {
            return Vec::new();
        };
        let frames = reply.into_inner().frames;
        frames.into_values().filter_map(|frame| frame.value).collect()
    }

    async fn learn_from_log(&mut self, session_id: &str) -> Result<(), Status> {
        let last_read = *self.last_read(session_id);
        let mut log = LogReader::open(&self.page.client, session_id, last_read).await?;
        while let Some(event) = log.next().await? {
            match event.kind {
                Some(Kind::Pending(exchange)) => self.redactor().learn_exchange(&exchange),
                Some(Kind::Completed(exchange) | Kind::Amended(exchange)) => {
                    self.learn_from_exchange(session_id, &exchange).await?
                }
                Some(Kind::Message(message)) => self.learn_from_message(&message),
                Some(Kind::Visit(visit)) => self.redactor().learn_text(&visit.url),
                Some(Kind::Notice(notice)) => self.redactor().learn_text(&notice.text),
                _ => {}
            }
            *self.last_read(session_id) = event.sequence;
        }
        Ok(())
    }

    fn last_read(&mut self, session_id: &str) -> &mut u64 {
        let privacy = self.privacy.get_or_insert_default();
        privacy.last_read.entry(session_id.to_owned()).or_default()
    }

    async fn learn_from_exchange(&mut self, session_id: &str, exchange: &Exchange) -> Result<(), Status> {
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
                    .body(session_id, exchange.id, side, Some(INSPECTION_LIMIT))
                    .await?;
                self.redactor()
                    .learn_body(Format::of_body(content_type, &body), side, &body);
            }
        }
        Ok(())
    }

    fn learn_from_message(&mut self, message: &Message) {
        let (side, payload) = side_and_payload(message);
        self.redactor().learn_body(Format::of_message(message), side, payload);
    }
}

/// The payload is empty if it is so large that it is stored as a body.
pub(super) fn side_and_payload(message: &Message) -> (Side, &[u8]) {
    let side = if message.sent { Side::Request } else { Side::Response };
    if message.text.is_empty() {
        return (side, &message.binary);
    }
    (side, message.text.as_bytes())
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
