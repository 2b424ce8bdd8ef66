//! `wiremirror open`.

use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::Context;
use client::Client;
use platform::signals::Interrupts;
use proto::v1;
use server::daemon::{self, Daemon};

use super::connect::{self, Connection};
use super::launch;
use super::output::Output;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Show the session with this id or label [default: the list of sessions]
    #[arg(long, short, value_name = "ID")]
    session: Option<String>,
    /// Record the built-in sample site, and show that
    #[arg(long, conflicts_with = "session")]
    sample: bool,
    /// Only print the address
    #[arg(long)]
    print: bool,
}

pub(super) async fn run(args: Args, daemon: Option<String>, data_dir: &Path) -> anyhow::Result<()> {
    let mut interrupts = Interrupts::catch()?;
    let mut own_daemon = None;
    let Connection {
        client,
        url: address,
        token,
    } = match connect::to_daemon(daemon.as_deref(), data_dir).await? {
        Some(connection) => connection,
        None => {
            let options = daemon::Options {
                data_dir: data_dir.to_owned(),
                listen: (Ipv4Addr::LOCALHOST, 0).into(),
                tls: None,
                allowed_origins: Vec::new(),
                retention: None,
            };
            own_daemon = Some(Daemon::start(options).await?);
            connect::to_daemon(None, data_dir)
                .await?
                .context("the daemon has stopped")?
        }
    };
    let sample = match args.sample {
        true => Some(start_sample(&client).await?),
        false => None,
    };
    let session = match args.session {
        Some(session_id) => Some(
            client
                .sessions()
                .get_session(v1::GetSessionRequest { session_id })
                .await?
                .into_inner()
                .id,
        ),
        None => sample.as_ref().map(|(id, _)| id.clone()),
    };
    let mut fragment = url::form_urlencoded::Serializer::new(String::new());
    if let Some(session) = &session {
        fragment.append_pair("view", "network").append_pair("session", session);
    }
    // A fragment is sent to no server, and the page takes the token out of it at once.
    let url = format!("{address}/#{}", fragment.append_pair("token", &token).finish());
    writeln!(io::stdout(), "{url}")?;
    if !args.print {
        show(&url, data_dir)
            .unwrap_or_else(|_| note!("No desktop browser could be started: open that address yourself."));
    }
    if own_daemon.is_some() || sample.is_some() {
        note!("Press Ctrl-C to stop.");
    }
    match own_daemon {
        Some(daemon) => daemon.run(interrupts.next()).await?,
        None if sample.is_some() => interrupts.next().await,
        None => {}
    }
    Ok(())
}

/// Returns the session's id, and what keeps it and its site running.
async fn start_sample(client: &Client) -> anyhow::Result<(String, impl Sized + use<>)> {
    let site = crate::sample::Site::start().await?;
    let viewport = Some(v1::emulation::Viewport {
        width: 960,
        height: 720,
        ..Default::default()
    });
    let emulation = Some(v1::Emulation {
        viewport,
        ..Default::default()
    });
    let (id, tie) = launch::start(
        client,
        v1::CreateSessionRequest {
            url: site.url(),
            label: "The sample site".into(),
            emulation,
            ..Default::default()
        },
    )
    .await?;
    Ok((id, (site, tie)))
}

/// The token goes through a private file, since any user can read a command line.
fn show(url: &str, data_dir: &Path) -> anyhow::Result<()> {
    anyhow::ensure!(platform::desktop::is_present(), "there is no desktop");
    let path = data_dir.join("open.html");
    let attribute = url.replace('&', "&amp;").replace('"', "&quot;");
    Output::save(
        &path,
        format!("<!doctype html><meta http-equiv=refresh content=\"0;url={attribute}\">").as_bytes(),
    )?;
    Ok(platform::desktop::open(&path)?)
}
