//! Edits of the headers that the browser itself acts on.

use serde_json::{Value, json};
use wiremirror::model::{Body, Side, Source};

use crate::support::{Stage, assert_reason, html, page, redirect, script, status, text, typed};

fn setting(name: &str, value: &str) -> Value {
    json!({"responseHeaders": {"set": [{"name": name, "value": value}]}})
}

fn removing(name: &str) -> Value {
    json!({"responseHeaders": {"remove": [name]}})
}

impl Stage {
    async fn modify(&self, pattern: &str, modify: Value) {
        self.add_rules(json!([{"match": {"urls": [pattern]}, "modify": modify}]))
            .await;
    }

    async fn cookies(&self) -> Vec<String> {
        let state = self.daemon.call("State/GetState", json!({})).await;
        let cookies = state["cookies"].as_array().into_iter().flatten();
        let mut pairs: Vec<_> = cookies
            .map(|one| format!("{}={}", one["name"], one["value"]).replace('"', ""))
            .collect();
        pairs.sort();
        pairs
    }
}

#[tokio::test]
async fn edits_of_a_documents_policies_and_type_take_effect_and_the_record_keeps_the_servers() {
    const RUNS: &str = "<script>self.ran = 'é'</script>";
    let stage = Stage::new([
        ("/", page("")),
        (
            "/strict",
            html(RUNS).header("Content-Security-Policy", "script-src 'none'"),
        ),
        ("/loose", html(RUNS)),
        ("/plain", text(RUNS)),
        (
            "/unframed",
            html("<script>parent.postMessage('in', '*')</script>").header("X-Frame-Options", "DENY"),
        ),
        (
            "/worker.js",
            script("postMessage(eval('2'))").header("Content-Security-Policy", "script-src 'none'"),
        ),
    ])
    .await;
    stage
        .modify(
            "*",
            json!({"responseHeaders": {"remove": ["content-security-policy", "X-Frame-Options"]}}),
        )
        .await;
    stage
        .modify("*/loose", setting("Content-Security-Policy", "script-src 'none'"))
        .await;
    stage
        .modify("*/plain", setting("Content-Type", "text/html; charset=utf-8"))
        .await;

    let frame = format!(
        "add('iframe', {{ src: '{}' }}); message().then((e) => e.data)",
        stage.origin.url("$B/unframed")
    );
    assert_eq!(stage.daemon.evaluate(&frame).await, "in");
    assert_eq!(
        stage
            .daemon
            .evaluate("message(new Worker('/worker.js')).then((e) => e.data)")
            .await,
        2.0
    );
    for (path, ran) in [("/strict", "é"), ("/loose", "undefined"), ("/plain", "é")] {
        stage.navigate(path).await;
        assert_eq!(stage.daemon.evaluate("String(self.ran)").await, ran, "{path}");
    }

    let (strict, plain) = (stage.exchange("/strict").await, stage.exchange("/plain").await);
    assert_eq!(
        strict.header(Side::Response, "content-security-policy"),
        Some("script-src 'none'")
    );
    assert_eq!((strict.source(), strict.lacks_wire_headers()), (Source::Network, false));
    assert_eq!(
        (plain.mime_type(), plain.body(Side::Response)),
        ("text/plain", Some(&Body::complete(RUNS.len() as u64)))
    );
}

#[tokio::test]
async fn edits_of_location_and_status_decide_where_a_request_goes() {
    let stage = Stage::new([
        ("/", page("")),
        ("/moved", redirect(302, "/old")),
        ("/stopped", redirect(302, "/old")),
        ("/stays", text("here")),
        ("/new", text("new")),
    ])
    .await;
    stage.modify("*/moved*", setting("Location", "/new")).await;
    stage.modify("*/stopped", removing("location")).await;
    stage.modify("*/stays*", setting("Location", "/new")).await;
    stage.modify("*/stays*", json!({"status": 303})).await;

    assert_eq!(stage.fetch("'/moved'").await, "200 new");
    assert_eq!(stage.fetch("'/stays'").await, "200 new");
    assert_eq!(stage.fetch("'/stopped'").await, "302 ");
    for path in ["/moved?tab", "/stays?tab"] {
        stage.navigate(path).await;
        assert_eq!(stage.daemon.evaluate("location.pathname").await, "/new");
    }

    assert_eq!(stage.hits("/old"), 0);
    let (moved, stays) = (stage.exchange("/moved").await, stage.exchange("/stays?tab").await);
    assert_eq!(
        (moved.header(Side::Response, "location"), moved.next_hop > 0),
        (Some("/old"), true)
    );
    assert_eq!((stays.status(), stays.next_hop > 0), (200, true));
    stage.daemon.call("Session/StopSession", json!({})).await;
    let recorded = stage
        .daemon
        .call("Exchange/ListExchanges", json!({"filter": "localhost"}))
        .await;
    assert_eq!(
        recorded["exchanges"].as_array().unwrap().len(),
        stage.origin.rows().len(),
        "{recorded:#}"
    );
}

