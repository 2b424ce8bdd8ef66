//! Which session a call goes to.

use proto::json::POOL;
use serde_json::json;
use wiremirror::api::{Client, reason_of, v1};

use crate::support::{Daemon, Sandbox, assert_reason};

/// The calls that may guess a session. A new call counts as acting until it is listed here.
const READING: &str = "GetSession Subscribe ListPages WaitForIdle Observe Screencast GetProxy ListRules Mirror Expand \
    Collapse Reveal GetDom GetDomHash GetRevision Inspect ListExchanges GetExchange ListMessages ReadBody StreamBody \
    GetCurl Export";

/// Every method of the contract whose request has a `session_id`.
fn methods() -> Vec<String> {
    let methods = POOL
        .services()
        .flat_map(|service| service.methods().collect::<Vec<_>>());
    methods
        .filter(|method| method.input().get_field_by_name("session_id").is_some())
        .map(|method| format!("{}/{}", method.parent_service().name(), method.name()))
        .collect()
}

/// The call's reason and message, or "OK".
async fn outcome(daemon: &Daemon, method: &str, session: &str) -> String {
    match daemon.try_call(method, json!({ "sessionId": session })).await {
        Ok(_) => "OK".into(),
        Err(status) => format!("{}: {}", reason_of(&status), status.message()),
    }
}

async fn import(sandbox: &Sandbox, name: &str) -> String {
    std::fs::write(sandbox.path(name), r#"{"log": {"entries": []}}"#).unwrap();
    sandbox
        .run(&["import", name])
        .await
        .assert_success()
        .text()
        .trim()
        .to_owned()
}

#[tokio::test]
async fn no_call_that_acts_chooses_between_running_sessions() {
    let sandbox = Sandbox::new().await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    let mine = daemon.create(json!({"label": "mine"})).await;
    let theirs = daemon.create(json!({"label": "theirs"})).await;
    let refusal = format!(
        r#"BAD_ARGUMENT: more than one session fits, so name one by its id: {theirs} "theirs" (running), {mine} "mine" (running)"#
    );

    for method in methods() {
        let expected = match method.split_once('/').unwrap().1 {
            "DeleteSession" => "BAD_ARGUMENT: session_id is required".into(),
            name if READING.split(' ').any(|reading| reading == name) => outcome(&daemon, &method, &theirs).await,
            _ => refusal.clone(),
        };
        assert_eq!(outcome(&daemon, &method, "").await, expected, "{method}");
    }
    for acting in [json!({"stopSessionOnLeave": true}), json!({"capture": {}})] {
        assert_reason(daemon.try_call("Capture/Subscribe", acting).await, "BAD_ARGUMENT");
    }
    for command in [
        &["stop"][..],
        &["rm"],
        &["token"],
        &["page", "fill", "input", "hunter2"],
        &["proxy", "--clear"],
    ] {
        sandbox
            .run(command)
            .await
            .assert_refused(&format!(r#"{mine} "mine" (running)"#));
    }
}

#[tokio::test]
async fn the_only_running_session_is_meant_even_after_an_import() {
    let sandbox = Sandbox::new().await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    let running = daemon.create(json!({"url": "about:blank"})).await;
    sandbox.run(&["rm"]).await.assert_refused(&running);
    let imported = import(&sandbox, "tea.har").await;

    assert_eq!(daemon.evaluate("document.title = 'here'").await, "here");
    assert_eq!(
        daemon.call("Action/Observe", json!({})).await["frames"][0]["title"],
        "here"
    );
    sandbox.run(&["mirror", "--once"]).await.assert_success();
    assert_eq!(daemon.call("Session/GetSession", json!({})).await["id"], imported);
    sandbox.run(&["rm"]).await.assert_refused(&imported);
    assert_eq!(daemon.call("Session/StopSession", json!({})).await["id"], running);
    sandbox.run(&["rm"]).await.assert_refused(&running);
    assert_eq!(sandbox.catalog().ids().unwrap(), [running, imported]);
}

#[tokio::test]
async fn a_label_stands_for_an_id_in_every_call() {
    let sandbox = Sandbox::new().await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    let tea = import(&sandbox, "tea.har").await;
    let other = import(&sandbox, "other.har").await;
    for method in methods().iter().filter(|method| !method.ends_with("/DeleteSession")) {
        assert_eq!(
            outcome(&daemon, method, "tea.har").await,
            outcome(&daemon, method, &tea).await,
            "{method}"
        );
    }

    let token = daemon.call("Session/IssueToken", json!({"sessionId": "tea.har"})).await;
    let reader = Client::connect(&daemon.address, token["token"].as_str().unwrap())
        .await
        .unwrap();
    let get = async |name: &str| {
        reader
            .sessions()
            .get_session(v1::GetSessionRequest {
                session_id: name.into(),
            })
            .await
    };
    assert_eq!(get("tea.har").await.unwrap().into_inner().id, tea);
    assert_reason(get("other.har").await, "READ_ONLY");

    let twin = import(&sandbox, "other.har").await;
    sandbox
        .run(&["rm", "other.har"])
        .await
        .assert_refused(&format!(r#"{twin} "other.har", {other} "other.har""#));
    sandbox.run(&["rm", "tea.har"]).await.assert_success();
    assert_eq!(sandbox.catalog().ids().unwrap(), [other, twin]);
}
