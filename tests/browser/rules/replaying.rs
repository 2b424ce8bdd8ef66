use serde_json::{Value, json};
use wiremirror::model::miss::Cause;

use crate::support::{Origin, Sandbox, Stage, page, page_with, patiently, redirect, status, text};

impl Stage {
    /// Ends the session, and opens `/` in one that replays it with these options. Gives the source's id.
    async fn replay(&self, mut options: Value) -> Value {
        let source = self.daemon.call("Session/StopSession", json!({})).await["id"].take();
        options["sessionId"] = source.clone();
        self.daemon.create(json!({})).await;
        self.add_rules(json!([{ "replay": options }])).await;
        self.navigate("/").await;
        source
    }
}

#[tokio::test]
async fn the_sample_site_replays_with_its_origin_stopped() {
    let sandbox = Sandbox::new().await;
    let run = async |args: &[&str]| {
        let mut seen: Vec<Value> = sandbox
            .run(&[args, &["--until", "idle", "--json"]].concat())
            .await
            .assert_success()
            .json_lines();
        // The browser asks for its tab's icon at a time of its own choosing.
        seen.retain(|exchange| !["websocket", "other"].contains(&exchange["resourceType"].as_str().unwrap()));
        let mut outlines: Vec<_> = seen
            .iter()
            .map(|x| json!([x["request"]["url"], x["response"]["status"], x["response"]["body"]]).to_string())
            .collect();
        outlines.sort();
        outlines
    };
    let recorded = run(&["record", "--sample", "--har", "sample.har"]).await;
    let id = sandbox.catalog().resolve("").unwrap();

    assert!(recorded.len() > 10);
    assert_eq!(run(&["replay", &id]).await, recorded);
    assert_eq!(run(&["replay", "sample.har"]).await, recorded);
}

#[tokio::test]
async fn repeats_come_in_order_and_misses_fail_unless_passed() {
    let routes = [
        ("/", page("")),
        ("/n", text("first").or_if_sent("x-again", text("second"))),
        ("/q", text("a").or_if_sent("x-again", text("b"))),
    ];
    let stage = Stage::new(routes).await;
    let again = "headers: { 'X-Again': 1 }";
    stage.run(&format!("await get('/n?t=1&k=1'); await get('/n?t=2&k=1', {{ {again} }}); await post('/q', 'a'); await get('/q', {{ method: 'POST', body: 'b', {again} }})")).await;
    let recorded = stage.daemon.call("Session/StopSession", json!({})).await["id"].take();
    let requests = stage.origin.rows().len();

    stage.daemon.create(json!({})).await;
    stage
        .add_rules(json!([{"replay": {"sessionId": recorded, "ignoreParams": ["t"]}}]))
        .await;
    stage.navigate("/").await;
    for (request, expected) in [
        ("'/n?t=7&k=1'", "200 first"),
        ("'/n?k=1'", "200 second"),
        ("'/n?k=1&t=9'", "200 second"),
        ("'/n?k=2'", "failed"),
        ("'/q', { method: 'POST', body: 'b' }", "200 b"),
        ("'/q', { method: 'POST', body: 'a' }", "200 a"),
    ] {
        assert_eq!(stage.fetch(request).await, expected, "{request}");
    }
    stage.run("await event(new WebSocket('/socket'), 'close')").await;
    assert_eq!(stage.origin.rows().len(), requests);

    stage
        .daemon
        .call(
            "Rule/SetRules",
            json!({"rules": {"rules": [{"replay": {"sessionId": recorded, "passMisses": true}}]}}),
        )
        .await;
    assert_eq!(
        (stage.fetch("'/n?k=2'").await, stage.origin.rows().len()),
        ("200 first".into(), requests + 1)
    );
}

