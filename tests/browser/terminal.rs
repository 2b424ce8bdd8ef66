//! Hangups, and what commands tell their user.

use std::process::Stdio;

use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::support::{Daemon, Origin, Recorder, Sandbox, page, patiently, signal, text};

/// Starts a `record`, waits for its first line, and then closes both of its outputs.
async fn without_terminal(command: &mut Command) -> Child {
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    patiently(lines.next_line()).await.unwrap().unwrap().unwrap();
    child.stderr.take();
    child
}

#[tokio::test]
async fn a_hangup_saves_the_har_although_nothing_can_be_printed() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page(""))]).await);
    let mut record = sandbox.wiremirror(&["record", &origin.url("/"), "--har", "out.har"]);
    let mut child = without_terminal(record.env("WIREMIRROR_LOG", "debug")).await;

    // A closing terminal sends more than one, and only the first may count.
    let hang_up_until_it_exits = async {
        while let Some(pid) = child.id() {
            signal(pid, Signal::HUP);
            child.try_wait().unwrap();
            tokio::task::yield_now().await;
        }
    };
    patiently(hang_up_until_it_exits).await.unwrap();
    assert!(child.wait().await.unwrap().success());
    assert_eq!(
        sandbox.read_json("out.har")["log"]["entries"][0]["request"]["url"],
        origin.url("/")
    );
}

#[tokio::test]
async fn under_nohup_a_hangup_stays_ignored() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page(""))]).await);
    let mut nohup = sandbox.command("nohup");
    nohup.args([env!("CARGO_BIN_EXE_wiremirror"), "record", &origin.url("/")]);
    let mut child = without_terminal(nohup.stdout(Stdio::piped()).stderr(Stdio::piped())).await;

    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id().unwrap())).unwrap();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:")).unwrap();
    assert_eq!(
        u64::from_str_radix(ignored.trim(), 16).unwrap() & 1,
        1,
        "SIGHUP is signal 1"
    );
    signal(child.id().unwrap(), Signal::TERM);
    assert!(patiently(child.wait()).await.unwrap().unwrap().success());
}

#[tokio::test]
async fn a_hangup_stops_the_daemon_and_its_sessions_properly() {
    let sandbox = Sandbox::new().await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    let id = daemon.create(serde_json::json!({})).await;
    assert!(daemon.stop_with(Signal::HUP).await.success());
    let manifest = sandbox.catalog().manifest(&id).unwrap();
    assert!(manifest.is_finished() && !manifest.failed);
}

#[tokio::test]
async fn record_warns_of_a_loss_with_or_without_a_daemon() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page(""))]).await);
    for uses_daemon in [false, true] {
        let daemon = if uses_daemon {
            Some(Daemon::start(&sandbox, &[]).await)
        } else {
            None
        };
        let mut recorder = Recorder::start(&sandbox, &[&origin.url("/")]);
        recorder.printed(&origin.url("/")).await;
        let processes = daemon
            .as_ref()
            .map_or_else(|| recorder.descendants(), Daemon::descendants);
        processes
            .iter()
            .find(|process| process.command_line.contains("--remote-debugging-pipe"))
            .unwrap()
            .kill();
        let stderr = recorder.exit().await.stderr;
        assert_eq!(
            stderr
                .lines()
                .filter(|line| line.contains("WARN") && line.contains("died"))
                .count(),
            1,
            "{stderr}"
        );
    }
}

#[tokio::test]
async fn the_fullest_log_is_our_own_and_holds_no_secret() {
    let routes = [("/", page("").header("Set-Cookie", "id=hunter2"))];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let mut record = sandbox.wiremirror(&["record", &origin.url("/?token=hunter2"), "--until", "load"]);
    let output = patiently(record.env("WIREMIRROR_LOG", "trace").output())
        .await
        .unwrap()
        .unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(log.contains("session started") && !log.contains("hunter2"), "{log}");

    let _daemon = Daemon::start(&sandbox, &[]).await;
    let output = sandbox
        .wiremirror(&["sessions"])
        .env("WIREMIRROR_LOG", "trace")
        .output()
        .await
        .unwrap();
    assert_eq!(
        String::from_utf8(output.stderr).unwrap(),
        "",
        "the HTTP/2 library logs each frame"
    );
}

#[tokio::test]
async fn tail_tells_what_a_killed_recorder_left_unfinished() {
    let routes = [("/", page("await get('/open')")), ("/open", text("so far").endless())];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let mut recorder = Recorder::start(&sandbox, &[&origin.url("/")]);
    recorder.armed().await;
    let mut tails = [(); 2].map(|()| Recorder::run(&sandbox, &["tail", "--after", "0", "--pending"]));
    for tail in &mut tails {
        tail.printed("/open").await;
    }
    assert!(!recorder.stop_with(Signal::KILL).await.status.success());

    for tail in tails {
        let outcome = tail.exit().await;
        outcome.assert_refused("has failed: the recording was interrupted");
        assert!(
            outcome.text().contains("/open  [the recording was interrupted]"),
            "{}",
            outcome.text()
        );
        assert!(
            outcome.text().ends_with("loss: the recording was interrupted\n"),
            "{}",
            outcome.text()
        );
    }
}

#[tokio::test]
async fn tail_tells_when_the_daemon_is_killed() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page(""))]).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon.create(serde_json::json!({"url": origin.url("/")})).await;
    let mut tail = Recorder::run(&sandbox, &["tail", "--after", "0"]);
    tail.printed(&origin.url("/")).await;
    daemon.stop_with(Signal::KILL).await;
    tail.exit().await.assert_refused("the recording was interrupted");
}
