//! Writes what is known of a hop as an `Exchange`, all but its bodies.

use std::net::SocketAddr;
use std::time::{Duration, UNIX_EPOCH};

use prost_types::Timestamp;
use proto::model::{CallFrame, Connection, Exchange, Headers, Initiator, Request, Response, Source, Timings, Tls};

use super::hop::Hop;
use super::wire::WireHop;
use crate::capture::headers::{self, ResponseHead};
use crate::capture::protocol::{self, Ticks, Timing};

pub fn timestamp(seconds: f64) -> Timestamp {
    (UNIX_EPOCH + Duration::try_from_secs_f64(seconds.min(1e11)).unwrap_or_default()).into()
}

fn start(hop: &Hop) -> Exchange {
    Exchange {
        id: hop.exchange_id,
        start_time: Some(timestamp(hop.wall_time)),
        request: Some(Request {
            method: hop.method.clone(),
            url: hop.url.clone(),
            ..Request::default()
        }),
        ..Exchange::default()
    }
}

/// An exchange that has just started.
pub(super) fn pending(hop: &Hop) -> Exchange {
    let mut exchange = Exchange {
        in_flight: true,
        ..start(hop)
    };
    exchange.request.get_or_insert_default().headers =
        Some(headers::provisional(hop.page_headers.clone(), "it is in flight"));
    exchange
}

/// Each head comes from the best view of it: NetLog's, then the network service's, then the page's.
pub(super) fn exchange(hop: Hop, mut wire: Option<WireHop>, ended: Option<Ticks>) -> Exchange {
    let mut exchange = start(&hop);
    let local = hop.local_source();
    let page = hop.response.as_ref().map(|page| &page.response);
    exchange.timings = Some(timings(&hop, wire.as_ref(), ended));
    exchange.connection = connection(page.filter(|_| local.is_none()), wire.as_ref());
    exchange.initiator = initiator(hop.initiator);

    let was_sent = wire.as_ref().is_some_and(|wire| wire.request.is_some()) || hop.request_extra.is_some();
    let has_peer = was_sent || page.is_some_and(|page| !page.remote_ip_address.is_empty() || page.timing.is_none());
    let why_provisional = match local {
        Some(Source::ServiceWorker) => "a service worker answered",
        Some(Source::Rule) => "a rule answered",
        Some(Source::Browser) => "the browser answered by itself",
        Some(_) => "the cache answered",
        None if page.is_none() && !was_sent => "the request is not known to have been sent",
        None => "the browser does not show this request's wire headers through CDP",
    };
    let request_extra = hop.request_extra.filter(|_| local.is_none());
    let response_extra = hop.response_extra.filter(|_| local.is_none());
    let request_headers = match (wire.as_mut().and_then(|wire| wire.request.take()), request_extra) {
        (Some((_, entries)), _) => headers::wire(entries, true),
        (None, Some(extra)) => headers::wire(extra.head.headers, false),
        (None, None) => headers::provisional(hop.page_headers, why_provisional),
    };
    if let Some(request) = &mut exchange.request {
        request.headers = Some(request_headers);
    }

    let from_wire = wire.and_then(|wire| wire.response).map(|(_, head)| (head, true));
    let from_wire = from_wire.or(response_extra.map(|extra| (extra.head, extra.wire_order)));
    let page = hop.response.map(|page| page.response);
    let revalidated = from_wire
        .as_ref()
        .zip(page.as_ref())
        .is_some_and(|((wire, _), page)| wire.status == 304 && page.status != 304);
    exchange.response = match (from_wire, page) {
        (
            Some((
                ResponseHead {
                    status,
                    status_text,
                    headers,
                },
                ordered,
            )),
            page,
        ) => {
            let mut response = response(status, status_text, headers::wire(headers, ordered));
            if let Some(page) = page {
                add_page_view(&mut response, page);
            }
            Some(response)
        }
        (None, Some(mut page)) => {
            let headers = headers::provisional(std::mem::take(&mut page.headers.0), why_provisional);
            let mut response = response(page.status, String::new(), headers);
            add_page_view(&mut response, page);
            Some(response)
        }
        (None, None) => None,
    };
    exchange.set_source(match local {
        _ if exchange.response.is_none() => Source::Unspecified,
        Some(local) => local,
        None if revalidated => Source::Revalidated,
        None if has_peer => Source::Network,
        None => Source::Browser,
    });
    exchange
}

fn response(status: u32, status_text: String, headers: Headers) -> Response {
    let mime_type = headers::mime_type(&headers.entries);
    Response {
        status,
        status_text,
        headers: Some(headers),
        mime_type,
        ..Response::default()
    }
}

