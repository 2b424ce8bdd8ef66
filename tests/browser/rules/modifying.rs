use serde_json::{Value, json};
use wiremirror::model::Side;

use crate::support::{Stage, page, redirect, text};

fn headers(pairs: &[(&str, &str)]) -> Value {
    pairs
        .iter()
        .map(|(name, value)| json!({"name": name, "value": value}))
        .collect()
}

#[tokio::test]
async fn an_added_credential_stays_with_its_origin() {
    let routes = [
        ("/", page("")),
        ("/1", redirect(302, "/2")),
        ("/2", redirect(302, "$B/3")),
        ("/3", page("await done()")),
    ];
    let stage = Stage::new(routes).await;
    let edits = json!({"set": headers(&[("Authorization", "Bearer s"), ("X-Api-Key", "k"), ("X-Trace", "t")]), "remove": ["upgrade-insecure-requests"]});
    stage
        .add_rules(json!([{"match": {"urls": ["*/1", "*/2", "*/3"]}, "modify": {"requestHeaders": edits}}]))
        .await;
    stage.navigate("/1").await;

    for (path, expected) in [
        ("/1", [true, true, true, false]),
        ("/2", [true, true, true, false]),
        ("/3", [false, false, true, false]),
    ] {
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
    assert_eq!(
        (head.status(), head.header(Side::Response, "x-old"), head.rules.len()),
        (200, Some("1"), 1)
    );
    let body = stage.sandbox.run(&["body", &whole.id.to_string()]).await;
    assert_eq!(body.assert_success().text(), "real", "{whole:?}");
}

#[tokio::test]
async fn the_browsers_cache_stays_on() {
    let stage = Stage::new([
        ("/", page("")),
        ("/kept", text("x").header("Cache-Control", "max-age=60")),
    ])
    .await;
    stage
        .add_rules(json!([{"modify": {"requestHeaders": {"set": headers(&[("X-Trace", "t")])}}}]))
        .await;
    stage.run("await get('/kept'); await get('/kept')").await;

    assert_eq!(stage.hits("/kept"), 1);
}

#[tokio::test]
async fn a_web_font_is_one_hit() {
    let stage = Stage::new([("/", page(""))]).await;
    let edits = json!({"set": headers(&[("X-Trace", "t")])});
    stage
        .add_rules(json!([{"match": {"urls": ["*.ttf"]}, "times": 1, "modify": {"requestHeaders": edits}}]))
        .await;

    stage
        .run("await new FontFace('F', 'url(/f.ttf)').load().catch(() => {})")
        .await;

    assert_eq!(
        stage.origin.requested("/f.ttf").await.header(Side::Request, "x-trace"),
        Some("t")
    );
    assert_eq!(
        stage.daemon.call("Rule/ListRules", json!({})).await["rules"][0]["hits"],
        1
    );
}
