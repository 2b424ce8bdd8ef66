use std::fs;

use serde_json::{Value, json};
use wiremirror::model::Side;

use crate::support::{Daemon, Origin, Sandbox, Stage, html, page, patiently, script, trusting_flag, typed};

/// Opens the database as `db`, and keeps it open as applications do.
const OPEN: &str = "const settled = (request) => new Promise((done) => request.onsuccess = () => done(request.result));
    const request = indexedDB.open('app', 2);
    request.onupgradeneeded = () => request.result.createObjectStore('things', { autoIncrement: true });
    self.db = await settled(request);
    const things = () => db.transaction('things', 'readwrite').objectStore('things');";

async fn in_database(daemon: &Daemon, source: &str) -> Value {
    daemon.evaluate(&format!("(async () => {{ {OPEN} {source} }})()")).await
}

#[tokio::test]
async fn cookies_of_every_kind_and_what_playwright_cannot_save_survive() {
    let mut setter = html("<script>localStorage.packed = '\\ud800x'</script>");
    for cookie in [
        "__Host-a=1; Secure; Path=/",
        "p=2; Secure; SameSite=None; Partitioned",
        "d=3; Domain=a.localhost",
        "e=",
        "nameless",
        "h=4; HttpOnly; Max-Age=999",
    ] {
        setter = setter.header("Set-Cookie", cookie);
    }
    let stage = Stage::new([("/", setter), ("/again", html(""))]).await;
    let fill = "const key = (extractable) => crypto.subtle.generateKey({ name: 'AES-GCM', length: 128 }, extractable, ['encrypt']);
        for (const value of [new File(['tea'], 'a.txt'), await key(true), await key(false), 'deleted']) await settled(things().add(value));
        await settled(things().delete(4)); await fetch('/before')";
    in_database(&stage.daemon, fill).await;
    let saved = stage.sandbox.run(&["page", "save-state", "s.json"]).await;
    saved.assert_success();
    assert!(
        saved.stderr.contains("1 of the records in store \"things\""),
        "{}",
        saved.stderr
    );

    stage.daemon.call("Session/StopSession", json!({})).await;
    stage.daemon.create(json!({})).await;
    // The second time, the database is there already.
    for _ in 0..2 {
        stage
            .sandbox
            .run(&["page", "load-state", "s.json"])
            .await
            .assert_success();
    }
    stage.navigate("/again").await;
    let sent = async |path| {
        let row = stage.origin.requested(path).await;
        let mut cookies: Vec<_> = row
            .header(Side::Request, "cookie")
            .unwrap()
            .split("; ")
            .map(String::from)
            .collect();
        cookies.sort();
        cookies
    };
    assert_eq!(
        sent("/again").await,
        ["__Host-a=1", "d=3", "e=", "h=4", "nameless", "p=2"]
    );
    let read = "const [file, key] = await settled(things().getAll());
        return [file.name, await file.text(), key.algorithm.name, await settled(things().add('new')), escape(localStorage.packed)]";
    assert_eq!(
        in_database(&stage.daemon, read).await,
        json!(["a.txt", "tea", "AES-GCM", 5.0, "%uD800x"])
    );

    stage.daemon.call("State/ClearState", json!({})).await;
    assert_eq!(stage.daemon.evaluate("indexedDB.databases()").await, json!([]));
}

#[tokio::test]
async fn a_state_file_holds_from_the_first_request_and_leaves_no_trace() {
    let routes = [("/", page("await done(localStorage.tea)"))];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let stored = |site| json!({"origin": origin.url(site), "localStorage": [{"name": "tea", "value": "Assam"}]});
    let cookie = json!({"name": "id", "value": "7", "url": origin.url("/")});
    let state = json!({"cookies": [cookie], "origins": [stored("$A"), stored("$B")]});
    fs::write(sandbox.path("s.json"), state.to_string()).unwrap();
    let daemon = Daemon::start(&sandbox, &[]).await;

    let url = origin.url("/");
    let _running = sandbox
        .wiremirror(&["record", &url, "--state", "s.json"])
        .spawn()
        .unwrap();
    assert_eq!(origin.done().await, "Assam");
    assert_eq!(origin.rows()[0].header(Side::Request, "cookie"), Some("id=7"));
    let saved = daemon.call("State/GetState", json!({})).await;
    assert_eq!(saved["origins"], state["origins"]);
    let pages = daemon.call("Page/ListPages", json!({})).await;
    assert_eq!(pages["pages"].as_array().unwrap().len(), 1);
    daemon.call("Session/StopSession", json!({})).await;
    let har = sandbox.run(&["export"]).await;
    assert!(har.assert_success().text().contains("/done"));
    assert!(!har.text().contains("wiremirror-state") && !har.text().contains("about:blank"));
}

#[tokio::test]
async fn a_plain_http_origin_is_not_taken_for_its_https_twin() {
    let sandbox = Sandbox::new().await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    // The browser upgrades only public names. The spare tab requests nothing, and the tests' browser resolves none.
    let origins = json!([{"origin": "http://shop.example.com", "localStorage": [{"name": "a", "value": "b"}]}]);
    daemon.create(json!({"state": {"origins": origins}})).await;
    let state = daemon
        .call("State/GetState", json!({"origins": ["https://shop.example.com"]}))
        .await;
    assert_eq!(state["origins"], origins);
}

