//! One HAR entry as an exchange, without its bodies and hops.

use proto::model::{
    CallFrame, Connection, Exchange, Header, Headers, Initiator, Request, Requester, Response, Source, Timings, Tls,
    headers,
};
use serde_json::Value;

use super::Failure;
use super::lenient::{Json, Text};
use super::schema::{self, Entry, Pair};

const FOREIGN_HEADERS: &str = "imported from a HAR, which does not say whether these are the wire's headers";

pub(super) fn convert(id: u64, entry: &Entry) -> Result<Exchange, Failure> {
    let request = &entry.request;
    let response = &entry.response;
    let own = entry.own.as_ref();
    for (name, value) in [("url", &request.url), ("method", &request.method)] {
        if value.is_empty() && own.is_none() {
            return Err(Failure::Invalid(format!("request.{name} is missing")));
        }
    }
    let status = response.status.or_zero() as u32;
    // Firefox gives status 0 to some responses of which it has the headers and the body.
    let has_response = status != 0 || !response.headers.is_empty() || response.content.has_text();
    let mime_type = response.content.mime_type.split(';').next().unwrap_or_default().trim();
    let sent_order = own.map(|own| *own.request_wire_order);
    let received_order = own.map(|own| *own.response_wire_order);
    Ok(Exchange {
        id,
        start_time: entry.started_date_time.time,
        request: Some(Request {
            method: request.method.to_string(),
            url: if own.is_some() {
                request.url.to_string()
            } else {
                as_sent(&request.url)
            },
            headers: Some(headers(
                &request.headers,
                &request.headers_state,
                &request.headers_reason,
                sent_order,
            )),
            body: None,
        }),
        response: has_response.then(|| Response {
            status,
            status_text: response.status_text.to_string(),
            headers: Some(headers(
                &response.headers,
                &response.headers_state,
                &response.headers_reason,
                received_order,
            )),
            body: None,
            mime_type: if mime_type == "x-unknown" {
                String::new()
            } else {
                mime_type.to_ascii_lowercase()
            },
            transfer_size: response.transfer_size.whole().unwrap_or(0),
        }),
        error: error(response, has_response),
        resource_type: match entry.resource_type.is_empty() && !entry.socket_messages.is_empty() {
            true => "websocket".to_owned(),
            false => entry.resource_type.to_ascii_lowercase(),
        },
        source: source(entry, status).into(),
        requester: unless_default(requester(entry)),
        initiator: unless_default(initiator(entry)),
        connection: unless_default(connection(entry)),
        timings: timings(entry),
        rules: own.map(|own| own.rules.clone()).unwrap_or_default(),
        miss: own.and_then(|own| proto::json::from_value(own.miss.as_ref()?)),
        browser_internal: own.is_some_and(|own| *own.browser_internal),
        ..Exchange::default()
    })
}

/// Without fragment and credentials, and otherwise spelled as in the HAR.
pub(super) fn as_sent(url: &str) -> String {
    let url = url.split_once('#').map_or(url, |(url, _)| url);
    match url::Url::parse(url) {
        Ok(mut parsed) if !parsed.username().is_empty() || parsed.password().is_some() => {
            // These fail only for a URL that cannot have credentials.
            _ = (parsed.set_username(""), parsed.set_password(None));
            parsed.into()
        }
        _ => url.to_owned(),
    }
}

fn error(response: &schema::Response, has_response: bool) -> String {
    let stated = [
        error_text(&response.error),
        response.failure_text.to_string(),
        response.error_message.to_string(),
    ];
    match stated.into_iter().find(|error| !error.is_empty()) {
        Some(error) => error,
        None if response.status.or_zero() >= 1.0 => String::new(),
        None if has_response => "the HAR gives the response no status".into(),
        None if response.status_text.is_empty() => "the HAR has no response".into(),
        None => format!("the HAR has no response: {}", &*response.status_text),
    }
}

/// capture-har writes an object with a message and a code.
fn error_text(error: &Json) -> String {
    let value: Value = error.parse().unwrap_or_default();
    match (value["message"].as_str(), value["code"].as_str()) {
        (Some(message), Some(code)) => format!("{message} ({code})"),
        (Some(message), None) => message.to_owned(),
        _ if value == false => String::new(),
        _ => error.text(),
    }
}

fn unless_default<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

/// `wire_order` is known only in wiremirror's own entries.
fn headers(pairs: &[Pair], state: &Text, reason: &Text, wire_order: Option<bool>) -> Headers {
    let (state, reason) = match wire_order {
        None => (headers::State::Provisional, FOREIGN_HEADERS),
        Some(_) if state.is_empty() => (headers::State::Wire, ""),
        Some(_) => (headers::State::Provisional, &**reason),
    };
    // Polly.js gives repeated headers as a list. Firefox and CDP join them with line feeds.
    let mut entries = Vec::new();
    for pair in pairs {
        for joined in pair.value.texts() {
            entries.extend(
                joined
                    .split('\n')
                    .map(|value| Header::new(&*pair.name, value.trim_end_matches('\r'))),
            );
        }
    }
    Headers {
        entries,
        state: state.into(),
        reason: reason.to_owned(),
        wire_order: wire_order.unwrap_or(false),
    }
}

