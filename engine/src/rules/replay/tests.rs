use chromium::intercept::ShownBody;
use proptest::prelude::*;
use proto::model::event::Kind;
use proto::model::{Body, Headers, Request, Response, Side, Source};
use serde_json::json;
use storage::{Catalog, Extents, Writer};

use super::*;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

/// A request, with the response that it gets if it is recorded.
#[derive(Clone)]
struct Call {
    exchange: Exchange,
    sent: ShownBody,
    received: Vec<u8>,
}

fn get(target: &str) -> Call {
    let request = Request {
        method: "GET".into(),
        url: format!("http://a.test{target}"),
        headers: Some(Headers::default()),
        body: None,
    };
    let exchange = Exchange {
        request: Some(request),
        source: Source::Network.into(),
        ..Exchange::default()
    };
    Call {
        exchange,
        sent: ShownBody::default(),
        received: Vec::new(),
    }
    .gives(200, "recorded")
}

fn post(content_type: &str, body: impl AsRef<[u8]>) -> Call {
    let mut call = get("/post").with(Side::Request, "Content-Type", content_type);
    call.sent.bytes = body.as_ref().to_vec().into();
    let request = call.exchange.request.as_mut().unwrap();
    request.method = "POST".into();
    request.body = Some(Body::complete(call.sent.bytes.len() as u64));
    call
}

/// Each part is the rest of its Content-Disposition, and its content.
fn multipart(boundary: &str, parts: &[(&str, &str)]) -> Call {
    let part = |(names, content): &(&str, &str)| {
        format!("--{boundary}\r\nContent-Disposition: form-data; {names}\r\n\r\n{content}\r\n")
    };
    let body = parts.iter().map(part).collect::<String>() + &format!("--{boundary}--\r\n");
    post(&format!("multipart/form-data; boundary={boundary}"), body)
}

impl Call {
    fn gives(mut self, status: u32, body: &str) -> Self {
        let described = Some(Body::complete(body.len() as u64));
        let headers = Some(Headers::default());
        self.exchange.response = Some(Response {
            status,
            headers,
            body: described,
            ..Response::default()
        });
        self.exchange.error.clear();
        self.received = body.into();
        self
    }

    fn with(mut self, side: Side, name: &str, value: &str) -> Self {
        self.exchange
            .headers_mut(side)
            .unwrap()
            .entries
            .push(Header::new(name, value));
        self
    }

    fn cut(mut self, side: Side) -> Self {
        let body = self.exchange.body_mut(side).unwrap();
        *body = Body::cut(body.size, "cut");
        self.sent.has_gaps = side == Side::Request;
        self
    }

    fn fails(mut self, error: &str) -> Self {
        self.exchange.response = None;
        self.exchange.error = error.into();
        self
    }

    fn from(mut self, source: Source) -> Self {
        self.exchange.set_source(source);
        self
    }

    fn record(mut self, id: u64, writer: &mut Writer) {
        self.exchange.id = id;
        let request = Some(writer.put(&self.sent.bytes).unwrap());
        let response = Some(writer.put(&self.received).unwrap());
        writer.append(Kind::Completed(self.exchange), Extents { request, response });
    }
}

struct Replaying {
    replay: Replay,
    _data_dir: tempfile::TempDir,
}

fn replaying(calls: impl IntoIterator<Item = Call>) -> Replaying {
    replaying_with(v1::Replay::default(), calls)
}

fn replaying_with(asked: v1::Replay, calls: impl IntoIterator<Item = Call>) -> Replaying {
    let data_dir = tempfile::tempdir().unwrap();
    let mut writer = Catalog::new(data_dir.path()).create("").unwrap();
    for (id, call) in (1..).zip(calls) {
        call.record(id, &mut writer);
    }
    writer.commit().unwrap();
    Replaying {
        replay: Replay::new(writer.store().clone(), &asked).unwrap(),
        _data_dir: data_dir,
    }
}

fn sent(call: &Call) -> Sent<'_> {
    let Call { exchange, sent, .. } = call;
    let headers = exchange.header_entries(Side::Request);
    Sent {
        method: exchange.method(),
        url: exchange.url(),
        headers,
        body: sent.clone(),
    }
}

