//! Reads Chromium's NetLog as it is written: one JSON event a line, after a line of constants.

mod uploads;

use std::borrow::Cow;
use std::collections::HashMap;

use proto::model::{Header, Side};
use serde::Deserialize;

use self::uploads::Uploads;
use super::headers::{BLOCKED_SOCKET, ResponseHead, content_length, parse_line, url_as_sent};
use super::protocol::Ticks;

/// The domain of the cookies with which `Barrier` makes the browser flush its log.
pub const MARKER_DOMAIN: &str = "wiremirror.invalid";
/// Far above Chromium's own limits on a URL (2 MiB) and on headers (256 KiB).
const LONGEST_LINE: usize = 64 << 20;
const BEGIN: u8 = 1;
const END: u8 = 2;

/// How much the browser logs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    Off,
    #[default]
    Headers,
    Bytes,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    Request(RequestEvent),
    /// Everything that happened before this marker was set has now been read.
    Marker(u64),
    /// The log has begun again, so the network service has crashed.
    Restarted,
    /// An event that capture needs has another form than expected, or the log has no such events.
    Unreadable,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RequestEvent {
    /// This is the same for all hops of a request.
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
    /// The next piece of a body, without content coding.
    Bytes(Side, Vec<u8>),
    /// All of the request's body has been written.
    Uploaded,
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
    BodyRead,
    Upload(UploadKind),
}

#[derive(Clone, Copy)]
enum UploadKind {
    BoundToJob,
    TlsConnect,
    SessionBegan,
    StreamBegan,
    Lifetime,
    Written { inside_tls: bool },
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

/// Without any of these, the log shows no hop rightly.
const ESSENTIAL: [&str; 4] = [
    "URL_REQUEST_START_JOB",
    "HTTP_TRANSACTION_SEND_REQUEST_HEADERS",
    "HTTP_TRANSACTION_READ_RESPONSE_HEADERS",
    "REQUEST_ALIVE",
];

/// Read only from a log that has bytes.
const BYTE_KINDS: [(&str, Kind); 9] = [
    ("URL_REQUEST_JOB_FILTERED_BYTES_READ", Kind::BodyRead),
    ("HTTP_STREAM_REQUEST_BOUND_TO_JOB", Kind::Upload(UploadKind::BoundToJob)),
    ("SSL_CONNECT", Kind::Upload(UploadKind::TlsConnect)),
    ("HTTP2_SESSION_INITIALIZED", Kind::Upload(UploadKind::SessionBegan)),
    ("HTTP2_SESSION_SEND_HEADERS", Kind::Upload(UploadKind::StreamBegan)),
    ("HTTP2_SESSION", Kind::Upload(UploadKind::Lifetime)),
    ("SOCKET_ALIVE", Kind::Upload(UploadKind::Lifetime)),
    (
        "SOCKET_BYTES_SENT",
        Kind::Upload(UploadKind::Written { inside_tls: false }),
    ),
    (
        "SSL_SOCKET_BYTES_SENT",
        Kind::Upload(UploadKind::Written { inside_tls: true }),
    ),
];

#[derive(Default)]
pub struct Parser {
    /// The keys are type numbers, which differ between builds.
    kinds: Vec<Option<Kind>>,
    error_names: HashMap<i32, String>,
    /// Seconds from 1970 to the zero of `Ticks`.
    clock_offset: f64,
    unfinished: Vec<u8>,
    uploads: Uploads,
    /// Added to source ids, which start again when the network service does.
    first_source: u64,
}

#[derive(Deserialize)]
struct RawEvent<'a> {
    #[serde(default, borrow)]
    params: Params<'a>,
    phase: u8,
    source: Source,
    time: &'a str,
}

#[derive(Default, Deserialize)]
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
    line: String,
    bytes: Text<'a>,
    source_dependency: Source,
    stream_id: u32,
    fin: bool,
}

#[derive(Default, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Params<'_> {
    fn bytes(&self) -> Option<Vec<u8>> {
        base64_simd::STANDARD
            .decode_to_vec(self.bytes.0.as_bytes())
            .ok()
            .filter(|bytes| !bytes.is_empty())
    }
}

