use rustix::process::Signal;
use serde_json::json;
use wiremirror::api::v1::session::State;
use wiremirror::model::event::Kind;

use super::from_the_start;
use crate::support::{Daemon, Origin, Recorder, Sandbox, assert_reason, eventually, page, text};

#[tokio::test]
async fn a_session_is_listed_measured_stopped_and_deleted() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page(""))]).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    let id = daemon.create(json!({"url": origin.url("/?token=hidden")})).await;

    let listed = sandbox.run(&["sessions", "--json"]).await.json_lines();
    assert_eq!(
        (&listed[0]["id"], &listed[0]["state"]),
        (&json!(id), &json!("RECORDING"))
    );
    let usage = daemon.call("Session/GetSession", json!({"sessionId": &id[..4]})).await["usage"].take();
    assert!(usage["browserMemoryBytes"].as_u64().unwrap() > 10 << 20, "{usage}");
    for _ in 0..2 {
        assert_eq!(daemon.call("Session/StopSession", json!({})).await["state"], "ENDED");
    }
    assert_reason(
        daemon.try_call("Page/ListPages", json!({})).await,
        "SESSION_NOT_RUNNING",
    );
    assert!(daemon.descendants().is_empty());
    daemon.call("Session/DeleteSession", json!({"sessionId": id})).await;
    assert_reason(
        daemon.try_call("Session/GetSession", json!({"sessionId": id})).await,
        "SESSION_NOT_FOUND",
    );
    assert!(!sandbox.path("data/sessions").join(&id).exists());
    let log = std::fs::read_to_string(sandbox.path("log")).unwrap();
    assert!(
        log.contains(&id) && !log.contains("hidden") && !log.contains(&daemon.token),
        "{log}"
    );
}

#[tokio::test]
async fn a_named_profile_outlasts_its_session_and_a_lifetime_ends_one() {
    let remember = page("await done(localStorage.seen ?? 'new'); localStorage.seen = 'again'");
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", remember)]).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon
        .create(json!({"url": origin.url("/"), "launch": {"profile": "work"}}))
        .await;
    daemon.evaluate("localStorage.seen = 'again'").await;
    daemon.call("Session/StopSession", json!({})).await;

    daemon
        .create(json!({"url": origin.url("/"), "launch": {"profile": "work"}}))
        .await;
    origin
        .wait_for("the second visit", |row| row.url.ends_with("report=again"))
        .await;
    daemon.create(json!({"lifetime": "0.2s"})).await;
    assert_eq!(
        daemon.subscribe(from_the_start()).await.rest().await.1.state(),
        State::Ended
    );
    assert_reason(
        daemon
            .try_call("Session/CreateSession", json!({"launch": {"profile": "../x"}}))
            .await,
        "BAD_ARGUMENT",
    );
}

#[tokio::test]
async fn a_browser_crash_ends_its_own_session_only() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page(""))]).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon.create(json!({"url": origin.url("/")})).await;
    let (doomed, subscription) = (daemon.descendants(), daemon.subscribe(from_the_start()).await);
    daemon.create(json!({"url": origin.url("/")})).await;

    doomed
        .iter()
        .find(|process| process.command_line.contains("--remote-debugging-pipe"))
        .unwrap()
        .kill();
    let (events, session) = subscription.rest().await;
    assert_eq!(session.state(), State::Failed);
    assert!(session.end_reason.contains("died"), "{}", session.end_reason);
    assert!(events.iter().any(|event| matches!(event.kind, Some(Kind::Loss(_)))));
    assert_eq!(daemon.evaluate("1 + 1").await, 2.0);
}

#[tokio::test]
async fn what_a_subscriber_got_survives_kill_9() {
    let routes = [
        ("/", page("await get('/a'); await get('/open')")),
        ("/a", text("kept")),
        ("/open", text("so far").endless()),
    ];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon.create(json!({"url": origin.url("/")})).await;
    let mut subscription = daemon
        .subscribe(wiremirror::api::v1::SubscribeRequest {
            include_pending: true,
            ..from_the_start()
        })
        .await;
    let delivered = subscription
        .until(|kind| matches!(kind, Kind::Pending(exchange) if exchange.response.is_some()))
        .await;
    let browser = daemon.descendants();
    daemon.stop_with(Signal::KILL).await;

    let daemon = Daemon::start(&sandbox, &[]).await;
    let replay = daemon
        .subscribe(wiremirror::api::v1::SubscribeRequest {
            include_pending: true,
            ..from_the_start()
        })
        .await;
    let (events, session) = replay.rest().await;
    assert_eq!(
        (session.state(), &events[..delivered.len()]),
        (State::Failed, &delivered[..])
    );
    let open = delivered.last().unwrap().exchange().unwrap().id;
    let body = sandbox.run(&["body", &open.to_string()]).await;
    assert!(
        body.text() == "so far" && body.stderr.contains("interrupted"),
        "{}",
        body.stderr
    );
    eventually("the browser is gone", || {
        browser.iter().all(|process| !process.is_running()).then_some(())
    })
    .await;
}

#[tokio::test]
async fn record_uses_the_daemon_and_takes_its_browser_along_when_killed() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page(""))]).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    let mut recorder = Recorder::start(&sandbox, &[&origin.url("/")]);
    recorder.printed(&origin.url("/")).await;
    assert!(recorder.descendants().is_empty());
    let subscription = daemon.subscribe(from_the_start()).await;

    assert!(!recorder.stop_with(Signal::KILL).await.status.success());
    assert_eq!(subscription.rest().await.1.state(), State::Ended);
}

#[tokio::test]
async fn sigterm_ends_sessions_properly_and_retention_deletes_them() {
    let sandbox = Sandbox::new().await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    let id = daemon.create(json!({})).await;
    sandbox
        .run(&["serve", "--listen", "0"])
        .await
        .assert_refused("already running");
    assert!(daemon.stop_with(Signal::TERM).await.success());
    assert!(!sandbox.catalog().manifest(&id).unwrap().failed);

    let _daemon = Daemon::start(&sandbox, &["--retention", "1ms"]).await;
    eventually("the session is deleted", || {
        sandbox.catalog().ids().unwrap().is_empty().then_some(())
    })
    .await;
}

#[tokio::test]
async fn tail_follows_a_session_that_another_process_records() {
    let routes = [("/", page("await requested('/go'); await get('/late'); await done()"))];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let mut recorder = Recorder::start(&sandbox, &[&origin.url("/")]);
    recorder.armed().await;
    let mut tail = sandbox.wiremirror(&["tail", "--after", "0"]).spawn().unwrap();
    let mut lines = tokio::io::AsyncBufReadExt::lines(tokio::io::BufReader::new(tail.stdout.take().unwrap()));
    lines.next_line().await.unwrap().unwrap();

    origin.poke("/go").await;
    while !lines.next_line().await.unwrap().unwrap().contains("/late") {}
    recorder.interrupt().await.assert_success();
    assert!(tail.wait().await.unwrap().success());
}
