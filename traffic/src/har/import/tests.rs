use std::io::Read;

use prost_types::Timestamp;
use proto::model::body::State;
use proto::model::event::Kind;
use proto::model::*;
use serde_json::{Value, json};
use storage::{Catalog, Extents, Store, Writer};
use tempfile::TempDir;

use super::{read, read_limited};
use crate::har::{Selection, write};

const TIME: Option<Timestamp> = Some(Timestamp {
    seconds: 1_700_000_000,
    nanos: 123_000_000,
});

fn session() -> (Writer, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Catalog::new(folder.path()).create("test").unwrap(), folder)
}

pub(super) fn import(har: impl AsRef<[u8]>) -> (Store, TempDir) {
    let (mut writer, folder) = session();
    let count = read(har.as_ref(), &mut writer).unwrap();
    assert_eq!(writer.store().exchanges(0).count() as u64, count);
    (writer.store().clone(), folder)
}

pub(super) fn har(entries: Value) -> String {
    json!({ "log": { "entries": entries } }).to_string()
}

pub(super) fn exchange(store: &Store, id: u64) -> Exchange {
    store.exchange(id).unwrap().into_exchange().unwrap()
}

pub(super) fn body(store: &Store, id: u64, side: Side) -> (State, Vec<u8>) {
    let entry = store.exchange(id).unwrap();
    let body = entry.exchange().unwrap().body(side).unwrap();
    assert_eq!(body.reason.is_empty(), body.state() == State::Complete);
    (
        body.state(),
        store
            .body(&entry, side)
            .unwrap()
            .read_range(0, body.size)
            .unwrap()
            .to_vec(),
    )
}

fn messages(store: &Store, id: u64) -> Vec<Message> {
    store
        .messages(id, 0)
        .map(|entry| entry.unwrap().message().unwrap().clone())
        .collect()
}

