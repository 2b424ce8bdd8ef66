//! The commands that work on stored sessions.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{Origin, Recorder, Recording, Sandbox, bytes, noise, page, record};

#[tokio::test]
async fn ls_show_and_body_read_the_latest_session() {
    let recording = record([
        ("/", page("await post('/data', 'question'); await done()")),
        ("/data", bytes(noise(200_000))),
    ])
    .await;
    let (id, url) = (recording.one("/data").id.to_string(), recording.origin.url("/data"));
    let Recording {
        sandbox,
        exchanges,
        store,
        ..
    } = recording;
    drop(store);
    let stdout = async |args: &[&str]| sandbox.run(args).await.assert_success().stdout.clone();

    let listed = sandbox.run(&["ls", "--json"]).await.assert_success().json_lines();
    let listed_ids: Vec<_> = listed.iter().map(|line| line["id"].as_u64().unwrap()).collect();
    assert_eq!(
        listed_ids,
        exchanges.iter().map(|exchange| exchange.id).collect::<Vec<_>>()
    );
    assert!(sandbox.run(&["ls"]).await.assert_success().text().contains(&url));

    let shown: serde_json::Value = serde_json::from_slice(&stdout(&["show", &id, "--json"]).await).unwrap();
    assert_eq!(
        (&shown["request"]["url"], &shown["response"]["body"]["size"]),
        (&url.as_str().into(), &200_000.into())
    );
    let shown = String::from_utf8(stdout(&["show", &id]).await).unwrap();
    for part in ["POST", &url, "Sec-Fetch-Mode: cors", "Content-Length: 200000"] {
        assert!(shown.contains(part), "{part:?} is not in:\n{shown}");
    }

    assert!(stdout(&["body", &id]).await == noise(200_000), "the body differs");
    assert_eq!(stdout(&["body", &id, "--request"]).await, b"question");
    assert_eq!(
        stdout(&["body", &id, "--range", "70000-70009"]).await,
        noise(200_000)[70_000..=70_009]
    );
    assert_eq!(
        stdout(&["body", &id, "--range", "199998-999999"]).await,
        noise(200_000)[199_998..]
    );

    sandbox.run(&["show", "9999"]).await.assert_refused("9999");
    sandbox.run(&["body", "9999"]).await.assert_refused("9999");
    sandbox
        .run(&["ls", "--session", "nonesuch"])
        .await
        .assert_refused("nonesuch");
    sandbox
        .run(&["export", "--har", "missing/out.har"])
        .await
        .assert_refused("missing/out.har");
}

#[tokio::test]
async fn sessions_are_private_listed_chosen_and_removed() {
    let sandbox = Sandbox::new().await;
    let origin = Origin::serve([("/old", page("")), ("/new", page(""))]).await;
    sandbox.run(&["ls"]).await.assert_refused("no session");
    sandbox
        .run(&["record", &origin.url("/old"), "--until", "load"])
        .await
        .assert_success();
    let old = sandbox.catalog().resolve("").unwrap();
    let mut recorder = Recorder::start(&sandbox, &[&origin.url("/new")]);
    let new = recorder.armed().await;
    recorder.printed(&origin.url("/new")).await;
    let lists = async |args: &[&str], path| {
        sandbox
            .run(args)
            .await
            .assert_success()
            .text()
            .contains(&origin.url(path))
    };

    assert!(
        lists(&["ls"], "/new").await,
        "a session is readable while it is recorded"
    );
    sandbox.run(&["rm", &new]).await.assert_refused(&new);
    recorder.interrupt().await.assert_success();

    assert!(lists(&["ls", "--session", &old], "/old").await);
    assert!(!lists(&["ls"], "/old").await);
    let listed = sandbox.run(&["sessions", "--json"]).await.assert_success().json_lines();
    assert_eq!(
        listed.iter().map(|session| &session["id"]).collect::<Vec<_>>(),
        [old.as_str(), new.as_str()]
    );
    let folder = sandbox.path(&format!("data/sessions/{old}"));
    assert_eq!(fs::metadata(&folder).unwrap().permissions().mode() & 0o777, 0o700);

    sandbox.run(&["rm", &old]).await.assert_success();
    assert!(!folder.exists());
    assert_eq!(sandbox.catalog().ids().unwrap(), [new.as_str()]);

    let manifest = format!("data/sessions/{new}/session.json");
    let mut from_the_future = sandbox.read_json(&manifest);
    from_the_future["format"] = 999.into();
    fs::write(sandbox.path(&manifest), from_the_future.to_string()).unwrap();
    sandbox.run(&["ls"]).await.assert_refused("format 999");
    sandbox.run(&["rm"]).await.assert_success();
    assert_eq!(sandbox.catalog().ids().unwrap(), [] as [String; 0]);
}
