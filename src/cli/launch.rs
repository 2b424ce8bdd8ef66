//! The options with which a command starts a session of its own.

use std::path::{Path, PathBuf};

use anyhow::Context;
use client::Client;
use proto::v1::create_session_request::Browser;
use proto::v1::{self};
use tonic::Streaming;

use super::{emulation, state};
use super::{logins, proxy};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Browser")]
pub(super) struct Args {
    /// The browser to launch [default: $CHROME, else one found on this machine]
    #[arg(long, value_name = "PATH")]
    browser: Option<PathBuf>,
    /// Show the browser's window
    #[arg(long)]
    headed: bool,
    /// Use and keep this profile [default: a fresh one, deleted afterwards]
    #[arg(long, value_name = "DIR")]
    profile: Option<PathBuf>,
    /// How much of the browser's NetLog to read beside CDP
    #[arg(long, value_enum, default_value = "headers")]
    netlog: NetLog,
    /// Go through this http://, https:// or socks5:// proxy [default: $WIREMIRROR_PROXY]
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
    /// Reach hosts that match this directly
    #[arg(long, value_name = "PATTERN")]
    proxy_bypass: Vec<String>,
    /// Let `wiremirror proxy` set a proxy later
    #[arg(long)]
    relay: bool,
    /// Pass this flag to the browser, as in --browser-arg=--disable-gpu
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    browser_arg: Vec<String>,
    /// Trust every server's certificate
    #[arg(long, alias = "ignore-https-errors")]
    ignore_certificate_errors: bool,
    /// Start with the cookies and storage in this file: from `page save-state`, Playwright or a cookie extension
    #[arg(long, alias = "storage-state", value_name = "FILE")]
    state: Option<PathBuf>,
    /// Use a running browser, by its debugging port or its http:// or ws:// address
    #[arg(long, value_name = "ENDPOINT", conflicts_with_all = ["browser", "headed", "profile", "proxy", "proxy_bypass", "relay", "browser_arg", "ignore_certificate_errors"])]
    pub attach: Option<String>,
    #[command(flatten)]
    logins: logins::Args,
    #[command(flatten)]
    emulation: emulation::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum NetLog {
    /// Record through CDP alone
    Off,
    /// Every hop, with its headers as they crossed the wire
    Headers,
    /// Also the bodies that CDP never sees, at several times the cost
    Bytes,
}

/// Creates a session, and returns its id and a subscription to it. Dropping the subscription stops the session.
pub(super) async fn start(
    client: &Client,
    request: v1::CreateSessionRequest,
) -> anyhow::Result<(String, Streaming<v1::SubscribeResponse>)> {
    let session_id = client.sessions().create_session(request).await?.into_inner().id;
    let tied = v1::SubscribeRequest {
        session_id: session_id.clone(),
        after_sequence: Some(0),
        stop_session_on_leave: true,
        ..Default::default()
    };
    Ok((session_id, client.capture().subscribe(tied).await?.into_inner()))
}

impl Args {
    pub(super) fn request(self, url: Option<&str>) -> anyhow::Result<v1::CreateSessionRequest> {
        // Paths and `$CHROME` are resolved here, since a daemon has a working directory and an environment of its own.
        let absolute = |path: &Path| {
            std::path::absolute(path)?
                .into_os_string()
                .into_string()
                .ok()
                .context("a path is not UTF-8")
        };
        let executable = self.browser.or_else(|| {
            std::env::var_os("CHROME")
                .filter(|path| !path.is_empty())
                .map(PathBuf::from)
        });
        let executable = match executable {
            Some(path) if path.components().count() > 1 => absolute(&path)?,
            name => name.unwrap_or_default().to_string_lossy().into_owned(),
        };
        let netlog = match self.netlog {
            NetLog::Off => v1::launch::NetLog::Off,
            NetLog::Headers => v1::launch::NetLog::Headers,
            NetLog::Bytes => v1::launch::NetLog::Bytes,
        };
        let profile = self.profile.as_deref().map(absolute).transpose()?.unwrap_or_default();
        let proxy = self.proxy.or_else(proxy::url_from_environment);
        anyhow::ensure!(
            proxy.is_some() || self.proxy_bypass.is_empty(),
            "--proxy-bypass needs --proxy"
        );
        anyhow::ensure!(
            proxy.is_none() || self.attach.is_none(),
            "an attached browser cannot use $WIREMIRROR_PROXY: unset it"
        );
        let proxy = proxy.map(|url| proxy::message(url, self.proxy_bypass)).transpose()?;
        let launch = v1::Launch {
            executable,
            headed: self.headed,
            profile,
            netlog: netlog.into(),
            cdp_endpoint: false,
            relay: self.relay,
            proxy,
            args: self.browser_arg,
            ignore_certificate_errors: self.ignore_certificate_errors,
        };
        let browser = self.attach.map_or(Browser::Launch(launch), |endpoint| {
            Browser::Attach(v1::Attach { endpoint })
        });
        // The user has typed the URL, so it may name a local file.
        let conduct = Some(v1::Conduct {
            allow_schemes: vec!["file".into(), "data".into()],
            ..Default::default()
        });
        Ok(v1::CreateSessionRequest {
            conduct,
            http_logins: self.logins.logins()?,
            browser: Some(browser),
            emulation: Some(self.emulation.message()),
            state: self.state.as_deref().map(state::read).transpose()?,
            label: url.unwrap_or_default().to_owned(),
            ..Default::default()
        })
    }
}
