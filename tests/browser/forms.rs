//! Forms that navigate with files in them, whose bodies the browser does not show.

use serde_json::json;
use wiremirror::model::Side;
use wiremirror::model::body::State;

use crate::support::{Recording, Reply, Stage, noise, page, page_with, record, record_with, redirect, typed};

const FORM: &str = r#"<form method=post enctype=multipart/form-data action=/submitted>
    <input name='say "hi"' value='é ☕'><textarea name=lines>one&#10;two</textarea>
    <input type=file name=files multiple><input type=file name=none><button name=pressed value=yes>Send</button></form>"#;
/// The first file starts with a byte order mark.
const CHOOSE: &str = r#"const form = document.forms[0], chosen = new DataTransfer();
    chosen.items.add(new File([Uint8Array.from({ length: 1000 }, (_, i) => 255 - i)], 'da"tä.bin'));
    chosen.items.add(new File(['a\nb'], 'b.txt', { type: 'text/plain' }));
    chosen.items.add(new File([], 'empty'));
    form.files.files = chosen.files;"#;

fn form_page(script: &str) -> Reply {
    page_with(FORM, &format!("{CHOOSE} {script}"))
}

#[tokio::test]
async fn files_made_by_a_script_are_kept_on_each_hop_that_sends_them() {
    for netlog in ["headers", "off"] {
        let routes = [
            ("/", form_page("form.submit(); form.reset()")),
            ("/submitted", redirect(307, "$B/again")),
            ("/again", redirect(302, "/saved")),
            ("/saved", page("await done()")),
        ];
        let recording = record_with(&["--netlog", netlog], routes).await;

        recording.assert_exact_but_for_header_order();
        assert!(recording.one("$B/again").body_size(Side::Request) > 1000);
    }
}

#[tokio::test]
async fn what_a_listener_adds_is_kept_as_it_was_sent() {
    let script = "let calls = 0; form.onformdata = ({ formData }) => formData.append('call', ++calls);
        new FormData(form); form.pressed.click()";
    record([("/", form_page(script)), ("/submitted", page("await done()"))])
        .await
        .assert_exact();
}

#[tokio::test]
async fn a_form_may_be_in_a_frame_or_a_shadow_tree_or_aim_at_another_frame() {
    let tell = || page("top.postMessage('', '*')");
    let top = "for (const src of ['$B/own', '/shadow', '/aiming']) { add('iframe', { src }); await message() }
        await done()";
    let recording = record([
        ("/", page(top)),
        ("/own", form_page("form.submit()")),
        (
            "/shadow",
            form_page("add('div').attachShadow({ mode: 'closed' }).append(form); form.submit()"),
        ),
        (
            "/aiming",
            form_page("add('iframe', { name: 'sink' }); form.target = 'sink'; form.submit()"),
        ),
        ("/submitted", tell()),
    ])
    .await;

    recording.assert_exact();
}

#[tokio::test]
async fn forms_that_are_sent_at_once_are_told_apart() {
    let script = "for (const name of ['a', 'bb', 'ccc']) {
            add('iframe', { name });
            const copy = document.body.appendChild(form.cloneNode(true));
            copy.files.files = chosen.files; copy.lines.value = name; copy.target = name; copy.submit();
        }
        let left = 3; onmessage = () => --left || done()";
    record([
        ("/", form_page(script)),
        ("/submitted", page("top.postMessage('', '*')")),
    ])
    .await
    .assert_exact();
}

#[tokio::test]
async fn a_form_may_be_in_a_document_that_a_script_wrote() {
    let script = format!(
        "const written = add('iframe').contentDocument; written.write(`{FORM}`); written.close(); await get('/pause');
        ((document) => {{ {CHOOSE} form.submit() }})(written)"
    );
    record([("/", page(&script)), ("/submitted", page("await done()"))])
        .await
        .assert_exact();
}

#[tokio::test]
async fn a_form_keeps_its_legacy_charset() {
    let script = "form.acceptCharset = 'unknown windows-1252'; form.submit()";
    record([("/", form_page(script)), ("/submitted", page("await done()"))])
        .await
        .assert_exact();
}

/// Chooses files from the disk, sends the form by a click, and ends the session.
async fn upload(form: Reply, files: &[(&str, &[u8])]) -> Recording {
    let stage = Stage::new([
        ("/", form),
        ("/submitted", redirect(302, "/saved")),
        ("/saved", page("await done()")),
    ])
    .await;
    let mut paths = Vec::new();
    for (name, content) in files {
        std::fs::write(stage.sandbox.path(name), content).unwrap();
        paths.push(stage.sandbox.path(name));
    }
    let choose = json!({"target": {"css": "[name=files]"}, "files": {"paths": paths}});
    stage
        .daemon
        .call(
            "Action/Act",
            json!({"actions": [choose, {"target": {"css": "button"}, "click": {}}]}),
        )
        .await;
    stage.origin.done().await;
    stage.daemon.call("Session/StopSession", json!({})).await;
    Recording::latest(stage.sandbox, stage.origin)
}

#[tokio::test]
async fn files_from_disk_are_kept_under_a_policy_that_forbids_reading_them() {
    let strict = typed("text/html; charset=utf-8", format!("<link rel=icon href=data:,>{FORM}"))
        .header("Content-Security-Policy", "connect-src 'none'; report-uri /violation");
    let recording = upload(strict, &[("large.bin", &noise(4 << 20)), ("small.txt", b"tea")]).await;

    recording.assert_exact();
    assert_eq!(recording.rows("/violation").len(), 0);
    let local: Vec<_> = recording
        .exchanges
        .iter()
        .map(|x| x.url())
        .filter(|url| !url.starts_with("http"))
        .collect();
    assert_eq!(local, [""; 0], "the script's own requests were recorded");
}

#[tokio::test]
async fn a_file_past_the_limit_is_left_out_and_the_rest_is_kept() {
    let recording = upload(
        page_with(FORM, ""),
        &[("huge.bin", &vec![7; 65 << 20]), ("small.txt", b"oolong")],
    )
    .await;

    let submitted = recording.one("/submitted");
    assert_eq!(submitted.body(Side::Request).unwrap().state(), State::Partial);
    let kept = String::from_utf8(recording.body(submitted, Side::Request)).unwrap();
    assert!(
        ["é ☕", "huge.bin", "oolong"].iter().all(|part| kept.contains(part)),
        "{kept}"
    );
}
