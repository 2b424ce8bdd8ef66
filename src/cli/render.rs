//! Exchanges and sessions as text for a terminal.

use std::borrow::Cow;
use std::io::{self, Write};

use proto::model::{Body, Exchange, Message, Miss, Side, Source, Totals, body, headers, message};
use proto::v1;

use crate::report::shortened;

/// A `data:` URL can be megabytes long.
const LONGEST_URL: usize = 300;
pub(super) const LONGEST_MISSED_URL: usize = 200;

/// Whether a terminal would act on the character rather than show it.
fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, is_special: fn(char) -> bool, escape: fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(is_special) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_special(c) { escape(c) } else { c.into() })
        .collect()
}

/// Escapes control characters, so that the terminal shows captured text and does not act on it.
pub(super) fn escape_for_terminal(text: &str) -> Cow<'_, str> {
    escaped(text, is_terminal_control, |c| c.escape_default().collect())
}

/// JSON escapes only the first 32 control characters by itself.
pub(super) fn escape_json_for_terminal(json: String) -> String {
    if json.is_ascii() {
        return json;
    }
    escaped(&json, is_terminal_control, |c| format!("\\u{:04x}", u32::from(c))).into_owned()
}

/// Says in short lines why a replay had no answer.
pub(super) fn miss_lines(miss: &Miss) -> Vec<String> {
    let mut lines = vec![miss.reason.clone()];
    if miss.passed {
        lines.push("passed to the network".into());
    }
    if miss.nearest_exchange_id != 0 {
        let request = shortened(&miss.nearest_request, LONGEST_MISSED_URL);
        lines.push(format!(
            "nearest is exchange {} of the recording, {request}",
            miss.nearest_exchange_id
        ));
    }
    lines.extend(miss.differences.iter().cloned());
    lines
}

pub(super) fn json(message: &impl prost::Name) -> String {
    escape_json_for_terminal(proto::json::to_string(message))
}

/// Makes a body that comes in chunks safe for a terminal, and keeps its lines.
#[derive(Default)]
pub(super) struct TerminalText {
    /// The start of a character that the next chunk ends.
    unfinished: Vec<u8>,
}

impl TerminalText {
    pub(super) fn push(&mut self, chunk: &[u8]) -> String {
        let bytes = [&std::mem::take(&mut self.unfinished), chunk].concat();
        let held = bytes.utf8_chunks().last().map_or(0, |last| last.invalid().len());
        self.unfinished = bytes[bytes.len() - held..].to_vec();
        let text = String::from_utf8_lossy(&bytes[..bytes.len() - held]).replace("\r\n", "\n");
        escaped(
            &text,
            |c| is_terminal_control(c) && c != '\n' && c != '\t',
            |c| c.escape_default().collect(),
        )
        .into_owned()
    }
}

pub(super) fn session(session: &v1::Session) -> String {
    let state = words(session.state().as_str_name());
    let outcome = match session.state() {
        v1::session::State::Failed | v1::session::State::Unreadable => format!("  [{}]", session.end_reason),
        _ => String::new(),
    };
    let started = session.start_time.map(time).unwrap_or_default();
    let totals = session.totals.as_ref().map(summary).unwrap_or_default();
    escape_for_terminal(&format!(
        "{}  {started}  {state:<9}  {}  {totals}{outcome}",
        session.id,
        shortened(&session.label, 80)
    ))
    .into_owned()
}

pub(super) fn size(bytes: u64) -> String {
    match bytes {
        0..1024 => format!("{bytes} B"),
        _ => {
            let power = bytes.ilog(1024).min(4);
            format!(
                "{:.1} {}iB",
                bytes as f64 / 1024f64.powi(power as i32),
                ["K", "M", "G", "T"][power as usize - 1]
            )
        }
    }
}

pub(super) fn count(n: u64, one: &str, many: &str) -> String {
    format!("{n} {}", if n == 1 { one } else { many })
}

pub(super) fn time(time: impl TryInto<std::time::SystemTime>) -> String {
    let time = time
        .try_into()
        .ok()
        .and_then(|time| jiff::Timestamp::try_from(time).ok())
        .unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%F %T")
        .to_string()
}

