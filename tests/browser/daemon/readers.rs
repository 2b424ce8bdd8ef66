//! What a read-only token may call. One option in the contract grants that, so the list here is kept by hand.

use futures::StreamExt;
use serde_json::{Value, json};
use wiremirror::api::{Client, dynamic, reason_of};

use crate::support::{Daemon, Sandbox, patiently};

const READING: &[&str] = &[
    "ActionService/Observe",
    "CaptureService/Subscribe",
    "DomService/Collapse",
    "DomService/Expand",
    "DomService/GetDom",
    "DomService/GetDomHash",
    "DomService/GetRevision",
    "DomService/Inspect",
    "DomService/Mirror",
    "DomService/Reveal",
    "ExchangeService/Export",
    "ExchangeService/GetCurl",
    "ExchangeService/GetExchange",
    "ExchangeService/ListExchanges",
    "ExchangeService/ListMessages",
    "ExchangeService/ReadBody",
    "ExchangeService/StreamBody",
    "PageService/ListPages",
    "PageService/WaitForIdle",
    "ProxyService/GetProxy",
    "ReplyService/ReadReply",
    "RuleService/ListRules",
    "SessionService/GetSession",
    "SessionService/ListSessions",
    "ViewService/Screencast",
];

async fn is_refused(reader: &Client, method: &str, request: Value) -> bool {
    let requests = futures::stream::iter([Ok(request.to_string())]).boxed();
    let method = dynamic::method(method).unwrap();
    let call = dynamic::call(reader.channel(), &method, Default::default(), requests);
    let outcome = patiently(call).await.unwrap();
    outcome.is_err_and(|status| reason_of(&status) == "READ_ONLY")
}

#[tokio::test]
async fn a_read_only_token_calls_the_reading_methods_on_its_session_and_nothing_else() {
    let sandbox = Sandbox::new().await;
    let stored = |label| {
        sandbox
            .catalog()
            .create(label)
            .unwrap()
            .finish("")
            .unwrap()
            .manifest()
            .id
    };
    let own = stored("own");
    let other = stored("other");
    let daemon = Daemon::start(&sandbox, &[]).await;
    let token = daemon.call("Session/IssueToken", json!({"sessionId": own})).await;
    let reader = Client::connect(&daemon.address, token["token"].as_str().unwrap())
        .await
        .unwrap();

    let mut allowed = Vec::new();
    for service in proto::json::POOL.services() {
        if service.package_name() != "wiremirror.v1" {
            continue;
        }
        for method in service.methods() {
            let name = format!("{}/{}", service.name(), method.name());
            if !is_refused(&reader, &name, json!({})).await {
                allowed.push(name.clone());
            }
            if method.input().get_field_by_name("session_id").is_some() {
                let reads_other = !is_refused(&reader, &name, json!({"sessionId": other})).await;
                assert!(!reads_other, "{name} takes another session");
            }
        }
    }
    allowed.sort();
    assert_eq!(allowed, READING);
    for acting in [json!({"capture": {}}), json!({"stopSessionOnLeave": true})] {
        assert!(is_refused(&reader, "Capture/Subscribe", acting).await);
    }
}
