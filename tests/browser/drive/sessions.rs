use serde_json::json;

use super::act;
use crate::support::{Stage, assert_reason, html};

#[tokio::test]
async fn history_and_conduct() {
    let stage = Stage::new([
        ("/", html("<button onclick=document.title=prompt()>Ask</button>")),
        ("/two", html("<title>two</title>")),
    ])
    .await;
    stage.navigate("/two").await;
    let step = async |history: &str| {
        stage
            .daemon
            .try_call(
                "Page/Navigate",
                json!({"history": history, "waitUntil": "WAIT_UNTIL_LOAD"}),
            )
            .await
    };
    assert_reason(step("FORWARD").await, "OUT_OF_RANGE");
    for (history, path) in [("BACK", "/"), ("FORWARD", "/two"), ("RELOAD", "/two")] {
        assert_eq!(step(history).await.unwrap()["url"], stage.origin.url(path));
    }
    assert_reason(
        stage.daemon.try_call("Page/Navigate", json!({"url": "data:,x"})).await,
        "FORBIDDEN",
    );

    let conduct =
        json!({"forbidEvaluation": true, "acceptDialogs": true, "promptText": "Assam", "allowSchemes": ["data"]});
    stage.daemon.call("Session/StopSession", json!({})).await;
    stage
        .daemon
        .create(json!({"url": stage.origin.url("/"), "conduct": conduct}))
        .await;
    act(&stage, json!([{"target": {"text": "Ask"}, "click": {}}])).await;
    assert_eq!(
        stage.daemon.call("Action/Observe", json!({})).await["frames"][0]["title"],
        "Assam"
    );
    assert_reason(
        stage.daemon.try_call("Page/Evaluate", json!({"expression": "1"})).await,
        "FORBIDDEN",
    );
    assert_reason(
        stage
            .daemon
            .try_call("Action/Find", json!({"locator": {"expression": "1"}}))
            .await,
        "FORBIDDEN",
    );
    stage.daemon.call("Page/Navigate", json!({"url": "data:,x"})).await;
}

#[tokio::test]
async fn state_moves_to_a_session_without_pages() {
    let page = html("<script>localStorage.tea = '\"é'; localStorage.empty = ''</script>")
        .header("Set-Cookie", "id=7; HttpOnly; SameSite=Strict");
    let stage = Stage::new([("/", page), ("/read", html(""))]).await;
    assert!(
        stage
            .sandbox
            .run(&["page", "save-state", "state.json"])
            .await
            .status
            .success()
    );
    stage.daemon.call("Session/StopSession", json!({})).await;
    stage.daemon.create(json!({})).await;
    assert!(
        stage
            .sandbox
            .run(&["page", "load-state", "state.json"])
            .await
            .status
            .success()
    );
    assert_eq!(
        stage.daemon.call("State/GetState", json!({})).await,
        stage.sandbox.read_json("state.json")
    );
    stage.navigate("/read").await;
    assert_eq!(
        stage.daemon.evaluate("({ ...localStorage })").await,
        json!({"tea": "\"é", "empty": ""})
    );
    assert_eq!(stage.sandbox.read_json("state.json")["cookies"][0]["httpOnly"], true);
    stage.daemon.call("State/ClearState", json!({})).await;
    assert_eq!(stage.daemon.call("State/GetState", json!({})).await, json!({}));
    assert!(
        stage
            .origin
            .rows()
            .iter()
            .all(|row| !row.url.contains("wiremirror-state"))
    );
}

#[tokio::test]
async fn the_command_line_drives_a_page() {
    let stage = Stage::new([(
        "/",
        html("<form action=/done><input name=q><button>Search</button></form>"),
    )])
    .await;
    let page = async |args: &[&str]| {
        let outcome = stage.sandbox.run(&[&["page"], args].concat()).await;
        assert!(outcome.status.success(), "{}", outcome.stderr);
        String::from_utf8(outcome.stdout).unwrap()
    };
    page(&["fill", "input", "tea", "--session", ""]).await;
    assert!(
        page(&["observe", "--interactive"])
            .await
            .contains(r#"textbox value="tea""#)
    );
    assert!(
        page(&["click", "role=button:Search", "--report"])
            .await
            .contains("/done?q=tea")
    );
}