fn source(entry: &Entry, status: u32) -> Source {
    if let Some(own) = &entry.own {
        return Source::from_str_name(&format!("SOURCE_{}", own.source.to_ascii_uppercase())).unwrap_or_default();
    }
    let response = &entry.response;
    if status == 0 {
        return Source::Unspecified;
    }
    if response.via_service_worker.is_true() || response.from_service_worker.is_true() {
        return Source::ServiceWorker;
    }
    if ["data:", "blob:", "file:"]
        .iter()
        .any(|scheme| entry.request.url.starts_with(scheme))
    {
        return Source::Browser;
    }
    match (&*entry.from_cache, &*entry.fetch_type) {
        (_, "Service Worker") => Source::ServiceWorker,
        (_, "Inspector Override") => Source::Rule,
        _ if status == 304 => Source::Revalidated,
        ("memory", _) | (_, "Memory Cache") => Source::MemoryCache,
        ("disk" | "true", _) | (_, "Disk Cache") => Source::DiskCache,
        _ if response.from_prefetch_cache.is_true() => Source::PrefetchCache,
        _ if response.from_disk_cache.is_true() => Source::DiskCache,
        _ if is_chrome_har_cache_hit(entry) => Source::MemoryCache,
        _ => Source::Network,
    }
}

/// To other tools, `beforeRequest` only says that the cache had an entry, which may not have been used.
fn is_chrome_har_cache_hit(entry: &Entry) -> bool {
    !entry.request_id.is_absent()
        && entry
            .cache
            .parse::<Value>()
            .is_some_and(|cache| cache["beforeRequest"].is_object())
}

fn requester(entry: &Entry) -> Requester {
    let visit_id = entry.pageref.to_string();
    let Some(own) = &entry.own else {
        return Requester {
            visit_id,
            frame_id: entry.frame.to_string(),
            ..Requester::default()
        };
    };
    Requester {
        page_id: own.page.to_string(),
        frame_id: own.frame.to_string(),
        worker_id: own.worker.to_string(),
        worker_type: own.worker_type.to_string(),
        visit_id,
    }
}

fn initiator(entry: &Entry) -> Initiator {
    let initiator = serde_json::from_str(&entry.initiator_detail)
        .ok()
        .or_else(|| entry.initiator.parse());
    let initiator = match initiator.unwrap_or_default() {
        Value::String(url) => {
            return Initiator {
                url,
                ..Initiator::default()
            };
        }
        initiator => initiator,
    };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let from_one = |value: &Value| value.as_f64().map_or(0, |from_zero| (from_zero + 1.0) as u32);
    let frames = initiator["stack"]["callFrames"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|frame| CallFrame {
            function: text(&frame["functionName"]),
            url: text(&frame["url"]),
            line: from_one(&frame["lineNumber"]),
            column: from_one(&frame["columnNumber"]),
        });
    Initiator {
        r#type: text(&initiator["type"]),
        url: text(&initiator["url"]),
        line: from_one(&initiator["lineNumber"]),
        stack: frames.collect(),
    }
}

fn connection(entry: &Entry) -> Connection {
    let own = entry.own.as_ref();
    let versions = [&entry.response.http_version, &entry.request.http_version];
    let version = versions
        .into_iter()
        .find(|version| !version.is_empty())
        .map(|version| version.to_ascii_lowercase());
    Connection {
        protocol: match version.as_deref().unwrap_or_default() {
            "http/2" | "http/2.0" => "h2",
            "http/3" | "http/3.0" => "h3",
            other => other,
        }
        .to_owned(),
        remote_ip: entry.server_ip.to_string(),
        remote_port: own.map_or(entry.server_port, |own| own.remote_port).or_zero() as u32,
        // Firefox and recent Chromes put the server's port here, which identifies no connection.
        id: own.and_then(|_| entry.connection.parse().ok()).unwrap_or(0),
        reused: own.is_some_and(|own| *own.connection_reused),
        tls: own.and_then(|own| own.tls.as_ref()).map(tls),
    }
}

fn tls(tls: &schema::Tls) -> Tls {
    Tls {
        protocol: tls.protocol.to_string(),
        cipher: tls.cipher.to_string(),
        key_exchange: tls.key_exchange.to_string(),
        subject: tls.subject.to_string(),
        issuer: tls.issuer.to_string(),
        alternative_names: tls.alternative_names.to_vec(),
        valid_from: tls.valid_from.time,
        valid_to: tls.valid_to.time,
    }
}

fn timings(entry: &Entry) -> Option<Timings> {
    let has_phases = |phases: &&schema::Timings| {
        let all = [
            phases.blocked,
            phases.dns,
            phases.connect,
            phases.send,
            phases.wait,
            phases.receive,
        ];
        entry.time.or_zero() == 0.0 || all.iter().any(|phase| phase.or_zero() > 0.0)
    };
    let Some(phases) = entry.timings.as_ref().filter(has_phases) else {
        return entry.time.0.map(|wait_ms| Timings {
            wait_ms,
            ..Timings::default()
        });
    };
    Some(Timings {
        blocked_ms: phases.blocked.or_zero(),
        dns_ms: phases.dns.0,
        connect_ms: phases.connect.0,
        tls_ms: phases.ssl.0,
        send_ms: phases.send.or_zero(),
        wait_ms: phases.wait.or_zero(),
        receive_ms: phases.receive.or_zero(),
    })
}
