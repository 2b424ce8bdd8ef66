//! One response of 1 GiB, recorded and read back.

use anyhow::ensure;
use wiremirror::api::v1::launch::NetLog;

use crate::audit::Audit;
use crate::support::{Daemon, Site, timed, wiremirror};

const MOST_MIB: u64 = 128;

pub async fn run() -> anyhow::Result<String> {
    let mut results = Vec::new();
    for netlog in [NetLog::Headers, NetLog::Bytes] {
        let (folder, site) = (tempfile::tempdir()?, Site::start().await?);
        let daemon = Daemon::start(wiremirror(folder.path())).await?;
        let session = daemon.open(&site, netlog).await?;
        let record = async {
            daemon.evaluate("burst(1, 1, 2 ** 30)").await?;
            daemon.stop_session().await
        };
        let (time, stopped) = timed(record).await;
        stopped?;
        let (whole, peak) = (Audit::of(&session).await?.whole.len(), daemon.peak_mib()?);
        ensure!(
            whole == 1 && peak < MOST_MIB,
            "{netlog:?}: {whole} whole, with a daemon of {peak} MiB"
        );
        results.push(format!("NetLog {netlog:?}: exact in {time:.1?}, daemon {peak} MiB"));
    }
    Ok(results.join("; "))
}