fn add_page_view(response: &mut Response, page: protocol::Response) {
    if response.status_text.is_empty() && response.status == page.status {
        response.status_text = page.status_text;
    }
    if !page.mime_type.is_empty() && !page.replaced_by_rule {
        response.mime_type = page.mime_type;
    }
    response.transfer_size = page.encoded_data_length as u64;
}

fn initiator(initiator: protocol::Initiator) -> Option<Initiator> {
    let one_based = |zero_based: f64| (zero_based + 1.0) as u32;
    let stack = initiator.stack.call_frames.into_iter().map(|frame| CallFrame {
        function: frame.function_name,
        url: frame.url,
        line: one_based(frame.line_number),
        column: one_based(frame.column_number),
    });
    (!initiator.r#type.is_empty()).then(|| Initiator {
        r#type: initiator.r#type,
        url: initiator.url,
        line: initiator.line_number.map_or(0, one_based),
        stack: stack.collect(),
    })
}

fn connection(page: Option<&protocol::Response>, wire: Option<&WireHop>) -> Option<Connection> {
    let mut connection = page.map_or_else(Connection::default, |page| Connection {
        protocol: page.protocol.clone(),
        remote_ip: page.remote_ip_address.trim_matches(['[', ']']).to_owned(),
        remote_port: page.remote_port,
        id: page.connection_id as u64,
        reused: page.connection_reused,
        tls: page.security_details.clone().map(|tls| Tls {
            protocol: tls.protocol,
            cipher: tls.cipher,
            key_exchange: if tls.key_exchange_group.is_empty() {
                tls.key_exchange
            } else {
                tls.key_exchange_group
            },
            subject: tls.subject_name,
            issuer: tls.issuer,
            alternative_names: tls.san_list,
            valid_from: Some(timestamp(tls.valid_from)),
            valid_to: Some(timestamp(tls.valid_to)),
        }),
    });
    if let Some(wire) = wire.filter(|_| connection.remote_ip.is_empty()) {
        wire.protocol.clone_into(&mut connection.protocol);
        if let Ok(address) = wire.address.parse::<SocketAddr>() {
            connection.remote_ip = address.ip().to_string();
            connection.remote_port = address.port().into();
        }
    }
    Some(connection).filter(|connection| *connection != Connection::default())
}

fn timings(hop: &Hop, wire: Option<&WireHop>, ended: Option<Ticks>) -> Timings {
    let known = |time: &Ticks| *time > 0.0;
    let page = hop.response.as_ref();
    // A copy from memory or from a prefetch carries the timing of the original.
    let timing = page
        .and_then(|page| page.response.timing)
        .filter(|timing| timing.request_time >= hop.started - 0.001);
    let start = Some(hop.started)
        .filter(known)
        .or(wire.map(|wire| wire.started))
        .or(ended)
        .unwrap_or_default();
    let at = |offset: fn(&Timing) -> f64| {
        timing
            .filter(|timing| offset(timing) >= 0.0)
            .map(|timing| timing.request_time + offset(&timing) / 1000.0)
    };
    let span = |from, to| Some(milliseconds(at(from)?, at(to)?));
    let dns_ms = span(|t| t.dns_start, |t| t.dns_end);
    let connect_ms = span(|t| t.connect_start, |t| t.connect_end);

    let on_wire = |time: fn(&WireHop) -> Option<Ticks>| wire.and_then(time).filter(known);
    let send_start = at(|t| t.send_start)
        .or(on_wire(|wire| Some(wire.request.as_ref()?.0)))
        .unwrap_or(start)
        .max(start);
    let send_end = at(|t| t.send_end).unwrap_or(send_start).max(send_start);
    let ended = ended.filter(known).or(on_wire(|wire| Some(wire.end.as_ref()?.time)));
    let answered = at(|t| t.receive_headers_end).or(on_wire(|wire| Some(wire.response.as_ref()?.0)));
    let answered = answered
        .or(page.map(|page| page.time).filter(known))
        .or(ended)
        .unwrap_or(send_end)
        .max(send_end);
    let connecting = (dns_ms.unwrap_or(0.0) + connect_ms.unwrap_or(0.0)) / 1000.0;
    Timings {
        blocked_ms: milliseconds(start + connecting, send_start),
        dns_ms,
        connect_ms,
        tls_ms: span(|t| t.ssl_start, |t| t.ssl_end),
        send_ms: milliseconds(send_start, send_end),
        wait_ms: milliseconds(send_end, answered),
        receive_ms: milliseconds(answered, ended.unwrap_or(answered)),
    }
}

/// To the microsecond, which is all that the browser measures.
fn milliseconds(from: Ticks, to: Ticks) -> f64 {
    ((to - from).max(0.0) * 1e6).round() / 1e3
}