fn words(constant: &str) -> String {
    constant.trim_start_matches("SOURCE_").to_lowercase().replace('_', " ")
}

pub(super) fn line(exchange: &Exchange) -> String {
    let status = match exchange.status() {
        0 if exchange.in_flight => "...".into(),
        0 => "---".into(),
        status => status.to_string(),
    };
    let mut line = format!(
        "{:>5} {status} {:<7} {:<10} {:>9} {:>6.0} ms  {}",
        exchange.id,
        exchange.method(),
        exchange.resource_type,
        size(exchange.body_size(Side::Response)),
        exchange.duration_ms(),
        shortened(exchange.url(), LONGEST_URL),
    );
    let mut note = |note: &str| line.extend(["  [", note, "]"]);
    if !matches!(exchange.source(), Source::Unspecified | Source::Network | Source::Rule) {
        note(&words(exchange.source().as_str_name()));
    }
    if !exchange.rules.is_empty() {
        note(&format!("rule {}", exchange.rules.join(", ")));
    }
    if !exchange.error.is_empty() {
        note(&exchange.error);
    }
    if let Some(miss) = &exchange.miss {
        note(&format!("miss: {}", miss_lines(miss).join("; ")));
    }
    for (side, name) in [(Side::Request, "request body"), (Side::Response, "body")] {
        if let Some(body) = exchange.incomplete_body(side) {
            note(&format!("{name} {}", words(body.state().as_str_name())));
        }
    }
    if exchange.lacks_wire_headers() {
        note("provisional headers");
    }
    escape_for_terminal(&line).into_owned()
}

pub(super) fn notice(notice: &proto::model::Notice) -> String {
    let words = [&notice.level, &notice.text, &notice.url]
        .map(String::as_str)
        .into_iter()
        .filter(|part| !part.is_empty());
    format!(
        "{}: {}",
        notice.kind().as_str_name().to_lowercase(),
        escape_for_terminal(&words.collect::<Vec<_>>().join(" "))
    )
}

pub(super) fn summary(totals: &Totals) -> String {
    let mut summary = format!(
        "{}, {} of bodies",
        count(totals.exchanges, "exchange", "exchanges"),
        size(totals.body_bytes)
    );
    for (n, one, many) in [
        (totals.messages, "message", "messages"),
        (totals.failed, "failed", "failed"),
        (totals.misses, "miss", "misses"),
    ] {
        if n > 0 {
            summary += &format!(", {}", count(n, one, many));
        }
    }
    let gaps = [
        (totals.incomplete_bodies, "incomplete body", "incomplete bodies"),
        (
            totals.provisional_headers,
            "with provisional headers",
            "with provisional headers",
        ),
        (totals.losses, "loss", "losses"),
    ];
    let gaps: Vec<_> = gaps
        .into_iter()
        .filter(|(n, ..)| *n > 0)
        .map(|(n, one, many)| count(n, one, many))
        .collect();
    format!(
        "{summary}; {}",
        if gaps.is_empty() {
            "nothing incomplete".into()
        } else {
            gaps.join(", ")
        }
    )
}

pub(super) fn body(body: &Body) -> String {
    match body.state() {
        body::State::Complete => size(body.size),
        body::State::Growing => format!("{} so far", size(body.size)),
        state => format!("{}, {}: {}", size(body.size), words(state.as_str_name()), body.reason),
    }
}