impl Replaying {
    fn answer(&self, call: Call) -> Result<Answer, Miss> {
        self.replay.answer_to(sent(&call))
    }

    #[track_caller]
    fn text(&self, call: Call) -> String {
        match self.answer(call).unwrap() {
            Answer::Respond { status, body, .. } => format!("{status} {}", String::from_utf8_lossy(&body)),
            Answer::Fail(_) => "failed".into(),
        }
    }

    #[track_caller]
    fn miss(&self, call: Call) -> Miss {
        self.answer(call).unwrap_err()
    }
}

fn mean_the_same(one: &Call, other: &Call) -> bool {
    let ignored = Ignored {
        params: Patterns::default(),
        fields: Patterns::default(),
    };
    let key = |call| Meaning::of(&sent(call), &ignored).key();
    key(one).is_some() && key(one) == key(other)
}

#[test]
fn spelling_does_not_count() {
    let file = r#"name="f"; filename="a.txt""#;
    for (one, other) in [
        (get("/?a=1&b=2&a=3"), get("/?b=2&a=1&a=3")),
        (get("/?q=a+b%7e"), get("/?q=a%20b~&")),
        (get(":80/x?"), get("/x")),
        (
            post(JSON, r#"{"a":1.50,"b":["é",0]}"#),
            post("text/plain", r#" { "b": ["\u00e9", -0.0], "a": 15e-1 }"#),
        ),
        (
            post(FORM, "a=1&b=x+y"),
            post("Application/X-WWW-Form-Urlencoded; charset=UTF-8", "b=x%20y&a=1"),
        ),
        (
            multipart("one", &[("name=a", "1"), (file, "x")]),
            multipart("two", &[(file, "x"), ("name=\"a\"", "1")]),
        ),
    ] {
        assert!(mean_the_same(&one, &other), "{} {:?}", one.exchange.url(), one.sent);
    }
}

#[test]
fn content_counts() {
    let file = r#"name="f"; filename="a.txt""#;
    let deep = |core: &str| post(JSON, format!("{}{core}{}", "[".repeat(5000), "]".repeat(5000)));
    for (one, other) in [
        (get("/?a=1&a=2"), get("/?a=2&a=1")),
        (get("/?a=%E9"), get("/?a=%E8")),
        (get("/?a=1%26b%3D2"), get("/?a=1&b=2")),
        (get("/").with(Side::Request, "Range", "bytes=0-3"), get("/")),
        (
            post(JSON, "{}").with(Side::Request, "X-Amz-Target", "Shop.Delete"),
            post(JSON, "{}"),
        ),
        (post(JSON, "[1,2]"), post(JSON, "[2,1]")),
        (post(JSON, r#"{"a":1}"#), post(JSON, r#"{"a":"1"}"#)),
        (post(JSON, r#"{"a":null}"#), post(JSON, "{}")),
        (post(JSON, r#"{"a":[]}"#), post(JSON, r#"{"a":{}}"#)),
        (post(JSON, r#"["\ud800"]"#), post(JSON, r#"["\ud801"]"#)),
        (
            post(JSON, "[123456789012345678901234567890]"),
            post(JSON, "[123456789012345678901234567891]"),
        ),
        (post(JSON, r#"{"a":"1"}"#), post(FORM, "a=1")),
        (post("text/plain", "a=1&b=2"), post("text/plain", "b=2&a=1")),
        (post(JSON, ""), post(JSON, "{}")),
        (deep("1"), deep("2")),
        (multipart("b", &[(file, "x")]), multipart("b", &[(file, "y")])),
        (
            multipart("b", &[(file, "x")]),
            multipart("b", &[(r#"name="f"; filename="b.txt""#, "x")]),
        ),
    ] {
        assert!(!mean_the_same(&one, &other), "{} {:?}", one.exchange.url(), one.sent);
    }
}

proptest! {
    #![proptest_config(util::seeded())]

    #[test]
    fn numbers_are_equal_by_value(a in -200i64..200, b in -200i64..200, up in 0u32..3, down in 0u32..3, far in -40i32..40) {
        let one = post(JSON, format!("[{a}e{}]", far + up as i32));
        let other = post(JSON, format!("[{b}.00E{}]", far + down as i32));
        prop_assert_eq!(mean_the_same(&one, &other), a * 10i64.pow(up) == b * 10i64.pow(down));
        let shifted = post(JSON, format!("[{}e{far}]", a * 10i64.pow(up)));
        prop_assert!(mean_the_same(&one, &shifted));
    }

    #[test]
    fn forms_are_equal_if_each_name_has_the_same_values(
        one in prop::collection::vec(("[ab]", "[&=]?"), 0..4),
        other in prop::collection::vec(("[ab]", "[&=]?"), 0..4),
    ) {
        let call = |pairs| post(FORM, url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish());
        let by_name = |mut pairs: Vec<(String, String)>| { pairs.sort_by_key(|pair| pair.0.clone()); pairs };
        prop_assert_eq!(mean_the_same(&call(&one), &call(&other)), by_name(one.clone()) == by_name(other.clone()));
    }
}

#[test]
fn fields_are_ignored_by_name_or_path() {
    let ignore_fields = ["nonce", "items.*.id", "csrf*"].map(String::from).into();
    let order = |nonce, item, id| {
        post(
            JSON,
            json!({"meta": {"nonce": nonce}, "items": [{"id": item}], "id": id}).to_string(),
        )
    };
    let source = [order(1, 1, 1), post(FORM, "csrftoken=1&a=1")];
    let replaying = replaying_with(
        v1::Replay {
            ignore_fields,
            ..Default::default()
        },
        source,
    );

    assert_eq!(replaying.text(order(2, 2, 1)), "200 recorded");
    assert_eq!(replaying.text(post(FORM, "a=1")), "200 recorded");
    assert_eq!(replaying.miss(order(2, 2, 2)).differences, ["field id is 2, but was 1"]);
}

#[test]
fn a_miss_names_the_nearest_of_many_and_what_differs() {
    let order = |n: u32, sku: &str| {
        post(
            JSON,
            json!({"n": n, "to": format!("street {n}"), "sku": sku}).to_string(),
        )
    };
    let replaying = replaying((1..=2000).map(|n| order(n, "assam")).chain([get("/teas/1"), get("/z")]));

    let miss = replaying.miss(order(1234, "oolong"));
    assert_eq!((miss.cause(), miss.nearest_exchange_id), (Cause::NotRecorded, 1234));
    assert_eq!(miss.nearest_request, "POST http://a.test/post");
    assert_eq!(miss.differences, [r#"field sku is "oolong", but was "assam""#]);
    assert_eq!(
        replaying.miss(get("/teas/2")).nearest_request,
        "GET http://a.test/teas/1"
    );
    assert_eq!(
        replaying.miss(get("/teas/1?v=2")).differences,
        [r#"parameter v is "2", but was absent"#]
    );
    assert_eq!(
        replaying.miss(get("/post")).differences,
        ["the method is GET, but was POST"]
    );
    assert_eq!(replaying.miss(get(".other/teas/1")).nearest_exchange_id, 0);
}

#[test]
fn a_miss_shows_no_secret() {
    let login = |secret: &str| {
        let body = json!({
            "password": secret,
            "user[pass]": secret,
            "id": format!("0123456789abcdef{secret}"),
            "credentials": {"first": secret},
            "pairs": [{"name": "password", "value": secret}],
            "query": format!("login(password: \"{secret}\")"),
            "next": format!("/in?token={secret}"),
        });
        let mut call = post(JSON, body.to_string());
        call.exchange.request.as_mut().unwrap().url += &format!("?api_key={secret}");
        call
    };
    let miss = replaying([login("hunter2")]).miss(login("hunter3"));
    assert_eq!(miss.differences.len(), 8);
    assert!(miss.differences.contains(&"field password differs".into()));
    assert!(!format!("{miss:?}").contains("hunter"), "{miss:?}");
}

#[test]
fn an_unseen_body_equals_nothing_unless_it_is_ignored() {
    let upload = |content| multipart("b", &[("name=a", "1"), (r#"name="f"; filename="a.txt""#, content)]);
    let unseen = || upload("").cut(Side::Request);
    for (recorded, asked, line) in [
        (unseen(), upload(""), "the recording lacks field f"),
        (upload(""), unseen(), "the browser does not show field f"),
        (unseen(), unseen(), "the browser does not show field f"),
        (
            post(JSON, "").cut(Side::Request),
            post(JSON, ""),
            "the recording lacks the body",
        ),
        (
            post(FORM, "a=1").cut(Side::Request),
            post(FORM, "a=1"),
            "the recording lacks the body",
        ),
    ] {
        let miss = replaying([recorded]).miss(asked);
        assert_eq!(
            (miss.cause(), miss.differences),
            (Cause::UnseenBody, vec![line.to_owned()])
        );
    }
    let ignoring = v1::Replay {
        ignore_fields: vec!["f".into()],
        ..Default::default()
    };
    assert_eq!(replaying_with(ignoring, [unseen()]).text(upload("any")), "200 recorded");
}

#[test]
fn a_form_that_was_recorded_without_its_type_matches_by_its_bytes() {
    assert_eq!(replaying([post("", "a=1")]).text(post(FORM, "a=1")), "200 recorded");
}

#[test]
fn what_is_not_a_whole_response_is_never_served() {
    let ranged = || get("/").with(Side::Request, "Range", "bytes=4-7");
    for (recorded, cause) in [
        (get("/").cut(Side::Response), Cause::UnusableResponse),
        (
            get("/").gives(302, "no location").cut(Side::Response),
            Cause::UnusableResponse,
        ),
        (get("/").gives(304, ""), Cause::UnusableResponse),
        (get("/").gives(304, "part").cut(Side::Response), Cause::UnusableResponse),
        (get("/").gives(206, "part"), Cause::UnusableResponse),
        (
            ranged()
                .gives(206, "AAAABBBB")
                .with(Side::Response, "Content-Range", "bytes 4-7/8"),
            Cause::UnusableResponse,
        ),
        (get("/").fails("the recording stopped"), Cause::UnusableResponse),
        (get("/").fails("net::ERR_ABORTED"), Cause::Cancelled),
    ] {
        let miss = replaying([recorded.clone()]).miss(recorded.clone());
        assert_eq!((miss.cause(), miss.nearest_exchange_id), (cause, 1));
        let retried = replaying([recorded.clone(), recorded.clone().gives(200, "whole")]);
        assert_eq!(retried.text(recorded), "200 whole");
    }
    assert_eq!(
        replaying([get("/").fails("net::ERR_CONNECTION_RESET")]).text(get("/")),
        "failed"
    );
}

#[test]
fn a_304_is_the_stored_response_with_its_headers_updated() {
    let header = |call: Call, (name, value): &(&str, &str)| call.with(Side::Response, name, value);
    let response = |status, body, headers: &[(&str, &str)]| headers.iter().fold(get("/").gives(status, body), header);
    let replaying = replaying([
        response(
            200,
            "one",
            &[
                ("ETag", "W/\"1\""),
                ("X-Kept", "é"),
                ("X-Age", "1"),
                ("Set-Cookie", "old=1"),
            ],
        ),
        response(200, "two", &[("ETag", "\"2\"")]),
        response(304, "", &[("ETag", "\"3\"")]),
        response(
            304,
            "",
            &[("etag", "\"1\""), ("X-Age", "2"), ("Content-Type", "text/html")],
        ),
    ]);
    assert_eq!(
        [replaying.text(get("/")), replaying.text(get("/"))],
        ["200 one", "200 two"]
    );
    let headers = vec![
        Header::new("X-Kept", "é"),
        Header::new("etag", "\"1\""),
        Header::new("X-Age", "2"),
    ];
    assert_eq!(
        replaying.answer(get("/")),
        Ok(Answer::Respond {
            status: 200,
            headers,
            body: "one".into()
        })
    );
}

#[test]
fn cached_entries_serve_when_nothing_else_does() {
    let replaying = replaying([
        get("/memory").from(Source::MemoryCache),
        get("/worker").from(Source::ServiceWorker),
        get("/both")
            .gives(200, "made by the worker")
            .from(Source::ServiceWorker),
        get("/both"),
    ]);
    for target in ["/memory", "/worker", "/both"] {
        assert_eq!(replaying.text(get(target)), "200 recorded");
    }
}

#[test]
fn a_lost_source_passes_nothing() {
    let passing = || {
        replaying_with(
            v1::Replay {
                pass_misses: true,
                ..Default::default()
            },
            [get("/")],
        )
    };
    let deleted = passing();
    assert!(deleted.miss(get("/other")).passed);
    std::fs::remove_dir_all(deleted.replay.source.folder()).unwrap();
    let damaged = passing();
    std::fs::write(damaged.replay.source.folder().join("bodies/0.seg"), "").unwrap();

    for miss in [
        deleted.miss(get("/")),
        deleted.miss(get("/other")),
        damaged.miss(get("/")),
    ] {
        assert_eq!((miss.cause(), miss.passed), (Cause::SourceLost, false));
    }
}

#[test]
fn each_form_of_a_resource_has_its_own_turns() {
    let accepting = |types| get("/").with(Side::Request, "Accept", types);
    let replaying = replaying([
        get("/").gives(200, "cached page").from(Source::DiskCache),
        accepting("text/html").gives(200, "page"),
        accepting(JSON).gives(200, "data"),
        get("/").gives(200, "cached data").from(Source::DiskCache),
        accepting(JSON).gives(200, "new data"),
    ]);
    let answers = [JSON, JSON, JSON, "text/html", "text/html", "*/*"].map(|types| replaying.text(accepting(types)));
    let expected = ["data", "cached data", "new data", "cached page", "page", "cached page"];
    assert_eq!(answers, expected.map(|text| format!("200 {text}")));
}

#[test]
fn a_header_that_the_response_varies_by_must_match() {
    let asking = |name, value| {
        get("/")
            .with(Side::Request, name, value)
            .with(Side::Request, "Accept", "*/*")
    };
    let vary = "Accept, X-Tenant, HX-Request, User-Agent, Cookie, Authorization";
    let varying = |call: Call, body| call.gives(200, body).with(Side::Response, "Vary", vary);
    let tenant = |name| asking("X-Tenant", name);
    let tenants = replaying([
        varying(tenant("a"), "a1"),
        varying(tenant("b"), "b1"),
        varying(tenant("a"), "a2"),
    ]);
    let answers = ["b", "a", "b", "a", "a"].map(|name| tenants.text(tenant(name)));
    assert_eq!(answers, ["200 b1", "200 a1", "200 b1", "200 a2", "200 a2"]);

    for (name, recorded, sent, differing) in [
        ("X-Tenant", "a", asking("X-Tenant", "b"), Some("x-tenant")),
        ("HX-Request", "true", asking("X-Other", "1"), Some("hx-request")),
        ("Accept", JSON, asking("Accept", "text/csv"), Some("accept")),
        ("Accept", JSON, asking("Accept", "application/json, text/plain"), None),
        ("Accept", "image/webp,*/*", asking("Accept", "image/avif,*/*"), None),
        ("User-Agent", "a", asking("User-Agent", "b"), None),
        ("Cookie", "a=1", asking("Cookie", "a=2"), None),
        ("Authorization", "a", asking("Authorization", "b"), None),
    ] {
        let miss = replaying([varying(asking(name, recorded), "")]).answer(sent).err();
        let expected = differing.map(|name| vec![format!("header {name} differs, and the response varies by it")]);
        assert_eq!(miss.map(|miss| miss.differences), expected, "{name}");
    }
}

#[test]
fn an_unusable_form_of_a_resource_is_not_replaced_by_another() {
    let accepting = |types| get("/").with(Side::Request, "Accept", types);
    let replaying = replaying([accepting(JSON), accepting("text/html").cut(Side::Response)]);
    let miss = replaying.miss(accepting("text/html"));
    assert_eq!((miss.cause(), miss.nearest_exchange_id), (Cause::UnusableResponse, 2));
    assert_eq!(replaying.text(accepting(JSON)), "200 recorded");
}
