use serde_json::json;
use wiremirror::model::{Body, Side, Source};

use crate::support::{Stage, assert_reason, bytes, page, text};

#[tokio::test]
async fn mocks_match_answer_fail_and_run_out() {
    let stage = Stage::new([("/", page("")), ("/api", text("real")), ("/logo", bytes([0, 255, 1]))]).await;
    stage.fetch("'/logo'").await;
    let session_id = stage.daemon.call("Session/GetSession", json!({})).await["id"].take();
    let stored = json!({"sessionId": session_id, "exchangeId": stage.exchange("/logo").await.id});
    let twice = [("X-Twice", "a"), ("X-Twice", "b"), ("Set-Cookie", "m=1")]
        .map(|(name, value)| json!({"name": name, "value": value}));
    let api = |more: serde_json::Value| json!({"urls": ["*/api"], "method": more["method"], "headers": more["headers"], "body": more["body"]});
    stage
        .add_rules(json!([
            {"match": api(json!({"method": "post", "body": "*\"op\":\"b*"})), "mock": {"status": 599, "body": {"text": "by body"}}},
            {"match": api(json!({"headers": [{"name": "x-mode", "value": "down*"}]})), "mock": {"fail": "CONNECTION_RESET", "delay": "0.05s"}},
            {"id": "two", "match": api(json!({"method": "GET"})), "times": 2, "mock": {"status": 201, "headers": twice, "body": {"text": "é"}}},
            {"match": {"urls": ["*/copy"]}, "mock": {"body": {"stored": stored}}},
            {"match": {"urls": ["*/moved"]}, "mock": {"status": 302, "headers": [{"name": "Location", "value": "/copy"}]}},
        ]))
        .await;

    assert_eq!(
        stage
            .fetch(r#"'/api', { method: 'POST', body: '{\n"op":"buy"}' }"#)
            .await,
        "599 by body"
    );
    assert_eq!(
        stage.fetch("'/api', { headers: { 'X-Mode': 'down now' } }").await,
        "failed"
    );
    assert_eq!(
        stage
            .daemon
            .evaluate("fetch('/api').then((r) => r.headers.get('x-twice') + ' ' + document.cookie)")
            .await,
        "a, b m=1"
    );
    assert_eq!((stage.fetch("'/api'").await, stage.hits("/api")), ("201 é".into(), 0));
    assert_eq!(stage.fetch("'/api'").await, "200 real");
    assert_eq!(
        stage
            .daemon
            .evaluate("get('/moved').then((bytes) => new Uint8Array(bytes).join())")
            .await,
        "0,255,1"
    );

    let copy = stage.exchange("/copy").await;
    assert_eq!(
        (copy.source(), copy.body(Side::Response), copy.rules.len()),
        (Source::Rule, Some(&Body::complete(3)), 1)
    );
    assert_eq!(stage.exchange("/moved").await.next_hop, copy.id);
    assert_eq!(
        stage.daemon.call("Rule/ListRules", json!({})).await["rules"][2]["hits"],
        2
    );
    stage.daemon.call("Rule/RemoveRule", json!({"ruleId": "two"})).await;
    assert_reason(
        stage.daemon.try_call("Rule/RemoveRule", json!({"ruleId": "two"})).await,
        "RULE_NOT_FOUND",
    );
}

#[tokio::test]
async fn a_cross_origin_mock_and_loaded_html_need_no_server() {
    let stage = Stage::new([("/", page(""))]).await;
    stage.add_rules(json!([{"match": {"urls": ["https://api.test/*"], "method": "PUT"}, "times": 1, "mock": {"body": {"text": "saved"}}}])).await;
    stage
        .daemon
        .call(
            "Rule/LoadHtml",
            json!({"url": "https://app.test/start?a=1#top", "html": "<title>é</title>"}),
        )
        .await;

    let put = "'https://api.test/x', { method: 'PUT', credentials: 'include', headers: { 'X-Token': 't' }, body: '1' }";
    assert_eq!(stage.fetch(put).await, "200 saved");
    assert_eq!(
        stage.daemon.evaluate("location.origin + ' ' + document.title").await,
        "https://app.test é"
    );
    assert_eq!(stage.fetch("'/start?a=1'").await, "failed");
}

#[tokio::test]
async fn wait_tells_which_pattern_matched_and_can_swallow() {
    let stage = Stage::new([("/", page("")), ("/b", text("real"))]).await;
    let mark = stage.daemon.call("Session/GetSession", json!({})).await["lastSequence"].take();
    stage.fetch("'/b', { headers: { 'X-Id': '7' } }").await;
    let found = stage
        .daemon
        .call(
            "Rule/Wait",
            json!({"urlPatterns": ["*/a", "*/b"], "afterSequence": mark}),
        )
        .await;
    assert!(
        found["patternIndex"] == 1 && found["exchange"]["request"]["headers"].to_string().contains("X-Id"),
        "{found}"
    );
    assert_reason(
        stage
            .daemon
            .try_call(
                "Rule/Wait",
                json!({"urlPatterns": ["*/never"], "timeout": "0.05s", "swallow": true}),
            )
            .await,
        "DEADLINE_EXCEEDED",
    );
    assert!(
        stage.fetch("'/never'").await.len() > "200 ".len(),
        "the rule outlived its call"
    );

    for (response, reaches_origin) in [(false, 0), (true, 1)] {
        let waiting = stage.daemon.call(
            "Rule/Wait",
            json!({"urlPatterns": ["*/b?*"], "swallow": true, "response": response}),
        );
        // The page cannot know when the wait has begun, so it asks until it is swallowed.
        let asking = async {
            for attempt in 0.. {
                if stage.fetch(&format!("'/b?{response}{attempt}'")).await == "200 " {
                    return stage.origin.url(&format!("/b?{response}{attempt}"));
                }
            }
            unreachable!()
        };
        let (found, url) = tokio::join!(waiting, asking);
        assert_eq!(found["exchange"]["request"]["url"], url);
        assert_eq!(
            stage.origin.rows().iter().filter(|row| row.url == url).count(),
            reaches_origin
        );
    }
}

#[tokio::test]
async fn a_rules_file_is_yaml_or_json_and_a_bad_one_changes_nothing() {
    let stage = Stage::new([("/", page(""))]).await;
    let write = |name: &str, text: &str| std::fs::write(stage.sandbox.path(name), text).unwrap();
    std::fs::create_dir(stage.sandbox.path("conf")).unwrap();
    write("conf/user.json", "{}");
    write(
        "conf/good.yaml",
        "\u{feff}rules:\r\n- id: user\r\n  match: {urls: ['*/user']}\r\n  mock:\r\n    body: {file: user.json}\r\n",
    );
    write("typo.yaml", "rules:\n- mock:\n    stats: 404\n");
    write(
        "status.json",
        "{\n\t\"rules\": [{\"mock\": {}}, {\"mock\": {\"status\": 42}}]}",
    );

    assert!(
        stage
            .sandbox
            .run(&["rules", "--rules", "conf/good.yaml"])
            .await
            .text()
            .contains("user")
    );
    stage
        .sandbox
        .run(&["rules", "--rules", "typo.yaml"])
        .await
        .assert_refused("line 3");
    stage
        .sandbox
        .run(&["rules", "--clear", "--rules", "status.json"])
        .await
        .assert_refused("rules[1].mock.status");
    stage
        .sandbox
        .run(&["rules", "--rules", "conf/good.yaml"])
        .await
        .assert_refused("rules[0].id");
    assert_eq!(
        stage
            .daemon
            .evaluate("fetch('/user').then((r) => r.headers.get('content-type'))")
            .await,
        "application/json"
    );
    assert_eq!(
        stage.sandbox.run(&["rules", "--clear"]).await.assert_success().text(),
        ""
    );
}

#[tokio::test]
async fn a_local_page_that_a_rule_answers_can_reach_other_local_servers() {
    let open = text("ok").header("Access-Control-Allow-Origin", "*");
    let stage = Stage::new([("/", page("")), ("/api", open), ("/real", page(""))]).await;
    let page = json!({"headers": [{"name": "Content-Type", "value": "text/html"}], "body": {"text": "mock"}});
    stage
        .add_rules(json!([
            {"match": {"urls": ["*/mocked"]}, "mock": page},
            {"match": {"urls": ["*/real"]}, "modify": {"body": {"text": "changed"}}},
        ]))
        .await;
    let api = format!("'{}'", stage.origin.url("$TLS/api"));

    for target in ["$B/mocked", "$C/real"] {
        stage.navigate(target).await;
        assert_eq!(stage.fetch(&api).await, "200 ok", "{target}");
    }
    stage.navigate("https://public.test/mocked").await;
    assert_eq!(stage.fetch(&api).await, "failed");
}

#[tokio::test]
async fn a_rule_that_an_earlier_one_hides_says_so() {
    let stage = Stage::new([("/", page(""))]).await;
    let rules = "blocklist: {patterns: ['*://ads.test/*']}
rules:
- {id: once, match: {urls: ['*/cart*']}, times: 1, mock: {}}
- {id: posts, match: {urls: ['*/api/*'], method: POST}, mock: {}}
- {id: cart, match: {urls: ['*/cart']}, mock: {}}
- {id: any-user, match: {urls: ['*/api/user']}, mock: {}}
- {id: post-user, match: {urls: ['https://a.test/api/user*'], method: post, body: '*x*'}, mock: {}}
- {id: ads, match: {urls: ['https://ads.test/a']}, modify: {status: 500}}
";
    std::fs::write(stage.sandbox.path("rules.yaml"), rules).unwrap();

    let outcome = stage.sandbox.run(&["rules", "--rules", "rules.yaml"]).await;

    let warnings: Vec<_> = outcome
        .assert_success()
        .stderr
        .lines()
        .map(|line| line.split(',').next().unwrap())
        .collect();
    assert_eq!(
        warnings,
        ["Rule post-user is hidden by posts", "Rule ads is hidden by blocklist"]
    );
    let listing = stage.daemon.call("Rule/RemoveRule", json!({"ruleId": "posts"})).await;
    assert_eq!(listing["rules"][3]["hiddenBy"], json!(null));
}
