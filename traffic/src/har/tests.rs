use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost_types::Timestamp;
use proto::model::event::Kind;
use proto::model::*;
use serde_json::{Value, json};
use storage::{Catalog, Extents, Writer};

use super::payload::PIECE;
use super::{Selection, write};
use crate::redact::INSPECTION_LIMIT;

const START: Option<Timestamp> = Some(Timestamp {
    seconds: 1_700_000_000,
    nanos: 250_000_000,
});

struct Session {
    writer: Writer,
    _folder: tempfile::TempDir,
}

impl Session {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            writer: Catalog::new(folder.path()).create("test").unwrap(),
            _folder: folder,
        }
    }

    fn add(&mut self, kind: Kind) {
        self.writer.append(kind, Extents::default());
    }

    /// Adds an exchange that has `bytes` as both of its bodies.
    fn echo(&mut self, mut exchange: Exchange, bytes: &[u8]) {
        let body = Some(Body::complete(bytes.len() as u64));
        exchange.request.as_mut().unwrap().body = body.clone();
        exchange.response.as_mut().unwrap().body = body;
        let extent = Some(self.writer.put(bytes).unwrap());
        self.writer.append(
            Kind::Completed(exchange),
            Extents {
                request: extent,
                response: extent,
            },
        );
    }

    fn log(&mut self, redact: bool) -> Value {
        self.filtered_log("", redact)
    }

    fn filtered_log(&mut self, filter: &str, redact: bool) -> Value {
        serde_json::from_slice::<Value>(&self.export(filter, redact)).unwrap()["log"].take()
    }

    fn export(&mut self, filter: &str, redact: bool) -> Vec<u8> {
        self.writer.commit().unwrap();
        let store = self.writer.store();
        let filter: crate::filter::Filter = filter.parse().unwrap();
        let selection = Selection::new(store, filter.select(store.exchanges(0), store), redact, || false).unwrap();
        let mut out = Vec::new();
        write(selection, || (), &mut out).unwrap();
        out
    }
}

