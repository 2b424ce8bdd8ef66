//! Removing cookies and credentials from exports and from MCP's answers. `docs/redaction.md` lists what goes.
//!
//! A credential is *found* by the name of its field or by its shape. A found value is replaced where it stands. If it
//! is distinctive, it also becomes a *secret*, which is replaced wherever else it appears. A [`Redactor`] therefore
//! *learns* from everything first, and *hides* afterwards. Every other byte stays as it was.

mod escapes;
mod json_text;
mod names;
mod scan;
mod secrets;
mod short;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;

use proto::model::{Exchange, Message, Side, message};

pub use self::names::{is_credential, is_credential_header};
use self::scan::{Scan, markup};
pub use self::secrets::Secrets;
pub use self::values::could_be_credential;

/// What stands in place of a value.
pub const MARK: &str = "REDACTED";
/// A body is redacted in memory, so a larger one is never rewritten.
pub const INSPECTION_LIMIT: u64 = 16 << 20;

/// How the fields of a body or a message are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Form,
    Multipart,
    /// Also JSON that is cut short, or lies within other text as in an event stream.
    Json,
    /// HTML or XML.
    Markup,
    /// A script or a stylesheet. Its names say too little to replace a value by, which could break it.
    Code,
    /// Any other text. It may turn out to hold JSON, a form, GraphQL, markup or URLs.
    Text,
    Binary,
}

impl Format {
    /// Goes also by the body's first bytes, since pages often send JSON as `text/plain`.
    pub fn of_body(content_type: &str, start: &[u8]) -> Self {
        let media_type = content_type.split(';').next().unwrap_or("").trim().to_ascii_lowercase();
        let head = &start[..start.len().min(1024)];
        let is_any_of = |parts: &[&str]| parts.iter().any(|part| media_type.contains(part));
        if media_type == "application/x-www-form-urlencoded" {
            Self::Form
        } else if media_type.starts_with("multipart/") {
            Self::Multipart
        } else if is_any_of(&["json", "event-stream"]) || json_text::starts(start) {
            Self::Json
        } else if is_any_of(&["javascript", "ecmascript", "css"]) {
            Self::Code
        } else if is_any_of(&["image/", "audio/", "video/", "font/"]) || head.contains(&0) {
            Self::Binary
        } else if markup::starts(start) || (is_any_of(&["html", "xml"]) && head.contains(&b'<')) {
            Self::Markup
        } else {
            Self::Text
        }
    }

    /// A text message counts as JSON whatever it starts with, since Socket.IO and others put a prefix before theirs.
    pub fn of_message(message: &Message) -> Self {
        let is_binary = message.kind() == message::Kind::Binary && !json_text::starts(&message.binary);
        if is_binary { Self::Binary } else { Self::Json }
    }

    /// Whether a body of this format is all named fields, so that it cannot be shared unread.
    pub(crate) fn is_structured(self) -> bool {
        matches!(self, Self::Form | Self::Multipart | Self::Json)
    }
}

#[derive(Default)]
pub struct Redactor {
    secrets: Secrets,
    /// These are replaced in fewer places, as [`short`] explains.
    short_passwords: Secrets,
}

impl Redactor {
    /// Adds a value that is known to be a secret, however ordinary it looks.
    pub fn learn_secret(&mut self, secret: &str) {
        self.secrets.add(secret.as_bytes());
    }

    pub fn learn_cookie(&mut self, name: &str, value: &str) {
        self.learn(Side::Response, |scan| scan.note_cookie(name, value));
    }

    /// Learns from a named value that a page holds, such as an item of localStorage.
    pub fn learn_field(&mut self, name: &str, value: &str) {
        self.learn(Side::Request, |scan| {
            drop(scan.field(name.as_bytes(), value.as_bytes()))
        });
        self.learn_text(value);
    }

    pub fn learn_text(&mut self, text: &str) {
        self.learn_body(Format::Text, Side::Response, text.as_bytes());
    }

    pub fn learn_body(&mut self, format: Format, side: Side, body: &[u8]) {
        self.learn(side, |scan| {
            scan.body(format, body);
            scan.note_shapes(format, body);
        });
    }

