//! Entries in the shapes that other tools write.

use std::io::Write;

use data_encoding::HEXLOWER;
use proto::model::body::State;
use proto::model::{Exchange, Side, Source};
use serde_json::{Value, json};

use super::tests::{body, exchange, har, import};

struct Imported {
    exchange: Exchange,
    bodies: [Option<(State, Vec<u8>)>; 2],
}

impl Imported {
    /// Imports one entry. What `entry` lacks is filled in from a plain GET.
    fn from(mut entry: Value) -> Self {
        for (part, field, default) in [
            ("request", "method", json!("GET")),
            ("request", "url", json!("http://a.test/")),
            ("response", "status", json!(200)),
        ] {
            if entry[part][field].is_null() {
                entry[part][field] = default;
            }
        }
        let (store, _folder) = import(har(json!([entry])));
        let exchange = exchange(&store, 1);
        Self {
            bodies: Side::BOTH.map(|side| exchange.body(side).map(|_| body(&store, 1, side))),
            exchange,
        }
    }

    fn headers(&self, side: Side) -> Vec<String> {
        self.exchange
            .header_entries(side)
            .iter()
            .map(|header| format!("{}: {}", header.name, header.value))
            .collect()
    }
}

fn headers(pairs: &[(&str, Value)]) -> Value {
    pairs
        .iter()
        .map(|(name, value)| json!({"name": name, "value": value}))
        .collect()
}

fn post(post_data: Value) -> Imported {
    Imported::from(json!({"request": {"method": "POST", "postData": post_data}}))
}

fn holding(state: State, bytes: impl AsRef<[u8]>) -> Option<(State, Vec<u8>)> {
    Some((state, bytes.as_ref().to_vec()))
}

