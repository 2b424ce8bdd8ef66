//! HTTP logins.

use proto::model::Side;
use serde_json::{Value, json};

use crate::support::{Daemon, Origin, Reply, Sandbox, Stage, assert_reason, html, patiently, redirect, status, text};

/// `ada:love lace`
const BASIC: &str = "Basic YWRhOmxvdmUgbGFjZQ==";

fn challenge(header: &str) -> Reply {
    status(401).header("WWW-Authenticate", header).then("who is it?")
}

fn routes() -> Vec<(&'static str, Reply)> {
    let basic = || challenge("Basic realm=\"vault\"");
    let digest = challenge("Digest realm=\"cellar\", nonce=\"abc\", algorithm=MD5");
    vec![
        ("/", html("<a id=away href=$B/vault>Away</a>")),
        (
            "/vault",
            basic().or_if_sent("Authorization", html("<p>come in</p><input type=file>")),
        ),
        ("/cellar/", digest.or_if_sent("Authorization", text("come in"))),
        ("/never", basic()),
        ("/away", redirect(302, "$B/vault")),
    ]
}

fn logins(origin: &Origin) -> Value {
    json!([{"origin": origin.url("$A"), "username": "ada", "password": "love lace"}])
}

fn authorizations(origin: &Origin, path: &str) -> Vec<Option<String>> {
    let rows = origin.rows().into_iter().filter(|row| row.path == path);
    rows.map(|row| row.header(Side::Request, "Authorization").map(str::to_owned))
        .collect()
}

async fn fetch(daemon: &Daemon, path: &str) -> Value {
    let expression = format!("fetch('{path}').then((response) => response.status)");
    daemon.evaluate(&expression).await
}

#[tokio::test]
async fn a_login_goes_to_its_origin_only() {
    let sandbox = Sandbox::new().await;
    let origin = Origin::serve(routes()).await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    let conduct = json!({"refuseUnknownLogins": true});
    let request = json!({"url": origin.url("/vault"), "httpLogins": logins(&origin), "conduct": conduct});
    daemon.create(request).await;
    daemon.call("Page/Navigate", json!({"url": origin.url("/away")})).await;
    assert_eq!(authorizations(&origin, "/vault"), [None, Some(BASIC.into()), None]);
}

#[tokio::test]
async fn a_later_login_answers_digest_and_a_refused_one_is_tried_once() {
    let stage = Stage::new(routes()).await;
    let Stage { daemon, origin, .. } = &stage;
    let wildcard = json!({"logins": [{"origin": "http://*.localhost", "username": "ada"}]});
    assert_reason(daemon.try_call("Session/SetHttpLogins", wildcard).await, "BAD_ARGUMENT");
    daemon
        .call("Session/SetHttpLogins", json!({"logins": logins(origin)}))
        .await;
    let mark = daemon.call("Action/Mark", json!({})).await;
    assert_eq!(fetch(daemon, "/cellar/").await, 200.0);
    let sent = authorizations(origin, "/cellar/").pop().flatten().unwrap();
    // The hash is of the login, the realm, the nonce and the request, as RFC 2617 lays down.
    assert!(sent.contains("response=\"4f9d4a7d17b898a95568f2a2c5394e20\""), "{sent}");

    assert_eq!(fetch(daemon, "/never").await, 401.0);
    assert_eq!(authorizations(origin, "/never"), [None, Some(BASIC.into())]);
    let happened = daemon.call("Action/WhatHappened", json!({"since": mark})).await;
    let notices = happened["notices"].as_array().unwrap();
    let notice = notices.iter().find(|notice| notice["kind"] == "LOGIN").unwrap();
    assert_eq!(notice["text"], "the session's HTTP login was refused for \"vault\"");
}

#[tokio::test]
async fn a_challenge_without_a_login_can_be_refused() {
    let sandbox = Sandbox::new().await;
    let origin = Origin::serve(routes()).await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    let request = json!({"url": origin.url("/"), "conduct": {"refuseUnknownLogins": true}});
    daemon.create(request).await;
    assert_eq!(fetch(&daemon, "/vault").await, 401.0);
}

#[tokio::test]
async fn keys_that_a_login_prompt_blocks_are_no_success() {
    let stage = Stage::new(routes()).await;
    stage.daemon.evaluate("void fetch('/vault')").await;
    let count = "keys = 0; void addEventListener('keydown', () => keys++)";
    stage.daemon.evaluate(count).await;
    let press = json!({"actions": [{"target": {"css": "#away"}, "key": {"keys": "a"}}]});
    // Nothing tells when the prompt has opened, so keys are pressed until one is blocked.
    let mut successes = 0_u32;
    loop {
        let pressed = stage.daemon.try_call("Action/Act", press.clone()).await;
        if pressed.is_err() {
            return assert_reason(pressed, "INPUT_MISSED");
        }
        successes += 1;
        assert_eq!(stage.daemon.evaluate("keys").await, f64::from(successes));
        assert!(successes < 1000, "no prompt has opened");
    }
}

#[tokio::test]
async fn a_command_takes_the_password_from_the_environment() {
    let sandbox = Sandbox::new().await;
    let origin = Origin::serve(routes()).await;
    let flow = format!(
        "url: {}\nsteps:\n- extract: {{name: said, from: p}}",
        origin.url("/vault")
    );
    std::fs::write(sandbox.path("flow.yaml"), flow).unwrap();
    let login = origin.url("$A").replace("://", "://ada@");
    let mut command = sandbox.wiremirror(&["run", "flow.yaml", "--http-login", &login]);
    command.env("WIREMIRROR_HTTP_PASSWORD", "love lace");
    let output = patiently(command.output()).await.unwrap().unwrap();
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(result["values"]["said"], "come in", "{result}");
    assert_eq!(authorizations(&origin, "/vault"), [None, Some(BASIC.into())]);
}

#[tokio::test]
async fn a_large_upload_is_not_paused_and_uses_the_remembered_login() {
    let sandbox = Sandbox::new().await;
    let origin = Origin::serve(routes()).await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    let request = json!({"url": origin.url("/vault"), "httpLogins": logins(&origin), "captureStopped": true});
    daemon.create(request).await;
    let file = sandbox.path("large");
    std::fs::File::create(&file).unwrap().set_len(600 << 20).unwrap();
    let upload = json!({"target": {"css": "input"}, "files": {"paths": [file]}});
    daemon.call("Action/Act", json!({"actions": [upload]})).await;
    // The browser would pause the request before it finds that nothing listens there.
    let refusing = json!([logins(&origin)[0], {"origin": origin.url("$REFUSING"), "username": "ada"}]);
    daemon.call("Session/SetHttpLogins", json!({"logins": refusing})).await;
    let send = "{ method: 'POST', mode: 'no-cors', body: document.querySelector('input').files[0] }";
    let send = format!(
        "fetch('{}', {send}).catch((error) => error.name)",
        origin.url("$REFUSING/")
    );
    assert_eq!(daemon.evaluate(&send).await, "TypeError");
    assert_eq!(fetch(&daemon, "/vault").await, 200.0);
}