pub(super) fn details(exchange: &Exchange, out: &mut dyn Write) -> io::Result<()> {
    let mut field = |name: &str, value: &str| {
        if value.is_empty() {
            Ok(())
        } else {
            writeln!(out, "{name:<13}{}", escape_for_terminal(value))
        }
    };
    let hop = |id: u64| if id == 0 { String::new() } else { id.to_string() };
    let requester = exchange.requester.clone().unwrap_or_default();
    let initiator = exchange.initiator.clone().unwrap_or_default();
    let connection = exchange.connection.clone().unwrap_or_default();
    let place = initiator
        .stack
        .first()
        .map_or((&initiator.url, initiator.line), |frame| (&frame.url, frame.line));
    field(
        "Exchange",
        &format!("{} {} {}", exchange.id, exchange.method(), exchange.url()),
    )?;
    field(
        "Status",
        &exchange
            .response
            .as_ref()
            .map_or("none".into(), |r| format!("{} {}", r.status, r.status_text)),
    )?;
    field("Error", &exchange.error)?;
    field("Type", &exchange.resource_type)?;
    field(
        "Answered by",
        &exchange
            .response
            .as_ref()
            .map(|_| words(exchange.source().as_str_name()))
            .unwrap_or_default(),
    )?;
    field("Rules", &exchange.rules.join(", "))?;
    for line in exchange.miss.iter().flat_map(miss_lines) {
        field("Miss", &line)?;
    }
    field("Previous hop", &hop(exchange.previous_hop))?;
    field("Next hop", &hop(exchange.next_hop))?;
    field("Started", &exchange.start_time.map(time).unwrap_or_default())?;
    if let Some(t) = exchange.timings {
        let phases = [
            ("blocked", Some(t.blocked_ms)),
            ("dns", t.dns_ms),
            ("connect", t.connect_ms),
            ("tls", t.tls_ms),
        ];
        let phases = phases.into_iter().chain([
            ("send", Some(t.send_ms)),
            ("wait", Some(t.wait_ms)),
            ("receive", Some(t.receive_ms)),
        ]);
        let phases: Vec<_> = phases
            .filter_map(|(name, ms)| Some(format!("{name} {:.1}", ms?)))
            .collect();
        field(
            "Duration",
            &format!("{:.1} ms ({})", exchange.duration_ms(), phases.join(", ")),
        )?;
    }
    if !connection.remote_ip.is_empty() {
        field(
            "Connection",
            &format!(
                "{} to {} port {}",
                connection.protocol, connection.remote_ip, connection.remote_port
            ),
        )?;
    }
    if let Some(tls) = connection.tls {
        field(
            "TLS",
            &format!(
                "{}, {}, certificate for {} from {}",
                tls.protocol, tls.cipher, tls.subject, tls.issuer
            ),
        )?;
    }
    field("Page", &requester.page_id)?;
    field("Frame", &requester.frame_id)?;
    field(
        "Worker",
        format!("{} {}", requester.worker_type, requester.worker_id).trim(),
    )?;
    field(
        "Initiator",
        &if place.0.is_empty() {
            initiator.r#type.clone()
        } else {
            format!("{} {}:{}", initiator.r#type, place.0, place.1)
        },
    )?;
    for (side, name) in [(Side::Request, "Request"), (Side::Response, "Response")] {
        let Some(headers) = exchange.headers(side) else {
            continue;
        };
        match headers.state() {
            headers::State::Provisional => writeln!(
                out,
                "\n{name} headers (provisional: {})",
                escape_for_terminal(&headers.reason)
            )?,
            _ => writeln!(out, "\n{name} headers")?,
        }
        for header in &headers.entries {
            writeln!(
                out,
                "  {}: {}",
                escape_for_terminal(&header.name),
                escape_for_terminal(&header.value)
            )?;
        }
        if let Some(described) = exchange.body(side) {
            writeln!(out, "{name} body: {}", escape_for_terminal(&body(described)))?;
        }
    }
    Ok(())
}

pub(super) fn message(message: &Message) -> String {
    let payload = match (&message.body, message.kind()) {
        (Some(described), _) => format!("({})", body(described)),
        (None, message::Kind::Binary) => format!("({})", size(message.binary.len() as u64)),
        (None, _) => shortened(&message.text, 200).into_owned(),
    };
    let kind = if message.event_name.is_empty() {
        words(message.kind().as_str_name())
    } else {
        message.event_name.clone()
    };
    escape_for_terminal(format!("{} {kind} {payload}", if message.sent { "→" } else { "←" }).trim_end()).into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(super::escape_for_terminal("é\x1b[2J\n\u{9b}"), r"é\u{1b}[2J\n\u{9b}");
    }
}