#[test]
fn chrome_har_lists_a_json_body_as_params() {
    let params = headers(&[
        ("tea", json!({"b": 1})),
        ("ids", json!(1)),
        ("ids", json!("2")),
        ("none", Value::Null),
    ]);
    let imported = post(json!({"mimeType": "application/json", "params": params}));
    assert_eq!(
        imported.bodies[0],
        holding(State::Transcoded, r#"{"tea":{"b":1},"ids":[1,"2"],"none":null}"#)
    );
    let list =
        post(json!({"mimeType": "application/json", "params": headers(&[("0", json!({})), ("1", json!(true))])}));
    assert_eq!(list.bodies[0], holding(State::Transcoded, "[{},true]"));
}

#[test]
fn chrome_har_counts_a_body_twice_and_has_its_own_marks() {
    let imported = Imported::from(json!({
        "_requestId": "1.2", "_initiator": "http://a.test/", "_initiator_detail": r#"{"type":"parser","lineNumber":4}"#,
        "cache": {"beforeRequest": {"eTag": "", "hitCount": 0}},
        "response": {"content": {"size": 7, "text": "thé"}},
    }));
    assert_eq!(imported.bodies[1], holding(State::Complete, "thé"));
    assert_eq!(imported.exchange.source(), Source::MemoryCache);
    assert_eq!(imported.exchange.initiator.unwrap().line, 5);
}

#[test]
fn each_tools_cache_mark_is_read() {
    for (entry, source) in [
        (json!({"_fetchType": "Memory Cache"}), Source::MemoryCache),
        (json!({"_fetchType": "Disk Cache"}), Source::DiskCache),
        (json!({"_fetchType": "Service Worker"}), Source::ServiceWorker),
        (json!({"_fetchType": "Network Load"}), Source::Network),
        (json!({"response": {"fromDiskCache": true}}), Source::DiskCache),
        (json!({"response": {"fromServiceWorker": true}}), Source::ServiceWorker),
        (json!({"cache": {"beforeRequest": {"hitCount": 3}}}), Source::Network),
    ] {
        assert_eq!(Imported::from(entry.clone()).exchange.source(), source, "{entry}");
    }
}

#[test]
fn a_cached_body_of_size_zero_is_not_taken_for_empty() {
    for mut entry in [
        json!({"_fetchType": "Memory Cache"}),
        json!({"response": {"status": 304}}),
    ] {
        entry["response"]["content"] = json!({"size": 0});
        assert_eq!(Imported::from(entry).bodies[1], holding(State::Unavailable, ""));
    }
}

#[test]
fn a_header_value_may_be_of_any_type() {
    let listed = headers(&[
        ("accept", json!(["a", "b"])),
        ("n", json!(5)),
        ("c", json!("x\r\ny")),
        ("e", Value::Null),
    ]);
    let imported = Imported::from(json!({"pageref": 1, "request": {"headers": listed}, "response": {"status": "201"}}));
    assert_eq!(
        imported.headers(Side::Request),
        ["accept: a", "accept: b", "n: 5", "c: x", "c: y", "e: "]
    );
    assert_eq!(imported.exchange.status(), 201);
}

#[test]
fn a_body_that_is_still_compressed_or_in_hexadecimal_is_unpacked() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packer.write_all("thé".as_bytes()).unwrap();
    let packed = packer.finish().unwrap();
    let chunks = |encode: &dyn Fn(&[u8]) -> String| json!([encode(&packed[..4]), encode(&packed[4..])]).to_string();
    let in_hex = chunks(&|chunk| HEXLOWER.encode(chunk));
    let gzip = headers(&[
        ("content-encoding", json!("gzip")),
        ("content-length", json!(packed.len())),
    ]);
    for (headers, content) in [
        (
            &gzip,
            json!({"encoding": "base64", "text": chunks(&|chunk| base64_simd::STANDARD.encode_to_string(chunk))}),
        ),
        (&gzip, json!({"_isBinary": true, "text": in_hex})),
        (&gzip, json!({"text": in_hex})),
        (
            &gzip,
            json!({"encoding": "base64", "text": base64_simd::STANDARD.encode_to_string(&packed)}),
        ),
        (&json!([]), json!({"_isBinary": true, "size": 8, "text": "7468c3a9"})),
        (&headers(&[("content-length", json!("4"))]), json!({"text": "7468c3a9"})),
    ] {
        let imported = Imported::from(json!({"response": {"headers": headers, "content": content}}));
        assert_eq!(imported.bodies[1], holding(State::Complete, "thé"), "{content}");
    }
    for text in ["[]", r#"["cafe"]"#] {
        let imported = Imported::from(json!({"response": {"headers": gzip, "content": {"text": text}}}));
        assert_eq!(imported.bodies[1], holding(State::Complete, text));
    }
}

#[test]
fn a_failure_keeps_its_cause_and_whatever_arrived() {
    let failed = Imported::from(json!({"response": {"status": 0, "_error": {"message": "hang up", "code": "RESET"}}}));
    assert_eq!(
        (failed.exchange.error.as_str(), failed.exchange.response),
        ("hang up (RESET)", None)
    );

    let response =
        json!({"status": 0, "headers": headers(&[("a", json!("b"))]), "content": {"size": 4, "text": "kept"}});
    let firefox = Imported::from(json!({ "response": response }));
    assert_eq!(firefox.headers(Side::Response), ["a: b"]);
    assert_eq!(firefox.bodies[1], holding(State::Complete, "kept"));
    assert_eq!(firefox.exchange.error, "the HAR gives the response no status");
}

#[test]
fn an_empty_post_data_is_no_body_unless_it_has_a_type() {
    let insomnia = json!({"mimeType": "", "text": "", "params": []});
    assert_eq!(
        Imported::from(json!({"request": {"bodySize": -1, "postData": insomnia}})).bodies[0],
        None
    );
    assert_eq!(post(insomnia).bodies[0], None);
    assert_eq!(
        post(json!({"mimeType": "text/plain", "text": ""})).bodies[0],
        holding(State::Complete, "")
    );
    assert_eq!(
        post(json!({"mimeType": "image/png", "params": []})).bodies[0],
        holding(State::Unavailable, "")
    );
}

