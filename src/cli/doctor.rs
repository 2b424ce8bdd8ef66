//! `wiremirror doctor`: records the sample site, and checks what came of it.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use client::Client;
use proto::model::{Exchange, Side, body};
use proto::v1::observe_request::Form;
use proto::v1::{self, WaitUntil};
use tokio::time::timeout;

use super::{launch, render};
use crate::page_client::{Destination, PageClient};

const CHECKS_TIMEOUT: Duration = Duration::from_secs(30);
const BODY_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_EVERY: Duration = Duration::from_millis(50);
/// The sample site has a page, and two cross-site frames within each other.
const FRAMES: usize = 3;

pub(super) async fn run(args: launch::Args, client: &Client, data_dir: &Path) -> anyhow::Result<()> {
    let site = crate::sample::Site::start().await?;
    let (id, _tie) = launch::start(client, args.request(None)?).await?;
    let page = PageClient::oldest(client, id.clone());
    let both = async {
        let findings = examine(&page, site.url()).await?;
        let extras = examine_extras(&page).await?;
        anyhow::Ok((findings, extras))
    };
    let findings = timeout(CHECKS_TIMEOUT, both).await;
    let stopped = page.stop_session().await?;
    client
        .sessions()
        .delete_session(v1::DeleteSessionRequest { session_id: id })
        .await?;
    let (findings, extras) = findings
        .ok()
        .context("the browser did not finish loading the sample site")??;

    let mut out = io::stdout();
    writeln!(
        out,
        "{}, with data in {}",
        render::escape_for_terminal(&stopped.browser),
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

/// Checks the features that recording can do without, at the price of some bodies.
async fn examine_extras(page: &PageClient) -> anyhow::Result<[(&'static str, bool); 2]> {
    let requests = "fetch('/api/menu').then((menu) => menu.text()).then(() => fetch('/api/ticker')).then((ticker) => ticker.body.getReader().read())";
    page.evaluate(requests, false, CHECKS_TIMEOUT).await?;
    let body_becomes = async |path: &str, state: body::State| loop {
        let listed = exchanges(page, path).await?;
        let body = listed.first().and_then(|exchange| exchange.body(Side::Response));
        if body.is_some_and(|body| body.state() == state) {
            return anyhow::Ok(());
        }
        tokio::time::sleep(POLL_EVERY).await;
    };
    let (durable, streamed) = tokio::join!(
        timeout(BODY_TIMEOUT, body_becomes("/api/menu", body::State::Complete)),
        timeout(BODY_TIMEOUT, body_becomes("/api/ticker", body::State::Growing)),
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

async fn examine(page: &PageClient, url: String) -> anyhow::Result<[(&'static str, bool); 6]> {
    page.navigate(Destination::Url(url), WaitUntil::Idle, CHECKS_TIMEOUT)
        .await?;
    let seen = page.observe(Form::Text, None, u32::MAX, 0).await?;
    let picture = page.screenshot(None, CHECKS_TIMEOUT).await;
    let totals = page.session().await?.totals.unwrap_or_default();
    let listed = exchanges(page, "").await?;
    let has_wire_order = listed
        .iter()
        .filter_map(|exchange| exchange.headers(Side::Request))
        .any(|headers| headers.wire_order);
    let has_redirect = listed.iter().any(|exchange| exchange.next_hop != 0);
    let has_worker = listed
        .iter()
        .filter_map(|exchange| exchange.requester.as_ref())
        .any(|requester| !requester.worker_id.is_empty());
    let frames_read = seen.frames.iter().filter(|frame| !frame.content.is_empty()).count();
    Ok([
        (
            "headers as on the wire",
            totals.provisional_headers == 0 && has_wire_order,
        ),
        ("whole bodies", totals.incomplete_bodies == 0 && totals.body_bytes > 0),
        ("redirects and workers", has_redirect && has_worker),
        ("WebSocket messages", totals.messages > 0),
        ("the DOM of cross-site frames", frames_read == FRAMES),
        ("screenshots", picture.is_ok()),
    ])
}

async fn exchanges(page: &PageClient, filter: &str) -> anyhow::Result<Vec<Exchange>> {
    let request = v1::ListExchangesRequest {
        session_id: page.session_id.clone(),
        filter: filter.to_owned(),
        ..Default::default()
    };
    Ok(page
        .client
        .exchanges()
        .list_exchanges(request)
        .await?
        .into_inner()
        .exchanges)
}
