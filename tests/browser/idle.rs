//! When a page counts as idle, and what happens if it never does.

use serde_json::json;

use crate::support::{Origin, Sandbox, Stage, assert_reason, page, text};

/// Asks for a new path every 50 ms, for good.
const RESTLESS: &str = "let n = 0; setInterval(() => get('/item/' + n++ + '?token=hush'), 50)";

#[tokio::test]
async fn a_long_poll_and_steady_polling_count_as_idle() {
    let script = "get('/long'); setInterval(() => get('/tick?_=' + Date.now()), 100)";
    let origin = Origin::serve([("/", page(script)), ("/long", text("").held_until("/never"))]).await;

    let outcome = Sandbox::new()
        .await
        .run(&["record", &origin.url("/"), "--until", "idle"])
        .await;

    assert!(!outcome.assert_success().stderr.contains("limit"), "{}", outcome.stderr);
    assert!(origin.rows().iter().filter(|row| row.path.starts_with("/tick")).count() > 3);
}

#[tokio::test]
async fn a_page_that_never_rests_is_recorded_up_to_the_limit_which_is_named() {
    let sandbox = Sandbox::new().await;
    let origin = Origin::serve([("/", page(RESTLESS)), ("/unfinished", page("").endless())]).await;
    let record = async |path: &str| {
        let url = origin.url(path);
        sandbox
            .run(&[
                "record",
                &url,
                "--until",
                "idle",
                "--idle-timeout",
                "5s",
                "--har",
                "out.har",
            ])
            .await
    };

    let restless = record("/").await;
    let said = &restless.assert_success().stderr;
    assert!(
        said.contains("not idle within 5s") && said.contains("/item/") && !said.contains("hush"),
        "{said}"
    );
    assert!(sandbox.read_json("out.har")["log"]["entries"].as_array().unwrap().len() > 1);
    let unfinished = record("/unfinished").await;
    assert!(
        unfinished.assert_success().stderr.contains("has not finished loading"),
        "{}",
        unfinished.stderr
    );
}

#[tokio::test]
async fn a_busy_tab_does_not_keep_another_from_being_idle() {
    let stage = Stage::new([("/", page(RESTLESS)), ("/calm", page(""))]).await;

    let open = json!({"url": stage.origin.url("$B/calm"), "waitUntil": "WAIT_UNTIL_IDLE"});
    let calm = stage.daemon.call("Page/OpenPage", open).await;

    stage
        .daemon
        .call("Page/WaitForIdle", json!({"pageId": calm["id"]}))
        .await;
    assert_reason(
        stage
            .daemon
            .try_call("Page/WaitForIdle", json!({"timeout": "0.4s"}))
            .await,
        "NOT_IDLE",
    );
    assert_reason(
        stage
            .daemon
            .try_call("Page/WaitForIdle", json!({"pageId": "gone"}))
            .await,
        "PAGE_NOT_FOUND",
    );
}

#[tokio::test]
async fn a_page_that_computes_between_its_requests_is_not_idle() {
    let script = "await event(self, 'load'); await get('/before');
        for (const end = Date.now() + 1500; Date.now() < end;); await get('/after')";
    let stage = Stage::new([("/", page("")), ("/app", page(script))]).await;

    stage
        .daemon
        .call(
            "Page/Navigate",
            json!({"url": stage.origin.url("/app"), "waitUntil": "WAIT_UNTIL_IDLE"}),
        )
        .await;

    let after = stage
        .daemon
        .call("Exchange/ListExchanges", json!({"filter": "/after"}))
        .await;
    assert_eq!(after["exchanges"][0]["response"]["status"], 200);
}
