//! Chooses the daemon that a command uses, and the token that goes to it.

use std::path::Path;

use anyhow::{Context, anyhow};
use client::{Client, DaemonUrl};
use server::daemon::discovery;
use util::address;

pub(super) struct Connection {
    pub client: Client,
    pub url: DaemonUrl,
    pub token: String,
}

/// Connects to the daemon that `--daemon` names, or else to the data directory's if it is running.
pub(super) async fn to_daemon(named: Option<&str>, data_dir: &Path) -> anyhow::Result<Option<Connection>> {
    let named = named.filter(|named| !address::trim(named).is_empty());
    let named = named
        .map(str::parse::<DaemonUrl>)
        .transpose()
        .context("cannot use the daemon's address")?;
    let own_urls = running_at(data_dir);
    let own = match &named {
        Some(named) => own_urls.iter().find_map(|own| named.as_name_of(own)),
        None => own_urls.first().cloned(),
    };
    let (url, token, connected) = match (own, named) {
        (Some(url), _) => {
            let token = discovery::token(data_dir).context("the daemon needs a token: set $WIREMIRROR_TOKEN")?;
            // A client connects again after its daemon has gone, when anyone may have taken the port.
            let data_dir = data_dir.to_owned();
            let is_still_ours = move || running_at(&data_dir) == own_urls;
            let connected = Client::connect_while(&url, &token, is_still_ours).await;
            (url, token, connected)
        }
        (None, Some(url)) => {
            let token = discovery::token_from_environment().with_context(|| {
                format!("{url} is not this data directory's running daemon: set $WIREMIRROR_TOKEN to its token")
            })?;
            let connected = Client::connect_while(&url, &token, || true).await;
            (url, token, connected)
        }
        (None, None) => return Ok(None),
    };
    let client = connected
        .map_err(|error| anyhow!(error))
        .with_context(|| format!("cannot reach the daemon at {url}"))?;
    Ok(Some(Connection { client, url, token }))
}

/// Where this data directory's daemon listens. Empty if none is running.
fn running_at(data_dir: &Path) -> Vec<DaemonUrl> {
    discovery::addresses(data_dir)
        .iter()
        .filter_map(|address| address.parse().ok())
        .collect()
}