#[tokio::test]
async fn a_request_is_answered_only_by_one_that_means_the_same() {
    let part = |body, range| text(body).status(206).header("Content-Range", range);
    let file = part("AAAA", "bytes 0-3/8").or_if_sent("x-second", part("BBBB", "bytes 4-7/8"));
    let stage = Stage::new([("/", page("")), ("/buy", text("sold")), ("/file", file)]).await;
    let post = |url: &str, body: &str| format!("'{url}', {{ method: 'POST', body: {body} }}");
    let upload = |content: &str| {
        let form = format!("((form) => (form.append('f', new File(['{content}'], 'a.txt')), form))(new FormData())");
        post("/buy?upload", &form)
    };
    let range = |range: &str, more: &str| format!("'/file', {{ headers: {{ Range: 'bytes={range}', {more} }} }}");
    for request in [
        post("/buy?a=1&b=2", "JSON.stringify({ sku: 'assam', n: 1, nonce: 1 })"),
        upload("one"),
        range("0-3", ""),
        range("4-7", "'X-Second': 1"),
    ] {
        stage.fetch(&request).await;
    }
    stage.replay(json!({"ignoreFields": ["nonce"]})).await;
    let requests = stage.origin.rows().len();

    for (request, expected) in [
        (
            post("/buy?b=2&a=1", "JSON.stringify({ n: 1, nonce: 2, sku: 'assam' })"),
            "200 sold",
        ),
        (
            post("/buy?a=1&b=2", "JSON.stringify({ sku: 'oolong', n: 1 })"),
            "failed",
        ),
        (upload("one"), "200 sold"),
        (upload("two"), "failed"),
        (range("4-7", ""), "206 BBBB"),
        (range("0-3", ""), "206 AAAA"),
        (range("2-5", ""), "failed"),
        ("'/file'".into(), "failed"),
    ] {
        assert_eq!(stage.fetch(&request).await, expected, "{request}");
    }
    let miss = stage.exchange("/buy?a=1&b=2").await.miss.unwrap();
    assert_eq!(
        miss.nearest_request,
        format!("POST {}", stage.origin.url("/buy?a=1&b=2"))
    );
    assert_eq!(miss.differences, [r#"field sku is "oolong", but was "assam""#]);

    // The miss is that of the request itself, and not of its preflight.
    stage.fetch("'$B/buy?other', { method: 'PUT' }").await;
    stage.run("await event(new WebSocket('/socket'), 'close')").await;
    assert_eq!(stage.exchange("/socket").await.miss.unwrap().cause(), Cause::Websocket);
    let missed = stage
        .daemon
        .call("Exchange/ListExchanges", json!({"filter": "is:miss other"}))
        .await;
    assert_eq!(missed["exchanges"][0]["request"]["method"], "PUT");
    assert_eq!(stage.origin.rows().len(), requests);
}

#[tokio::test]
async fn a_304_keeps_the_stored_headers_and_a_cancelled_request_is_skipped() {
    let tagged = text("stored")
        .header("ETag", "\"1\"")
        .header("Cache-Control", "no-cache")
        .header("Access-Control-Allow-Origin", "*")
        .or_if_sent(
            "if-none-match",
            status(304).header("ETag", "\"1\"").header("Content-Language", "de"),
        );
    let slow = text("half").endless().or_if_sent("x-again", text("whole"));
    let stage = Stage::new([("/", page("")), ("/tagged", tagged), ("/slow", slow)]).await;
    let source = format!(
        "const read = (r) => r.text().then((text) => `${{r.status}} ${{text}} ${{r.headers.get('content-language')}}`);
        self.got = [await fetch('{0}').then(read), await fetch('{0}').then(read)]",
        stage.origin.url("$B/tagged")
    );
    stage.run(&source).await;
    let live = stage.daemon.evaluate("got").await;
    assert_eq!(live, json!(["200 stored null", "200 stored de"]));
    let cancel =
        "const control = new AbortController(); await fetch('/slow', { signal: control.signal }); control.abort()";
    stage
        .run(&format!(
            "{cancel}; await get('/slow', {{ headers: {{ 'X-Again': 1 }} }})"
        ))
        .await;

    stage.replay(json!({})).await;
    stage.run(&source).await;
    assert_eq!(stage.daemon.evaluate("got").await, live);
    assert_eq!(stage.fetch("'/slow'").await, "200 whole");
}

#[tokio::test]
async fn passed_misses_are_marked_and_a_deleted_source_passes_none() {
    let stage = Stage::new([("/", page("")), ("/pay", text("paid"))]).await;
    stage.fetch("'/pay'").await;
    let source = stage.replay(json!({"passMisses": true})).await;

    assert_eq!(stage.fetch("'/pay?again'").await, "200 paid");
    assert!(stage.exchange("/pay?again").await.miss.unwrap().passed);
    stage.run("const socket = new WebSocket('/socket'); socket.onopen = () => socket.close(); await event(socket, 'close')").await;
    assert!(stage.exchange("/socket").await.miss.unwrap().passed);

    stage
        .daemon
        .call("Session/DeleteSession", json!({ "sessionId": source }))
        .await;
    let requests = stage.origin.rows().len();
    assert_eq!(
        [stage.fetch("'/pay'").await, stage.fetch("'/other'").await],
        ["failed", "failed"]
    );
    assert_eq!(stage.exchange("/pay").await.miss.unwrap().cause(), Cause::SourceLost);
    assert_eq!(stage.origin.rows().len(), requests);
}

#[tokio::test]
async fn the_command_explains_misses_and_can_fail_on_them() {
    let sandbox = Sandbox::new().await;
    let order = "await post('/buy', JSON.stringify({ tea: location.hash.slice(1), password: 'pw-' + location.hash.length })).catch(String)";
    let origin = Origin::serve([("/", page(order))]).await;
    let (assam, oolong) = (origin.url("/#assam"), origin.url("/#oolong"));
    sandbox
        .run(&["record", &assam, "--until", "idle", "--har", "a.har"])
        .await
        .assert_success();
    let replay = async |more: &[&str]| {
        sandbox
            .run(&[&["replay", "a.har", "--until", "idle"], more].concat())
            .await
    };

    assert!(
        replay(&[&assam, "--fail-on-miss"])
            .await
            .assert_success()
            .stderr
            .contains("No misses")
    );
    replay(&[
        &oolong,
        "--fail-on-miss",
        "--ignore-field",
        "tea",
        "--ignore-field",
        "pass*",
    ])
    .await
    .assert_success();
    assert!(
        replay(&[&oolong, "--pass"])
            .await
            .assert_success()
            .text()
            .contains("passed to the network")
    );

    let failed = replay(&[&oolong, "--fail-on-miss", "--har", "missed.har"]).await;
    assert_eq!(failed.status.code(), Some(1));
    for said in [failed.text(), &failed.stderr] {
        assert!(said.contains(r#"field tea is "oolong", but was "assam""#), "{said}");
        assert!(
            said.contains("field password differs") && !said.contains("pw-"),
            "{said}"
        );
    }
    // What one replay missed is not a recorded failure to the next.
    let again = sandbox.run(&["replay", "missed.har", &oolong, "--until", "idle"]).await;
    assert!(again.assert_success().stderr.contains("1 miss:"), "{}", again.stderr);
    let other_page = replay(&[&origin.url("/other"), "--json"]).await;
    assert!(
        !other_page.status.success() && other_page.stderr.contains("the path differs"),
        "{}",
        other_page.stderr
    );
}

#[tokio::test]
async fn a_form_is_matched_by_the_file_that_it_takes_from_disk() {
    let form = "<form method=post action=/upload enctype=multipart/form-data>
        <input name=tea value=assam><input type=file name=sheet><button>Send</button></form>";
    let stage = Stage::new([("/", page_with(form, "")), ("/upload", redirect(303, "/saved"))]).await;
    let path = stage.sandbox.path("sheet.txt");
    let submit = async |content: &str| {
        std::fs::write(&path, content).unwrap();
        stage.navigate("/").await;
        let actions = json!([
            {"target": {"css": "[type=file]"}, "files": {"paths": [path]}},
            {"target": {"css": "button"}, "click": {}},
        ]);
        let mut events = stage.daemon.subscribe(Default::default()).await;
        let acted = stage.daemon.try_call("Action/Act", json!({ "actions": actions })).await;
        let upload = events.completed("/upload").await;
        // A miss fails the navigation, and so the click that started it.
        assert_eq!(acted.is_err(), upload.miss.is_some(), "{acted:?}");
        upload
    };
    submit("malty").await;
    stage.exchange("/saved").await;
    stage.replay(json!({})).await;

    assert_eq!(submit("malty").await.status(), 303);
    stage.exchange("/saved").await;
    assert_eq!(submit("smoky").await.miss.unwrap().differences, ["field sheet differs"]);
    assert_eq!(stage.hits("/upload"), 1);
}

#[tokio::test]
async fn a_beacon_that_is_sent_on_leaving_counts_as_one_miss() {
    for passes in [false, true] {
        let stage = Stage::new([("/", page(""))]).await;
        stage.replay(json!({ "passMisses": passes })).await;
        stage
            .run("addEventListener('pagehide', () => navigator.sendBeacon('/left', 'bye'))")
            .await;
        stage.navigate("/").await;
        // The two documents are hits, and so is a miss that fails.
        let has_failed = async || stage.daemon.call("Rule/ListRules", json!({})).await["rules"][0]["hits"] == 3;
        let sent = async {
            while stage.hits("/left") == 0 && !has_failed().await {
                tokio::task::yield_now().await;
            }
        };
        patiently(sent).await.expect("the beacon was not sent");
        stage.daemon.call("Session/StopSession", json!({})).await;

        let listed = stage
            .daemon
            .call("Exchange/ListExchanges", json!({"filter": "/left"}))
            .await;
        let [beacon] = &listed["exchanges"].as_array().unwrap()[..] else {
            panic!("{listed}")
        };
        assert_eq!(beacon["miss"]["cause"], "NOT_RECORDED", "{beacon}");
        assert_eq!(beacon["miss"]["passed"] == true, passes);
    }
}

#[tokio::test]
async fn a_partitioned_cookie_stays_in_its_partition() {
    let cookie = |name: &str| format!("{name}=1; Secure; SameSite=None; Partitioned; Path=/");
    let stage = Stage::new([
        (
            "/",
            page_with("<iframe src=$B/frame></iframe>", "").header("Set-Cookie", &cookie("top")),
        ),
        (
            "/frame",
            page_with("<img src=/image>", "").header("Set-Cookie", &cookie("frame")),
        ),
        ("/image", text("").header("Set-Cookie", &cookie("image"))),
    ])
    .await;
    let cookies = async || {
        let mut state = stage.daemon.call("State/GetState", json!({})).await;
        let mut cookies: Vec<String> = state["cookies"]
            .take()
            .as_array()
            .unwrap()
            .iter()
            .map(Value::to_string)
            .collect();
        cookies.sort();
        cookies
    };
    let live = cookies().await;
    assert_eq!(
        live.iter().filter(|cookie| cookie.contains("partitionKey")).count(),
        3,
        "{live:?}"
    );

    stage.replay(json!({})).await;
    assert_eq!(cookies().await, live);
}
