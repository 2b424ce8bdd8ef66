//! Reads Chromium's NetLog as it is written: one JSON event a line, after a line of constants.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Deserialize;

use super::headers::{ResponseHead, parse_line, url_as_sent};
use super::protocol::Ticks;
use crate::model::Header;

/// The domain of the cookies with which `Barrier` makes the browser flush its log.
pub const MARKER_DOMAIN: &str = "wiremirror.invalid";
/// Far above Chromium's own limits on a URL (2 MiB) and on headers (256 KiB).
const LONGEST_LINE: usize = 64 << 20;
const BEGIN: u8 = 1;
const END: u8 = 2;

#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    Request(RequestEvent),
    /// Everything that happened before this marker was set has now been read.
    Marker(u64),
    /// The log has begun again, so the network service has crashed.
    Restarted,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RequestEvent {
    /// The same for all hops of a request.
    pub source: u64,
    pub time: Ticks,
    pub step: Step,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// A hop begins. It may yet be answered from the cache.
    Started(Job),
    Connected {
        address: String,
    },
    Sent {
        protocol: &'static str,
        headers: Vec<Header>,
    },
    Answered(ResponseHead),
    Failed(String),
    Ended,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub url: String,
    pub method: String,
    /// Seconds since 1970.
    pub wall_time: f64,
    pub has_upload: bool,
    pub is_document: bool,
    /// Whether a web page or worker, rather than the browser itself, made the request.
    pub from_web: bool,
}

#[derive(Clone, Copy)]
enum Kind {
    StartJob,
    AccessCheck,
    Send(&'static str),
    ReadHeaders,
    Cancelled,
    Alive,
    CookieAdded,
}

const KINDS: [(&str, Kind); 10] = [
    ("URL_REQUEST_START_JOB", Kind::StartJob),
    ("LOCAL_NETWORK_ACCESS_CHECK", Kind::AccessCheck),
    ("PRIVATE_NETWORK_ACCESS_CHECK", Kind::AccessCheck),
    ("HTTP_TRANSACTION_SEND_REQUEST_HEADERS", Kind::Send("http/1.1")),
    ("HTTP_TRANSACTION_HTTP2_SEND_REQUEST_HEADERS", Kind::Send("h2")),
    ("HTTP_TRANSACTION_QUIC_SEND_REQUEST_HEADERS", Kind::Send("h3")),
    ("HTTP_TRANSACTION_READ_RESPONSE_HEADERS", Kind::ReadHeaders),
    ("CANCELLED", Kind::Cancelled),
    ("REQUEST_ALIVE", Kind::Alive),
    ("COOKIE_STORE_COOKIE_ADDED", Kind::CookieAdded),
];

#[derive(Default)]
pub struct Parser {
    /// By type number, which differs between builds.
    kinds: Vec<Option<Kind>>,
    error_names: HashMap<i32, String>,
    /// Seconds from 1970 to the zero of `Ticks`.
    clock_offset: f64,
    unfinished: Vec<u8>,
}

#[derive(Deserialize)]
struct RawEvent<'a> {
    #[serde(default, borrow)]
    params: Params<'a>,
    phase: u8,
    source: Source,
    time: &'a str,
}

#[derive(Deserialize)]
struct Source {
    id: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Params<'a> {
    #[serde(borrow)]
    headers: Vec<Text<'a>>,
    url: String,
    method: String,
    initiator: Text<'a>,
    request_type: Text<'a>,
    upload_id: Option<serde::de::IgnoredAny>,
    transport_info: Text<'a>,
    net_error: i32,
    domain: Text<'a>,
    value: Text<'a>,
}

