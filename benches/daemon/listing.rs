//! Listing 10,000 stored sessions, and finding one of them by an empty name or the start of its id.

use std::fs;
use std::time::Duration;

use storage::Catalog;
use wiremirror::api::v1::{GetSessionRequest, ListSessionsRequest};

use crate::support::{Daemon, median, timed, wiremirror};

const SESSIONS: usize = 10_000;
const ROUNDS: usize = 21;

pub async fn run() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let sessions = folder.path().join("sessions");
    let writer = Catalog::new(folder.path()).create("https://example.com/")?;
    let mut manifest = writer.finish("stopped")?.manifest();
    let latest = manifest.id.clone();
    // A listing reads only manifests, so the older sessions need no more than that.
    for number in 1..SESSIONS {
        manifest.id = format!("z{number:07}");
        manifest.start_time -= Duration::from_secs(1);
        fs::create_dir(sessions.join(&manifest.id))?;
        fs::write(
            sessions.join(&manifest.id).join("session.json"),
            serde_json::to_vec(&manifest)?,
        )?;
    }

    let daemon = Daemon::start(wiremirror(folder.path())).await?;
    let mut service = daemon.client.sessions();
    let (cold, listed) = timed(service.list_sessions(ListSessionsRequest::default())).await;
    listed?;
    println!("listing: {SESSIONS} sessions, the first time {cold:.1?}");
    for (name, page_size, expected) in [("all", 0, SESSIONS), ("a page of 100", 100, 100)] {
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            let request = ListSessionsRequest {
                page_size,
                ..Default::default()
            };
            let (time, listed) = timed(service.list_sessions(request)).await;
            anyhow::ensure!(listed?.get_ref().sessions.len() == expected, "sessions are missing");
            times.push(time);
        }
        println!("listing: {name} {:.1?}", median(times));
    }
    for (name, session_id) in [("the latest", ""), ("the start of an id", &latest[..4])] {
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            let request = GetSessionRequest {
                session_id: session_id.into(),
            };
            let (time, found) = timed(service.get_session(request)).await;
            anyhow::ensure!(found?.get_ref().id == latest, "another session was found");
            times.push(time);
        }
        println!("listing: finding {name} {:.1?}", median(times));
    }
    Ok(())
}
