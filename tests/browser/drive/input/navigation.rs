//! An action waits for the document that it asks for, and for no other.

use serde_json::{Value, json};

use crate::support::{Reply, Stage, assert_reason, html, status, text};

const START: &str = "<title>start</title><script>
    // The answer is held back until the page has had time to show an action that returns too soon.
    for (const type of ['click', 'keydown', 'change']) addEventListener(type, () => setTimeout(() => fetch('/release' + location.search.slice(1)), 200));
</script>";

async fn act(stage: &Stage, action: &Value) -> Result<Value, tonic::Status> {
    let request = json!({"actions": [action], "timeout": "5s"});
    stage.daemon.try_call("Action/Act", request).await
}

fn click(selector: &str) -> Value {
    json!({"target": {"css": selector, "allFrames": true}, "click": {}})
}

#[tokio::test]
async fn the_next_call_sees_the_new_document() {
    let on = |kind: &str, how: Value| json!({"target": {"css": "#t", "allFrames": true}, kind: how});
    let cases = [
        ("<a id=t href=NEXT>Go</a>", click("#t")),
        ("<a id=t href=$BNEXT>Go</a>", click("#t")),
        (
            "<form action=NEXT><input id=t type=file onchange=form.submit()></form>",
            on(
                "files",
                json!({"paths": [concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")]}),
            ),
        ),
        (
            "<a id=t href=\"javascript:void (location = 'NEXT')\">Go</a>",
            click("#t"),
        ),
        ("<form action=NEXT><button id=t>Go</button></form>", click("#t")),
        (
            "<form action=NEXT><input id=t></form>",
            on("key", json!({"keys": "Enter"})),
        ),
        ("<form action=NEXT><input id=t></form>", on("type", json!("tea\n"))),
        (
            "<form action=NEXT><select id=t onchange=form.submit()><option>a<option>b</select></form>",
            on("select", json!({"indexes": [1]})),
        ),
        (
            "<button id=t onclick=\"setTimeout(() => location = 'NEXT')\">Go</button>",
            click("#t"),
        ),
        (
            "<a id=t href=$BNEXT target=f>Go</a><iframe name=f></iframe>",
            click("#t"),
        ),
        (
            "<a id=t href=NEXT target=f>Go</a><iframe name=f src=$B/other></iframe>",
            click("#t"),
        ),
    ];
    let paths: Vec<_> = (0..cases.len())
        .map(|n| [format!("/start{n}"), format!("/next{n}"), format!("/release{n}")])
        .collect();
    let mut routes = Vec::new();
    for ((markup, _), [start, next, release]) in cases.iter().zip(&paths) {
        routes.push((
            start.as_str(),
            html(&format!("{START}{}", markup.replace("NEXT", next))),
        ));
        routes.push((next.as_str(), html("<h1>Arrived</h1>").held_until(release)));
    }
    let stage = Stage::new(routes).await;
    for (n, (markup, action)) in cases.iter().enumerate() {
        stage.navigate(&format!("/start{n}?{n}")).await;
        act(&stage, action).await.unwrap();
        let find = json!({"locator": {"css": "h1", "allFrames": true}});
        let found = stage.daemon.call("Action/Find", find).await;
        assert_eq!(found["matches"][0]["text"], "Arrived", "{markup}");
    }
}

#[tokio::test]
async fn a_navigation_that_brings_no_document_is_not_waited_for() {
    let links = "<a id=empty href=/empty>a</a> <a id=file href=/file>b</a> <a id=hash href=#x>c</a>
        <a id=tab href=/never target=_blank>d</a> <a id=stopped href=/never onclick=setTimeout(stop)>e</a>
        <form action=/never><button id=taken onclick=\"navigation.onnavigate = (event) => event.preventDefault()\">f</button></form>
        <button id=slow onclick=\"new Image().src = '/never?image'\">g</button>";
    let stage = Stage::new([
        ("/", html(links)),
        ("/empty", status(204)),
        ("/file", text("tea").header("content-disposition", "attachment")),
        ("/never", text("").held_until("/nothing")),
    ])
    .await;
    for id in ["#slow", "#empty", "#file", "#hash", "#stopped", "#tab", "#taken"] {
        assert!(act(&stage, &click(id)).await.is_ok(), "{id}");
    }
    assert_eq!(stage.daemon.evaluate("location.pathname").await, "/");
}

#[tokio::test]
async fn a_failed_or_slow_navigation_says_that_the_action_was_done() {
    let stage = Stage::new([
        (
            "/",
            html(
                "<a id=broken href=/broken?secret>a</a> <a id=refused href=/refused>b</a> <a id=slow href=/never>c</a>",
            ),
        ),
        ("/broken", Reply::hang_up()),
        ("/refused", status(500)),
        ("/never", text("").held_until("/nothing")),
    ])
    .await;
    act(&stage, &click("#refused")).await.unwrap();
    for (id, reason) in [("#broken", "LOAD_FAILED"), ("#slow", "DEADLINE_EXCEEDED")] {
        stage.navigate("/").await;
        let result = act(&stage, &click(id)).await;
        let message = result.as_ref().unwrap_err().message();
        assert!(
            message.starts_with("the action was done") && !message.contains("secret"),
            "{message}"
        );
        assert_reason(result, reason);
    }
}
