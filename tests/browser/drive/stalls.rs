//! Every call ends, whatever its page does.

use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use serde_json::{Value, json};
use wiremirror::api::{dynamic, reason_of};

use super::act;
use crate::mirror::{root, until};
use crate::support::{Stage, assert_reason, html, text};

/// It is twice the longest default timeout, so only a call that hangs gets there.
const HANG: Duration = Duration::from_secs(60);
const MARKUP: &str = "<button>b</button><canvas></canvas><script>localStorage.kept = 'yes'</script>";
/// A synchronous request blocks the page's thread as an endless loop would, but takes no processor time.
const FREEZE: &str = "<script>function freeze() {
    setTimeout(() => { const xhr = new XMLHttpRequest(); xhr.open('GET', '/frozen', false); xhr.send() })
}</script>";

const OK: &str = "OK";
const LATE: &str = "DEADLINE_EXCEEDED";
const NOT_READY: &str = "NOT_READY";
const GONE: &str = "TARGET_GONE";

/// A method, its request, and how it ends on a frozen page and on a crashed one.
type Call = (&'static str, Value, &'static str, &'static str);

#[rustfmt::skip]
fn calls(mirror_id: &str, document: u64) -> Vec<Call> {
    let button = json!({"css": "button"});
    let selector = json!({"selector": "button"});
    let action = |action: Value| json!({"timeout": "1s", "actions": [action]});
    let cookie = json!({"name": "a", "value": "b", "domain": "a.test", "path": "/"});
    let mock = json!({"rules": [{"match": {"urls": ["*/mocked"]}, "mock": {}}]});
    vec![
        ("Page/ListPages", json!({}), OK, OK),
        ("Page/OpenPage", json!({}), OK, OK),
        ("Page/FocusPage", json!({}), OK, OK),
        ("Page/Evaluate", json!({"expression": "1"}), LATE, GONE),
        ("Page/Evaluate", json!({"expression": "1", "allFrames": true, "timeout": "3s"}), LATE, GONE),
        ("Action/Act", action(json!({"target": button, "click": {}})), NOT_READY, GONE),
        ("Action/Act", action(json!({"target": {"point": {"x": 9}}, "click": {}})), NOT_READY, GONE),
        ("Action/Act", action(json!({"key": {"keys": "Enter"}})), NOT_READY, GONE),
        ("Action/Act", action(json!({"scroll": {"y": 9}})), NOT_READY, GONE),
        ("Action/Act", json!({"timeout": "1s", "report": true, "actions": [{"type": "a"}]}), NOT_READY, GONE),
        ("Action/WaitFor", json!({"timeout": "1s", "conditions": [{"text": "b"}]}), NOT_READY, GONE),
        ("Action/Find", json!({"locator": button}), LATE, GONE),
        ("Action/Find", json!({"locator": {"text": "b", "allFrames": true}}), LATE, GONE),
        ("Action/SetReactions", json!({"click": [{"css": "#banner"}]}), OK, OK),
        ("Action/Observe", json!({}), NOT_READY, GONE),
        ("Action/Screenshot", json!({"timeout": "1s"}), LATE, GONE),
        ("Action/Screenshot", json!({"timeout": "1s", "fullPage": {}}), LATE, GONE),
        ("Action/Screenshot", json!({"timeout": "1s", "pdf": {}}), LATE, GONE),
        ("Action/Screenshot", json!({"timeout": "1s", "element": button}), NOT_READY, GONE),
        ("Action/Screenshot", json!({"timeout": "1s", "canvas": {"css": "canvas"}}), NOT_READY, GONE),
        ("Action/Mark", json!({}), OK, OK),
        ("Action/WhatHappened", json!({}), OK, OK),
        ("Dom/Mirror", json!({}), LATE, OK),
        ("Dom/GetDom", json!({}), LATE, OK),
        ("Dom/GetDomHash", json!({}), LATE, GONE),
        ("Dom/GetRevision", json!({}), LATE, GONE),
        ("Dom/Inspect", json!({"node": selector}), LATE, GONE),
        ("Dom/Highlight", json!({"node": selector}), LATE, GONE),
        ("Dom/Expand", json!({"mirrorId": mirror_id, "nodeId": document}), LATE, OK),
        ("Dom/Collapse", json!({"mirrorId": mirror_id, "nodeId": document}), LATE, OK),
        ("Dom/Reveal", json!({"mirrorId": mirror_id, "node": selector}), LATE, GONE),
        ("View/SendInput", json!({"events": [{"type": "KEY_DOWN", "key": "a"}]}), LATE, GONE),
        ("State/GetState", json!({}), OK, OK),
        ("State/SetState", json!({"state": {"cookies": [cookie]}}), OK, OK),
        ("State/ClearState", json!({}), OK, OK),
        ("Rule/AddRules", json!({"rules": mock}), OK, OK),
        ("Rule/SetBlocklist", json!({"blocklist": {"patterns": ["*/blocked"]}}), OK, OK),
        ("Rule/SetThrottle", json!({"throttle": {"latency": "0.001s"}}), OK, OK),
    ]
}

async fn stage() -> Stage {
    Stage::new([
        ("/", html(&format!("{MARKUP}{FREEZE}"))),
        ("/framed", html("<button>b</button><iframe src=$B/></iframe>")),
        ("/frozen", text("").held_until("/thaw")),
    ])
    .await
}

/// The first response of a call.
async fn answer(stage: &Stage, method: &str, request: &Value) -> Result<Value, tonic::Status> {
    let requests = Box::pin(futures::stream::iter([Ok(request.to_string())]));
    let call = async {
        let channel = stage.daemon.client.channel();
        let mut responses = dynamic::call(channel, &dynamic::method(method)?, Default::default(), requests).await?;
        Ok(serde_json::from_str(&responses.next().await.unwrap()?).unwrap())
    };
    let ended = tokio::time::timeout(HANG, call).await;
    ended.unwrap_or_else(|_| panic!("{method} {request} hangs"))
}

/// Makes all calls at once, and compares how they end with one column of the table.
async fn check(stage: &Stage, calls: &[Call], expected: fn(&Call) -> &'static str) {
    let answers = join_all(calls.iter().map(|call| answer(stage, call.0, &call.1))).await;
    let mut wrong = Vec::new();
    for (call, answer) in calls.iter().zip(answers) {
        let outcome = answer.as_ref().map_or_else(reason_of, |_| OK.to_owned());
        if outcome != expected(call) {
            let message = answer.err().map(|status| status.message().to_owned());
            wrong.push(format!("{} {}: {outcome} {message:?}", call.0, call.1));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

async fn mirror_id(stage: &Stage) -> (String, impl Sized) {
    let mut batches = stage
        .daemon
        .client
        .dom()
        .mirror(wiremirror::api::v1::MirrorRequest::default())
        .await
        .unwrap()
        .into_inner();
    (batches.message().await.unwrap().unwrap().mirror_id, batches)
}

#[tokio::test]
async fn every_call_ends_on_a_frozen_page_and_another_tab_goes_on() {
    let stage = stage().await;
    let open = json!({"url": stage.origin.url("$B/"), "waitUntil": "WAIT_UNTIL_LOAD"});
    let healthy = stage.daemon.call("Page/OpenPage", open).await["id"].take();
    let document = root(stage.mirror(1).await.tree());
    let (mirror_id, _batches) = mirror_id(&stage).await;
    stage.run("freeze()").await;
    stage.origin.requested("/frozen").await;

    let mut calls = calls(&mirror_id, document);
    let click = json!([{"target": {"css": "button"}, "click": {}}]);
    calls.push(("Action/Act", json!({"pageId": healthy, "actions": click}), OK, OK));
    check(&stage, &calls, |call| call.2).await;

    let reload = json!({"history": "RELOAD", "timeout": "1s"});
    assert_reason(answer(&stage, "Page/Navigate", &reload).await, LATE);
    stage.daemon.call("Page/ClosePage", json!({})).await;
}

#[tokio::test]
async fn every_call_ends_on_a_crashed_page_until_it_is_loaded_again() {
    let stage = stage().await;
    let mut live = stage.mirror(-1).await;
    let document = root(live.tree());
    let (mirror_id, _batches) = mirror_id(&stage).await;
    for process in stage.daemon.descendants() {
        if process.command_line.contains("--type=renderer") {
            process.kill();
        }
    }
    until(&mut live, |tree| tree.len() == 1).await;

    check(&stage, &calls(&mirror_id, document), |call| call.3).await;

    let page = json!({"url": stage.origin.url("/again"), "html": "<title>again</title>"});
    stage.daemon.call("Rule/LoadHtml", page).await;
    assert_eq!(stage.daemon.evaluate("location.pathname").await, "/again");
}

#[tokio::test]
async fn a_navigation_that_gets_no_answer_ends_and_leaves_its_page_open() {
    let stage = stage().await;
    let unanswered = json!({"url": stage.origin.url("/frozen"), "timeout": "1s"});
    assert_reason(answer(&stage, "Page/OpenPage", &unanswered).await, LATE);
    assert_reason(answer(&stage, "Page/Navigate", &unanswered).await, LATE);
    let pages = stage.daemon.call("Page/ListPages", json!({})).await;
    assert_eq!(pages["pages"].as_array().unwrap().len(), 2);

    stage.navigate("/framed").await;
    let never = json!({"expression": "new Promise(() => {})", "timeout": "1s"});
    assert_reason(answer(&stage, "Page/Evaluate", &never).await, LATE);
    assert_eq!(stage.daemon.evaluate("location.pathname").await, "/framed");
}

#[tokio::test]
async fn a_frozen_frame_leaves_the_rest_of_its_page_usable() {
    let stage = stage().await;
    stage.navigate("/framed").await;
    let pages = stage.daemon.call("Page/ListPages", json!({})).await;
    let frame = &pages["pages"][0]["mainFrame"]["children"][0]["id"];
    let freeze = json!({"frameId": frame, "expression": "freeze()"});
    stage.daemon.call("Page/Evaluate", freeze).await;
    stage.origin.requested("/frozen").await;

    let everywhere = json!({"css": "button", "allFrames": true});
    let calls = [
        (
            "Action/Act",
            json!({"report": true, "actions": [{"target": everywhere, "click": {}}]}),
            OK,
            OK,
        ),
        ("Action/Find", json!({"locator": everywhere}), OK, OK),
        ("Action/Observe", json!({}), OK, OK),
        ("Dom/GetDom", json!({}), OK, OK),
        ("Dom/Inspect", json!({"node": {"selector": "canvas"}}), OK, OK),
    ];
    check(&stage, &calls, |call| call.2).await;
}

#[tokio::test]
async fn absurd_input_is_refused_before_any_action_runs() {
    let stage = Stage::new([("/", html("<button onclick=this.remove()>b</button>"))]).await;
    let button = json!({"css": "button"});
    for absurd in [
        json!({"target": button, "drag": {"by": {"x": 1e300}}}),
        json!({"target": button, "drag": {"to": {"point": {"y": "NaN"}}}}),
        json!({"target": {"point": {"x": "-Infinity"}}, "hover": {}}),
        json!({"target": button, "click": {"count": u32::MAX}}),
        json!({"scroll": {"y": 1e300}}),
        json!({"type": "a".repeat(100_001)}),
        json!({"key": {"keys": "a+".repeat(101)}}),
    ] {
        let actions = json!({"actions": [{"target": button, "click": {}}, absurd]});
        assert_reason(stage.daemon.try_call("Action/Act", actions).await, "BAD_ARGUMENT");
    }
    let events = json!({"events": [{"type": "MOUSE_MOVE", "x": 1e300}]});
    assert_reason(stage.daemon.try_call("View/SendInput", events).await, "BAD_ARGUMENT");
    // The button is still there, and the largest numbers that are allowed work.
    let largest = json!([{"target": button, "drag": {"by": {"x": 1e7, "y": -1e7}}}, {"scroll": {"y": 1e10}}]);
    act(&stage, largest).await;
}

#[tokio::test]
async fn a_caller_that_leaves_has_its_keys_and_buttons_released() {
    let markup = "<button onclick=seen.push(event.shiftKey?'shift-click':'click')>b</button><script>
        seen = [];
        onmousedown = () => fetch('/pressed');
        onmouseup = () => seen.push('mouseup');
        onkeyup = (event) => { seen.push(event.key); fetch('/released') };
    </script>";
    let stage = Stage::new([("/", html(markup)), ("/pressed", text("")), ("/released", text(""))]).await;
    let button = json!({"css": "button"});
    let actions = json!([
        {"key": {"keys": "Shift", "only": "PRESS"}},
        {"target": button, "click": {"only": "PRESS"}},
        {"target": {"css": "#never"}, "hover": {}},
    ]);
    tokio::select! {
        _ = stage.daemon.try_call("Action/Act", json!({"actions": actions})) => panic!("the call ended by itself"),
        _ = stage.origin.requested("/pressed") => {}
    }
    stage.origin.requested("/released").await;
    act(&stage, json!([{"target": button, "click": {}}])).await;
    let seen = stage.daemon.evaluate("seen").await;
    assert_eq!(seen, json!(["mouseup", "Shift", "mouseup", "click"]));
}
