//! `wiremirror proxy`: shows, sets or clears a running session's proxy.

use std::io::{self, Write};

use anyhow::Context;
use client::Client;
use proto::v1;
use util::address;

use super::{SessionArg, render};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// An http://, https:// or socks5:// proxy, or - for $WIREMIRROR_PROXY [default: show the one in use]
    url: Option<String>,
    /// Reach hosts that match this directly
    #[arg(long, value_name = "PATTERN", requires = "url")]
    bypass: Vec<String>,
    /// Go direct
    #[arg(long, conflicts_with_all = ["url", "bypass"])]
    clear: bool,
    #[command(flatten)]
    which: SessionArg,
}

/// Keeps a login off the command line, which other users can read.
pub(super) fn url_from_environment() -> Option<String> {
    std::env::var("WIREMIRROR_PROXY")
        .ok()
        .filter(|url| !address::trim(url).is_empty())
}

pub(super) fn message(url: String, bypass: Vec<String>) -> anyhow::Result<v1::Proxy> {
    let url = if address::trim(&url) == "-" {
        url_from_environment().context("$WIREMIRROR_PROXY is not set")?
    } else {
        url
    };
    Ok(v1::Proxy {
        url,
        bypass,
        ..Default::default()
    })
}

pub(super) async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let mut service = client.proxy();
    let session_id = args.which.session;
    let proxy = args.url.map(|url| message(url, args.bypass)).transpose()?;
    let state = if proxy.is_some() || args.clear {
        service
            .set_proxy(v1::SetProxyRequest { session_id, proxy })
            .await?
            .into_inner()
    } else {
        service
            .get_proxy(v1::GetProxyRequest { session_id })
            .await?
            .into_inner()
    };
    let mut out = io::stdout();
    let proxy = state.proxy.unwrap_or_default();
    let route = if proxy.url.is_empty() { "direct" } else { &proxy.url };
    writeln!(out, "{route}{}", if state.has_login { " with a login" } else { "" })?;
    for pattern in proxy.bypass {
        writeln!(out, "bypass {}", render::escape_for_terminal(&pattern))?;
    }
    if state.draining_tunnels > 0 {
        writeln!(
            out,
            "connections still open on an earlier route: {}",
            state.draining_tunnels
        )?;
    }
    Ok(())
}
