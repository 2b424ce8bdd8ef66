//! A renderer, the network service or the browser is killed during capture.

use std::fs;

use anyhow::{Context, ensure};
use futures::TryFutureExt;
use rustix::process::{Pid, Signal, kill_process};
use wiremirror::api::v1::launch::NetLog;
use wiremirror::api::v1::subscribe_response::Kind as SubscribeItem;
use wiremirror::api::v1::{self};
use wiremirror::model::event::Kind;

use crate::audit::Audit;
use crate::support::site::Item;
use crate::support::{Daemon, Site, wiremirror};

/// What is in each victim's command line, and in the loss that must be logged.
const VICTIMS: [(&str, &str); 3] = [
    ("--type=renderer", "renderer crashed"),
    ("network.mojom.NetworkService", "network service crashed"),
    ("--remote-debugging-pipe", "browser died"),
];
const ROUNDS: usize = 5;
const ROUND_LIMIT: std::time::Duration = std::time::Duration::from_secs(30);
const AFTERWARDS: Item = Item {
    number: 5_000_000,
    size: 2000,
};

pub async fn run() -> anyhow::Result<String> {
    let mut results = Vec::new();
    for (victim, loss) in VICTIMS {
        let (mut whole, mut declared, mut unseen) = (0, 0, 0);
        for round in 0..ROUNDS {
            let crashed = tokio::time::timeout(ROUND_LIMIT, crash(victim, 50 + 60 * round)).await;
            let (audit, missing) = crashed.context(victim)?.context(victim)?;
            audit.ensure_loss(loss)?;
            (whole, declared, unseen) = (
                whole + audit.whole.len(),
                declared + audit.declared.len(),
                unseen + missing,
            );
        }
        results.push(format!(
            "{loss}: {whole} whole, {declared} declared, {unseen} only in the logged loss"
        ));
    }
    Ok(format!("{ROUNDS} times each, no wrong byte; {}", results.join("; ")))
}

/// Returns also how many of the site's answers have no exchange.
async fn crash(victim: &str, after_exchanges: usize) -> anyhow::Result<(Audit, usize)> {
    let (folder, site) = (tempfile::tempdir()?, Site::start().await?);
    let daemon = Daemon::start(wiremirror(folder.path())).await?;
    let session = daemon.open(&site, NetLog::Headers).await?;
    let mut events = daemon
        .client
        .capture()
        .subscribe(v1::SubscribeRequest::default())
        .await?
        .into_inner();
    daemon
        .evaluate("burst(0, 1e6, 2000); burst(1e6, 1e6, 1500000, 1); 0")
        .await?;
    for _ in 0..after_exchanges {
        events.message().await?;
    }
    let victims = descendants(daemon.pid()?, victim);
    ensure!(!victims.is_empty(), "no such process");
    victims
        .into_iter()
        .try_for_each(|pid| kill_process(pid, Signal::KILL))?;
    while let Some(message) = events.message().await? {
        if matches!(message.kind, Some(SubscribeItem::Event(event)) if matches!(event.kind, Some(Kind::Loss(_)))) {
            break;
        }
    }

    let goes_on = victim != VICTIMS[2].0;
    if goes_on {
        let navigate = || session.navigate(site.url("b"));
        // The first may be given to a spare renderer that the browser does not yet know to be dead.
        navigate().or_else(|_| navigate()).await?;
        session.wait_for_idle().await?;
        daemon
            .evaluate(&format!("burst({}, 1, {})", AFTERWARDS.number, AFTERWARDS.size))
            .await?;
    }
    daemon.stop_session().await?;
    let audit = Audit::of(&session).await?;
    ensure!(
        audit.whole.contains(&AFTERWARDS) == goes_on,
        "capture did not go on whole"
    );
    let missing = site.served().iter().filter(|served| !audit.has(served.item)).count();
    Ok((audit, missing))
}

/// The topmost processes below `parent` with `words` in their command line.
fn descendants(parent: Pid, words: &str) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{parent}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: Vec<String> = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    let children = lists
        .iter()
        .flat_map(|list| list.split_whitespace())
        .filter_map(|pid| Pid::from_raw(pid.parse().ok()?));
    children
        .flat_map(|child| match fs::read_to_string(format!("/proc/{child}/cmdline")) {
            Ok(command_line) if command_line.contains(words) => vec![child],
            _ => descendants(child, words),
        })
        .collect()
}
