//! The small values of an entry, in HAR's and Chrome's conventions.

use std::io::Write;
use std::net::IpAddr;

use prost_types::Timestamp;
use proto::model::{Connection, Exchange, Initiator, Side, Source, Timings, Tls, body};
use serde::Serialize;

use super::Error;
use super::json::Json;

#[derive(Serialize)]
pub(super) struct Pair<'a> {
    pub name: &'a str,
    pub value: &'a str,
}

pub(super) fn headers(exchange: &Exchange, side: Side) -> Vec<Pair<'_>> {
    exchange
        .header_entries(side)
        .iter()
        .map(|header| Pair {
            name: &header.name,
            value: &header.value,
        })
        .collect()
}

/// The response's media type as the browser understood it, with the charset of the exported bytes.
pub(super) fn mime_type(exchange: &Exchange) -> String {
    let media_type = if exchange.mime_type().is_empty() {
        "x-unknown"
    } else {
        exchange.mime_type()
    };
    let parameters = exchange.header(Side::Response, "content-type").unwrap_or("").split(';');
    let declared = parameters
        .filter_map(|parameter| parameter.split_once('='))
        .find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))
        .map(|(_, charset)| charset.trim().trim_matches('"'));
    let is_transcoded = exchange
        .body(Side::Response)
        .is_some_and(|body| body.state() == body::State::Transcoded);
    match declared {
        Some(_) if is_transcoded && !is_binary(media_type) => format!("{media_type}; charset=utf-8"),
        Some(charset) => format!("{media_type}; charset={charset}"),
        None => media_type.to_owned(),
    }
}

/// The pairs of a query or a form, left percent-encoded as Chrome leaves them.
pub(super) fn parameters(encoded: &str) -> Vec<Pair<'_>> {
    let pairs = encoded.split('&').filter(|pair| !pair.is_empty());
    pairs
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
        .map(|(name, value)| Pair { name, value })
        .collect()
}

/// ISO 8601, kept within the years that it can write with four digits.
pub(super) fn date_time(time: Option<Timestamp>) -> String {
    let Timestamp { seconds, nanos } = time.unwrap_or_default();
    let time = jiff::Timestamp::new(seconds.max(0), nanos.max(0)).unwrap_or(jiff::Timestamp::MAX);
    format!("{time:.3}")
}

/// Milliseconds to the microsecond; -1 for a phase that does not apply.
pub(super) fn phase(ms: Option<f64>) -> f64 {
    ms.filter(|ms| ms.is_finite())
        .map_or(-1.0, |ms| (ms.max(0.0) * 1e3).round() / 1e3)
}

/// A `data:` URL may hold spaces, which validators refuse.
pub(super) fn uri(url: &str) -> String {
    url.replace(' ', "%20")
}

pub(super) fn http_version(exchange: &Exchange) -> &str {
    match exchange
        .connection
        .as_ref()
        .map_or("", |connection| &connection.protocol)
    {
        "http/1.0" => "HTTP/1.0",
        "http/1.1" => "HTTP/1.1",
        "h2" => "http/2.0",
        other => other,
    }
}

pub(super) fn ip_address(connection: &Connection) -> Option<IpAddr> {
    connection.remote_ip.trim_matches(['[', ']']).parse().ok()
}

pub(super) fn cache(source: Source) -> Option<&'static str> {
    match source {
        Source::DiskCache | Source::PrefetchCache => Some("disk"),
        Source::MemoryCache => Some("memory"),
        _ => None,
    }
}

/// Whether a body of this type goes to base64 unread. As text, zero bytes would grow sixfold.
pub(super) fn is_binary(media_type: &str) -> bool {
    match media_type.split_once('/') {
        Some(("image", subtype)) => !subtype.starts_with("svg"),
        Some(("audio" | "video" | "font", _)) => true,
        Some(("application", subtype)) => matches!(subtype, "octet-stream" | "wasm" | "pdf" | "zip" | "gzip"),
        _ => false,
    }
}