#[test]
fn an_export_comes_back_whole() {
    let (mut writer, _folder) = session();
    let visit = Visit {
        id: "v".into(),
        page_id: "p".into(),
        url: "about:blank".into(),
        ..Default::default()
    };
    writer.append(
        Kind::Visit(Visit {
            start_time: TIME,
            loaded_ms: Some(2.5),
            ..visit
        }),
        Extents::default(),
    );
    writer.append(
        Kind::Loss(Loss {
            time: TIME,
            reason: "a gap".into(),
        }),
        Extents::default(),
    );
    let transcoded = Body {
        state: State::Transcoded.into(),
        reason: "decoded".into(),
        size: 2,
    };
    let bodies: [(Body, &[u8]); 4] = [
        (Body::complete(3), b"\0\xff\n"),
        (Body::cut(2, "cut"), b"ab"),
        (transcoded, "é".as_bytes()),
        (Body::unavailable("gone"), b""),
    ];
    for (id, (body, bytes)) in (1..).zip(bodies) {
        let (entries, body) = (vec![Header::new("A", "\u{e9}"), Header::new("A", "")], Some(body));
        let sent = Headers {
            entries,
            state: headers::State::Wire.into(),
            wire_order: true,
            ..Default::default()
        };
        let received = Headers {
            state: headers::State::Provisional.into(),
            reason: "why".into(),
            ..sent.clone()
        };
        let tls = Some(Tls {
            issuer: "ca".into(),
            valid_to: TIME,
            ..Default::default()
        });
        let (method, url) = ("POST".into(), "http://a.test/".into());
        let exchange = Exchange {
            id,
            start_time: TIME,
            request: Some(Request {
                method,
                url,
                headers: Some(sent),
                body: body.clone(),
            }),
            response: Some(Response {
                status: 401,
                headers: Some(received),
                body,
                ..Default::default()
            }),
            resource_type: "websocket".into(),
            source: Source::PrefetchCache.into(),
            requester: Some(Requester {
                visit_id: "v".into(),
                worker_id: "w".into(),
                ..Default::default()
            }),
            initiator: Some(Initiator {
                line: 3,
                stack: vec![CallFrame::default()],
                ..Default::default()
            }),
            connection: Some(Connection {
                protocol: "h2".into(),
                id: 7,
                remote_port: 443,
                tls,
                ..Default::default()
            }),
            timings: Some(Timings {
                dns_ms: Some(0.0),
                wait_ms: 1.5,
                ..Default::default()
            }),
            previous_hop: if id == 3 { 1 } else { 0 },
            next_hop: if id == 1 { 3 } else { 0 },
            ..Default::default()
        };
        let extent = Some(writer.put(bytes).unwrap());
        writer.append(
            Kind::Completed(exchange),
            Extents {
                request: extent,
                response: extent,
            },
        );
    }
    let of = |exchange_id, kind: message::Kind| Message {
        exchange_id,
        time: TIME,
        kind: kind.into(),
        ..Default::default()
    };
    let large = Extents {
        request: None,
        response: Some(writer.put(&[7; 70_000]).unwrap()),
    };
    writer.append(
        Kind::Message(Message {
            body: Some(Body::complete(70_000)),
            ..of(1, message::Kind::Binary)
        }),
        large,
    );
    for message in [
        Message {
            sent: true,
            text: "hi".into(),
            ..of(1, message::Kind::Text)
        },
        Message {
            binary: vec![255],
            ..of(1, message::Kind::Binary)
        },
        Message {
            text: "reset".into(),
            ..of(1, message::Kind::Error)
        },
        of(1, message::Kind::Close),
        Message {
            event_name: "tick".into(),
            event_id: "9".into(),
            ..of(2, message::Kind::Event)
        },
    ] {
        writer.append(Kind::Message(message), Extents::default());
    }
    writer.commit().unwrap();
    let (original, mut exported) = (writer.store(), Vec::new());
    write(
        Selection::new(original, original.exchanges(0), false, || false).unwrap(),
        || (),
        &mut exported,
    )
    .unwrap();
    let (copy, _folder) = import(exported);
    for id in 1..=4 {
        assert_eq!(exchange(&copy, id), exchange(original, id));
        assert_eq!(messages(&copy, id), messages(original, id));
        Side::BOTH
            .into_iter()
            .for_each(|side| assert_eq!(body(&copy, id, side), body(original, id, side)));
    }
    let large = copy.messages(1, 0).next().unwrap().unwrap();
    assert_eq!(
        copy.body(&large, Side::Response)
            .unwrap()
            .read_range(0, 70_000)
            .unwrap()
            .to_vec(),
        [7; 70_000]
    );
    assert_eq!(copy.visits().unwrap(), original.visits().unwrap());
    assert_eq!(copy.losses().unwrap(), original.losses().unwrap());
    assert_eq!(copy.progress().totals, original.progress().totals);
}

#[test]
fn a_foreign_body_is_complete_only_if_it_adds_up() {
    let cases: [(Value, State, &[u8]); 15] = [
        (json!({ "size": 0, "text": "abc" }), State::Complete, b"abc"),
        (json!({ "size": "6", "text": "abc" }), State::Transcoded, b"abc"),
        (json!({ "size": 12, "text": "abcde" }), State::Transcoded, b"abcde"),
        (json!({ "size": 99, "text": "abc" }), State::Partial, b"abc"),
        (
            json!({ "size": 0, "comment": "Response bodies are not included." }),
            State::Unavailable,
            b"",
        ),
        (json!({ "size": 2.0, "text": "é" }), State::Complete, "é".as_bytes()),
        (json!({ "size": 1, "text": "é" }), State::Transcoded, "é".as_bytes()),
        (json!({ "size": -1, "text": "é" }), State::Transcoded, "é".as_bytes()),
        (
            json!({ "size": 2, "mimeType": "a/b; charset=GBK", "text": "é" }),
            State::Transcoded,
            "é".as_bytes(),
        ),
        (
            json!({ "size": 4, "encoding": "base64", "text": "YWJj\r\nZA==" }),
            State::Complete,
            b"abcd",
        ),
        (
            json!({ "size": 9, "encoding": "base64", "text": "YWJj" }),
            State::Partial,
            b"abc",
        ),
        (json!({ "size": 9, "text": null }), State::Unavailable, b""),
        (json!({ "size": 0, "_file": "Cargo.toml" }), State::Unavailable, b""),
        (json!({ "size": 0 }), State::Complete, b""),
        (Value::Null, State::Unavailable, b""),
    ];
    let request = json!({ "method": "GET", "url": "http://a.test/" });
    let entries = cases
        .iter()
        .map(|case| json!({ "request": request, "response": { "status": 200, "content": case.0 } }));
    let (store, _folder) = import(har(entries.collect()));
    for (id, (content, state, bytes)) in (1..).zip(cases) {
        assert_eq!(body(&store, id, Side::Response), (state, bytes.to_vec()), "{content}");
    }
}

