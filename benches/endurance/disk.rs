//! A disk that fills up, and files that are cut off.

use std::fs::{self, File};
use std::io;

use anyhow::{Context, ensure};
use wiremirror::api::v1::launch::NetLog;

use crate::audit::Audit;
use crate::support::{Daemon, Site, wiremirror, wrapped};

const MOUNT: &str = r#"mount -t tmpfs -o size=128m tmpfs "$WIREMIRROR_DATA_DIR" && exec "$@""#;

/// The daemon has a disk of 128 MiB, in a namespace of its own.
pub async fn full() -> anyhow::Result<String> {
    let (folder, site) = (tempfile::tempdir()?, Site::start().await?);
    let command = wrapped(
        &["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT, "sh"],
        folder.path(),
    );
    let daemon = Daemon::start(command).await?;

    let session = daemon.open(&site, NetLog::Headers).await?;
    daemon
        .evaluate("Promise.all([burst(0, 500, 200000, 4), burst(500, 30, 4000000, 1)]).then(() => 0)")
        .await?;
    daemon.stop_session().await?;
    let by_bodies = Audit::of(&session).await?;
    let (whole, declared) = (by_bodies.whole.len(), by_bodies.declared.len());
    ensure!(
        whole + declared == 530 && whole > 0 && declared > 0,
        "{whole} whole and {declared} declared"
    );
    session.delete().await?;

    let session = daemon.open(&site, NetLog::Headers).await?;
    daemon.evaluate("burst(1000, 200, 2000).then(() => 0)").await?;
    session.wait_for_idle().await?;
    let filler = format!("/proc/{}/root{}/filler", daemon.pid()?, folder.path().display());
    let filled = io::copy(&mut io::repeat(1), &mut File::create(&filler)?);
    ensure!(
        filled.is_err_and(|error| error.kind() == io::ErrorKind::StorageFull),
        "the disk did not fill up"
    );
    // The session ends under this call.
    drop(daemon.evaluate("burst(2000, 1e6, 2000)").await);
    let ended = daemon.stop_session().await?;
    ensure!(
        ended.end_reason.contains("No space"),
        "it ended with {:?}",
        ended.end_reason
    );
    let while_full = Audit::of(&session).await.map(|audit| audit.whole.len());
    fs::remove_file(filler)?;
    let by_another = Audit::of(&session).await?;
    ensure!(
        while_full.context("reading on a full disk")? >= 200,
        "it lost bodies from before"
    );
    by_another.ensure_loss("No space")?;
    daemon
        .open(&site, NetLog::Headers)
        .await
        .context("recording once there is room again")?;
    Ok(format!(
        "filled by bodies, {whole} are whole and {declared} declared; filled by another, the session fails with {} whole",
        by_another.whole.len()
    ))
}

/// Each file of a session in turn loses its end.
pub async fn cut() -> anyhow::Result<String> {
    let (folder, site) = (tempfile::tempdir()?, Site::start().await?);
    let daemon = Daemon::start(wiremirror(folder.path())).await?;
    let id = daemon.open(&site, NetLog::Headers).await?.id;
    daemon
        .evaluate("Promise.all([burst(0, 300, 2000), burst(300, 3, 3000000)]).then(() => 0)")
        .await?;
    daemon.stop_session().await?;
    daemon.kill().await?;

    let session = format!("sessions/{id}");
    let segments = fs::read_dir(folder.path().join(&session).join("bodies"))?;
    let mut files: Vec<_> = segments
        .map(|file| Ok(format!("bodies/{}", file?.file_name().display())))
        .collect::<io::Result<_>>()?;
    files.extend(["events.log".into(), "index/db".into()]);
    let mut cuts = 0;
    for (file, kept_percent) in files.iter().flat_map(|file| [0, 37, 99].map(|percent| (file, percent))) {
        let copy = tempfile::tempdir()?;
        let copied = tokio::process::Command::new("cp")
            .arg("-RT")
            .args([folder.path(), copy.path()])
            .status()
            .await?;
        ensure!(copied.success(), "cannot copy the store");
        let cut = File::options()
            .write(true)
            .open(copy.path().join(&session).join(file))?;
        cut.set_len(cut.metadata()?.len() * kept_percent / 100)?;

        let daemon = Daemon::start(wiremirror(copy.path())).await?;
        let what = format!("{file} cut to {kept_percent}%");
        let audit = Audit::of(&daemon.session(&id)).await.context(what.clone())?;
        match file.as_str() {
            "index/db" => ensure!(audit.whole.len() == 303, "{what}: the index was not rebuilt"),
            "events.log" => audit.ensure_loss("cut off").context(what)?,
            _ => {
                ensure!(
                    audit.whole.len() + audit.declared.len() == 303,
                    "{what}: exchanges are missing"
                );
                audit.ensure_loss("cut off").context(what)?;
            }
        }
        cuts += 1;
    }
    Ok(format!(
        "{cuts} cuts of segments, log and index; no wrong byte, and each loss logged"
    ))
}
