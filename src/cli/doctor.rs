//! `wiremirror doctor`: records the sample site, and checks what came of it.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use client::Client;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{launch, render};
use crate::by_json::{JsonSession, items};

const PATIENCE: Duration = Duration::from_secs(30);
const BODY_PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);
/// The sample site's page, and two cross-site frames within each other.
const FRAMES: usize = 3;

pub async fn run(args: launch::Args, client: &Client, data_dir: &Path) -> anyhow::Result<()> {
    let site = crate::sample::Site::start().await?;
    let (id, _tie) = launch::start(client, args.request(None)?).await?;
    let session = JsonSession {
        client: client.clone(),
        id,
    };
    let both = async { anyhow::Ok((examine(&session, &site.url()).await?, examine_extras(&session).await?)) };
    let findings = timeout(PATIENCE, both).await;
    let stopped = session.call("Session/StopSession", json!({})).await?;
    session.call("Session/DeleteSession", json!({})).await?;
    let (findings, extras) = findings
        .ok()
        .context("the browser did not finish loading the sample site")??;

    let mut out = io::stdout();
    writeln!(
        out,
        "{}, with data in {}",
        render::plain(stopped["browser"].as_str().unwrap_or_default()),
        data_dir.display()
    )?;
    for (checks, otherwise) in [(&findings[..], "FAILED"), (&extras, "lacking")] {
        for (what, works) in checks {
            writeln!(out, "{:<7} {what}", if *works { "ok" } else { otherwise })?;
        }
    }
    if extras.iter().any(|(_, works)| !works) {
        writeln!(
            out,
            "Bodies will say what they lack. A newer browser has them, and so does --netlog bytes."
        )?;
    }
    ensure!(
        findings.iter().all(|(_, works)| *works),
        "some features do not work with this browser and these options"
    );
    Ok(())
}

/// What recording works without, at the price of some bodies.
async fn examine_extras(session: &JsonSession) -> anyhow::Result<[(&'static str, bool); 2]> {
    let requests = "fetch('/api/menu').then((menu) => menu.text()).then(() => fetch('/api/ticker')).then((ticker) => ticker.body.getReader().read())";
    session.call("Page/Evaluate", json!({ "expression": requests })).await?;
    let body_becomes = async |path: &str, state: &str| loop {
        let listed = session
            .call("Exchange/ListExchanges", json!({ "filter": path }))
            .await?;
        if listed["exchanges"][0]["response"]["body"]["state"] == state {
            return anyhow::Ok(());
        }
        tokio::time::sleep(POLL).await;
    };
    let (durable, streamed) = tokio::join!(
        timeout(BODY_PATIENCE, body_becomes("/api/menu", "COMPLETE")),
        timeout(BODY_PATIENCE, body_becomes("/api/ticker", "GROWING")),
    );
    Ok([
        (
            "durable messages, for bodies that pages decode, ignore or leave",
            durable.ok().transpose()?.is_some(),
        ),
        (
            "streaming, for bodies that are endless or huge",
            streamed.ok().transpose()?.is_some(),
        ),
    ])
}

async fn examine(session: &JsonSession, url: &str) -> anyhow::Result<[(&'static str, bool); 6]> {
    session
        .call("Page/Navigate", json!({ "url": url, "waitUntil": "WAIT_UNTIL_IDLE" }))
        .await?;
    let seen = session.call("Action/Observe", json!({ "form": "TEXT" })).await?;
    let picture = session.call("Action/Screenshot", json!({})).await;
    let totals = session.call("Session/GetSession", json!({})).await?["totals"].take();
    let listed = session.call("Exchange/ListExchanges", json!({})).await?;
    let any = |test: fn(&Value) -> bool| items(&listed["exchanges"]).iter().any(test);
    Ok([
        (
            "headers as on the wire",
            totals["provisionalHeaders"].is_null()
                && any(|exchange| exchange["request"]["headers"]["wireOrder"] == true),
        ),
        (
            "whole bodies",
            totals["incompleteBodies"].is_null() && totals["bodyBytes"].is_number(),
        ),
        (
            "redirects and workers",
            any(|exchange| exchange["nextHop"].is_number())
                && any(|exchange| exchange["requester"]["workerId"].is_string()),
        ),
        ("WebSocket messages", totals["messages"].is_number()),
        (
            "the DOM of cross-site frames",
            items(&seen["frames"])
                .iter()
                .filter(|frame| frame["content"].is_string())
                .count()
                == FRAMES,
        ),
        ("screenshots", picture.is_ok()),
    ])
}