#[tokio::test]
async fn edits_of_set_cookie_reach_the_cookie_jar() {
    let sets = |cookies: &[&str]| {
        cookies
            .iter()
            .fold(text(""), |reply, cookie| reply.header("Set-Cookie", cookie))
    };
    let stage = Stage::new([
        ("/", page("document.cookie = 'kept=old'; document.cookie = 'spared=1'")),
        (
            "/removed",
            sets(&["kept=new", "spared=; Max-Age=0", "tracker=1; HttpOnly; Path=/elsewhere"]),
        ),
        ("/hop", redirect(302, "/after").header("Set-Cookie", "hop=1")),
        ("/replaced", sets(&["server=1"])),
        ("/added", sets(&["both=1"]).endless()),
    ])
    .await;
    stage.modify("*/removed*", removing("Set-Cookie")).await;
    stage.modify("*/hop", removing("Set-Cookie")).await;
    stage
        .modify(
            "*/replaced",
            setting("Set-Cookie", "rule=1; Max-Age=60; SameSite=Strict"),
        )
        .await;
    stage
        .modify(
            "*/added",
            json!({"responseHeaders": {"add": [{"name": "set-cookie", "value": "more=1; Path=relative"}]}}),
        )
        .await;

    stage
        .run("await Promise.all([1, 2, 3, 4].map((n) => get('/removed?' + n))); await get('/hop')")
        .await;
    stage.run("await get('/replaced'); await fetch('/added')").await;

    assert_eq!(
        stage.cookies().await,
        ["both=1", "kept=old", "more=1", "rule=1", "spared=1"]
    );
    assert!(
        !stage
            .origin
            .requested("/after")
            .await
            .header(Side::Request, "cookie")
            .unwrap()
            .contains("hop")
    );
}

#[tokio::test]
async fn header_bytes_survive_mocks_and_edits() {
    let stage = Stage::new([
        ("/", page("")),
        ("/real", text("").header("X-Name", "файл")),
        ("/text", typed("text/plain", [0xe9])),
    ])
    .await;
    stage.modify("*/real", setting("X-Added", "café")).await;
    let mock = json!({"headers": [{"name": "X-Name", "value": "é"}, {"name": "X-Added", "value": ""}]});
    stage
        .add_rules(json!([{"match": {"urls": ["*/mock"]}, "mock": mock}]))
        .await;

    stage
        .modify("*/text", setting("Content-Type", "text/plain; charset=koi8-r"))
        .await;
    let xhr = "{ const xhr = new XMLHttpRequest(); xhr.open('GET', '/text', false); xhr.send(); xhr.responseText }";
    assert_eq!(stage.daemon.evaluate(xhr).await, "И");
    let read = "(path) => fetch(path).then((r) => ['x-name', 'x-added'].map((name) =>
        new TextDecoder().decode(Uint8Array.from(r.headers.get(name), (c) => c.charCodeAt(0)))))";
    assert_eq!(
        stage.daemon.evaluate(&format!("({read})('/real')")).await,
        json!(["файл", "café"])
    );
    assert_eq!(
        stage.daemon.evaluate(&format!("({read})('/mock')")).await,
        json!(["é", ""])
    );
}

#[tokio::test]
async fn an_edit_for_cors_also_holds_for_the_preflight_and_streams_stay_streams() {
    let events = typed("text/event-stream", "data: first\n\n")
        .header("Content-Security-Policy", "sandbox")
        .endless();
    let stage = Stage::new([
        ("/", page("")),
        ("OPTIONS /api", status(204)),
        ("/api", text("ok")),
        ("/events", events),
    ])
    .await;
    for name in ["Access-Control-Allow-Origin", "Access-Control-Allow-Headers"] {
        stage.modify("*/api", setting(name, "*")).await;
    }
    stage.modify("*/events", removing("content-security-policy")).await;

    assert_eq!(stage.fetch("'$B/api', { headers: { 'X-Mode': 'a' } }").await, "200 ok");
    assert_eq!(
        stage
            .daemon
            .evaluate("message(new EventSource('/events')).then((e) => e.data)")
            .await,
        "first"
    );
}

#[tokio::test]
async fn an_edit_that_cannot_work_is_refused_and_its_advice_works() {
    let stage = Stage::new([("/", page(""))]).await;
    let rules = json!([{"modify": {"requestHeaders": {"remove": ["Referer"]}}}]);

    let refused = stage
        .daemon
        .try_call("Rule/AddRules", json!({"rules": {"rules": rules}}))
        .await;

    let message = refused.as_ref().unwrap_err().message();
    assert!(
        message.starts_with("rules[0].modify.request_headers.remove[0]") && message.contains("empty"),
        "{message}"
    );
    assert_reason(refused, "BAD_RULE");
    stage
        .modify(
            "*",
            json!({"requestHeaders": {"set": [{"name": "Referer", "value": ""}]}}),
        )
        .await;
    stage.fetch("'/bare'").await;
    assert_eq!(
        stage.origin.requested("/bare").await.header(Side::Request, "referer"),
        None
    );
}
