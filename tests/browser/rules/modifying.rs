use serde_json::{Value, json};
use wiremirror::model::{Side, Source};

use crate::support::{Stage, page, redirect, text};

fn headers(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
}

#[tokio::test]
async fn an_added_credential_stays_with_its_origin() {
    let routes =
        [("/", page("")), ("/1", redirect(302, "/2")), ("/2", redirect(302, "$B/3")), ("/3", page("await done()"))];
    let stage = Stage::new(routes).await;
    let edits = json!({"set": headers(&[("Authorization", "Bearer s"), ("X-Api-Key", "k"), ("X-Trace", "t")]), "remove": ["upgrade-insecure-requests"]});
    stage.add_rules(json!([{"match": {"urls": ["*/1", "*/2", "*/3"]}, "modify": {"requestHeaders": edits}}])).await;
    stage.navigate("/1").await;

    for (path, expected) in
        [("/1", [true, true, true, false]), ("/2", [true, true, true, false]), ("/3", [false, false, true, false])]
    {
        let row = stage.origin.requested(path).await;
        let sent = ["authorization", "x-api-key", "x-trace", "upgrade-insecure-requests"]
            .map(|name| row.header(Side::Request, name).is_some());
        assert_eq!(sent, expected, "{path}");
    }
    assert_eq!(stage.exchange("/2").await.header(Side::Request, "x-trace"), Some("t"));
}

#[tokio::test]
async fn a_real_response_is_changed_for_the_page_and_recorded_as_it_was() {
    let reply = || text("real").header("X-Old", "1").header("X-Gone", "1");
    let stage = Stage::new([("/", page("")), ("/head", reply()), ("/whole", reply())]).await;
    let edits = json!({"set": headers(&[("x-old", "2")]), "add": headers(&[("X-New", "a"), ("X-New", "b")]), "remove": ["x-gone"]});
    stage
        .add_rules(json!([
            {"match": {"urls": ["*/head"]}, "modify": {"responseHeaders": edits, "status": 418}},
            {"match": {"urls": ["*/whole"]}, "modify": {"body": {"text": "a longer, made-up body"}}},
        ]))
        .await;

    let seen = "fetch('/head').then(async (r) => [r.status, ...['x-old', 'x-new', 'x-gone'].map((n) => r.headers.get(n)), await r.text()].join('|'))";
    assert_eq!(stage.daemon.evaluate(seen).await, "418|2|a, b||real");
    assert_eq!(stage.fetch("'/whole'").await, "200 a longer, made-up body");
    let (head, whole) = (stage.exchange("/head").await, stage.exchange("/whole").await);
    assert_eq!((head.status(), head.header(Side::Response, "x-old"), head.rules.len()), (200, Some("1"), 1));
    let body = stage.sandbox.run(&["body", &whole.id.to_string()]).await;
    assert!(body.text() == "real" || !body.status.success(), "{whole:?}");
}

#[tokio::test]
async fn the_browsers_cache_stays_on() {
    let stage = Stage::new([("/", page("")), ("/kept", text("x").header("Cache-Control", "max-age=60"))]).await;
    stage.add_rules(json!([{"modify": {"requestHeaders": {"set": headers(&[("X-Trace", "t")])}}}])).await;
    stage.run("await get('/kept'); await get('/kept')").await;

    assert_eq!(stage.hits("/kept"), 1);
}

#[tokio::test]
async fn the_static_cache_is_shared_but_never_holds_what_is_private() {
    let public = || text("static").header("Cache-Control", "no-cache");
    let stage = Stage::new([
        ("/", page("")),
        ("/s/private", text("").header("Cache-Control", "private, max-age=0")),
        ("/s/cookie", public().header("Set-Cookie", "a=1")),
        ("/s/authorised", public()),
        ("/s/by-cookie", public().header("Vary", "Cookie")),
        ("/s/varies", public().header("Vary", "X-Theme, Accept-Encoding")),
        ("/s/plain", public()),
    ])
    .await;
    let rule = json!([{"match": {"urls": ["*/s/*"]}, "cache": {}}]);
    let visit = "for (const path of ['private', 'cookie', 'by-cookie']) await get('/s/' + path);
        await get('/s/authorised', { headers: self.first ? { Authorization: 'x' } : {} });
        await get('/s/varies', { headers: { 'X-Theme': 'dark' } }); await get('/s/plain')";
    stage.add_rules(rule.clone()).await;
    stage.run(&format!("self.first = true; {visit}")).await;
    let kept = || {
        std::fs::read_dir(stage.sandbox.path("data/static"))
            .ok()?
            .flatten()
            .filter(|url| url.path().read_dir().is_ok_and(|mut v| v.next().is_some()))
            .nth(1)
    };
    crate::support::eventually("two responses are kept", kept).await;

    stage.daemon.create(json!({"url": stage.origin.url("/")})).await;
    stage.navigate("/").await;
    stage.add_rules(rule).await;
    stage.run(&format!("{visit}; await get('/s/varies', {{ headers: {{ 'X-Theme': 'light' }} }})")).await;
    assert_eq!(
        ["private", "cookie", "authorised", "by-cookie", "varies", "plain"]
            .map(|name| stage.hits(&format!("/s/{name}"))),
        [2, 2, 2, 2, 2, 1]
    );
    assert_eq!(
        (stage.exchange("/s/plain").await.source(), &*stage.fetch("'/s/plain'").await),
        (Source::Rule, "200 static")
    );
}
