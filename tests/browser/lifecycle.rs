//! How a recording ends, and what it leaves behind.

use std::path::PathBuf;

use rustix::process::Signal;
use wiremirror::model::Side;

use crate::support::{Origin, Outcome, Recorder, Recording, Sandbox, eventually, page, page_with, text};

/// Sends the signal, then waits until every process that the recorder had started is gone.
async fn stop_and_await_cleanup(signal: Signal) -> (Outcome, Recording) {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page("await done()"))]).await);
    let mut recorder = Recorder::start(&sandbox, &[&origin.url("/"), "--har", "out.har"]);
    recorder.printed(&origin.url("/done")).await;
    let processes = recorder.descendants();
    assert!(
        processes
            .iter()
            .any(|process| process.command_line.contains("--type=renderer"))
    );
    assert!(
        !sandbox.temporary_files().is_empty(),
        "the profile is not where this test looks for it"
    );

    let outcome = recorder.stop_with(signal).await;
    eventually("the browser is gone", || {
        processes.iter().all(|process| !process.is_running()).then_some(())
    })
    .await;
    (outcome, Recording::latest(sandbox, origin))
}

async fn assert_ends_in_good_order(signal: Signal) {
    let (outcome, recording) = stop_and_await_cleanup(signal).await;

    outcome.assert_success();
    recording.assert_exact();
    assert_eq!(recording.sandbox.temporary_files(), [] as [PathBuf; 0]);
    let har = recording.sandbox.read_json("out.har");
    assert_eq!(
        har["log"]["entries"].as_array().unwrap().len(),
        recording.exchanges.len()
    );
}

#[tokio::test]
async fn sigint_writes_the_har_and_leaves_nothing_behind() {
    assert_ends_in_good_order(Signal::INT).await;
}

#[tokio::test]
async fn sigterm_writes_the_har_and_leaves_nothing_behind() {
    assert_ends_in_good_order(Signal::TERM).await;
}

#[tokio::test]
async fn sigkill_takes_the_browser_and_its_profile_but_not_the_session() {
    let (_, recording) = stop_and_await_cleanup(Signal::KILL).await;

    eventually("the profile is gone", || {
        recording.sandbox.temporary_files().is_empty().then_some(())
    })
    .await;
    assert!(!recording.sandbox.path("out.har").exists());
    assert_eq!(recording.one("/done?report=").status(), 204);
}

async fn record_until(condition: &str, origin: Origin) -> Recording {
    let sandbox = Sandbox::new().await;
    sandbox
        .run(&["record", &origin.url("/"), "--until", condition])
        .await
        .assert_success();
    Recording::latest(sandbox, origin)
}

#[tokio::test]
async fn until_load_waits_for_what_holds_up_the_load_event() {
    let origin = Origin::serve([
        (
            "/",
            page_with("<img src=/late.png>", "await get('/first'); await get('/second')"),
        ),
        ("/late.png", text("not an image").held_until("/second")),
    ]);
    let recording = record_until("load", origin.await).await;

    recording.assert_exact();
    assert_eq!(recording.one("/late.png").status(), 200);
    let visit = recording.store.visits().unwrap().pop().unwrap();
    assert!(
        visit.content_loaded_ms.is_some() && visit.loaded_ms.is_some(),
        "{visit:?}"
    );
}

#[tokio::test]
async fn until_idle_outlasts_requests_made_after_load_but_not_an_open_socket() {
    let chain =
        "await event(self, 'load'); new WebSocket('$WS/open'); for (let n = 1; n <= 30; n++) await get('/' + n)";
    let recording = record_until("idle", Origin::serve([("/", page(chain))]).await).await;

    recording.assert_exact();
    assert_eq!(recording.one("/30").status(), 200);
}

#[tokio::test]
async fn until_a_duration_ends_a_page_that_never_loads() {
    let recording = record_until("3s", Origin::serve([("/", page("").endless())]).await).await;

    assert!(recording.one("/").body(Side::Response).unwrap().is_incomplete());
}

#[tokio::test]
async fn a_named_profile_is_kept_and_used_again() {
    let sandbox = Sandbox::new().await;
    let origin = Origin::serve([("/", page("").header("Set-Cookie", "known=yes; Max-Age=3600"))]).await;
    for _ in 0..2 {
        sandbox
            .run(&["record", &origin.url("/"), "--profile", "profile", "--until", "load"])
            .await
            .assert_success();
    }

    let recording = Recording::latest(sandbox, origin);
    assert_eq!(recording.one("/").header(Side::Request, "Cookie"), Some("known=yes"));
}

#[tokio::test]
async fn each_exchange_is_printed_once_and_the_summary_counts_what_is_incomplete() {
    let sandbox = Sandbox::new().await;
    let script = "await readBytes((await fetch('/endless')).body.getReader(), 4); await done()";
    let origin = Origin::serve([("/", page(script)), ("/endless", text("tick").endless())]).await;
    let mut recorder = Recorder::start(&sandbox, &[&origin.url("/"), "--json"]);
    recorder.printed(&origin.url("/done")).await;
    let outcome = recorder.interrupt().await;

    let lines = outcome.assert_success().json_lines();
    let mut printed: Vec<_> = lines
        .iter()
        .map(|line| (line["id"].as_u64().unwrap(), line["request"]["url"].as_str().unwrap()))
        .collect();
    printed.sort();
    let recording = Recording::latest(sandbox, origin);
    assert_eq!(
        printed,
        recording.exchanges.iter().map(|x| (x.id, x.url())).collect::<Vec<_>>()
    );
    assert!(outcome.stderr.contains("1 incomplete"), "{}", outcome.stderr);
}
