//! What happened is recorded once, or its absence is logged as a loss.

use std::os::unix::fs::PermissionsExt;

use futures::{SinkExt, StreamExt};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_tungstenite::tungstenite::Message;

use crate::support::{
    Origin, Recorder, Recording, RunningBrowser, Sandbox, Tab, WRAPPER, page, page_with, record, record_with, typed,
};

#[track_caller]
fn assert_losses(recording: &Recording, expected: &[&str]) {
    let mut reasons: Vec<_> = recording
        .store
        .losses()
        .unwrap()
        .into_iter()
        .map(|loss| loss.reason)
        .collect();
    reasons.sort();
    assert_eq!(reasons.len(), expected.len(), "{reasons:#?}");
    assert!(
        reasons
            .iter()
            .zip(expected)
            .all(|(reason, words)| reason.contains(words)),
        "{reasons:#?}"
    );
}

#[tokio::test]
async fn a_web_font_is_one_exchange() {
    let text = "<style>@font-face { font-family: F; src: url(/font) }</style><p style='font-family: F'>a";
    let recording = record([("/", page_with(text, "await requested('/font'); await done()"))]).await;

    assert_eq!(recording.one("/font").status(), 200);
}

#[tokio::test]
async fn documents_that_a_page_makes_are_no_loss() {
    let frames = "<iframe srcdoc=made></iframe><iframe src=\"javascript:'made'\"></iframe>";
    let routes = [("/", page_with(frames, "await event(self, 'load'); await done()"))];

    assert_losses(&record_with(&["--netlog", "off"], routes).await, &[]);
}

#[tokio::test]
async fn a_browser_that_writes_no_netlog_is_a_loss() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page("await done()"))]).await);
    let browser = sandbox.path("without-netlog");
    let script = format!(
        "#!/bin/sh\nexec '{WRAPPER}' \"$@\" --log-net-log='{}'\n",
        sandbox.path("elsewhere").display()
    );
    std::fs::write(&browser, script).unwrap();
    std::fs::set_permissions(&browser, std::fs::Permissions::from_mode(0o700)).unwrap();

    let recorder = Recorder::start(&sandbox, &[&origin.url("/"), "--browser", browser.to_str().unwrap()]);
    origin.done().await;
    recorder.interrupt().await.assert_success();

    let recording = Recording::latest(sandbox, origin);
    assert_losses(&recording, &["NetLog is silent"]);
    assert_eq!(recording.one("/").status(), 200);
}

/// Passes one connection on to the browser, with that command misspelt so that the browser refuses it.
async fn misspelling(method: &'static str, browser: &RunningBrowser) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("ws://{}/devtools/browser", listener.local_addr().unwrap());
    let (to_browser, from_browser) = tokio_tungstenite::connect_async(&browser.ws_endpoint)
        .await
        .unwrap()
        .0
        .split();
    tokio::spawn(async move {
        let client = tokio_tungstenite::accept_async(listener.accept().await.unwrap().0)
            .await
            .unwrap();
        let (to_client, from_client) = client.split();
        let to_browser = to_browser.with(|command: Message| {
            std::future::ready(
                command
                    .to_text()
                    .map(|text| text.replace(method, &format!("{method}X")).into()),
            )
        });
        drop(tokio::join!(
            from_client.forward(to_browser),
            from_browser.forward(to_client)
        ));
    });
    endpoint
}

#[tokio::test]
async fn a_refusal_to_report_traffic_is_a_loss() {
    let sandbox = Sandbox::new().await;
    let browser = RunningBrowser::launch(&sandbox).await;

    let mut recorder = Recorder::start(&sandbox, &["--attach", &misspelling("Network.enable", &browser).await]);
    recorder.armed().await;
    recorder.interrupt().await.assert_success();

    let losses = Recording::latest(sandbox, Origin::serve([]).await)
        .store
        .losses()
        .unwrap();
    assert!(
        losses.iter().any(|loss| loss.reason.contains("refused Network.enable")),
        "{losses:#?}"
    );
}

/// Opens `/` in a running browser, and attaches once the page has called `done()`.
async fn attach_after_loading(sandbox: &Sandbox, origin: &Origin) -> (RunningBrowser, Tab, Recorder) {
    let mut browser = RunningBrowser::launch(sandbox).await;
    let tab = browser.devtools.open(&origin.url("/")).await;
    origin.done().await;
    let mut recorder = Recorder::start(sandbox, &["--attach", &browser.http_endpoint]);
    recorder.armed().await;
    (browser, tab, recorder)
}

#[tokio::test]
async fn streams_that_were_open_before_attaching_are_losses() {
    let script = "self.socket = new WebSocket('$WS/echo'); self.events = new EventSource('/events');
        await Promise.all([event(socket, 'open'), message(events)]);
        self.reader = (await fetch('/feed')).body.getReader(); await readBytes(reader, 1); await done()";
    let stream = |mime_type, piece| typed(mime_type, piece).pause_until("/more").then(piece).endless();
    let routes = [
        ("/", page(script)),
        ("/events", stream("text/event-stream", "data: a\n\n")),
        ("/feed", stream("application/octet-stream", "a")),
    ];
    let origin = Origin::serve(routes).await;
    let sandbox = Sandbox::new().await;
    let (mut browser, tab, recorder) = attach_after_loading(&sandbox, &origin).await;
    let talk =
        "socket.send('hi'); Promise.all([message(socket), message(events), reader.read(), get('/more')]).then(() => 0)";
    browser.devtools.evaluate(&tab, talk).await;
    recorder.interrupt().await.assert_success();

    assert_losses(
        &Recording::latest(sandbox, origin),
        &[
            "WebSocket or event stream",
            "WebSocket or event stream",
            "a response was arriving",
        ],
    );
}

#[tokio::test]
async fn a_tab_that_loads_before_capture_is_on_in_it_is_a_loss() {
    let link = "<a href=/opened style='position: fixed; inset: 0'></a>";
    for by_click in [true, false] {
        let routes = [
            ("/", page_with(link, "await done()")),
            ("/opened", page("await get('/loaded')")),
        ];
        let origin = Origin::serve(routes).await;
        let sandbox = Sandbox::new().await;
        let (mut browser, tab, recorder) = attach_after_loading(&sandbox, &origin).await;
        if by_click {
            for kind in ["mousePressed", "mouseReleased"] {
                let click = json!({"type": kind, "x": 9, "y": 9, "button": "left", "clickCount": 1, "modifiers": 2});
                browser.devtools.call(&tab, "Input.dispatchMouseEvent", click).await;
            }
        } else {
            browser
                .devtools
                .call(&tab, "Target.createTarget", json!({"url": origin.url("/opened")}))
                .await;
        }
        origin.requested("/loaded").await;
        recorder.interrupt().await.assert_success();

        // The browser does not wait for capture, which only now and then comes first.
        let recording = Recording::latest(sandbox, origin);
        let is_recorded = ["/opened", "/loaded"]
            .iter()
            .all(|path| recording.all(path).iter().any(|x| x.method() == "GET"));
        let losses = recording.store.losses().unwrap();
        assert!(
            is_recorded || losses.iter().any(|loss| loss.reason.contains("a new tab")),
            "{by_click}: {losses:#?}"
        );
    }
}
