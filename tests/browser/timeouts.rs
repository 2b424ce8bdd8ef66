//! The waits of commands and flows end, whatever the page does.

use serde_json::json;

use crate::support::{Origin, Outcome, Sandbox, Stage, html, redirect, text, typed};

#[tokio::test]
async fn page_commands_end_at_their_timeout() {
    let stage = Stage::new([("/", html("")), ("/endless", html("<p>start").endless())]).await;
    let page = async |args: &[&str]| stage.sandbox.run(&[&["page", "--timeout", "1s"], args].concat()).await;
    page(&["eval", "new Promise(() => {})"]).await.assert_refused("1s");
    let endless = stage.daemon.evaluate("new URL('/endless', location).href").await;
    page(&["goto", endless.as_str().unwrap()]).await.assert_refused("1s");
}

#[tokio::test]
async fn record_gives_up_on_a_page_that_never_loads_and_keeps_its_traffic() {
    let origin = Origin::serve([("/", html("<p>start").endless())]).await;
    let sandbox = Sandbox::new().await;
    let url = origin.url("/");
    let outcome = sandbox
        .run(&["record", &url, "--until=load", "--timeout=5s", "--har=out.har"])
        .await;
    assert_eq!(outcome.status.code(), Some(1), "{}", outcome.stderr);
    assert!(outcome.stderr.contains("5s"), "{}", outcome.stderr);
    assert_eq!(sandbox.read_json("out.har")["log"]["entries"][0]["request"]["url"], url);
}

async fn extract_price(origin: &Origin, timeout: &str) -> Outcome {
    let sandbox = Sandbox::new().await;
    let extract = json!({ "name": "price", "response": "*/api*", "field": "price" });
    let flow = json!({ "url": origin.url("/"), "timeout": timeout, "steps": [{ "extract": extract }] });
    std::fs::write(sandbox.path("flow.json"), flow.to_string()).unwrap();
    sandbox.run(&["run", "flow.json"]).await
}

#[tokio::test]
async fn a_flow_waits_for_a_response_that_comes_after_the_network_was_idle() {
    let origin = Origin::serve([
        ("/", html("<script>setTimeout(() => fetch('/api'), 2500)</script>")),
        ("/api", redirect(302, "/api/v2")),
        ("/api/v2", typed("application/json", r#"{"price":3}"#)),
    ])
    .await;
    let outcome = extract_price(&origin, "20s").await;
    assert_eq!(
        outcome.assert_success().json_lines()[0]["values"],
        json!({ "price": 3 })
    );
}

#[tokio::test]
async fn a_flow_gives_up_on_a_response_that_never_ends() {
    let origin = Origin::serve([
        ("/", html("<script>fetch('/api')</script>")),
        ("/api", text("{").endless()),
    ])
    .await;
    let outcome = extract_price(&origin, "5s").await;
    outcome.assert_refused("steps[0] failed: no response that matches */api* was complete in time");
}
