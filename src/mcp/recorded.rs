//! The tools that read what a session recorded: the model's own session, or a stored one.

use proto::model::event::Kind;
use proto::model::{Body, Exchange, Message, Side, body, message, notice};
use proto::{Reason, v1};
use tonic::Status;
use traffic::redact::{self, Format, INSPECTION_LIMIT};

use super::log::LogReader;
use super::privacy::side_and_payload;
use super::tools::ReadBody;
use super::{BUDGET, ToolRunner, excerpt};
use crate::report;

const PAGE_SIZE: u32 = 40;
/// A page of messages of this many characters fits into an answer.
const LONGEST_MESSAGE: usize = 300;
const LONGEST_CONSOLE_TEXT: usize = 2000;
const LONGEST_LABEL: usize = 200;

/// The body of an exchange, or what a message carried.
struct Payload {
    bytes: Vec<u8>,
    format: Format,
    side: Side,
    /// Says whether the bytes are all of it. A small message has none.
    body: Option<Body>,
}

impl ToolRunner {
    pub(super) async fn list_sessions(&mut self, page_token: Option<String>) -> Result<String, Status> {
        self.check_other_sessions()?;
        let request = v1::ListSessionsRequest {
            page_size: PAGE_SIZE,
            page_token: page_token.unwrap_or_default(),
            newest_first: true,
        };
        let mut listed = self.page.client.sessions().list_sessions(request).await?.into_inner();
        self.hide_known(listed.sessions.iter_mut().map(|session| &mut session.label).collect());
        let mut lines = Vec::new();
        for session in &listed.sessions {
            let state = if session.id == self.page.session_id {
                "your own".to_owned()
            } else {
                session.state().as_str_name().to_lowercase()
            };
            let mut started = session.start_time.unwrap_or_default();
            started.nanos = 0;
            let label = report::quoted(&report::shortened(&session.label, LONGEST_LABEL));
            let exchanges = session.totals.as_ref().map_or(0, |totals| totals.exchanges);
            lines.push(format!(
                "{} {started} {label} ({state}, {exchanges} exchanges)",
                session.id
            ));
        }
        Ok(as_page(lines, &listed.next_page_token))
    }

    pub(super) async fn list_exchanges(
        &mut self,
        session: Option<String>,
        filter: Option<String>,
        page_token: Option<String>,
    ) -> Result<String, Status> {
        let session_id = self.session_id(session).await?;
        let request = v1::ListExchangesRequest {
            session_id: session_id.clone(),
            filter: filter.unwrap_or_default(),
            page_token: page_token.unwrap_or_default(),
            page_size: PAGE_SIZE,
            newest_first: true,
            brief: true,
        };
        let mut listed = self.page.client.exchanges().list_exchanges(request).await?.into_inner();
        self.catch_up_with(&session_id).await?;
        self.hide_known(listed.exchanges.iter_mut().flat_map(report::exchange_texts).collect());
        let lines = listed.exchanges.iter().map(report::exchange).collect();
        Ok(as_page(lines, &listed.next_page_token))
    }

    pub(super) async fn show_exchange(&mut self, session: Option<String>, id: u64) -> Result<String, Status> {
        let session_id = self.session_id(session).await?;
        let mut exchange = self.exchange(&session_id, id).await?;
        self.catch_up_with(&session_id).await?;
        if let Some(privacy) = &self.privacy {
            privacy.redactor.hide_exchange(&mut exchange);
        }
        Ok(proto::json::to_string(&exchange))
    }

    /// A range can only be redacted as part of the whole, so offsets count in the redacted text.
    pub(super) async fn read_body(&mut self, asked: ReadBody) -> Result<String, Status> {
        let request = v1::ReadBodyRequest {
            session_id: self.session_id(asked.session).await?,
            exchange_id: asked.id,
            request: asked.request == Some(true),
            message_sequence: asked.message.unwrap_or(0),
            ..Default::default()
        };
        let payload = match request.message_sequence {
            0 => self.payload_of_exchange(&request).await?,
            _ => self.payload_of_message(&request).await?,
        };
        self.catch_up_with(&request.session_id).await?;
        let text = self.hide_body(payload.format, payload.side, &payload.bytes);
        let content = excerpt::part(&text, asked.offset.unwrap_or(0), asked.length.unwrap_or(u64::MAX));
        match payload.body {
            Some(body) if !matches!(body.state(), body::State::Complete | body::State::Unspecified) => {
                let state = body.state().as_str_name().to_lowercase();
                Ok(format!("[The body is {state}: {}]\n{content}", body.reason))
            }
            _ => Ok(content),
        }
    }

    async fn payload_of_exchange(&self, request: &v1::ReadBodyRequest) -> Result<Payload, Status> {
        let exchange = self.exchange(&request.session_id, request.exchange_id).await?;
        let side = if request.request { Side::Request } else { Side::Response };
        let bytes = self.read_stored(request, exchange.body_size(side)).await?;
        Ok(Payload {
            format: Format::of_body(redact::content_type(&exchange, side), &bytes),
            body: exchange.body(side).cloned(),
            side,
            bytes,
        })
    }