#[derive(Default, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Parser {
    /// Takes the log's next bytes, and calls `found` for each line that capture needs.
    pub fn feed(&mut self, mut bytes: &[u8], mut found: impl FnMut(Line)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            let line = if self.unfinished.is_empty() {
                self.parse(&bytes[..end])
            } else {
                let line = [&std::mem::take(&mut self.unfinished), &bytes[..end]].concat();
                self.parse(&line)
            };
            line.map(&mut found);
            bytes = &bytes[end + 1..];
        }
        if self.unfinished.len() < LONGEST_LINE {
            self.unfinished.extend_from_slice(bytes);
        }
    }

    fn parse(&mut self, line: &[u8]) -> Option<Line> {
        let line = line.strip_suffix(b",")?;
        // An event ends with its type, and most are of types that need not be parsed at all.
        let last_field = line.strip_suffix(b"}")?.rsplit(|&byte| byte == b',').next()?;
        let Some(number) = last_field.strip_prefix(br#""type":"#) else { return self.parse_constants(line) };
        let kind = (*self.kinds.get(str::from_utf8(number).ok()?.parse::<usize>().ok()?)?)?;
        let RawEvent { params, phase, source, time } = serde_json::from_slice(line).ok()?;
        let time = time.parse::<f64>().ok()? / 1000.0;
        let lines = || params.headers.iter().map(|line| unescape(&line.0));
        let step = match (kind, phase) {
            (Kind::StartJob, BEGIN) => Step::Started(Job {
                wall_time: time + self.clock_offset,
                has_upload: params.upload_id.is_some(),
                is_document: params.request_type.0.ends_with("frame"),
                from_web: (params.initiator.0 != "not an origin" || params.request_type.0 != "other")
                    && !params.url.starts_with(super::touches::BLOCKED_SOCKET),
                url: url_as_sent(params.url),
                method: params.method,
            }),
            (Kind::AccessCheck, _) => {
                let address = params.transport_info.0.split_once("endpoint = ")?.1.split(',').next()?;
                Step::Connected { address: address.to_owned() }
            }
            (Kind::Send(protocol), _) => {
                Step::Sent { protocol, headers: lines().filter_map(|line| parse_line(&line)).collect() }
            }
            (Kind::ReadHeaders, _) => Step::Answered(ResponseHead::parse(lines())),
            (Kind::Cancelled, _) => Step::Failed(self.error_name(params.net_error)?),
            (Kind::Alive, END) if params.net_error == 0 => Step::Ended,
            (Kind::Alive, END) => self.error_name(params.net_error).map_or(Step::Ended, Step::Failed),
            (Kind::CookieAdded, _) if params.domain.0 == MARKER_DOMAIN => {
                return params.value.0.parse().ok().map(Line::Marker);
            }
            _ => return None,
        };
        Some(Line::Request(RequestEvent { source: source.id, time, step }))
    }

    /// `None` for the "error" with which a WebSocket's handshake hands over its connection.
    fn error_name(&self, code: i32) -> Option<String> {
        match self.error_names.get(&code).map(String::as_str) {
            Some("ERR_WS_UPGRADE") => None,
            Some(name) if code != 0 => Some(format!("net::{name}")),
            _ => Some("net::ERR_ABORTED".into()),
        }
    }

    fn parse_constants(&mut self, line: &[u8]) -> Option<Line> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Constants {
            log_event_types: HashMap<String, u16>,
            net_error: HashMap<String, i32>,
            time_tick_offset: serde_json::Value,
        }
        // After a crash, the new log starts in the middle of the old one's last line.
        const START: &[u8] = br#"{"constants":"#;
        let start = memchr::memmem::find(line, START)? + START.len();
        let constants: Constants = serde_json::from_slice(&line[start..]).ok()?;
        let restarted = !self.kinds.is_empty();
        self.kinds = vec![None; usize::from(*constants.log_event_types.values().max()?) + 1];
        for (name, kind) in KINDS {
            if let Some(&number) = constants.log_event_types.get(name) {
                self.kinds[usize::from(number)] = Some(kind);
            }
        }
        self.error_names = constants.net_error.into_iter().map(|(name, code)| (code, name)).collect();
        self.clock_offset = constants.time_tick_offset.to_string().trim_matches('"').parse::<f64>().ok()? / 1000.0;
        restarted.then_some(Line::Restarted)
    }
}

/// NetLog percent-escapes text that is not ASCII. Each byte becomes one Latin-1 character, as in CDP.
fn unescape(text: &str) -> Cow<'_, str> {
    match text.strip_prefix("%ESCAPED:\u{200b} ") {
        Some(escaped) => percent_encoding::percent_decode_str(escaped).map(char::from).collect(),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const LOG: &str = concat!(
        r#"{"constants":{"logEventTypes":{"REQUEST_ALIVE":2,"HTTP_TRANSACTION_READ_RESPONSE_HEADERS":7,"OTHER":9},"#,
        r#""netError":{"ERR_TIMED_OUT":-7},"timeTickOffset":1000},"#,
        "\n\"events\": [\n",
        r#"{"params":{"headers":7},"phase":0,"source":{"id":5,"type":1},"time":"1400","type":9},"#,
        "\n",
        r#"{"params":{"headers":["HTTP/1.1 404 Not Found","%ESCAPED:\u200b X: caf%E9"]},"#,
        r#""phase":0,"source":{"id":5,"type":1},"time":"1500","type":7},"#,
        "\n",
        r#"{"params":{"net_error":-7},"phase":2,"source":{"id":5,"type":1},"time":"2000","type":2},"#,
        "\n",
    );

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn lines_do_not_depend_on_how_reads_cut_them(chunk in 1..LOG.len()) {
            let (mut parser, mut lines) = (Parser::default(), Vec::new());
            for bytes in LOG.as_bytes().chunks(chunk) {
                parser.feed(bytes, |line| lines.push(line));
            }
            let head = ResponseHead { status: 404, status_text: "Not Found".into(), headers: vec![Header::new("X", "café")] };
            prop_assert_eq!(lines, [
                Line::Request(RequestEvent { source: 5, time: 1.5, step: Step::Answered(head) }),
                Line::Request(RequestEvent { source: 5, time: 2.0, step: Step::Failed("net::ERR_TIMED_OUT".into()) }),
            ]);
        }
    }
}
