//! 200,000 exchanges from pages, frames and workers that come and go, as do subscribers, under a mirror.

use anyhow::{Context, ensure};
use wiremirror::api::Client;
use wiremirror::api::v1::launch::NetLog;
use wiremirror::api::v1::subscribe_response::Kind as SubscribeItem;
use wiremirror::api::v1::{self};
use wiremirror::model::event::Kind;
use wiremirror::tree::LiveTree;

use crate::audit::Audit;
use crate::support::{Daemon, Site, connect, median, wiremirror};

const ROUNDS: u64 = 400;
const PER_ROUND: u64 = 500;
/// From the second fifth of the run to the last. The first fills caches.
const MEMORY_GROWTH_MIB: u64 = 8;
const FILES_GROWTH: u64 = 4;

pub async fn run() -> anyhow::Result<String> {
    let (folder, site) = (tempfile::tempdir()?, Site::start().await?);
    let daemon = Daemon::start(wiremirror(folder.path())).await?;
    let session = daemon.open(&site, NetLog::Headers).await?;
    let mirror = tokio::spawn(mirror(daemon.client.clone()));
    let relay = tokio::spawn(follow_in_turns(daemon.address.clone()));
    let mut samples = Vec::new();
    for round in 0..ROUNDS {
        let (first, here, there) = (round * PER_ROUND, ["a", "b"][round as usize % 2], site.url("c"));
        session.navigate(site.url(here)).await?;
        let (second, third) = (first + 400, first + 450);
        let load = format!(
            "document.body.innerHTML = '<p>row'.repeat(200); Promise.all([burst({first}, 400, 2000), \
             burstInFrame({there:?}, {second}, 50, 3000), burstInWorker({third}, 50, 500)]).then(() => 0)"
        );
        daemon.evaluate(&load).await?;
        samples.push((daemon.memory_kib("VmRSS:")? / 1024, daemon.open_files()?));
    }
    ensure!(!mirror.is_finished(), "the mirror ended: {:?}", mirror.await?);
    daemon.stop_session().await?;

    let fifths: Vec<(u64, u64)> = samples
        .chunks(samples.len() / 5)
        .map(|fifth| {
            (
                median(fifth.iter().map(|s| s.0).collect()),
                median(fifth.iter().map(|s| s.1).collect()),
            )
        })
        .collect();
    let (memory, files): (Vec<_>, Vec<_>) = fifths.into_iter().unzip();
    let flatness = format!("in each fifth, {memory:?} MiB and {files:?} open files");
    let (audit, (heard, subscribers)) = (Audit::of(&session).await?, relay.await??);
    let (total, served, whole) = (ROUNDS * PER_ROUND, site.served().len() as u64, audit.whole.len() as u64);
    let counts = format!(
        "{served} served, {whole} whole, {} declared, {heard} heard",
        audit.declared.len()
    );
    ensure!(
        [served, whole, heard] == [total; 3] && audit.losses.is_empty(),
        "{counts}; {flatness}; {:?}",
        audit.losses
    );
    ensure!(
        memory[4] <= memory[1] + MEMORY_GROWTH_MIB && files[4] <= files[1] + FILES_GROWTH,
        "{flatness}"
    );
    Ok(format!(
        "{total} exchanges, all exact and each heard once by {subscribers} subscribers in turn; {flatness}"
    ))
}

async fn mirror(client: Client) -> anyhow::Result<()> {
    let request = v1::MirrorRequest {
        depth: Some(-1),
        keep_open: true,
        ..Default::default()
    };
    let mut tree = LiveTree::open(&client, request).await?;
    while tree.next().await? {}
    Ok(())
}

/// Each subscriber has a connection of its own, and goes on where the one before it left.
/// Returns how many items completed, and how many subscribers there were.
async fn follow_in_turns(address: String) -> anyhow::Result<(u64, u64)> {
    let (mut after, mut heard, mut subscribers) = (0, 0, 0);
    loop {
        let request = v1::SubscribeRequest {
            after_sequence: Some(after),
            filter: "/item?".into(),
            ..Default::default()
        };
        let mut events = connect(&address)
            .await?
            .capture()
            .subscribe(request)
            .await?
            .into_inner();
        subscribers += 1;
        for _ in 0..200 {
            match events
                .message()
                .await?
                .and_then(|message| message.kind)
                .context("the stream broke off")?
            {
                SubscribeItem::Subscribed(_) => {}
                SubscribeItem::Event(event) => {
                    ensure!(event.sequence > after, "event {} came after {after}", event.sequence);
                    after = event.sequence;
                    heard += u64::from(matches!(event.kind, Some(Kind::Completed(_))));
                }
                SubscribeItem::Ended(_) => return Ok((heard, subscribers)),
            }
        }
    }
}
