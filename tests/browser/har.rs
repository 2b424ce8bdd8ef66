//! The HAR of a real recording.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use wiremirror::model::{Header, Side};

use crate::support::{Row, bytes, noise, page, record_with, redirect, text};

fn entry<'a>(har: &'a Value, url: &str) -> &'a Value {
    let mut entries = har["log"]["entries"].as_array().unwrap().iter();
    entries
        .find(|entry| entry["request"]["url"] == url)
        .unwrap_or_else(|| panic!("no entry for {url}"))
}

fn decoded(body: &Value) -> Vec<u8> {
    let text = body["text"].as_str().unwrap_or("");
    let is_base64 = body["encoding"] == "base64" || body["_encoding"] == "base64";
    if is_base64 {
        base64_simd::STANDARD.decode_to_vec(text).unwrap()
    } else {
        text.into()
    }
}

fn assert_entry_equals(row: &Row, entry: &Value) {
    let (request, response) = (&entry["request"], &entry["response"]);
    let pairs = |side| -> Value {
        row.headers(side)
            .iter()
            .map(|Header { name, value }| json!({ "name": name, "value": value }))
            .collect()
    };
    assert_eq!(
        (&request["method"], &response["status"]),
        (&json!(row.method), &json!(row.status)),
        "{}",
        row.url
    );
    assert_eq!(request["headers"], pairs(Side::Request), "{}", row.url);
    assert_eq!(response["headers"], pairs(Side::Response), "{}", row.url);
    assert_eq!(decoded(&request["postData"]), row.request_body, "{}", row.url);
    assert_eq!(decoded(&response["content"]), row.response_bytes(), "{}", row.url);
}

#[tokio::test]
async fn it_equals_the_wire_and_a_later_export() {
    let recording = record_with(
        &["--har", "out.har"],
        [
            ("/", redirect(302, "/home").header("Set-Cookie", "member=1; HttpOnly")),
            (
                "/home",
                page(
                    "await post('/binary', new Uint8Array([0, 255, 128])); await post('/text', 'é');
                    const socket = new WebSocket('$WS/chat'); await event(socket, 'open');
                    socket.send('hi'); await message(socket);
                    await readBytes((await fetch('/endless')).body.getReader(), 4); await done()",
                ),
            ),
            ("/binary", bytes(noise(1000))),
            ("/endless", bytes("tick").endless()),
        ],
    )
    .await;

    let (sandbox, origin) = (&recording.sandbox, &recording.origin);
    let har = sandbox.read_json("out.har");
    assert_eq!(har["log"]["version"], "1.2");
    for row in origin.rows() {
        assert_entry_equals(&row, entry(&har, &row.url));
    }
    let [first, home, chat, endless] = ["/", "/home", "$WS/chat", "/endless"].map(|t| entry(&har, &origin.url(t)));
    assert_eq!(first["response"]["cookies"][0]["httpOnly"], true);
    assert_eq!(home["request"]["cookies"][0]["name"], "member");
    assert_eq!(
        home["pageref"].as_str().unwrap(),
        har["log"]["pages"].as_array().unwrap().last().unwrap()["id"]
    );
    let messages = chat["_webSocketMessages"].as_array().unwrap().iter();
    let messages: Value = messages
        .map(|message| json!([message["type"], message["opcode"], message["data"]]))
        .collect();
    assert_eq!(messages, json!([["send", 1, "hi"], ["receive", 1, "hi"]]));
    assert_eq!(endless["response"]["content"]["_state"], "partial");

    fs::write(sandbox.path("again.har"), "an older file, which others could read").unwrap();
    sandbox.run(&["export", "--har", "again.har"]).await.assert_success();
    assert_eq!(sandbox.read_json("again.har"), har);
    for file in ["out.har", "again.har"] {
        assert_eq!(
            fs::metadata(sandbox.path(file)).unwrap().permissions().mode() & 0o777,
            0o600,
            "{file}"
        );
    }
}

#[tokio::test]
async fn redaction_removes_cookies_and_credentials_from_the_file_only() {
    let recording = record_with(
        &["--har", "shared.har", "--redact"],
        [
            (
                "/",
                page("await get('/api', { headers: { Authorization: 'Bearer bearer-secret' } }); await done()")
                    .header("Set-Cookie", "session=cookie-secret"),
            ),
            ("/api", text("harmless")),
        ],
    )
    .await;
    let sandbox = &recording.sandbox;
    sandbox
        .run(&["export", "--har", "exported.har", "--redact"])
        .await
        .assert_success();
    sandbox.run(&["export", "--har", "private.har"]).await.assert_success();

    let found = |file| {
        let content = fs::read_to_string(sandbox.path(file)).unwrap();
        ["bearer-secret", "cookie-secret", "harmless"].map(|needle| content.contains(needle))
    };
    assert_eq!(found("shared.har"), [false, false, true]);
    assert_eq!(found("exported.har"), [false, false, true]);
    assert_eq!(found("private.har"), [true, true, true]);
}