    /// Learns from all but the bodies, which are not part of an `Exchange`.
    pub fn learn_exchange(&mut self, exchange: &Exchange) {
        self.learn_body(Format::Text, Side::Request, exchange.url().as_bytes());
        for side in Side::BOTH {
            self.learn(side, |scan| {
                for header in exchange.header_entries(side) {
                    scan.header(&header.name, &header.value);
                    scan.note_shapes(Format::Text, header.value.as_bytes());
                }
            });
        }
    }

    fn learn(&mut self, side: Side, look: impl FnOnce(&mut Scan)) {
        let mut scan = Scan::new(side);
        look(&mut scan);
        for secret in scan.into_secrets() {
            let secrets = if short::is_short(&secret) {
                &mut self.short_passwords
            } else {
                &mut self.secrets
            };
            secrets.add(&secret);
        }
    }

    fn hide_secrets<'a>(&self, format: Format, text: &'a [u8]) -> Cow<'a, [u8]> {
        let hidden = self.secrets.hide(text);
        match self
            .short_passwords
            .hide_where(&hidden, |range| short::stands_alone(format, &hidden, range))
        {
            Cow::Owned(changed) => changed.into(),
            Cow::Borrowed(_) => hidden,
        }
    }

    pub fn hide_body<'a>(&self, format: Format, body: &'a [u8]) -> Cow<'a, [u8]> {
        // Secrets go first, since replacing a field could cut one in two.
        let hidden = self.hide_secrets(format, body);
        Scan::new(Side::Response)
            .body(format, &hidden)
            .map_or(hidden, Cow::Owned)
    }

    pub fn hide_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.hide_body(Format::Text, text.as_bytes())).into_owned()
    }

    /// Hides in all but the bodies.
    pub fn hide_exchange(&self, exchange: &mut Exchange) {
        let hide = |text: &mut String| *text = self.hide_text(text);
        for side in Side::BOTH {
            for header in exchange
                .headers_mut(side)
                .into_iter()
                .flat_map(|headers| &mut headers.entries)
            {
                // A length may equal a PIN by chance.
                if header.is("content-length") {
                    continue;
                }
                let value = self.hide_secrets(Format::Text, header.value.as_bytes());
                let value = String::from_utf8_lossy(&value).into_owned();
                header.value = Scan::new(side).header(&header.name, &value).unwrap_or(value);
            }
            if let Some(body) = exchange.body_mut(side) {
                hide(&mut body.reason);
            }
        }
        if let Some(request) = &mut exchange.request {
            hide(&mut request.url);
        }
        if let Some(response) = &mut exchange.response {
            hide(&mut response.status_text);
        }
        if let Some(initiator) = &mut exchange.initiator {
            hide(&mut initiator.url);
            initiator.stack.iter_mut().for_each(|frame| hide(&mut frame.url));
        }
        if let Some(miss) = &mut exchange.miss {
            hide(&mut miss.nearest_request);
            miss.differences.iter_mut().for_each(hide);
        }
        exchange.rules.iter_mut().for_each(hide);
        hide(&mut exchange.error);
    }
}

/// The `Content-Type` that a body's [`Format`] goes by.
pub fn content_type(exchange: &Exchange, side: Side) -> &str {
    exchange
        .header(side, "content-type")
        .unwrap_or(if side == Side::Response {
            exchange.mime_type()
        } else {
            ""
        })
}

/// Redacts an absolute or relative URL that belongs to no recording.
pub fn url(url: &str) -> String {
    let mut redactor = Redactor::default();
    redactor.learn_text(url);
    redactor.hide_text(url)
}

/// Redacts each URL in a text of our own, such as a log line, and leaves its other words alone.
pub fn urls_in(text: &str) -> String {
    let redact = |word: &str| {
        if word.contains(['/', '?']) {
            url(word)
        } else {
            word.to_owned()
        }
    };
    text.split_inclusive([' ', '\t', '\n', '"'])
        .map(|piece| {
            let word = piece.trim_end_matches([' ', '\t', '\n', '"']);
            redact(word) + &piece[word.len()..]
        })
        .collect()
}