#[test]
fn a_multipart_form_keeps_its_fields() {
    let form =
        |file: Value| post(json!({"mimeType": "multipart/form-data", "params": [{"name": "a\"", "value": "1"}, file]}));
    let whole = form(json!({"name": "f", "fileName": "t.txt", "contentType": "text/plain", "value": "tea"}));
    let expected = "--B\r\nContent-Disposition: form-data; name=\"a%22\"\r\n\r\n1\r\n\
        --B\r\nContent-Disposition: form-data; name=\"f\"; filename=\"t.txt\"\r\nContent-Type: text/plain\r\n\r\ntea\r\n--B--\r\n";
    assert_eq!(
        whole.bodies[0],
        holding(State::Transcoded, expected.replace("--B", "--wiremirror-rebuilt-form"))
    );
    assert_eq!(
        whole.headers(Side::Request),
        ["Content-Type: multipart/form-data; boundary=wiremirror-rebuilt-form"]
    );
    assert_eq!(
        form(json!({"name": "f", "fileName": "t.txt"})).bodies[0]
            .as_ref()
            .unwrap()
            .0,
        State::Partial
    );

    let with_text = post(json!({"mimeType": "multipart/form-data", "text": "--own--"}));
    assert_eq!(with_text.headers(Side::Request), ["Content-Type: multipart/form-data"]);
}

#[test]
fn what_only_the_restating_fields_hold_is_put_back() {
    let cookie = json!({"name": "id", "value": 7, "path": "/", "expires": "2030-01-02T03:04:05Z", "httpOnly": true});
    let imported = Imported::from(json!({
        "request": {"url": "http://a.test/?key=1", "queryString": headers(&[("key", json!("1")), ("q", json!("a&b"))]),
            "cookies": headers(&[("a", json!("1")), ("b", json!("2"))])},
        "response": {"status": 302, "redirectURL": "/next", "cookies": [cookie]},
    }));
    assert_eq!(imported.exchange.url(), "http://a.test/?key=1&q=a%26b");
    assert_eq!(imported.headers(Side::Request), ["Cookie: a=1; b=2"]);
    assert_eq!(
        imported.headers(Side::Response),
        [
            "Set-Cookie: id=7; Path=/; Expires=Wed, 02 Jan 2030 03:04:05 GMT; HttpOnly",
            "Location: /next"
        ]
    );
}

#[test]
fn a_tools_own_reading_of_a_query_leaves_the_url_alone() {
    for (url, name) in [
        ("/?x%5By%5D=1", "x"),
        ("/?x%5By%5D=1", "x[y]"),
        ("/?a+b=1", "a b"),
        ("/?%E9=1", "\u{fffd}"),
        ("/?=1", ""),
        ("/?_=1", "_"),
        ("/?1", "0"),
        ("/#a?b=1", "b"),
    ] {
        let request = json!({"url": format!("http://a.test{url}"), "queryString": [{"name": name, "value": "1"}]});
        let imported = Imported::from(json!({ "request": request }));
        assert_eq!(
            imported.exchange.url(),
            format!("http://a.test{}", url.split('#').next().unwrap())
        );
    }
}

#[test]
fn a_time_without_an_offset_is_read_as_utc_and_that_is_said() {
    let request = json!({"method": "GET", "url": "http://a.test/"});
    let entry = json!({"startedDateTime": "1970-01-01T00:01:00.5", "time": 9, "timings": {}, "request": request});
    let (store, _folder) = import(har(json!([entry])));
    let imported = exchange(&store, 1);
    assert_eq!(
        (imported.start_time.unwrap().seconds, imported.duration_ms()),
        (60, 9.0)
    );
    assert!(store.losses().unwrap()[0].reason.contains("read as UTC"));
}

#[test]
fn a_file_saved_as_utf16_reads_like_a_clean_one() {
    let text = har(json!([{"request": {"method": "GET", "url": "http://a.test/é"}}]));
    let utf16: Vec<u8> = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(exchange(&import(utf16).0, 1).url(), "http://a.test/é");
}