impl Parser {
    /// Takes the log's next bytes, and calls `found` for each line that capture needs.
    pub fn feed(&mut self, mut bytes: &[u8], mut found: impl FnMut(Line)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            if self.unfinished.is_empty() {
                self.parse(&bytes[..end], &mut found);
            } else {
                let mut line = std::mem::take(&mut self.unfinished);
                line.extend_from_slice(&bytes[..end]);
                self.parse(&line, &mut found);
            }
            bytes = &bytes[end + 1..];
        }
        if self.unfinished.len() < LONGEST_LINE {
            self.unfinished.extend_from_slice(bytes);
        }
    }

    fn parse(&mut self, line: &[u8], found: &mut impl FnMut(Line)) -> Option<()> {
        let line = line.strip_suffix(b",")?;
        // An event ends with its type, and most are of types that need not be parsed at all.
        let last_field = line.strip_suffix(b"}")?.rsplit(|&byte| byte == b',').next()?;
        let Some(number) = last_field.strip_prefix(br#""type":"#) else {
            return self.parse_constants(line, found);
        };
        let kind = (*self.kinds.get(str::from_utf8(number).ok()?.parse::<usize>().ok()?)?)?;
        let event = serde_json::from_slice::<RawEvent>(line).ok();
        let time = event.as_ref().and_then(|event| event.time.parse::<f64>().ok());
        let (
            Some(RawEvent {
                params, phase, source, ..
            }),
            Some(milliseconds),
        ) = (event, time)
        else {
            // An upload that is not followed is marked in its own exchange.
            if !matches!(kind, Kind::Upload(_)) {
                found(Line::Unreadable);
            }
            return None;
        };
        let time = milliseconds / 1000.0;
        let first_source = self.first_source;
        let event = |source, step| {
            Line::Request(RequestEvent {
                source: first_source.wrapping_add(source),
                time,
                step,
            })
        };
        let lines = || params.headers.iter().map(|line| unescape(&line.0));
        let step = match (kind, phase) {
            (Kind::Upload(kind), _) => {
                return self.follow_uploads(kind, phase, source.id, &params, |source, step| {
                    found(event(source, step))
                });
            }
            (Kind::BodyRead, _) => Step::Bytes(Side::Response, params.bytes()?),
            (Kind::StartJob, BEGIN) => Step::Started(Job {
                wall_time: time + self.clock_offset,
                has_upload: params.upload_id.is_some(),
                is_document: params.request_type.0.ends_with("frame"),
                from_web: (params.initiator.0 != "not an origin" || params.request_type.0 != "other")
                    && !params.url.starts_with(BLOCKED_SOCKET),
                url: url_as_sent(params.url),
                method: params.method,
            }),
            (Kind::AccessCheck, _) => {
                let address = params.transport_info.0.split_once("endpoint = ")?.1.split(',').next()?;
                Step::Connected {
                    address: address.to_owned(),
                }
            }
            (Kind::Send(protocol), _) => Step::Sent {
                protocol,
                headers: lines().filter_map(|line| parse_line(&line)).collect(),
            },
            (Kind::ReadHeaders, _) => Step::Answered(ResponseHead::parse(lines())),
            (Kind::Cancelled, _) => Step::Failed(self.error_name(params.net_error)?),
            (Kind::Alive, END) if params.net_error == 0 => Step::Ended,
            (Kind::Alive, END) => self.error_name(params.net_error).map_or(Step::Ended, Step::Failed),
            (Kind::CookieAdded, _) if params.domain.0 == MARKER_DOMAIN => {
                return params.value.0.parse().ok().map(Line::Marker).map(found);
            }
            _ => return None,
        };
        match &step {
            Step::Sent { headers, .. } if !params.line.is_empty() => {
                self.uploads
                    .announced(source.id, params.line, content_length(headers).unwrap_or(0));
            }
            Step::Started(_) | Step::Failed(_) | Step::Ended => self.uploads.forget(source.id),
            _ => {}
        }
        found(event(source.id, step));
        Some(())
    }

    fn follow_uploads(
        &mut self,
        kind: UploadKind,
        phase: u8,
        source: u64,
        params: &Params,
        found: impl FnMut(u64, Step),
    ) -> Option<()> {
        let uploads = &mut self.uploads;
        let other = params.source_dependency.id;
        match kind {
            UploadKind::BoundToJob => uploads.bound(source, other),
            UploadKind::TlsConnect if phase == BEGIN => uploads.tls_began(source),
            UploadKind::SessionBegan => uploads.session_began(source, other),
            UploadKind::StreamBegan if !params.fin => uploads.stream_began(source, params.stream_id, other),
            UploadKind::Lifetime if phase == END => uploads.closed(source),
            UploadKind::Written { inside_tls } if uploads.is_plain(source, inside_tls) => {
                uploads.written(source, &params.bytes()?, found);
            }
            _ => {}
        }
        Some(())
    }

    /// `None` for the "error" with which a WebSocket's handshake hands over its connection.
    fn error_name(&self, code: i32) -> Option<String> {
        match self.error_names.get(&code).map(String::as_str) {
            Some("ERR_WS_UPGRADE") => None,
            Some(name) if code != 0 => Some(format!("net::{name}")),
            _ => Some("net::ERR_ABORTED".into()),
        }
    }

    fn parse_constants(&mut self, line: &[u8], found: &mut impl FnMut(Line)) -> Option<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Constants {
            log_event_types: HashMap<String, u16>,
            net_error: HashMap<String, i32>,
            time_tick_offset: serde_json::Value,
            #[serde(default)]
            log_capture_mode: String,
        }
        // After a crash, the new log starts in the middle of the old one's last line.
        const START: &[u8] = br#"{"constants":"#;
        let start = memchr::memmem::find(line, START)? + START.len();
        let constants: Constants = serde_json::from_slice(&line[start..]).ok()?;
        let restarted = !self.kinds.is_empty();
        self.kinds = vec![None; usize::from(*constants.log_event_types.values().max()?) + 1];
        self.uploads = Uploads::default();
        self.first_source += u64::from(restarted) << u32::BITS;
        let byte_kinds = BYTE_KINDS
            .into_iter()
            .filter(|_| constants.log_capture_mode == "Everything");
        for (name, kind) in KINDS.into_iter().chain(byte_kinds) {
            if let Some(&number) = constants.log_event_types.get(name) {
                self.kinds[usize::from(number)] = Some(kind);
            }
        }
        self.error_names = constants
            .net_error
            .into_iter()
            .map(|(name, code)| (code, name))
            .collect();
        self.clock_offset = constants
            .time_tick_offset
            .to_string()
            .trim_matches('"')
            .parse::<f64>()
            .ok()?
            / 1000.0;
        if restarted {
            found(Line::Restarted);
        }
        if !ESSENTIAL
            .iter()
            .all(|&name| constants.log_event_types.contains_key(name))
        {
            found(Line::Unreadable);
        }
        Some(())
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
        r#"{"constants":{"logEventTypes":{"REQUEST_ALIVE":2,"HTTP_TRANSACTION_READ_RESPONSE_HEADERS":7,"OTHER":9,"#,
        r#""URL_REQUEST_START_JOB":3,"HTTP_TRANSACTION_SEND_REQUEST_HEADERS":4},"#,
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

    #[test]
    fn a_log_of_another_form_is_said_to_be_unreadable() {
        for (usual, changed) in [
            ("URL_REQUEST_START_JOB", "RENAMED"),
            (r#""time":"1500""#, r#""time":1500"#),
        ] {
            let mut lines = Vec::new();
            Parser::default().feed(LOG.replace(usual, changed).as_bytes(), |line| lines.push(line));
            assert!(lines.contains(&Line::Unreadable), "{changed}");
        }
    }

    proptest! {
        #![proptest_config(util::seeded())]

        #[test]
        fn lines_do_not_depend_on_how_reads_cut_them(chunk in 1..LOG.len()) {
            let mut parser = Parser::default();
            let mut lines = Vec::new();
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