#[tokio::test]
async fn a_service_worker_does_not_see_the_spare_tab() {
    let worker = script("onfetch = (event) => event.waitUntil(get('/seen?' + event.request.url))");
    let stage = Stage::new([("/", html("")), ("/worker.js", worker)]).await;
    stage
        .run("navigator.serviceWorker.register('/worker.js'); await navigator.serviceWorker.ready")
        .await;
    let stored = json!({"origin": stage.origin.url("$A"), "localStorage": [{"name": "a", "value": "b"}]});
    stage
        .daemon
        .call("State/SetState", json!({"state": {"origins": [stored]}}))
        .await;
    stage.navigate("/").await;
    assert!(stage.origin.requested("/seen").await.url.ends_with('/'));
    assert!(
        stage
            .origin
            .rows()
            .iter()
            .all(|row| !row.url.contains("wiremirror-state"))
    );
}

#[tokio::test]
async fn a_bad_state_is_named_and_changes_nothing() {
    let stage = Stage::new([("/", html("").header("Set-Cookie", "id=old"))]).await;
    in_database(&stage.daemon, "localStorage.tea = 'old'").await;
    let before = stage.daemon.call("State/GetState", json!({})).await;

    let cookie = |name: &str| json!({"name": name, "value": "secret", "domain": "a.localhost"});
    let with = |key: &str, value: Value| {
        let mut bad = cookie("bad");
        bad[key] = value;
        json!([cookie("id"), bad])
    };
    let many: Vec<_> = (0..200).map(|number| cookie(&format!("c{number}"))).collect();
    let databases = |store: Value| json!([{"name": "new", "version": 1, "stores": [store]}]);
    let twins = json!({"name": "s", "autoIncrement": true, "indexes": [{"name": "i", "keyPath": "a", "unique": true}],
        "records": [{"value": {"a": "secret"}}, {"value": {"a": "secret"}}]});
    let unreadable = json!({"name": "s", "records": [{"key": 1, "valueEncoded": {"bi": "secret"}}]});
    let too_much = json!([{"name": "big", "value": "x".repeat(6 << 20)}]);
    for (key, bad, culprit) in [
        (
            "cookies",
            with("sameSite", json!("None")),
            r#"cookies[1] ("bad" for "a.localhost"): with sameSite None"#,
        ),
        (
            "cookies",
            with("name", json!("__Host-x")),
            "__Host- cookie must be secure",
        ),
        ("cookies", with("value", json!("secret;")), "semicolon"),
        (
            "cookies",
            with("domain", json!("a<b")),
            r#"cookies[1] ("bad" for "a<b"): the browser"#,
        ),
        ("cookies", json!(many), "180 cookies"),
        (
            "indexedDB",
            databases(twins),
            r#"database "new": store "s": Unable to add key to index"#,
        ),
        ("indexedDB", databases(unreadable), r#"database "new": store "s""#),
        ("indexedDB", json!([{"name": "app", "version": 3}]), "another version"),
        ("localStorage", too_much, "quota"),
    ] {
        let good = json!({"origin": stage.origin.url("$B"), "localStorage": [{"name": "tea", "value": "new"}]});
        let mut state = json!({"cookies": [cookie("id")], "origins": [good, {"origin": stage.origin.url("$A")}]});
        match key {
            "cookies" => state[key] = bad,
            _ => state["origins"][1][key] = bad,
        }
        fs::write(stage.sandbox.path("bad.json"), state.to_string()).unwrap();
        let refusal = stage.sandbox.run(&["page", "load-state", "bad.json"]).await;
        refusal.assert_refused(culprit);
        assert!(!refusal.stderr.contains("secret"), "{}", refusal.stderr);
        let asked = json!({"origins": [stage.origin.url("$B")]});
        assert_eq!(stage.daemon.call("State/GetState", asked).await, before, "{culprit}");
    }

    let refusal = stage
        .sandbox
        .run(&["record", &stage.origin.url("/"), "--state", "bad.json"])
        .await;
    refusal.assert_refused("quota");
    let sessions = stage.daemon.call("Session/ListSessions", json!({})).await;
    assert_eq!(sessions["sessions"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_login_that_is_bound_to_the_browser_is_listed() {
    let terms = json!({
        "session_identifier": "one", "refresh_url": "/refresh", "scope": {"include_site": false},
        "credentials": [{"type": "cookie", "name": "auth", "attributes": "Secure; Path=/"}],
    });
    let routes = [
        (
            "/",
            html("").header(
                "Secure-Session-Registration",
                r#"(ES256);path="/register";challenge="c""#,
            ),
        ),
        (
            "/register",
            typed("application/json", terms.to_string()).header("Set-Cookie", "auth=1; Secure; Path=/"),
        ),
    ];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    let features = "--enable-features=DeviceBoundSessions:RequireOriginTrialTokens/false,\
        EnableBoundSessionCredentialsSoftwareKeysForManualTesting";
    daemon
        .create(json!({"launch": {"args": [trusting_flag(), features]}, "url": origin.url("$TLS/")}))
        .await;

    let listed = patiently(async {
        loop {
            let state = daemon.call("State/GetState", json!({"cookiesOnly": true})).await;
            if let Some(sessions) = state.get("deviceBoundSessions") {
                return sessions.clone();
            }
        }
    });
    let expected = json!([{"site": "https://a.localhost", "id": "one", "cookieNames": ["auth"]}]);
    assert_eq!(listed.await, Some(expected));
    for command in ["save-state", "load-state"] {
        let outcome = sandbox.run(&["page", command, "s.json"]).await;
        assert!(outcome.assert_success().stderr.contains("https://a.localhost is bound"));
    }
}
