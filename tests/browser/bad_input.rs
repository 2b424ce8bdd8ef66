//! Bad input gets one clear line and a non-zero exit.

use std::fs;
use std::path::PathBuf;

use crate::support::{Origin, Recorder, Recording, Sandbox, page};

#[tokio::test]
async fn what_cannot_be_recorded_is_refused_before_any_request() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([]).await);
    let (url, nobody) = (
        origin.url("/"),
        origin.url("$REFUSING").replace("a.localhost", "127.0.0.1"),
    );
    // Nobody can create anything under a file, whereas root ignores permissions.
    fs::write(sandbox.path("file"), "").unwrap();

    let cases: [(&[&str], &str); 8] = [
        (&[&url, "--browser", "./no-such-browser"], "no-such-browser"),
        (&[&url, "--browser", "/bin/false"], "browser"),
        (&["http://[broken"], "http://[broken"),
        (&[&url, "--har", "file/out.har"], "file/out.har"),
        (&[&url, "--har", "home"], "home"),
        (&[&url, "--profile", "file/profile"], "file/profile"),
        (&["--attach", &nobody], &nobody["http://".len()..]),
        (&["--attach", "not an endpoint"], "not an endpoint"),
    ];
    for (args, culprit) in cases {
        sandbox
            .run(&[&["record", "--until", "load"], args].concat())
            .await
            .assert_refused(culprit);
    }

    assert_eq!(origin.rows().len(), 0);
    assert_eq!(sandbox.temporary_files(), [] as [PathBuf; 0]);
    assert_eq!(sandbox.catalog().ids().unwrap(), [] as [String; 0]);
}

#[tokio::test]
async fn an_unusable_data_directory_is_refused() {
    let sandbox = Sandbox::new().await;
    fs::write(sandbox.path("data"), "").unwrap();

    let outcome = sandbox.run(&["record", "about:blank", "--until", "load"]).await;

    outcome.assert_refused(sandbox.path("data").to_str().unwrap());
}

#[tokio::test]
async fn a_browser_that_dies_fails_the_command_but_keeps_the_recording() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page("await done()"))]).await);
    let mut recorder = Recorder::start(&sandbox, &[&origin.url("/"), "--har", "out.har"]);
    recorder.printed(&origin.url("/done")).await;

    let processes = recorder.descendants();
    processes
        .iter()
        .find(|process| process.command_line.contains("--remote-debugging-pipe"))
        .unwrap()
        .kill();
    let outcome = recorder.exit().await;

    assert_eq!(outcome.status.code(), Some(1), "{}", outcome.stderr);
    assert!(
        outcome.stderr.lines().last().unwrap().contains("browser"),
        "{}",
        outcome.stderr
    );
    assert_eq!(sandbox.temporary_files(), [] as [PathBuf; 0]);
    assert_eq!(
        sandbox.read_json("out.har")["log"]["entries"][0]["request"]["url"],
        origin.url("/")
    );
    assert_eq!(Recording::latest(sandbox, origin).one("/done?report=").status(), 204);
}
