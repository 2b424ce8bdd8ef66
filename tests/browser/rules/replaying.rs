use serde_json::{Value, json};

use crate::support::{Sandbox, Stage, page, text};

#[tokio::test]
async fn the_sample_site_replays_with_its_origin_stopped() {
    let sandbox = Sandbox::new().await;
    let run = async |args: &[&str]| {
        let mut seen: Vec<Value> =
            sandbox.run(&[args, &["--until", "idle", "--json"]].concat()).await.assert_success().json_lines();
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
    stage.add_rules(json!([{"replay": {"sessionId": recorded, "ignoreParams": ["t"]}}])).await;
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
        .call("Rule/SetRules", json!({"rules": {"rules": [{"replay": {"sessionId": recorded, "passMisses": true}}]}}))
        .await;
    assert_eq!((stage.fetch("'/n?k=2'").await, stage.origin.rows().len()), ("200 first".into(), requests + 1));
}
