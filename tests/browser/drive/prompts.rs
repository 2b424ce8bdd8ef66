//! File choosers, downloads and dialogs.

use std::fs;

use serde_json::{Value, json};
use tonic::Status;

use super::{css, inner, nested};
use crate::support::{Daemon, Origin, Reply, RunningBrowser, Sandbox, Stage, assert_reason, html, text};

async fn try_act(daemon: &Daemon, action: Value) -> Result<Value, Status> {
    daemon.try_call("Action/Act", json!({"actions": [action]})).await
}

fn assert_fails(result: Result<Value, Status>, reason: &str, words: &str) {
    assert!(
        result.as_ref().is_err_and(|status| status.message().contains(words)),
        "{words}: {result:?}"
    );
    assert_reason(result, reason);
}

fn upload(stage: &Stage, selector: &str, names: &[&str]) -> Value {
    let paths: Vec<_> = names.iter().map(|name| stage.sandbox.path(name)).collect();
    json!({"target": css(selector), "files": {"paths": paths}})
}

fn write_files(stage: &Stage) {
    fs::create_dir(stage.sandbox.path("teas")).unwrap();
    for name in ["a.txt", "b.txt", "teas/c.txt"] {
        fs::write(stage.sandbox.path(name), name).unwrap();
    }
}

const INPUTS: &str = "<label id=label><b id=bold>Choose</b><input id=hidden type=file style=display:none></label>
    <input id=folder type=file webkitdirectory><button id=idle>Idle</button>
    <button id=picker onclick=showOpenFilePicker().catch(String)>Pick</button>
    <button id=detached onclick=\"setTimeout(() => Object.assign(document.createElement('input'),
        { type: 'file', multiple: true, onchange: changed }).click(), 50)\">Upload</button>
    <script>onchange = changed = ({ target }) => note([...target.files].map((file) => file.name).join())</script>";

#[tokio::test]
async fn files_reach_an_input_its_label_and_a_chooser_in_another_site() {
    let stage = nested(INPUTS).await;
    write_files(&stage);
    let uploads: [(&str, &[&str]); 6] = [
        ("#hidden", &["a.txt"]),
        ("#label", &["b.txt"]),
        ("#bold", &["a.txt"]),
        ("#hidden", &[]),
        ("#detached", &["a.txt", "b.txt"]),
        ("#folder", &["teas"]),
    ];
    for (selector, names) in uploads {
        try_act(&stage.daemon, upload(&stage, selector, names)).await.unwrap();
    }
    assert_eq!(
        inner(&stage, "seen").await,
        json!(["a.txt", "b.txt", "a.txt", "", "a.txt,b.txt", "c.txt"])
    );
}

#[tokio::test]
async fn files_that_do_not_fit_are_refused_and_an_unasked_chooser_is_a_notice() {
    let stage = Stage::new([(
        "/",
        html(&format!(
            "<script>seen = []; note = (what) => seen.push(what)</script>{INPUTS}"
        )),
    )])
    .await;
    write_files(&stage);
    // Once the target has been clicked, the reason must not be one that invites a retry.
    let refused: [(&str, &[&str], &str, &str); 7] = [
        ("#hidden", &["a.txt", "b.txt"], "BAD_ARGUMENT", "takes one file, not 2"),
        ("#bold", &["a.txt", "b.txt"], "INPUT_MISSED", "takes one file, not 2"),
        ("#hidden", &["teas"], "BAD_ARGUMENT", "not a folder"),
        ("#folder", &["a.txt"], "BAD_ARGUMENT", "one folder"),
        ("#hidden", &["missing.txt"], "BAD_ARGUMENT", "missing.txt"),
        ("#picker", &["a.txt"], "INPUT_MISSED", "File System Access"),
        ("#idle", &["a.txt"], "INPUT_MISSED", "opened no file chooser"),
    ];
    for (selector, names, reason, words) in refused {
        let result = try_act(&stage.daemon, upload(&stage, selector, names)).await;
        assert_fails(result, reason, words);
    }
    assert_eq!(stage.daemon.evaluate("seen").await, json!([]));

    let actions = json!([upload(&stage, "#bold", &["a.txt"]), {"target": css("#bold"), "click": {}}]);
    let request = json!({"actions": actions, "report": true});
    let answer = stage.daemon.call("Action/Act", request).await;
    let notices = answer["happened"]["notices"].as_array().unwrap();
    let kinds: Vec<_> = notices.iter().map(|notice| &notice["kind"]).collect();
    assert_eq!(kinds, ["FILE_CHOOSER"]);
}

fn attachment(name: &str, body: &str) -> Reply {
    text(body).header("Content-Disposition", &format!("attachment; filename=\"{name}\""))
}

fn downloads() -> Vec<(&'static str, Reply)> {
    let page = "<a id=link href=/teas>Link</a> <a id=named href=/plain download=named.txt>Named</a>
        <a id=popup href=$B/teas target=_blank>Popup</a> <a id=odd href=/odd>Odd</a> <a id=cut href=/cut>Cut</a>
        <form method=post action=/posted><button id=post>Post</button></form><button id=idle>Idle</button>
        <button id=blob onclick=\"confirm('Export?') && Object.assign(document.createElement('a'),
            { href: window.URL.createObjectURL(new Blob(['made'])), download: 'blob.txt' }).click()\">Blob</button>";
    vec![
        ("/", html(page)),
        ("/teas", attachment("teas.csv", "assam")),
        ("/plain", text("plain")),
        ("/posted", attachment("posted.csv", "posted")),
        ("/odd", attachment("../../.odd", "odd")),
        ("/cut", attachment("cut.csv", "the start").cut()),
    ]
}

