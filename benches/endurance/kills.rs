//! `kill -9` of the daemon during capture, 100 times on one data directory.

use anyhow::{Context, ensure};
use wiremirror::api::v1::launch::NetLog;
use wiremirror::api::v1::subscribe_response::Kind as SubscribeItem;
use wiremirror::api::v1::{self};
use wiremirror::model::Side;
use wiremirror::model::body::State;

use crate::audit::Audit;
use crate::support::site::Item;
use crate::support::{Daemon, Site, wiremirror};

const ROUNDS: u64 = 100;
/// Small bodies, ones that are streamed, and one that stays open.
const LOAD: &str = "burst(0, 1e6, 2000); burst(1e6, 1e6, 1500000, 1);
    fetch('/item?n=2000001&size=600000&stall').then((r) => r.blob()); 0";

pub async fn run() -> anyhow::Result<String> {
    let (folder, site) = (tempfile::tempdir()?, Site::start().await?);
    let mut daemon = Daemon::start(wiremirror(folder.path())).await?;
    let (mut whole, mut declared) = (0, 0);
    for round in 0..ROUNDS {
        let id = daemon.open(&site, NetLog::Headers).await?.id;
        let request = v1::SubscribeRequest {
            filter: "/item?".into(),
            ..Default::default()
        };
        let mut events = daemon.client.capture().subscribe(request).await?.into_inner();
        daemon.evaluate(LOAD).await?;
        let mut promised = Vec::new();
        while promised.len() as u64 <= round * 37 % 300 {
            if let Some(SubscribeItem::Event(event)) = events.message().await?.context("the session ended")?.kind {
                let is_whole = |exchange: &&wiremirror::model::Exchange| {
                    exchange
                        .body(Side::Response)
                        .is_some_and(|body| body.state() == State::Complete)
                };
                promised.extend(
                    event
                        .exchange()
                        .filter(is_whole)
                        .and_then(|exchange| Item::at(exchange.url())),
                );
            }
        }
        daemon.kill().await?;

        daemon = Daemon::start(wiremirror(folder.path())).await?;
        let audit = Audit::of(&daemon.session(&id))
            .await
            .with_context(|| format!("round {round}"))?;
        audit.ensure_loss("interrupted")?;
        let lost = promised.iter().find(|item| !audit.whole.contains(item));
        ensure!(
            lost.is_none(),
            "round {round} lost {lost:?}, which a subscriber had been told of"
        );
        daemon.session(&id).delete().await?;
        (whole, declared) = (whole + audit.whole.len(), declared + audit.declared.len());
    }
    Ok(format!(
        "{ROUNDS} rounds, each with its loss logged; {whole} bodies whole, {declared} declared, none wrong"
    ))
}
