use rustix::process::Signal;
use serde_json::json;
use wiremirror::api::v1::{ReadBodyRequest, SubscribeRequest};
use wiremirror::model::Body;
use wiremirror::model::event::Kind;

use super::from_the_start;
use crate::support::{Daemon, Origin, Sandbox, assert_reason, bytes, noise, page, patiently, text};

#[tokio::test]
async fn ranges_are_read_after_a_restart() {
    let content = noise(5 << 20);
    let (sandbox, origin) = (
        Sandbox::new().await,
        Origin::serve([("/", page("await get('/big')")), ("/big", bytes(&content))]).await,
    );
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon.create(json!({"url": origin.url("/")})).await;
    let exchange_id = daemon.subscribe(from_the_start()).await.completed("/big").await.id;
    daemon.stop_with(Signal::TERM).await;

    let daemon = Daemon::start(&sandbox, &[]).await;
    let range = |offset, length| ReadBodyRequest {
        exchange_id,
        offset,
        length,
        ..Default::default()
    };
    for (offset, length, expected) in [
        (7, 9, 7..16),
        (1, 0, 1..(2 << 20) + 1),
        ((5 << 20) - 2, 50, (5 << 20) - 2..5 << 20),
        (5 << 20, 1, 0..0),
    ] {
        let chunk = daemon
            .client
            .exchanges()
            .read_body(range(offset, length))
            .await
            .unwrap()
            .into_inner();
        assert!(
            chunk.data == content[expected] && chunk.body == Some(Body::complete(5 << 20)),
            "at {offset}"
        );
    }
    assert_reason(
        daemon.client.exchanges().read_body(range(6 << 20, 1)).await,
        "OUT_OF_RANGE",
    );
    assert_reason(
        daemon.try_call("Exchange/ReadBody", json!({"exchangeId": 999})).await,
        "EXCHANGE_NOT_FOUND",
    );
    assert!(
        sandbox
            .run(&["body", &exchange_id.to_string(), "--range", "3-"])
            .await
            .stdout
            == content[3..]
    );
}

#[tokio::test]
async fn a_growing_body_is_followed_to_its_end() {
    let routes = [
        ("/", page("await get('/slow')")),
        ("/slow", text("first").pause_until("/go").then(", second")),
    ];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon.create(json!({"url": origin.url("/")})).await;
    let mut subscription = daemon
        .subscribe(SubscribeRequest {
            include_pending: true,
            filter: "/slow".into(),
            ..from_the_start()
        })
        .await;
    let exchange_id = subscription.until(|kind| matches!(kind, Kind::Pending(_))).await[0]
        .exchange()
        .unwrap()
        .id;

    let request = ReadBodyRequest {
        exchange_id,
        follow: true,
        ..Default::default()
    };
    let mut chunks = daemon
        .client
        .exchanges()
        .stream_body(request)
        .await
        .unwrap()
        .into_inner();
    let (mut read, mut body) = (Vec::new(), None);
    while let Some(chunk) = patiently(chunks.message()).await.unwrap().unwrap() {
        read.extend(chunk.data);
        body = chunk.body;
        if read == b"first" {
            origin.poke("/go").await;
        }
    }
    assert_eq!((&read[..], body), (&b"first, second"[..], Some(Body::complete(13))));
}
