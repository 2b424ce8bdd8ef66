//! Recording a browser that is already running, without harming it.

use serde_json::json;
use wiremirror::model::Side;

use crate::support::{Origin, Recorder, Recording, RunningBrowser, Sandbox, page};

#[tokio::test]
async fn an_open_tab_is_recorded_and_outlives_the_recording() {
    let sandbox = Sandbox::new().await;
    let origin = Origin::serve([("/", page("await done()"))]).await;
    let mut browser = RunningBrowser::launch(&sandbox).await;
    let tab = browser.devtools.open(&origin.url("/")).await;
    origin.done().await;

    let mut recorder = Recorder::start(&sandbox, &["--attach", &browser.http_endpoint]);
    recorder.armed().await;
    browser
        .devtools
        .evaluate(&tab, "post('/during', 'sent while attached')")
        .await;
    recorder.interrupt().await.assert_success();
    // A new frame would hang if the recorder had left targets waiting for a debugger.
    browser
        .devtools
        .evaluate(
            &tab,
            "load('iframe', { src: '//b.localhost:' + location.port + '/after' })",
        )
        .await;

    let recording = Recording::latest(sandbox, origin);
    let during = recording.one("/during");
    assert_eq!(during.requester.as_ref().unwrap().frame_id, tab.id);
    assert_eq!(recording.body(during, Side::Request), b"sent while attached");
    assert_eq!(
        recording.body(during, Side::Response),
        recording.rows("/during")[0].response_bytes()
    );
    assert_eq!(
        (recording.rows("$B/after").len(), recording.all("$B/after").len()),
        (1, 0)
    );
}

#[tokio::test]
async fn a_url_opens_a_new_tab_that_is_recorded_from_its_start() {
    let sandbox = Sandbox::new().await;
    let origin = Origin::serve([
        (
            "/",
            page("add('iframe', { src: '$B/frame' }); await message(); await done()").header("Set-Cookie", "a=1"),
        ),
        (
            "/frame",
            page("await post('/binary', new Uint8Array([0, 255])); top.postMessage('', '*')"),
        ),
    ])
    .await;
    let mut browser = RunningBrowser::launch(&sandbox).await;

    let recorder = Recorder::start(&sandbox, &[&origin.url("/"), "--attach", &browser.ws_endpoint]);
    origin.done().await;
    recorder.interrupt().await.assert_success();

    let mut tabs = browser.devtools.tab_urls().await;
    tabs.sort();
    assert_eq!(tabs, ["about:blank", &origin.url("/")]);
    Recording::latest(sandbox, origin).assert_exact_but_for_header_order();
}

#[tokio::test]
async fn a_frozen_tab_and_a_dialog_neither_stall_the_recording_nor_suffer_from_it() {
    let sandbox = Sandbox::new().await;
    let origin = Origin::serve([
        (
            "/frozen",
            page("self.survivor = true; await event(self, 'load'); getBlocking('/spinning'); for (;;);"),
        ),
        (
            "/asking",
            page("await event(self, 'load'); alert('still there?'); await get('/answered')"),
        ),
        ("/", page("await get('/healthy'); await done()")),
    ])
    .await;
    let mut browser = RunningBrowser::launch(&sandbox).await;
    let frozen = browser.devtools.open(&origin.url("$B/frozen")).await;
    origin.requested("/spinning").await;
    let asking = browser.devtools.open(&origin.url("$C/asking")).await;
    browser.devtools.event(&asking, "Page.javascriptDialogOpening").await;

    let recorder = Recorder::start(&sandbox, &[&origin.url("/"), "--attach", &browser.http_endpoint]);
    origin.done().await;
    recorder.interrupt().await.assert_success();

    // The browser refuses this unless the dialog is still showing.
    browser
        .devtools
        .call(&asking, "Page.handleJavaScriptDialog", json!({ "accept": true }))
        .await;
    origin.requested("/answered").await;
    browser
        .devtools
        .call(&frozen, "Runtime.terminateExecution", json!({}))
        .await;
    assert_eq!(browser.devtools.evaluate(&frozen, "survivor").await, true);
    let recording = Recording::latest(sandbox, origin);
    assert_eq!(
        recording.body(recording.one("/healthy"), Side::Response),
        recording.rows("/healthy")[0].response_bytes()
    );
}
