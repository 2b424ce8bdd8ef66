//! Pages that alert, crash or stop loading must not leave a call waiting, or files behind.

use serde_json::{Value, json};
use wiremirror::model::Side;
use wiremirror::model::body::State;

use crate::support::{
    Daemon, Origin, Reply, RunningBrowser, Sandbox, Stage, assert_reason, eventually, generated, html, text,
};

fn load(url: String) -> Value {
    json!({ "url": url, "waitUntil": "WAIT_UNTIL_LOAD" })
}

/// The page `/stuck` never finishes loading by itself.
fn loading_for_ever(script: &str) -> [(&'static str, Reply); 3] {
    [
        ("/", html("ready")),
        ("/stuck", html(&format!("<img src=/image><script>{script}</script>"))),
        ("/image", text("").held_until("/never")),
    ]
}

#[tokio::test]
async fn a_page_that_alerts_in_a_loop_can_be_left() {
    let sandbox = Sandbox::new().await;
    let alerts = html("<script>setInterval(() => alert(1), 0)</script>");
    let origin = Origin::serve([("/alerts", alerts), ("/calm", html("calm"))]).await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon.create(json!({})).await;

    for _ in 0..8 {
        daemon.call("Page/Navigate", load(origin.url("/alerts"))).await;
        daemon.call("Page/Navigate", load(origin.url("/calm"))).await;
        assert_eq!(daemon.evaluate("location.pathname").await, "/calm");
    }
    assert_eq!(origin.rows().iter().filter(|row| row.path == "/calm").count(), 8);
    let listed = daemon.call("Exchange/ListExchanges", json!({})).await;
    assert!(!listed.to_string().contains("disk:"), "{listed}");
}

#[tokio::test]
async fn the_first_page_after_attaching_loads_and_is_recorded() {
    let sandbox = Sandbox::new().await;
    let origin = Origin::serve([("/", html("<script src=/early></script>")), ("/early", text(""))]).await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    let browser = RunningBrowser::launch(&sandbox).await;

    daemon
        .create(json!({ "attach": { "endpoint": browser.http_endpoint } }))
        .await;
    let mut events = daemon.subscribe(Default::default()).await;
    daemon.call("Page/Navigate", load(origin.url("/"))).await;
    assert_eq!(events.completed("/early").await.resource_type, "script");
}

#[tokio::test]
async fn a_crash_fails_the_navigation_and_later_calls_until_the_next_page() {
    let stage = Stage::new(loading_for_ever("fetch('/running')")).await;
    let daemon = &stage.daemon;
    let crash = async {
        stage.origin.requested("/running").await;
        for process in daemon.descendants() {
            if process.command_line.contains("--type=renderer") {
                process.kill();
            }
        }
    };

    let navigation = daemon.try_call("Page/Navigate", load(stage.origin.url("/stuck")));
    let (navigated, ()) = tokio::join!(navigation, crash);
    assert_reason(navigated, "TARGET_GONE");
    assert_reason(
        daemon.try_call("Page/Evaluate", json!({ "expression": "1" })).await,
        "TARGET_GONE",
    );
    assert_reason(daemon.try_call("View/Screencast", json!({})).await, "TARGET_GONE");
    stage.navigate("/").await;
    assert_eq!(daemon.evaluate("document.body.textContent").await, "ready");
}

#[tokio::test]
async fn a_page_that_stops_its_own_loading_has_arrived() {
    let stage = Stage::new(loading_for_ever("setTimeout(stop)")).await;
    stage.navigate("/stuck").await;
    assert_eq!(stage.daemon.evaluate("location.pathname").await, "/stuck");
}

#[tokio::test]
async fn a_screencast_that_starts_during_a_navigation_gives_a_picture() {
    let stage = Stage::new([("/", html("hello"))]).await;
    for round in 0..12 {
        let url = stage.origin.url(&format!("{}/?{round}", ["$B", "$A"][round % 2]));
        let watch = async {
            // The documents are swapped just after the server has answered.
            stage
                .origin
                .wait_for("the page", |row| row.url == url && row.status != 0)
                .await;
            stage.daemon.call("View/Screencast", json!({})).await
        };
        let (_, picture) = tokio::join!(stage.daemon.call("Page/Navigate", load(url.clone())), watch);
        assert!(picture["width"].as_f64() > Some(0.0));
    }
}

#[tokio::test]
async fn a_download_is_kept_only_in_the_store() {
    const SIZE: u64 = 3 << 20;
    let stage = Stage::new([
        ("/", html("<a href=/file download>get</a>")),
        ("/file", generated(SIZE)),
    ])
    .await;
    let mut events = stage.daemon.subscribe(Default::default()).await;

    stage.run("document.querySelector('a').click()").await;
    let download = events.completed("/file").await;
    let body = download.body(Side::Response).unwrap();
    assert_eq!((body.state(), body.size), (State::Complete, SIZE));
    let mut folders = stage
        .sandbox
        .temporary_files()
        .into_iter()
        .map(|path| path.join("downloads"));
    let folder = folders.find(|folder| folder.is_dir()).unwrap();
    eventually("the downloaded file is deleted", || {
        (folder.read_dir().unwrap().count() == 0).then_some(())
    })
    .await;
}
