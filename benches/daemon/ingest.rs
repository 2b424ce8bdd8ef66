//! Both taps of a real run are recorded, then played back as fast as the daemon takes them.

use std::os::unix::fs::PermissionsExt;

use wiremirror::api::v1::subscribe_response::Kind;
use wiremirror::api::v1::{self};

use crate::support::{CHROMIUM, Daemon, Site, median, timed, wiremirror};
use crate::{REQUESTS, stand_in};

const TEE: &str = r#"#!/bin/sh
cd "$(dirname "$0")" && mkfifo cdp.fifo netlog.fifo
for argument; do case $argument in --log-net-log=*) netlog=${argument#*=} ;; esac; done
tee cdp <cdp.fifo >&4 &
tee netlog <netlog.fifo >"$netlog" &
exec "$REAL_CHROME" "$@" --log-net-log="$PWD/netlog.fifo" 4>cdp.fifo
"#;

pub async fn run() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let tee = folder.path().join("tee");
    std::fs::write(&tee, TEE)?;
    std::fs::set_permissions(&tee, std::fs::Permissions::from_mode(0o700))?;
    // The browser's pace is taken without the copying.
    let mut making = None;
    for browser in [tee.as_path(), CHROMIUM.as_ref()] {
        let mut command = wiremirror(folder.path());
        command.env("CHROME", browser).env("REAL_CHROME", CHROMIUM);
        let daemon = Daemon::start(command).await?;
        daemon.open(&Site::start().await?, Default::default()).await?;
        making = Some(daemon.burst(REQUESTS).await?);
        daemon.stop_session().await?;
        daemon.kill().await?;
    }

    let mut command = wiremirror(folder.path());
    command
        .env("CHROME", std::env::current_exe()?)
        .env(stand_in::RECORDING, folder.path());
    let daemon = Daemon::start(command).await?;
    let mut times = Vec::new();
    for _ in 0..5 {
        daemon
            .client
            .sessions()
            .create_session(v1::CreateSessionRequest::default())
            .await?;
        let last = v1::SubscribeRequest {
            filter: format!("n={}&", REQUESTS - 1),
            ..Default::default()
        };
        let mut stream = daemon.client.capture().subscribe(last).await?.into_inner();
        let (time, replayed) = timed(async {
            daemon.burst(REQUESTS).await?;
            while !matches!(
                stream.message().await?.and_then(|message| message.kind),
                Some(Kind::Event(_)) | None
            ) {}
            anyhow::Ok(())
        })
        .await;
        times.push(replayed.map(|()| time)?);
        daemon.stop_session().await?;
        let whole = v1::ListExchangesRequest {
            filter: "/item -is:incomplete".into(),
            page_size: 10_000,
            brief: true,
            ..Default::default()
        };
        let count = daemon
            .client
            .exchanges()
            .list_exchanges(whole)
            .await?
            .get_ref()
            .exchanges
            .len();
        anyhow::ensure!(count as u64 == REQUESTS, "only {count} exchanges are whole");
    }
    let (making, ingesting) = (making.unwrap_or_default(), median(times));
    println!(
        "ingest: {REQUESTS} exchanges made in {making:.0?}, ingested in {ingesting:.0?}: {:.1} times",
        making.div_duration_f64(ingesting)
    );
    Ok(())
}