fn download(selector: &str, to: Value) -> Value {
    json!({"target": css(selector), "click": {}, "download": to})
}

#[tokio::test]
async fn downloads_of_every_kind_are_saved_in_their_folder() {
    let stage = Stage::new(downloads()).await;
    let folder = stage.sandbox.path("new/saved");
    for (selector, name, content) in [
        ("#link", "teas.csv", "assam"),
        ("#popup", "teas (1).csv", "assam"),
        ("#named", "named.txt", "plain"),
        ("#post", "posted.csv", "posted"),
        ("#blob", "blob.txt", "made"),
        ("#odd", "_.._.odd", "odd"),
    ] {
        let mut action = download(selector, json!({"folder": folder}));
        if selector == "#blob" {
            action["dialog"] = json!({"accept": true});
        }
        let answer = try_act(&stage.daemon, action).await.unwrap();
        let saved = &answer["downloads"][0];
        assert_eq!(saved["path"], json!(folder.join(name)));
        assert_eq!(saved["size"], content.len());
        assert_eq!(fs::read_to_string(folder.join(name)).unwrap(), content);
    }
    assert_eq!(fs::read_dir(folder).unwrap().count(), 6);
}

#[tokio::test]
async fn a_download_that_fails_leaves_no_file_and_none_is_overwritten_unasked() {
    let stage = Stage::new(downloads()).await;
    let daemon = &stage.daemon;
    let folder = stage.sandbox.path("saved");
    let cut = try_act(daemon, download("#cut", json!({"folder": folder}))).await;
    assert_fails(cut, "DOWNLOAD_FAILED", "cut off");
    let idle = json!({"actions": [download("#idle", json!({"folder": folder}))], "timeout": "1s"});
    let idle = daemon.try_call("Action/Act", idle).await;
    assert_fails(idle, "DEADLINE_EXCEEDED", "no download started");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);

    let relative = try_act(daemon, download("#link", json!({"folder": "saved"}))).await;
    assert_fails(relative, "BAD_ARGUMENT", "absolute");
    let file = folder.join("mine.csv");
    fs::write(&file, "mine").unwrap();
    let taken = try_act(daemon, download("#link", json!({"file": file}))).await;
    assert_fails(taken, "BAD_ARGUMENT", "exists");
    assert_eq!(fs::read_to_string(&file).unwrap(), "mine");
    assert!(stage.origin.rows().iter().all(|row| row.path != "/teas"));
    let overwrite = download("#link", json!({"file": file, "overwrite": true}));
    try_act(daemon, overwrite).await.unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), "assam");
}

#[tokio::test]
async fn an_attached_browser_saves_a_download() {
    let sandbox = Sandbox::new().await;
    let origin = Origin::serve(downloads()).await;
    let browser = RunningBrowser::launch(&sandbox).await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    let attach = json!({"attach": {"endpoint": browser.http_endpoint}, "url": origin.url("/")});
    daemon.create(attach).await;
    let pages = daemon.call("Page/ListPages", json!({})).await;
    let page = pages["pages"].as_array().unwrap().last().unwrap();
    let file = sandbox.path("teas.csv");
    let request = json!({"pageId": page["id"], "actions": [download("#link", json!({"file": file}))]});
    daemon.call("Action/Act", request).await;
    assert_eq!(fs::read_to_string(file).unwrap(), "assam");
}

#[tokio::test]
async fn an_action_answers_its_one_dialog() {
    let page = "<script>seen = []</script><button id=idle>Idle</button><a id=leave href=/next>Leave</a>
        <button id=twice onclick=\"seen.push(confirm('1'), confirm('2'))\">Twice</button>
        <button id=late onclick=\"setTimeout(() => seen.push(prompt('Tea?', 'assam')), 200)\">Late</button>";
    let stage = Stage::new([("/", html(page)), ("/next", html("Next"))]).await;
    let daemon = &stage.daemon;
    let click = |selector, dialog| json!({"target": css(selector), "click": {}, "dialog": dialog});
    let idle = json!({"actions": [click("#idle", json!({"accept": true}))], "timeout": "1s"});
    let idle = daemon.try_call("Action/Act", idle).await;
    assert_fails(idle, "DEADLINE_EXCEEDED", "no dialog opened");
    for (selector, dialog) in [
        ("#twice", Value::Null),
        ("#twice", json!({"accept": true})),
        ("#late", json!({"accept": true, "promptText": "oolong"})),
        ("#late", json!({"accept": true})),
        ("#late", json!({})),
    ] {
        try_act(daemon, click(selector, dialog)).await.unwrap();
    }
    let seen = json!([false, false, true, false, "oolong", "assam", null]);
    assert_eq!(daemon.evaluate("seen").await, seen);

    stage.run("onbeforeunload = (event) => event.preventDefault()").await;
    try_act(daemon, click("#leave", json!({}))).await.unwrap();
    assert_eq!(daemon.evaluate("location.pathname").await, "/");
    try_act(daemon, click("#leave", json!({"accept": true}))).await.unwrap();
    stage.origin.requested("/next").await;
}
