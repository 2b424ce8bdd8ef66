//! One exchange as a HAR entry.

use std::io::Write;

use super::json::Json;
use super::payload::Payload;
use super::{Error, Export, cookies, fields};
use crate::model::{Exchange, Side, Source, body, headers};
use crate::redact::{self, Format};
use crate::storage::Entry;

/// `params` repeats the text and is built in memory, so a larger form goes without.
const PARAMS_LIMIT: u64 = 1 << 20;

impl Export<'_> {
    pub(super) fn write_entry(&self, json: &mut Json<impl Write>, entry: Entry) -> Result<(), Error> {
        let (sent, received) = (self.payload(&entry, Side::Request)?, self.payload(&entry, Side::Response)?);
        let mut exchange = entry.into_exchange()?;
        let [sent, received] = match self.options.redact {
            true => redacted(&mut exchange, [sent, received])?,
            false => [sent, received],
        };
        let exchange = &exchange;
        json.object(|json| {
            let visit = exchange.requester.as_ref().map(|requester| requester.visit_id.as_str());
            json.optional("pageref", visit.filter(|visit| self.pages.contains(visit)))?;
            json.field("startedDateTime", fields::date_time(exchange.start_time))?;
            fields::write_timings(json, exchange.timings.unwrap_or_default())?;
            json.key("request")?.object(|json| write_request(json, exchange, sent))?;
            json.key("response")?.object(|json| write_response(json, exchange, received))?;
            json.key("cache")?.object(|_| Ok(()))?;
            if let Some(connection) = &exchange.connection {
                json.optional("serverIPAddress", fields::ip_address(connection))?;
                json.optional("connection", (connection.id != 0).then(|| connection.id.to_string()))?;
            }
            json.optional("_fromCache", fields::cache(exchange.source()))?;
            json.unless_default("_resourceType", exchange.resource_type.as_str())?;
            if let Some(initiator) = &exchange.initiator {
                json.key("_initiator")?.object(|json| fields::write_initiator(json, initiator))?;
            }
            let closed = self.write_messages(json, exchange)?;
            json.key("_wiremirror")?.object(|json| {
                fields::write_own(json, exchange)?;
                json.optional("closed", closed)
            })
        })
    }

    fn payload(&self, entry: &Entry, side: Side) -> Result<Option<Payload<'static>>, Error> {
        let Some(body) = entry.exchange().and_then(|exchange| exchange.body(side)) else { return Ok(None) };
        let mut payload = Payload::stored(body, self.store.body(entry, side)?)?;
        if side == Side::Response && entry.exchange().is_some_and(Exchange::is_detour) {
            payload.mark_unread();
        }
        Ok(Some(payload))
    }
}

type Payloads = [Option<Payload<'static>>; 2];

fn redacted(exchange: &mut Exchange, mut payloads: Payloads) -> Result<Payloads, Error> {
    for (side, payload) in Side::BOTH.into_iter().zip(&mut payloads) {
        if let Some(payload) = payload {
            payload.redact(|start| Format::of_body(content_type(exchange, side), start))?;
        }
    }
    redact::exchange(exchange);
    Ok(payloads)
}

fn write_request(json: &mut Json<impl Write>, exchange: &Exchange, payload: Option<Payload>) -> Result<(), Error> {
    json.field("method", exchange.method())?;
    json.field("url", fields::uri(exchange.url()))?;
    write_head(json, exchange, Side::Request)?;
    json.field("cookies", cookies::sent(exchange))?;
    let query = exchange.url().split_once('?').filter(|_| !exchange.url().starts_with("data:"));
    json.field("queryString", fields::parameters(query.map_or("", |(_, query)| query)))?;
    let size = exchange.body(Side::Request).map_or(0, |body| match body.state() {
        body::State::Complete => body.size as i64,
        _ => -1,
    });
    json.field("bodySize", size)?;
    let Some(payload) = payload else { return Ok(()) };
    json.key("postData")?.object(|json| {
        let content_type = content_type(exchange, Side::Request);
        json.field("mimeType", content_type)?;
        if payload.write(json, "text", fields::is_binary(content_type))? {
            json.field("_encoding", "base64")?;
        } else if Format::of_body(content_type, &[]) == Some(Format::Form) && payload.size() <= PARAMS_LIMIT {
            json.field("params", fields::parameters(&String::from_utf8_lossy(&payload.range(0, PARAMS_LIMIT)?)))?;
        }
        Ok(())
    })
}

fn write_response(json: &mut Json<impl Write>, exchange: &Exchange, payload: Option<Payload>) -> Result<(), Error> {
    let response = exchange.response.as_ref();
    json.field("status", exchange.status())?;
    json.field("statusText", response.map_or("", |response| &response.status_text))?;
    write_head(json, exchange, Side::Response)?;
    json.field("cookies", cookies::received(exchange))?;
    let location = exchange.header(Side::Response, "location").filter(|_| exchange.status() / 100 == 3);
    json.field("redirectURL", location.unwrap_or(""))?;
    // The size on the wire is known only together with that of the headers.
    json.field("bodySize", if matches!(exchange.source(), Source::Network | Source::Unspecified) { -1 } else { 0 })?;
    json.field("_transferSize", response.map_or(0, |response| response.transfer_size))?;
    let error = match exchange.error.as_str() {
        "" if response.is_some() => None,
        "" if exchange.in_flight => Some("no response had arrived yet"),
        "" => Some("no response arrived"),
        error => Some(error),
    };
    json.field("_error", error)?;
    json.field("_fetchedViaServiceWorker", exchange.source() == Source::ServiceWorker)?;
    json.key("content")?.object(|json| {
        json.field("size", payload.as_ref().map_or(0, Payload::size))?;
        let mime_type = if exchange.mime_type().is_empty() { "x-unknown" } else { exchange.mime_type() };
        json.field("mimeType", mime_type)?;
        if let Some(payload) = payload
            && payload.write(json, "text", fields::is_binary(mime_type))?
        {
            json.field("encoding", "base64")?;
        }
        Ok(())
    })
}

fn write_head(json: &mut Json<impl Write>, exchange: &Exchange, side: Side) -> Result<(), Error> {
    json.field("httpVersion", fields::http_version(exchange))?;
    let entries = exchange.header_entries(side).iter();
    json.field("headers", entries.map(|h| fields::Pair { name: &h.name, value: &h.value }).collect::<Vec<_>>())?;
    if let Some(headers) = exchange.headers(side).filter(|headers| headers.state() == headers::State::Provisional) {
        json.field("_headersState", "provisional")?;
        json.field("_headersReason", &headers.reason)?;
    }
    json.field("headersSize", -1)
}

fn content_type(exchange: &Exchange, side: Side) -> &str {
    exchange.header(side, "content-type").unwrap_or(if side == Side::Response { exchange.mime_type() } else { "" })
}
