use serde_json::json;
use wiremirror::model::Side;

use crate::support::{Daemon, Origin, Sandbox, assert_reason, page, page_with, script};

#[tokio::test]
async fn pages_show_their_frames_and_run_scripts_in_each() {
    let frames = "<title>Top</title><iframe name=near src=/near></iframe><iframe src=$B/far></iframe>";
    let routes = [
        ("/", page_with(frames, "")),
        ("/near", page("self.who = 'near'")),
        ("/far", page("self.who = 'far'")),
    ];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon.create(json!({})).await;

    let page = daemon
        .call(
            "Page/Navigate",
            json!({"url": origin.url("/"), "waitUntil": "WAIT_UNTIL_LOAD"}),
        )
        .await;
    assert_eq!(page["title"], "Top");
    let children = page["mainFrame"]["children"].as_array().unwrap();
    assert_eq!(
        (&children[0]["name"], &children[1]["outOfProcess"]),
        (&json!("near"), &json!(true))
    );
    for (frame, who) in children.iter().zip(["near", "far"]) {
        assert_eq!(
            daemon
                .call("Page/Evaluate", json!({"frameId": frame["id"], "expression": "who"}))
                .await["value"],
            who
        );
    }
    assert_eq!(
        daemon.evaluate("Promise.resolve({ a: [0, false, null, ''] })").await,
        json!({"a": [0.0, false, null, ""]})
    );
    assert_eq!(
        daemon.call("Page/Evaluate", json!({"expression": "null"})).await,
        json!({"value": null})
    );
    assert_eq!(
        daemon.call("Page/Evaluate", json!({"expression": "0 / 0"})).await,
        json!({"description": "NaN"})
    );
    assert_reason(
        daemon.try_call("Page/Evaluate", json!({"expression": "throw 0"})).await,
        "SCRIPT_THREW",
    );
    assert_reason(
        daemon
            .try_call("Page/OpenPage", json!({"url": origin.url("$REFUSING/")}))
            .await,
        "LOAD_FAILED",
    );
    assert_reason(
        daemon.try_call("Page/Navigate", json!({"url": "javascript:1"})).await,
        "BAD_URL",
    );

    let second = daemon.call("Page/OpenPage", json!({})).await;
    daemon.call("Page/ClosePage", json!({"pageId": page["id"]})).await;
    assert_eq!(daemon.call("Page/ListPages", json!({})).await["pages"], json!([second]));
    assert_reason(
        daemon.try_call("Page/ClosePage", json!({"pageId": page["id"]})).await,
        "PAGE_NOT_FOUND",
    );
}

#[tokio::test]
async fn emulation_holds_in_pages_frames_and_workers() {
    const FACTS: &str =
        "[navigator.userAgent, navigator.language, Intl.DateTimeFormat().resolvedOptions().timeZone].join()";
    let top = format!(
        "add('iframe', {{ src: '$B/frame' }}); const frame = (await message()).data;
        await done([innerWidth, {FACTS}, frame, (await message(new Worker('/w.js'))).data].join(' '))"
    );
    let (frame, worker) = (
        format!("top.postMessage({FACTS}, '*')"),
        format!("await get('/from-worker'); postMessage({FACTS})"),
    );
    let routes = [
        ("/", page(&top)),
        ("/frame", page(&frame)),
        ("/w.js", script(&format!("(async () => {{ {worker} }})()"))),
    ];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    let emulation = json!({"viewport": {"width": 432, "height": 300}, "userAgent": "Probe/1", "locale": "de-DE", "timeZone": "Asia/Tokyo"});
    daemon
        .create(json!({"url": origin.url("/"), "emulation": emulation}))
        .await;

    assert_eq!(
        origin.done().await,
        format!("432{}", " Probe/1,de-DE,Asia/Tokyo".repeat(3))
    );
    for row in origin.rows() {
        assert_eq!(row.header(Side::Request, "user-agent"), Some("Probe/1"), "{}", row.url);
        assert!(
            row.header(Side::Request, "accept-language")
                .unwrap()
                .starts_with("de-DE"),
            "{}",
            row.url
        );
    }
    assert_reason(
        daemon
            .try_call("Session/CreateSession", json!({"emulation": {"timeZone": "Mars/Base"}}))
            .await,
        "BAD_ARGUMENT",
    );
}