#[test]
fn the_wires_length_counts_unless_the_body_was_compressed() {
    let entry = |name, value, size| {
        let content = json!({ "size": size, "compression": 1, "text": "é" });
        let response = json!({ "status": 200, "headers": [{ "name": name, "value": value }], "content": content });
        json!({ "request": { "method": "GET", "url": "http://a.test/" }, "response": response })
    };
    let (store, _folder) = import(har(json!([
        entry("Content-Length", "1", 2),
        entry("Content-Encoding", "br", 1)
    ])));
    assert_eq!(
        [1, 2].map(|id| body(&store, id, Side::Response).0),
        [State::Transcoded, State::Complete]
    );
}

#[test]
fn a_loosely_written_har_is_read() {
    let text = r#"{"log":{"entries":[
        {"pageref":"p","request":{"method":"POST","url":"http://u:p@a.test/x#y","headers":null,"bodySize":-1,
            "postData":{"params":[{"name":"a","value":"b c"}]}},
         "response":{"status":302.0,"headers":[{"name":"location","value":"/next#z"}]},"timings":{"dns":-1,"wait":2}},
        {"request":{"method":"GET","url":"ws://a.test/"},"response":null,
         "_webSocketMessages":[{"type":"send","time":1700000000.123,"opcode":2,"data":"/w=="}]},
        {"response":{"status":200,"content":{"text":"\udc80"}},"request":{"url":"http://a.test/next","method":"GET"}}
    ],"pages":[{"id":"p","title":"Home: a","startedDateTime":"2023-11-14T23:13:20.123+01:00"}]}}"#;
    let (store, _folder) = import(format!("\u{feff}{text}"));
    let first = exchange(&store, 1);
    assert_eq!(
        (first.url(), first.next_hop, exchange(&store, 3).previous_hop),
        ("http://a.test/x", 3, 1)
    );
    assert_eq!((first.lacks_wire_headers(), first.duration_ms()), (true, 2.0));
    assert_eq!(body(&store, 1, Side::Request), (State::Transcoded, b"a=b+c".to_vec()));
    assert_eq!(body(&store, 3, Side::Response).0, State::Transcoded);
    let (message, visit) = (&messages(&store, 2)[0], &store.visits().unwrap()[0]);
    assert_eq!(
        (message.sent, &message.binary[..], message.time),
        (true, &[255][..], TIME)
    );
    assert_eq!((visit.url.as_str(), visit.start_time), ("http://a.test/x", TIME));
}

#[test]
fn an_error_names_its_cause_and_place() {
    let cases: [(&[u8], &str); 10] = [
        (b"", "empty"),
        (b"PK\x03\x04", "zip archive"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"{\0\"\0", "UTF-16"),
        (b"{\"a\":1}", "no log.entries"),
        (b"[]", "expected a HAR"),
        (b"<html>", "not valid JSON"),
        (b"{\"log\":{\"entries\":[{", "entry 1: the file ends too early"),
        (
            b"{\"log\":{\"entries\":[\n{}]}}",
            "entry 1: request.url is missing at line 2 column",
        ),
        (
            b"{\"log\":{\"entries\":[\n\n{\"time\":true}]}}",
            "expected a number, but found true at line 3 column",
        ),
    ];
    let (mut writer, _folder) = session();
    for (input, expected) in cases {
        let error = read(input, &mut writer).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_limit_is_for_one_entry_not_for_the_file() {
    let entry = json!({ "request": { "method": "GET", "url": "http://a.test/" }, "comment": "x".repeat(600_000) });
    let start = format!(r#"{{"log":{{"entries":[{entry},{entry},{{"pageref":""#);
    let endless = start.as_bytes().chain(std::io::repeat(b'x'));
    let error = read_limited(endless, &mut session().0, 1 << 20)
        .unwrap_err()
        .to_string();
    assert!(error.contains("entry 3: over the limit of 1 MiB"), "{error}");
}