fn exchange(id: u64, url: &str, sent: &[(&str, &str)], received: &[(&str, &str)]) -> Exchange {
    let headers = |pairs: &[(&str, &str)]| {
        let entries = pairs.iter().map(|&(name, value)| Header::new(name, value)).collect();
        Some(Headers {
            entries,
            ..Default::default()
        })
    };
    Exchange {
        id,
        start_time: START,
        request: Some(Request {
            method: "POST".into(),
            url: url.into(),
            headers: headers(sent),
            body: None,
        }),
        response: Some(Response {
            status: 302,
            headers: headers(received),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn message(kind: message::Kind, text: &str) -> Message {
    Message {
        exchange_id: 1,
        time: START,
        kind: kind.into(),
        text: text.into(),
        ..Default::default()
    }
}

#[test]
fn an_entry_follows_chromes_conventions() {
    let mut session = Session::new();
    let sent = [
        ("Cookie", "a=1; bare; b=x=y"),
        ("Content-Type", "application/x-www-form-urlencoded"),
    ];
    let received = [
        ("Location", "/next"),
        ("Set-Cookie", "a=1; Max-Age=60; Path=/; HttpOnly; SameSite=Lax"),
        ("Set-Cookie", "bare; Expires=never"),
        ("Set-Cookie", "far=1; Max-Age=99999999999999999999"),
    ];
    let full = Exchange {
        timings: Some(Timings {
            connect_ms: Some(3.0),
            tls_ms: Some(2.0),
            wait_ms: 0.5,
            ..Default::default()
        }),
        connection: Some(Connection {
            remote_ip: "[::1]".into(),
            id: 7,
            ..Default::default()
        }),
        initiator: Some(Initiator {
            r#type: "parser".into(),
            line: 1,
            ..Default::default()
        }),
        source: Source::DiskCache.into(),
        next_hop: 2,
        ..exchange(1, "http://a.test/?q=a%20b&flag", &sent, &received)
    };
    session.echo(full, b"x=1&y=2");
    let entry = &session.log(false)["entries"][0];
    let (request, response) = (&entry["request"], &entry["response"]);
    let pair = |name, value| json!({ "name": name, "value": value });
    assert_eq!(entry["startedDateTime"], "2023-11-14T22:13:20.250Z");
    assert_eq!(
        [&entry["time"], &entry["timings"]["dns"], &entry["timings"]["ssl"]],
        [3.5, -1.0, 2.0]
    );
    assert_eq!(
        [&entry["serverIPAddress"], &entry["connection"], &entry["_fromCache"]],
        ["::1", "7", "disk"]
    );
    assert_eq!(entry["_initiator"], json!({ "type": "parser", "lineNumber": 0 }));
    assert_eq!(
        entry["_wiremirror"],
        json!({ "id": 1, "nextHop": 2, "source": "disk_cache" })
    );
    assert_eq!(request["queryString"], json!([pair("q", "a%20b"), pair("flag", "")]));
    assert_eq!(request["postData"]["params"], json!([pair("x", "1"), pair("y", "2")]));
    assert_eq!(
        request["cookies"],
        json!([pair("a", "1"), pair("", "bare"), pair("b", "x=y")])
    );
    assert_eq!(response["redirectURL"], "/next");
    let cookies = &response["cookies"];
    assert_eq!(
        [&cookies[0]["expires"], &cookies[0]["sameSite"]],
        ["2023-11-14T22:14:20.000Z", "Lax"]
    );
    assert_eq!(
        cookies[1],
        json!({ "name": "", "value": "bare", "httpOnly": false, "secure": false })
    );
    assert!(cookies[2]["expires"].as_str().unwrap().starts_with("9999-"));
}

#[test]
fn a_pageref_has_its_page() {
    let mut session = Session::new();
    session.add(Kind::Visit(Visit {
        id: "known".into(),
        loaded_ms: Some(5.0),
        ..Default::default()
    }));
    for (id, visit) in [(1, "known"), (2, "unknown")] {
        let requester = Some(Requester {
            visit_id: visit.into(),
            ..Default::default()
        });
        session.add(Kind::Completed(Exchange {
            requester,
            ..exchange(id, "http://a.test/", &[], &[])
        }));
    }
    let log = session.log(false);
    assert_eq!(
        log["pages"][0]["pageTimings"],
        json!({ "onContentLoad": -1.0, "onLoad": 5.0 })
    );
    assert_eq!(log["entries"][0]["pageref"], log["pages"][0]["id"]);
    assert_eq!(log["entries"][1].get("pageref"), None);
}

#[test]
fn what_is_missing_says_so() {
    let mut session = Session::new();
    let mut open = Exchange {
        in_flight: true,
        ..exchange(1, "http://a.test/", &[], &[])
    };
    open.request.as_mut().unwrap().body = Some(Body::unavailable("a stream"));
    open.headers_mut(Side::Request)
        .unwrap()
        .set_state(headers::State::Provisional);
    open.response.as_mut().unwrap().body = Some(Body {
        state: body::State::Growing.into(),
        ..Default::default()
    });
    session.add(Kind::Pending(open));
    session.writer.grow(1, b"so far").unwrap();
    session.add(Kind::Completed(Exchange {
        response: None,
        ..exchange(2, "http://a.test/", &[], &[])
    }));
    session.add(Kind::Loss(Loss::now("a gap")));
    let log = session.log(false);
    let (open, failed) = (&log["entries"][0], &log["entries"][1]["response"]);
    assert_eq!(
        open["request"]["postData"],
        json!({ "mimeType": "", "_state": "unavailable", "_reason": "a stream" })
    );
    assert_eq!(open["request"]["_headersState"], "provisional");
    assert_eq!(
        [
            &open["response"]["content"]["_state"],
            &open["response"]["content"]["text"]
        ],
        ["partial", "so far"]
    );
    assert_eq!(
        (&failed["status"], &failed["_error"]),
        (&json!(0), &json!("no response arrived"))
    );
    assert_eq!(log["_wiremirror"]["losses"][0]["reason"], "a gap");
}

#[test]
fn messages_are_listed_whatever_their_size() {
    let mut session = Session::new();
    (1..=2).for_each(|id| session.add(Kind::Completed(exchange(id, "ws://a.test/", &[], &[]))));
    session.add(Kind::Message(Message {
        sent: true,
        ..message(message::Kind::Text, "hi")
    }));
    session.add(Kind::Message(Message {
        binary: b"hi".to_vec(),
        ..message(message::Kind::Binary, "")
    }));
    let large = "é".repeat(PIECE as usize);
    let response = Some(session.writer.put(large.as_bytes()).unwrap());
    let stored = Message {
        body: Some(Body::complete(2 * PIECE)),
        ..message(message::Kind::Text, "")
    };
    session.writer.append(
        Kind::Message(stored),
        Extents {
            request: None,
            response,
        },
    );
    session.add(Kind::Message(message(message::Kind::Close, "")));
    session.add(Kind::Message(Message {
        exchange_id: 2,
        event_id: "9".into(),
        ..message(message::Kind::Event, "x")
    }));
    let entries = &session.log(false)["entries"];
    let time = 1_700_000_000.25;
    let frame = |way, opcode, data: &str| json!({ "type": way, "time": time, "opcode": opcode, "data": data });
    let frames = json!([
        frame("send", 1, "hi"),
        frame("receive", 2, "aGk="),
        frame("receive", 1, &large)
    ]);
    assert_eq!(entries[0]["_webSocketMessages"], frames);
    assert_eq!(entries[0]["_wiremirror"]["closed"], "2023-11-14T22:13:20.250Z");
    let events = json!([{ "time": time, "eventName": "", "eventId": "9", "data": "x" }]);
    assert_eq!(entries[1]["_eventSourceMessages"], events);
}

#[test]
fn a_redacted_har_holds_no_secret_and_says_what_changed() {
    let mut session = Session::new();
    let url = "http://a.test/?token=hunter2";
    session.add(Kind::Visit(Visit {
        id: "v".into(),
        url: url.into(),
        ..Default::default()
    }));
    let stack = vec![CallFrame {
        url: url.into(),
        ..Default::default()
    }];
    let login = Exchange {
        initiator: Some(Initiator {
            url: url.into(),
            stack,
            ..Default::default()
        }),
        ..exchange(
            1,
            url,
            &[("Cookie", "a=hunter2"), ("Referer", url)],
            &[("Location", "/#access_token=hunter2")],
        )
    };
    let secret = r#"{"password":"hunter2"}"#;
    let requester = Some(Requester {
        visit_id: "v".into(),
        ..Default::default()
    });
    session.echo(Exchange { requester, ..login }, secret.as_bytes());
    session.add(Kind::Message(message(message::Kind::Text, &format!("42[{secret}]"))));
    let huge = format!("{secret}{}", " ".repeat(INSPECTION_LIMIT as usize));
    session.echo(exchange(2, url, &[], &[]), huge.as_bytes());
    session.echo(exchange(3, url, &[], &[]), b"{}");
    let log = session.log(true);
    assert!(!log.to_string().contains("hunter2"));
    let content = |index: usize| &log["entries"][index]["response"]["content"];
    assert_eq!(
        [&content(0)["_state"], &content(0)["text"]],
        ["redacted", r#"{"password":"REDACTED"}"#]
    );
    assert_eq!(log["entries"][0]["_webSocketMessages"][0]["_state"], "redacted");
    assert_eq!(
        (&content(1)["_state"], content(1).get("text")),
        (&json!("redacted"), None)
    );
    assert_eq!((content(2).get("_state"), &content(2)["text"]), (None, &json!("{}")));
}

#[test]
fn a_secret_goes_even_if_only_a_later_or_filtered_exchange_names_it() {
    let mut session = Session::new();
    let page = exchange(1, "http://a.test/shown/l4ter-t0ken", &[("X-Trace", "l4ter-t0ken")], &[]);
    session.echo(page, b"<p>l4ter%2Dt0ken and tea</p>");
    session.add(Kind::Message(Message {
        binary: b"\0l4ter-t0ken".to_vec(),
        ..message(message::Kind::Binary, "")
    }));
    let mut download = exchange(2, "http://a.test/shown", &[], &[]);
    let bytes = format!("\0{}l4ter-t0ken", " ".repeat(INSPECTION_LIMIT as usize));
    download.response.as_mut().unwrap().body = Some(Body::complete(bytes.len() as u64));
    let response = Some(session.writer.put(bytes.as_bytes()).unwrap());
    session.writer.append(
        Kind::Completed(download),
        Extents {
            request: None,
            response,
        },
    );
    session.echo(
        exchange(3, "http://a.test/login", &[], &[]),
        br#"{"token":"l4ter-t0ken"}"#,
    );
    let log = session.filtered_log("shown", true);
    assert!(!log.to_string().contains("t0ken"));
    let entries = log["entries"].as_array().unwrap();
    assert_eq!(entries.len(), 2);
    assert_eq!(entries[0]["response"]["content"]["text"], "<p>REDACTED and tea</p>");
    assert_eq!(
        entries[0]["_webSocketMessages"][0]["data"],
        base64_simd::STANDARD.encode_to_string("\0REDACTED")
    );
    assert_eq!(entries[1]["response"]["content"].get("text"), None);
}

/// Three visits: to a private page, to a page that was excluded from capture, and to a public one.
fn three_visits() -> Session {
    let mut session = Session::new();
    let [private, excluded, public] = [
        "http://a.test/private?q=1",
        "http://a.test/excluded",
        "http://a.test/public",
    ];
    for (id, url) in [("private", private), ("public", public)] {
        session.add(Kind::Visit(Visit {
            id: id.into(),
            page_id: "tab".into(),
            url: url.into(),
            ..Default::default()
        }));
    }
    session.add(Kind::Loss(Loss::now(format!("{private}: it crashed"))));
    for (id, visit, url, referer) in [
        (1, "private", private, ""),
        (2, "private", "http://a.test/style.css", private),
        (3, "excluded", "http://a.test/icon.png", excluded),
        (4, "public", public, excluded),
        (5, "public", "http://a.test/api", public),
    ] {
        session.add(Kind::Completed(Exchange {
            requester: Some(Requester {
                page_id: "tab".into(),
                visit_id: visit.into(),
                ..Default::default()
            }),
            initiator: Some(Initiator {
                url: referer.into(),
                ..Default::default()
            }),
            ..exchange(id, url, &[("Referer", referer)], &[])
        }));
    }
    session
}

#[test]
fn a_page_that_is_left_out_is_named_nowhere() {
    let mut session = three_visits();
    let column = |list: &Value, pointer: &str| -> Value {
        list.as_array()
            .unwrap()
            .iter()
            .map(|item| item.pointer(pointer).cloned().unwrap_or_default())
            .collect()
    };
    let log = session.filtered_log("-private", false);
    assert!(
        !log.to_string().contains("/private") && !log.to_string().contains("/excluded"),
        "{log}"
    );
    assert_eq!(
        column(&log["pages"], "/title"),
        json!(["http://a.test/", "http://a.test/public"])
    );
    let referers = json!([
        "http://a.test/",
        "http://a.test/",
        "http://a.test/",
        "http://a.test/public"
    ]);
    assert_eq!(column(&log["entries"], "/request/headers/0/value"), referers);
    let states = json!(["provisional", "provisional", "provisional", null]);
    assert_eq!(column(&log["entries"], "/request/_headersState"), states);

    assert_eq!(
        column(&session.filtered_log("public", false)["pages"], "/id"),
        json!(["public"])
    );
    assert_eq!(
        session.log(false)["entries"][1]["request"]["headers"][0]["value"],
        "http://a.test/private?q=1"
    );
}

#[test]
fn a_redacted_export_passes_no_left_out_page_on_as_a_parameter() {
    let mut session = Session::new();
    let page = Exchange {
        resource_type: "document".into(),
        ..exchange(1, "http://a.test/private?q=1", &[], &[])
    };
    session.echo(page, b"");
    let url = "http://a.test/collect?dl=http%3A%2F%2Fa.test%2Fprivate%3Fq%3D1&next=/private%3Fq%3D1&to=/other";
    session.echo(exchange(2, url, &[], &[]), b"");
    let log = session.filtered_log("collect", true);
    let cut = "http://a.test/collect?dl=http%3A%2F%2Fa.test%2F&next=http%3A%2F%2Fa.test%2F&to=/other";
    assert_eq!(log["entries"][0]["request"]["url"], cut);
    assert!(!log.to_string().contains("private"));
}

#[test]
fn an_excluded_page_without_requests_is_not_named_by_its_neighbours() {
    let mut session = Session::new();
    let document = |exchange| Exchange {
        resource_type: "document".into(),
        ..exchange
    };
    let redirect = document(exchange(1, "http://a.test/in", &[], &[("Location", "/excluded?q=1")]));
    session.add(Kind::Completed(Exchange {
        next_hop: 2,
        ..redirect
    }));
    session.add(Kind::Completed(document(exchange(
        3,
        "http://a.test/out",
        &[("Referer", "http://a.test/excluded")],
        &[],
    ))));
    let entries = &session.log(false)["entries"];
    assert_eq!(entries[0]["response"]["redirectURL"], "/excluded?q=1");
    assert_eq!(entries[1]["request"]["headers"][0]["value"], "http://a.test/");
    assert!(!session.log(true).to_string().contains("excluded"));
}

#[test]
fn a_304_that_no_earlier_entry_stands_in_for_is_exported_as_the_page_got_it() {
    let mut session = Session::new();
    let stored = [
        ("Content-Type", "text/plain; Charset=\"Shift_JIS\""),
        ("ETag", "1"),
        ("Set-Cookie", "a=1"),
    ];
    let updates = [("etag", "2"), ("Content-Length", "0")];
    for (id, status, source, sent, headers) in [
        (1, 200, Source::Network, ("Referer", "http://a.test/"), &stored[..]),
        (
            2,
            304,
            Source::Revalidated,
            ("Referer", "http://a.test/#other"),
            &updates,
        ),
        (3, 304, Source::Revalidated, ("If-None-Match", "1"), &updates),
    ] {
        let mut fetched = Exchange {
            source: source.into(),
            ..exchange(id, "http://a.test/", &[sent], headers)
        };
        fetched.request.as_mut().unwrap().method = "GET".into();
        let response = fetched.response.as_mut().unwrap();
        response.status = status;
        response.mime_type = "text/plain".into();
        session.echo(fetched, b"\x82\xa0");
    }
    let log = session.log(false);
    assert_eq!(
        log["entries"][0]["response"]["content"]["mimeType"],
        "text/plain; charset=Shift_JIS"
    );
    let response = &log["entries"][1]["response"];
    assert_eq!(response["status"], 200);
    let merged = json!([{ "name": "Content-Type", "value": stored[0].1 }, { "name": "etag", "value": "2" }]);
    assert_eq!(response["headers"], merged);
    assert_eq!(log["entries"][2]["response"]["status"], 304);

    let mut imported = Session::new();
    super::read(&session.export("", false)[..], &mut imported.writer).unwrap();
    let store = imported.writer.store();
    let entry = store.exchange(2).unwrap();
    assert_eq!(
        store.body(&entry, Side::Request).unwrap().read_range(0, 9).unwrap(),
        &b"\x82\xa0"[..]
    );
    let again = entry.into_exchange().unwrap();
    assert_eq!((again.status(), again.source()), (304, Source::Revalidated));
    assert_eq!(
        again.header_entries(Side::Response),
        updates.map(|(name, value)| Header::new(name, value))
    );
}

/// Bytes whose awkward part lies at the start, or across the end of the first or second piece.
fn awkward_bytes() -> impl Strategy<Value = Vec<u8>> {
    let characters =
        prop::sample::select(&['a', '"', '\\', '\n', '\0', '\x1f', ' ', '\x7f', 'é', '\u{feff}', '🦀'][..]);
    let text = prop::collection::vec(characters, 0..24).prop_map(|text| String::from_iter(text).into_bytes());
    let tail =
        prop_oneof![3 => Just(vec![]), 1 => Just(vec![0xf0, 0x9f]), 1 => prop::collection::vec(any::<u8>(), 1..4)];
    (0..3usize, 0..12usize, text, tail).prop_map(|(pieces, short, text, tail)| {
        [vec![b'.'; (pieces * PIECE as usize).saturating_sub(short)], text, tail].concat()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn bytes_survive_the_har(bodies in prop::collection::vec(awkward_bytes(), 12)) {
        let mut session = Session::new();
        (1..).zip(&bodies).for_each(|(id, body)| session.echo(exchange(id, "http://a.test/", &[], &[]), body));
        let log = session.log(false);
        for (body, entry) in bodies.iter().zip(log["entries"].as_array().unwrap()) {
            for (part, key) in [(&entry["request"]["postData"], "_encoding"), (&entry["response"]["content"], "encoding")] {
                let (text, base64) = (part["text"].as_str().unwrap(), part[key] == "base64");
                prop_assert_eq!(base64, str::from_utf8(body).is_err());
                let decoded = if base64 { base64_simd::STANDARD.decode_to_vec(text).unwrap() } else { text.into() };
                prop_assert!(decoded == *body);
            }
        }
    }
}
