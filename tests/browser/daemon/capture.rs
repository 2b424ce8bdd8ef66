use serde_json::json;
use wiremirror::api::v1::capture_config::Bodies;
use wiremirror::api::v1::{CaptureConfig, SubscribeRequest};
use wiremirror::model::Side;
use wiremirror::model::body::State;
use wiremirror::model::event::Kind;

use super::from_the_start;
use crate::support::{Daemon, Origin, Sandbox, assert_reason, generated, page, text};

#[tokio::test]
async fn capture_is_armed_by_subscribing_replaced_and_stopped() {
    let routes = [
        ("/", page("")),
        ("/api/small", text("0123456789")),
        ("/api/large", generated(3 << 20)),
    ];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon.create(json!({"captureStopped": true})).await;
    daemon
        .call(
            "Page/Navigate",
            json!({"url": origin.url("/"), "waitUntil": "WAIT_UNTIL_IDLE"}),
        )
        .await;

    let capture = CaptureConfig {
        url_patterns: vec!["*/api/*".into()],
        max_body_bytes: 4,
        ..Default::default()
    };
    let mut arming = daemon
        .subscribe(SubscribeRequest {
            capture: Some(capture.clone()),
            ..Default::default()
        })
        .await;
    assert_eq!(arming.state.capture, Some(capture));
    for path in ["/api/small", "/api/large"] {
        daemon
            .evaluate(&format!("get('/other').then(() => get('{path}'))"))
            .await;
        let body = arming.completed(path).await.body(Side::Response).unwrap().clone();
        assert_eq!((body.state(), body.size), (State::Partial, 4), "{path}");
    }
    drop(arming);

    let mut later = daemon.subscribe(SubscribeRequest::default()).await;
    assert!(later.state.capture.is_some(), "a reader that left disarmed the capture");
    daemon
        .call(
            "Capture/StartCapture",
            json!({"capture": {"bodies": Bodies::Requests as i32}}),
        )
        .await;
    daemon.evaluate("post('/sent', 'up')").await;
    let sent = later.completed("/sent").await;
    assert_eq!(
        Side::BOTH.map(|side| sent.body(side).unwrap().state()),
        [State::Complete, State::Unavailable]
    );
    for _ in 0..2 {
        assert_eq!(daemon.call("Capture/StopCapture", json!({})).await.get("capture"), None);
    }
    daemon.evaluate("get('/unseen')").await;
    daemon.call("Session/StopSession", json!({})).await;

    let (events, _) = daemon.subscribe(from_the_start()).await.rest().await;
    let urls: Vec<_> = events.iter().map(|event| event.exchange().unwrap().url()).collect();
    assert_eq!(urls, ["/api/small", "/api/large", "/sent"].map(|path| origin.url(path)));
}

#[tokio::test]
async fn readers_resume_without_gap_or_repeat_while_one_never_reads() {
    let script = "const socket = new WebSocket('$WS/echo'); await event(socket, 'open'); socket.send('hi'); await message(socket);
        await Promise.all(Array.from({ length: 200 }, (_, n) => get('/n?' + n + '-'.repeat(20000))))";
    let (sandbox, origin) = (
        Sandbox::new().await,
        Origin::serve([("/", page(&format!("{script}; await done()")))]).await,
    );
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon.create(json!({})).await;
    let everything = |after| SubscribeRequest {
        after_sequence: Some(after),
        filter: "is:web,internal".into(),
        include_pending: true,
        include_messages: true,
        include_visits: true,
        ..Default::default()
    };
    let stalled = daemon.subscribe(everything(0)).await;
    let messages = SubscribeRequest {
        filter: "resource-type:websocket".into(),
        include_messages: true,
        ..from_the_start()
    };
    let messages = daemon.subscribe(messages).await;
    daemon.call("Page/Navigate", json!({"url": origin.url("/")})).await;

    let mut resumed = Vec::new();
    for _ in 0..20 {
        let mut brief = daemon.subscribe(everything(resumed.len() as u64)).await;
        resumed.extend(brief.until(|kind| matches!(kind, Kind::Completed(_))).await);
    }
    origin.done().await;
    let last = daemon.call("Session/StopSession", json!({})).await["lastSequence"]
        .as_u64()
        .unwrap();
    resumed.extend(daemon.subscribe(everything(resumed.len() as u64)).await.rest().await.0);
    assert!(resumed.iter().map(|event| event.sequence).eq(1..=last));
    assert!(stalled.rest().await.0 == resumed);
    let heard = messages
        .rest()
        .await
        .0
        .into_iter()
        .filter(|event| matches!(&event.kind, Some(Kind::Message(m)) if m.text == "hi"));
    assert_eq!(heard.count(), 2);
    assert_reason(
        daemon.client.capture().subscribe(everything(last + 1)).await,
        "OUT_OF_RANGE",
    );
}
