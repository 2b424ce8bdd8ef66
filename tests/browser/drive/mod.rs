//! Acting on pages and reading them.

mod acting;
mod commands;
mod extracting;
mod input;
mod locators;
mod observing;
mod passwords;
mod prompts;
mod reading;
mod reports;
mod sessions;
mod slow_pages;
mod stalls;

use serde_json::{Value, json};

use crate::support::{Stage, html, text};

/// A stage whose `markup` is two cross-site frames down, and far out of sight at each level.
async fn nested(markup: &str) -> Stage {
    let below =
        |site: &str| format!("<div style=height:1500px></div><iframe src={site} width=500 height=300></iframe>");
    let inner = format!(
        "<!doctype html><script>seen = []; note = (what) => seen.push(what)</script><div style=height:900px></div>{markup}"
    );
    Stage::new([
        ("/", html(&below("$B/middle"))),
        ("/middle", html(&below("$C/inner"))),
        ("/inner", html(&inner)),
        ("/api", text("ok")),
    ])
    .await
}

fn css(selector: &str) -> Value {
    json!({"css": selector, "allFrames": true})
}

async fn act(stage: &Stage, actions: Value) {
    stage
        .daemon
        .call("Action/Act", json!({"actions": actions, "timeout": "10s"}))
        .await;
}

/// Evaluates in the innermost frame.
async fn inner(stage: &Stage, expression: &str) -> Value {
    let pages = stage.daemon.call("Page/ListPages", json!({})).await;
    let frame = &pages["pages"][0]["mainFrame"]["children"][0]["children"][0]["id"];
    stage
        .daemon
        .call(
            "Page/Evaluate",
            json!({"frameId": frame.as_str().unwrap(), "expression": expression}),
        )
        .await["value"]
        .take()
}
