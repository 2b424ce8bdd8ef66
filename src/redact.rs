//! Removing cookies and credentials from what is exported. `docs/har.md` lists what goes and what stays.
//!
//! Values are found by their names and replaced in place; every other byte stays as it was.

mod json;
mod multipart;
mod names;
#[cfg(test)]
mod tests;
mod urls;

pub use self::names::is_credential_header;
use crate::model::{Exchange, Header, Side};

/// What stands in place of a value.
pub const MARK: &str = "REDACTED";
/// A body is inspected in memory, so a larger one is left out.
pub const INSPECTION_LIMIT: u64 = 16 << 20;
/// How often URLs and JSON may wrap each other before the rest is replaced unread.
const NESTING_LIMIT: u8 = 8;

/// Redacts all but the bodies, which are not part of an `Exchange`: see [`Format`].
pub fn exchange(exchange: &mut Exchange) {
    for side in Side::BOTH {
        exchange.headers_mut(side).into_iter().flat_map(|headers| &mut headers.entries).for_each(header);
    }
    if let Some(request) = &mut exchange.request {
        request.url = url(&request.url);
    }
    if let Some(initiator) = &mut exchange.initiator {
        initiator.url = url(&initiator.url);
        initiator.stack.iter_mut().for_each(|frame| frame.url = url(&frame.url));
    }
    exchange.error = urls_in(&exchange.error);
}

/// Redacts an absolute or relative URL.
pub fn url(url: &str) -> String {
    String::from_utf8_lossy(&urls::url(url.as_bytes(), 0)).into_owned()
}

/// Redacts each URL in a text.
pub fn urls_in(text: &str) -> String {
    String::from_utf8_lossy(&urls::within(text.as_bytes(), 0)).into_owned()
}

/// A kind of body or message that has named fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Form,
    Multipart,
    /// Also JSON that is cut short, or lies within other text as in an event stream.
    Json,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    Clean,
    Redacted(Vec<u8>),
    /// Over [`INSPECTION_LIMIT`]: it must be left out.
    TooLarge,
}

impl Format {
    /// Goes also by the body's first bytes, since pages often send JSON as `text/plain`.
    pub fn of_body(content_type: &str, start: &[u8]) -> Option<Self> {
        let media_type = content_type.split(';').next().unwrap_or("").trim().to_ascii_lowercase();
        match media_type.as_str() {
            "application/x-www-form-urlencoded" => Some(Self::Form),
            "text/event-stream" => Some(Self::Json),
            other if other.starts_with("multipart/") => Some(Self::Multipart),
            other => (other.contains("json") || json::starts(start)).then_some(Self::Json),
        }
    }

    /// Inspects a body of `size` bytes. `load` is called only if that is within the limit.
    pub fn inspect<B: AsRef<[u8]>, E>(self, size: u64, load: impl FnOnce() -> Result<B, E>) -> Result<Outcome, E> {
        if size > INSPECTION_LIMIT {
            return Ok(Outcome::TooLarge);
        }
        let body = load()?;
        let body = body.as_ref();
        let redacted = match self {
            // jQuery and curl label whatever they are given as a form.
            Self::Form if json::starts(body) => urls::parameters(&json::redact(body, 0), b"&", 0),
            Self::Form => urls::parameters(body, b"&", 0),
            Self::Multipart => multipart::redact(body),
            Self::Json => json::redact(body, 0),
        };
        Ok(if redacted == body { Outcome::Clean } else { Outcome::Redacted(redacted) })
    }
}

fn header(header: &mut Header) {
    let value = header.value.as_str();
    header.value = if header.is("cookie") {
        value.split(';').map(cookie).collect::<Vec<_>>().join("; ")
    } else if header.is("set-cookie") {
        let (pair, attributes) = value.split_at(value.find(';').unwrap_or(value.len()));
        cookie(pair) + attributes
    } else if names::is_credential_header(&header.name) {
        match value.split_once(' ') {
            Some((scheme @ ("Basic" | "Bearer" | "Digest" | "Negotiate" | "NTLM"), _)) => format!("{scheme} {MARK}"),
            _ => MARK.to_owned(),
        }
    } else {
        String::from_utf8_lossy(&nested(value.as_bytes(), 0)).into_owned()
    };
}

fn cookie(pair: &str) -> String {
    pair.split_once('=').map_or(MARK.to_owned(), |(name, _)| format!("{}={MARK}", name.trim_start()))
}

/// Redacts a value whose own name is harmless, but which may hold JSON or URLs.
fn nested(value: &[u8], depth: u8) -> Vec<u8> {
    match depth {
        NESTING_LIMIT.. => MARK.into(),
        _ if json::starts(value) => json::redact(value, depth + 1),
        _ => urls::within(value, depth + 1),
    }
}
