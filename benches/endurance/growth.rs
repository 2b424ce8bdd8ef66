//! 200 sessions in one daemon, a few at a time, each with rules, a mirror and a screencast.

use anyhow::{Context, ensure};
use futures::future::try_join_all;
use wiremirror::api::v1;
use wiremirror::api::v1::launch::NetLog;

use crate::support::{Daemon, Site, median, wiremirror};

const SESSIONS: usize = 200;
const AT_ONCE: usize = 2;
/// What may be added from the second fifth of the run to the last. The first fifth fills caches.
const MEMORY_GROWTH_MIB: u64 = 8;
const THREADS_GROWTH: u64 = 4;
const FILES_GROWTH: u64 = 4;

pub async fn run() -> anyhow::Result<String> {
    let folder = tempfile::tempdir()?;
    let site = Site::start().await?;
    let daemon = Daemon::start(wiremirror(folder.path())).await?;
    let threads_folder = format!("/proc/{}/task", daemon.pid()?);
    let mut memory = Vec::new();
    let mut threads = Vec::new();
    let mut files = Vec::new();
    for _ in 0..SESSIONS / AT_ONCE {
        try_join_all((0..AT_ONCE).map(|_| use_one_session(&daemon, &site))).await?;
        memory.push(daemon.memory_kib("VmRSS:")? / 1024);
        threads.push(std::fs::read_dir(&threads_folder)?.count() as u64);
        files.push(daemon.open_files()?);
    }
    let [memory, threads, files] = [memory, threads, files].map(|samples| fifths(&samples));
    let report = format!("in each fifth of {SESSIONS}, {memory:?} MiB, {threads:?} threads and {files:?} open files");
    for (fifths, allowed) in [
        (memory, MEMORY_GROWTH_MIB),
        (threads, THREADS_GROWTH),
        (files, FILES_GROWTH),
    ] {
        ensure!(fifths[4] <= fifths[1] + allowed, "the daemon grows: {report}");
    }
    Ok(report)
}

fn fifths(samples: &[u64]) -> Vec<u64> {
    samples
        .chunks(samples.len() / 5)
        .map(|fifth| median(fifth.to_vec()))
        .collect()
}

/// The session is stopped while its streams are still open.
async fn use_one_session(daemon: &Daemon, site: &Site) -> anyhow::Result<()> {
    let client = &daemon.client;
    let session_id = daemon.open(site, NetLog::Headers).await?.id;
    let mock = v1::Rule {
        r#match: Some(v1::Match {
            urls: vec!["*/mocked".into()],
            ..Default::default()
        }),
        action: Some(v1::rule::Action::Mock(v1::Mock::default())),
        ..Default::default()
    };
    let rules = v1::SetRulesRequest {
        session_id: session_id.clone(),
        rules: Some(v1::Rules {
            rules: vec![mock],
            ..Default::default()
        }),
    };
    client.rules().set_rules(rules).await?;
    let load = v1::EvaluateRequest {
        session_id: session_id.clone(),
        expression: "document.body.innerHTML = '<p>row'.repeat(200); fetch('/mocked').then(() => burst(0, 10, 2000))"
            .into(),
        ..Default::default()
    };
    client.pages().evaluate(load).await?;
    let mirror = v1::MirrorRequest {
        session_id: session_id.clone(),
        depth: Some(-1),
        ..Default::default()
    };
    let mut batches = client.dom().mirror(mirror).await?.into_inner();
    batches.message().await?.context("the mirror sent nothing")?;
    let screencast = v1::ScreencastRequest {
        session_id: session_id.clone(),
        ..Default::default()
    };
    let mut pictures = client.view().screencast(screencast).await?.into_inner();
    pictures.message().await?.context("the screencast sent nothing")?;
    let stop = v1::StopSessionRequest {
        session_id,
        ..Default::default()
    };
    client.sessions().stop_session(stop).await?;
    Ok(())
}