    async fn payload_of_message(&self, request: &v1::ReadBodyRequest) -> Result<Payload, Status> {
        let mut log = LogReader::open(&self.page.client, &request.session_id, request.message_sequence - 1).await?;
        let message = match log.next().await?.and_then(|event| event.kind) {
            Some(Kind::Message(message)) if message.exchange_id == request.exchange_id => message,
            _ => return Err(Reason::NoExchange.with("the exchange has no such message")),
        };
        let (side, inline) = side_and_payload(&message);
        let bytes = match &message.body {
            Some(body) => self.read_stored(request, body.size).await?,
            None => inline.to_vec(),
        };
        Ok(Payload {
            format: Format::of_message(&message),
            body: message.body,
            side,
            bytes,
        })
    }

    async fn read_stored(&self, request: &v1::ReadBodyRequest, size: u64) -> Result<Vec<u8>, Status> {
        if size > INSPECTION_LIMIT {
            return Err(Reason::OutOfRange.with("the body is over 16 MiB; the user can read it with `wiremirror body`"));
        }
        self.page.client.read_whole(request.clone()).await
    }

    pub(super) async fn list_messages(
        &mut self,
        session: Option<String>,
        exchange_id: u64,
        page_token: Option<String>,
    ) -> Result<String, Status> {
        let session_id = self.session_id(session).await?;
        let request = v1::ListMessagesRequest {
            session_id: session_id.clone(),
            exchange_id,
            page_size: PAGE_SIZE,
            page_token: page_token.unwrap_or_default(),
        };
        let listed = self.page.client.exchanges().list_messages(request).await?.into_inner();
        self.catch_up_with(&session_id).await?;
        let mut lines = Vec::new();
        for event in listed.events {
            if let Some(Kind::Message(message)) = event.kind {
                lines.push(format!("message {}: {}", event.sequence, self.describe(message)));
            }
        }
        Ok(as_page(lines, &listed.next_page_token))
    }

    fn describe(&mut self, mut message: Message) -> String {
        self.hide_known(vec![&mut message.event_name]);
        let mut what = match message.kind() {
            message::Kind::Error => "failed".to_owned(),
            message::Kind::Close => "closed".to_owned(),
            _ if message.sent => "sent".to_owned(),
            _ => "received".to_owned(),
        };
        if !message.event_name.is_empty() {
            what += &format!(" event {}", report::quoted(&message.event_name));
        }
        let (side, payload) = side_and_payload(&message);
        if let Some(body) = &message.body {
            return format!("{what} {} bytes, which read_body gives", body.size);
        }
        if message.kind() == message::Kind::Binary {
            return format!("{what} {} binary bytes", payload.len());
        }
        let text = self.hide_body(Format::of_message(&message), side, payload);
        format!("{what} {}", report::quoted(&report::shortened(&text, LONGEST_MESSAGE)))
    }

    pub(super) async fn console(
        &mut self,
        session: Option<String>,
        only_errors: bool,
        after: Option<u64>,
    ) -> Result<String, Status> {
        let session_id = self.session_id(session).await?;
        let mut last_read = after.unwrap_or(0);
        // The reader's end is fixed first, so that every secret up to there is known.
        let mut log = LogReader::open(&self.page.client, &session_id, last_read).await?;
        self.catch_up_with(&session_id).await?;
        let mut answer = String::new();
        while let Some(event) = log.next().await? {
            if answer.len() > BUDGET {
                return Ok(format!("{answer}[Go on with after {last_read}.]"));
            }
            last_read = event.sequence;
            let Some(Kind::Notice(mut notice)) = event.kind else {
                continue;
            };
            let level = match notice.kind() {
                notice::Kind::Error => "uncaught",
                notice::Kind::Console if notice.level == "error" || !only_errors => &notice.level,
                _ => continue,
            };
            self.hide_known(vec![&mut notice.text]);
            let text = report::quoted(&report::shortened(&notice.text, LONGEST_CONSOLE_TEXT));
            answer += &format!("{level}: {text}\n");
        }
        Ok(format!("{answer}[No more. Later ones come after {last_read}.]"))
    }

    /// The id of the session that the model has named, or of its own.
    async fn session_id(&self, named: Option<String>) -> Result<String, Status> {
        let session_id = named.unwrap_or_default();
        if session_id.is_empty() || session_id == self.page.session_id {
            return Ok(self.page.session_id.clone());
        }
        self.check_other_sessions()?;
        let request = v1::GetSessionRequest { session_id };
        Ok(self.page.client.sessions().get_session(request).await?.into_inner().id)
    }

    fn check_other_sessions(&self) -> Result<(), Status> {
        if !self.reads_other_sessions {
            return Err(Reason::Forbidden.with("the user has started this server with --no-sessions"));
        }
        Ok(())
    }

    async fn exchange(&self, session_id: &str, exchange_id: u64) -> Result<Exchange, Status> {
        let request = v1::GetExchangeRequest {
            session_id: session_id.to_owned(),
            exchange_id,
        };
        Ok(self.page.client.exchanges().get_exchange(request).await?.into_inner())
    }
}

fn as_page(mut lines: Vec<String>, next_page_token: &str) -> String {
    lines.push(match next_page_token {
        "" => "[No more.]".to_owned(),
        token => format!("[Go on with page_token {token}]"),
    });
    lines.join("\n")
}
