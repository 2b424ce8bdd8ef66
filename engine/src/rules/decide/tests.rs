use chromium::intercept::Rules;
use proto::v1;
use serde_json::{Value, json};

use super::*;
use crate::rules::Compiler;

const URL: &str = "http://a.test/data";

/// Takes rules as a user writes them.
fn rule_set(asked: Value) -> RuleSet {
    let asked: v1::Rules = proto::json::from_value(&asked).unwrap();
    let compiler = Compiler::inline();
    RuleSet {
        blocklist: compiler.blocklist(asked.blocklist.unwrap_or_default()).unwrap(),
        rules: compiler.rules(asked.rules).unwrap(),
        throttle: asked.throttle,
    }
}

fn request(method: &str, url: &str, headers: &[(&str, &str)]) -> Paused {
    let headers = headers.iter().map(|(name, value)| Header::new(*name, *value)).collect();
    Paused::example(method, url, "XHR", headers, b"")
}

fn decide_next_hop(rules: &RuleSet, paused: &Paused, earlier: &mut EarlierPauses) -> Decision {
    rules.decide(paused, earlier, &|| Requester::Page("http://a.test".into()))
}

fn decide(rules: &RuleSet, paused: &Paused) -> Decision {
    decide_next_hop(rules, paused, &mut EarlierPauses::default())
}

fn response(answer: Option<Answer>) -> (u32, Vec<Header>, Bytes) {
    match answer {
        Some(Answer::Respond { status, headers, body }) => (status, headers, body),
        other => panic!("{other:?} is no response"),
    }
}

fn hits(rules: &RuleSet) -> Vec<u64> {
    rules.listing().rules.iter().map(|rule| rule.hits).collect()
}

fn mock(id: &str) -> Value {
    json!({"id": id, "match": {"urls": ["*/data"]}, "mock": {"body": {"text": id}}})
}

#[test]
fn the_blocklist_comes_before_mocks_and_those_before_being_offline() {
    let rules = rule_set(json!({
        "blocklist": {"patterns": ["http://ads.test/*"]},
        "rules": [mock("mock")],
        "throttle": {"offline": true},
    }));
    let blocked = decide(&rules, &request("GET", "http://ads.test/data", &[]));
    assert_eq!(blocked.rules, [BLOCKLIST]);
    assert_eq!(blocked.answer, Some(Answer::Fail(Failure::BlockedByClient)));
    assert_eq!(decide(&rules, &request("GET", URL, &[])).rules, ["mock"]);
    let other = decide(&rules, &request("GET", "http://a.test/other", &[]));
    assert_eq!(other.rules, [OFFLINE]);
    assert_eq!(other.answer, Some(Answer::Fail(Failure::InternetDisconnected)));
    assert_eq!(hits(&rules), [1]);
}

#[test]
fn a_mock_that_is_used_up_gives_way_to_the_next() {
    let mut twice = mock("twice");
    twice["times"] = 2.into();
    let rules = rule_set(json!({"rules": [twice, mock("always")]}));
    for expected in ["twice", "twice", "always", "always"] {
        assert_eq!(response(decide(&rules, &request("GET", URL, &[])).answer).2, expected);
    }
    assert_eq!(hits(&rules), [2, 2]);
}

#[test]
fn a_mock_comes_before_an_earlier_cache_rule_and_only_the_cache_reads_the_disk() {
    let cache = json!({"id": "cache", "match": {"urls": ["http://a.test/*"]}, "cache": {}});
    let rules = rule_set(json!({"rules": [cache, mock("mock")]}));
    assert_eq!(decide(&rules, &request("GET", URL, &[])).rules, ["mock"]);
    assert!(rules.reads_disk(&request("GET", "http://a.test/app.js", &[])));
    assert!(!rules.reads_disk(&request("GET", "http://b.test/data", &[])));
}

#[test]
fn a_modify_rule_changes_a_mock_and_the_servers_response_but_no_redirect() {
    let modify = json!({"id": "modify", "match": {"urls": ["*"]}, "modify": {"status": 418}});
    let rules = rule_set(json!({"rules": [mock("mock"), modify]}));
    let mocked = decide(&rules, &request("GET", URL, &[]));
    assert_eq!(mocked.rules, ["modify", "mock"]);
    assert_eq!(response(mocked.answer).0, 418);

    let paused = request("GET", "http://a.test/other", &[]);
    let sent = decide(&rules, &paused);
    assert_eq!(sent.answer, None);
    let edit = sent.response_edit.unwrap();
    for (status, expected) in [(200, 418), (302, 302)] {
        let served = Answer::Respond {
            status,
            headers: vec![Header::new("Location", "/next")],
            body: Bytes::new(),
        };
        assert_eq!(response(Some(edit.apply(served, &paused).0)).0, expected);
    }
}

#[test]
fn an_added_credential_does_not_follow_a_redirect_to_another_origin() {
    let set = json!([{"name": "Authorization", "value": "Bearer a"}, {"name": "X-Trace", "value": "1"}]);
    let rules = rule_set(json!({"rules": [{"match": {"urls": ["*"]}, "modify": {"requestHeaders": {"set": set}}}]}));
    let mut earlier = EarlierPauses::default();
    for (url, has_credential) in [(URL, true), ("http://b.test/", false), ("http://a.test/back", true)] {
        let decision = decide_next_hop(&rules, &request("GET", url, &[]), &mut earlier);
        let headers = decision.request_headers.unwrap();
        assert_eq!(
            Header::find(&headers, "authorization").is_some(),
            has_credential,
            "{url}"
        );
        assert_eq!(Header::find(&headers, "x-trace"), Some("1"));
    }
}

#[test]
fn the_second_pause_of_a_font_is_the_same_hit() {
    let rules = rule_set(json!({"rules": [{"match": {"urls": ["*"]}, "times": 1, "modify": {"status": 404}}]}));
    let font = Paused::example("GET", URL, "Font", Vec::new(), b"");
    let mut earlier = EarlierPauses::default();
    for _ in 0..2 {
        assert!(decide_next_hop(&rules, &font, &mut earlier).response_edit.is_some());
    }
    assert_eq!(hits(&rules), [1]);
    assert!(decide(&rules, &font).response_edit.is_none());
}

#[test]
fn another_origin_may_preflight_and_read_a_mock() {
    let rules = rule_set(json!({"rules": [mock("mock")]}));
    let origin = ("Origin", "http://b.test");
    let preflight = request("OPTIONS", URL, &[origin, ("Access-Control-Request-Method", "PUT")]);
    let (status, headers, _) = response(decide(&rules, &preflight).answer);
    assert_eq!(status, 204);
    assert_eq!(Header::find(&headers, "access-control-allow-methods"), Some("PUT"));
    assert_eq!(hits(&rules), [0]);

    let (_, headers, _) = response(decide(&rules, &request("PUT", URL, &[origin])).answer);
    assert_eq!(
        Header::find(&headers, "access-control-allow-origin"),
        Some("http://b.test")
    );
}