pub(super) fn write_timings(json: &mut Json<impl Write>, timings: Timings) -> Result<(), Error> {
    let always = |ms| phase(Some(ms)).max(0.0);
    let phases = [
        ("blocked", always(timings.blocked_ms)),
        ("dns", phase(timings.dns_ms)),
        ("connect", phase(timings.connect_ms)),
        ("send", always(timings.send_ms)),
        ("wait", always(timings.wait_ms)),
        ("receive", always(timings.receive_ms)),
    ];
    json.field("time", always(phases.iter().map(|(_, ms)| ms.max(0.0)).sum()))?;
    json.key("timings")?.object(|json| {
        phases.into_iter().try_for_each(|(name, ms)| json.field(name, ms))?;
        // Part of `connect`, so not of the sum.
        json.field("ssl", phase(timings.tls_ms))
    })
}

/// Chrome counts lines and columns from 0.
pub(super) fn write_initiator(json: &mut Json<impl Write>, initiator: &Initiator) -> Result<(), Error> {
    json.field("type", &initiator.r#type)?;
    json.unless_default("url", initiator.url.as_str())?;
    json.optional("lineNumber", initiator.line.checked_sub(1))?;
    if initiator.stack.is_empty() {
        return Ok(());
    }
    json.key("stack")?.object(|json| {
        json.key("callFrames")?.array(|json| {
            initiator.stack.iter().try_for_each(|frame| {
                json.object(|json| {
                    json.field("functionName", &frame.function)?;
                    json.field("url", &frame.url)?;
                    json.field("lineNumber", i64::from(frame.line) - 1)?;
                    json.field("columnNumber", i64::from(frame.column) - 1)
                })
            })
        })
    })
}

/// The fields of `_wiremirror`: what HAR has no place for.
pub(super) fn write_own(json: &mut Json<impl Write>, exchange: &Exchange) -> Result<(), Error> {
    json.field("id", exchange.id)?;
    json.unless_default("previousHop", exchange.previous_hop)?;
    json.unless_default("nextHop", exchange.next_hop)?;
    if exchange.source() != Source::Unspecified {
        json.field(
            "source",
            exchange
                .source()
                .as_str_name()
                .trim_start_matches("SOURCE_")
                .to_ascii_lowercase(),
        )?;
    }
    if !exchange.rules.is_empty() {
        json.field("rules", &exchange.rules)?;
    }
    let miss = exchange.miss.as_ref().map(proto::json::to_string);
    json.optional(
        "miss",
        miss.and_then(|miss| serde_json::value::RawValue::from_string(miss).ok()),
    )?;
    json.unless_default("inFlight", exchange.in_flight)?;
    json.unless_default("browserInternal", exchange.browser_internal)?;
    for (name, side) in [
        ("requestWireOrder", Side::Request),
        ("responseWireOrder", Side::Response),
    ] {
        json.unless_default(name, exchange.headers(side).is_some_and(|headers| headers.wire_order))?;
    }
    if let Some(requester) = &exchange.requester {
        json.unless_default("page", requester.page_id.as_str())?;
        json.unless_default("frame", requester.frame_id.as_str())?;
        json.unless_default("worker", requester.worker_id.as_str())?;
        json.unless_default("workerType", requester.worker_type.as_str())?;
    }
    let Some(connection) = &exchange.connection else {
        return Ok(());
    };
    json.unless_default("remotePort", connection.remote_port)?;
    json.unless_default("connectionReused", connection.reused)?;
    connection
        .tls
        .as_ref()
        .map_or(Ok(()), |tls| json.key("tls")?.object(|json| write_tls(json, tls)))
}

fn write_tls(json: &mut Json<impl Write>, tls: &Tls) -> Result<(), Error> {
    json.field("protocol", &tls.protocol)?;
    json.field("cipher", &tls.cipher)?;
    json.field("keyExchange", &tls.key_exchange)?;
    json.field("subject", &tls.subject)?;
    json.field("issuer", &tls.issuer)?;
    json.field("alternativeNames", &tls.alternative_names)?;
    json.optional("validFrom", tls.valid_from.map(|time| date_time(Some(time))))?;
    json.optional("validTo", tls.valid_to.map(|time| date_time(Some(time))))
}
