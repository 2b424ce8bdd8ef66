//! 100 subscribers on connections of their own, one of which reads nothing until the end.

use tonic::Streaming;
use wiremirror::api::v1::subscribe_response::Kind;
use wiremirror::api::v1::{SubscribeRequest, SubscribeResponse};

use crate::REQUESTS;
use crate::support::{Daemon, Site, connect, wiremirror};

async fn sequences(mut stream: Streaming<SubscribeResponse>) -> anyhow::Result<Vec<u64>> {
    let mut sequences = Vec::new();
    while let Some(message) = stream.message().await? {
        if let Some(Kind::Event(event)) = message.kind {
            sequences.push(event.sequence);
        }
    }
    Ok(sequences)
}

pub async fn run() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let daemon = Daemon::start(wiremirror(folder.path())).await?;
    daemon.open(&Site::start().await?, Default::default()).await?;
    let subscribe = async || {
        let request = SubscribeRequest {
            filter: "/item".into(),
            ..Default::default()
        };
        anyhow::Ok(
            connect(&daemon.address)
                .await?
                .capture()
                .subscribe(request)
                .await?
                .into_inner(),
        )
    };
    let stalled = subscribe().await?;
    let mut readers = Vec::new();
    for _ in 0..99 {
        readers.push(tokio::spawn(sequences(subscribe().await?)));
    }
    let page = daemon.burst(REQUESTS).await?;
    daemon.stop_session().await?;

    let read = futures::future::try_join_all(readers)
        .await?
        .into_iter()
        .collect::<anyhow::Result<Vec<_>>>()?;
    let late = sequences(stalled).await?;
    anyhow::ensure!(
        late.len() as u64 == REQUESTS && late.is_sorted_by(|a, b| a < b),
        "the stalled one got {}",
        late.len()
    );
    anyhow::ensure!(read.iter().all(|sequences| *sequences == late), "subscribers differ");
    println!(
        "subscribers: 100 got all {REQUESTS} exchanges; page {page:.1?}; daemon {} MiB",
        daemon.peak_mib()?
    );
    Ok(())
}
