//! Requests that get no response say why.

use wiremirror::model::{Side, body, event::Kind};

use crate::redirects::assert_chain;
use crate::support::{Reply, Stage, page, record, redirect, text};

#[tokio::test]
async fn each_failure_keeps_its_request_and_names_its_error() {
    let recording = record([
        (
            "/",
            page(
                "const urls = ['$REFUSING/', 'http://nowhere.invalid/', '$C/hang-up', '/dead-end'];
                for (const url of urls) await get(url, { mode: 'no-cors' }).catch(() => {});
                const stop = new AbortController();
                fetch('/abandoned', { method: 'POST', body: 'in vain', signal: stop.signal }).catch(() => {});
                await requested('/abandoned'); stop.abort();
                await load('iframe', { src: '$REFUSING/frame' }); await done()",
            ),
        ),
        ("/hang-up", Reply::hang_up()),
        ("/dead-end", redirect(302, "$REFUSING/after-redirect")),
        ("/abandoned", text("unsent").held_until("/never")),
    ])
    .await;

    recording.assert_exact();
    for (target, error) in [
        ("$REFUSING/", "net::ERR_CONNECTION_REFUSED"),
        ("$REFUSING/frame", "net::ERR_CONNECTION_REFUSED"),
        ("$REFUSING/after-redirect", "net::ERR_CONNECTION_REFUSED"),
        ("http://nowhere.invalid/", "net::ERR_NAME_NOT_RESOLVED"),
        ("$C/hang-up", "net::ERR_EMPTY_RESPONSE"),
        ("/abandoned", "net::ERR_ABORTED"),
    ] {
        let exchange = recording.one(target);
        assert_eq!((&*exchange.error, &exchange.response), (error, &None), "{target}");
    }
    assert_chain(&["/dead-end", "$REFUSING/after-redirect"].map(|hop| recording.one(hop)));
    // Although the browser reports a 204 as aborted.
    assert_eq!(recording.one("/done?report=").error, "");
}

#[tokio::test]
async fn bodies_are_still_recorded_after_the_network_service_has_crashed() {
    let stage = Stage::new([("/", page("")), ("/frame", page("await get('/from-frame')"))]).await;
    let mut events = stage.daemon.subscribe(Default::default()).await;
    let processes = stage.daemon.descendants();
    processes.iter().find(|process| process.command_line.contains("NetworkService")).unwrap().kill();
    events.until(|kind| matches!(kind, Kind::Loss(loss) if loss.reason.contains("network service crashed"))).await;

    stage.navigate("$B/").await;
    for attempt in 0.. {
        stage.run("await get('/probe')").await;
        if !events.completed("/probe").await.body(Side::Response).unwrap().is_incomplete() {
            break;
        }
        assert!(attempt < 200, "bodies did not come back");
    }
    assert_eq!(stage.daemon.call("Page/ListPages", serde_json::json!({})).await["pages"].as_array().unwrap().len(), 1);
    stage
        .run(
            "await get('/from-page'); add('iframe', { src: '$C/frame' })"
                .replace("$C/", &stage.origin.url("$C/"))
                .as_str(),
        )
        .await;
    for path in ["/from-page", "/from-frame"] {
        let body = events.completed(path).await.body(Side::Response).unwrap().clone();
        assert_eq!(body.state(), body::State::Complete, "{path}: {body:?}");
    }
}
