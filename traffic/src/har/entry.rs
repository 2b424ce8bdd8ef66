//! One exchange as a HAR entry.

use std::io::Write;

use proto::model::{Exchange, Side, Source, body, headers};
use storage::Entry;

use super::json::Json;
use super::payload::Payload;
use super::{Error, Export, cookies, fields, revalidated};
use crate::redact::{Format, content_type};

/// `params` repeats the text and is built in memory, so a larger form goes without.
const PARAMS_LIMIT: u64 = 1 << 20;
/// Playwright would serve an entry without a response as an empty 200. It fails a request whose `_file` it cannot read.
const NO_SUCH_FILE: &str = "wiremirror-this-request-failed";

impl Export<'_> {
    pub(super) fn write_entry(&mut self, json: &mut Json<impl Write>, mut entry: Entry) -> Result<(), Error> {
        self.selection.catch_up(&mut entry)?;
        let mut sent = Payload::of_body(self.selection.store, &entry, Side::Request)?;
        let mut received = Payload::of_body(self.selection.store, &entry, Side::Response)?;
        let mut exchange = entry.into_exchange()?;
        let mut not_modified = revalidated::complete(&self.selection, &mut exchange)?;
        if let Some(redactor) = &self.selection.redactor {
            for (side, payload) in [(Side::Request, &mut sent), (Side::Response, &mut received)] {
                if let Some(payload) = payload {
                    payload.redact(redactor, payload.format(content_type(&exchange, side))?)?;
                }
            }
        }
        self.selection.make_shareable(&mut exchange);
        if let Some(not_modified) = &mut not_modified {
            self.selection.make_shareable(not_modified);
        }
        let exchange = &exchange;
        json.object(|json| {
            let visit = exchange.requester.as_ref().map(|requester| requester.visit_id.as_str());
            json.optional("pageref", visit.filter(|visit| self.page_ids.contains(*visit)))?;
            json.field("startedDateTime", fields::date_time(exchange.start_time))?;
            fields::write_timings(json, exchange.timings.unwrap_or_default())?;
            json.key("request")?
                .object(|json| write_request(json, exchange, sent))?;
            json.key("response")?.object(|json| {
                write_response(json, exchange, received)?;
                not_modified
                    .as_ref()
                    .map_or(Ok(()), |not_modified| revalidated::write(json, not_modified))
            })?;
            json.key("cache")?.object(|_| Ok(()))?;
            if let Some(connection) = &exchange.connection {
                json.optional("serverIPAddress", fields::ip_address(connection))?;
                json.optional("connection", (connection.id != 0).then(|| connection.id.to_string()))?;
            }
            json.optional("_fromCache", fields::cache(exchange.source()))?;
            json.unless_default("_resourceType", exchange.resource_type.as_str())?;
            if let Some(initiator) = &exchange.initiator {
                json.key("_initiator")?
                    .object(|json| fields::write_initiator(json, initiator))?;
            }
            let closed = self.write_messages(json, exchange)?;
            json.key("_wiremirror")?.object(|json| {
                fields::write_own(json, exchange)?;
                json.optional("closed", closed)
            })
        })
    }
}

fn write_request(json: &mut Json<impl Write>, exchange: &Exchange, payload: Option<Payload>) -> Result<(), Error> {
    json.field("method", exchange.method())?;
    json.field("url", fields::uri(exchange.url()))?;
    write_head(json, exchange, Side::Request)?;
    json.field("cookies", cookies::sent(exchange))?;
    let query = exchange
        .url()
        .split_once('?')
        .filter(|_| !exchange.url().starts_with("data:"));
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
            // Playwright reads this name, which HAR has only for a response.
            json.field("encoding", "base64")?;
        } else if Format::of_body(content_type, &[]) == Format::Form && payload.size() <= PARAMS_LIMIT {
            json.field(
                "params",
                fields::parameters(&String::from_utf8_lossy(&payload.range(0, PARAMS_LIMIT)?)),
            )?;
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
    let location = exchange
        .header(Side::Response, "location")
        .filter(|_| exchange.status() / 100 == 3);
    json.field("redirectURL", location.unwrap_or(""))?;
    // The size on the wire is known only together with that of the headers.
    json.field(
        "bodySize",
        if matches!(exchange.source(), Source::Network | Source::Unspecified) {
            -1
        } else {
            0
        },
    )?;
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
        json.field("mimeType", fields::mime_type(exchange))?;
        json.optional("_file", has_failed(exchange).then_some(NO_SUCH_FILE))?;
        if let Some(payload) = payload
            && payload.write(json, "text", fields::is_binary(exchange.mime_type()))?
        {
            json.field("encoding", "base64")?;
        }
        Ok(())
    })
}

fn write_head(json: &mut Json<impl Write>, exchange: &Exchange, side: Side) -> Result<(), Error> {
    json.field("httpVersion", fields::http_version(exchange))?;
    json.field("headers", fields::headers(exchange, side))?;
    if let Some(headers) = exchange
        .headers(side)
        .filter(|headers| headers.state() == headers::State::Provisional)
    {
        json.field("_headersState", "provisional")?;
        json.field("_headersReason", &headers.reason)?;
    }
    json.field("headersSize", -1)
}

/// Whether no response arrived, or the network broke it off. A page that stops reading a stream has not failed.
fn has_failed(exchange: &Exchange) -> bool {
    let is_network_error = exchange.error.starts_with("net::") && exchange.error != "net::ERR_ABORTED";
    let is_cut = exchange.body(Side::Response).is_some_and(|body| body.is_incomplete());
    exchange.response.is_none() || (is_network_error && is_cut && exchange.status() < 300)
}
