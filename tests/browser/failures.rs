//! Requests that get no response say why.

use serde_json::json;
use wiremirror::model::Side;

use crate::redirects::assert_chain;
use crate::support::{Daemon, Origin, Reply, Sandbox, Stage, page, record, redirect, text};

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

async fn assert_bodies_outlive_the_network_service(netlog: &str) {
    let routes = [
        ("/", page("")),
        ("/framing", page("add('iframe', { src: '$C/frame' })")),
        ("/frame", page("await get('/from-frame')")),
    ];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon.create(json!({"launch": {"netlog": netlog}})).await;
    let stage = Stage {
        daemon,
        origin,
        sandbox,
    };
    stage.navigate("/").await;
    let mut events = stage.daemon.subscribe(Default::default()).await;
    let service = stage
        .daemon
        .descendants()
        .into_iter()
        .find(|process| process.command_line.contains("NetworkService"));
    service.unwrap().kill();

    let mut is_whole = async |path| {
        events
            .completed(path)
            .await
            .body(Side::Response)
            .is_some_and(|body| !body.is_incomplete())
    };
    for attempt in 0.. {
        let is_noticed = stage.daemon.call("Session/GetSession", json!({})).await["totals"]["losses"] == 1;
        stage.run("await get('/probe').catch(() => {})").await;
        if is_whole("/probe").await && is_noticed {
            break;
        }
        assert!(attempt < 200, "bodies did not come back");
    }
    stage.navigate("$B/framing").await;
    assert!(is_whole("/from-frame").await);
    assert_eq!(
        stage.daemon.call("Page/ListPages", json!({})).await["pages"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[tokio::test]
async fn bodies_outlive_the_network_service() {
    assert_bodies_outlive_the_network_service("HEADERS").await;
}

#[tokio::test]
async fn bodies_outlive_the_network_service_without_netlog() {
    assert_bodies_outlive_the_network_service("OFF").await;
}
