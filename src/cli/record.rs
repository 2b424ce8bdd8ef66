//! `wiremirror record`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::bail;
use tokio::signal::unix::{SignalKind, signal};

use super::output::Output;
use super::{render, stored};
use crate::browser;
use crate::model::event::Kind;
use crate::session::{self, BrowserSource, Config, Navigation, Session};

const IDLE_AFTER: Duration = Duration::from_millis(500);
/// Lines are printed in bursts this far apart, which costs far less than a wake-up for each.
const PRINT_EVERY: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Args {
    /// The page to open
    #[arg(required_unless_present_any = ["attach", "sample"])]
    url: Option<String>,
    /// Open the built-in sample site instead of a URL
    #[arg(long, conflicts_with = "url")]
    sample: bool,
    /// Write a HAR file at the end
    #[arg(long, value_name = "FILE")]
    har: Option<PathBuf>,
    /// Remove cookies and credentials from the HAR file
    #[arg(long, requires = "har")]
    redact: bool,
    /// Stop at `load`, at network `idle`, or after a time such as 10s [default: at Ctrl-C]
    #[arg(long, value_name = "WHEN", value_parser = parse_until)]
    until: Option<Until>,
    /// Print exchanges as JSON lines
    #[arg(long)]
    json: bool,
    /// The browser to launch [default: $CHROME, else one found on this machine]
    #[arg(long, value_name = "PATH")]
    browser: Option<PathBuf>,
    /// Show the browser's window
    #[arg(long)]
    headed: bool,
    /// Use and keep this profile [default: a fresh one, deleted afterwards]
    #[arg(long, value_name = "DIR")]
    profile: Option<PathBuf>,
    /// Whether to read the browser's NetLog beside CDP
    #[arg(long, value_enum, default_value = "headers")]
    netlog: NetLog,
    /// Record a running browser, by its debugging port or its http:// or ws:// address
    #[arg(long, value_name = "ENDPOINT", conflicts_with_all = ["browser", "headed", "profile"])]
    attach: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum NetLog {
    Off,
    Headers,
}

#[derive(Clone, Copy)]
enum Until {
    Load,
    Idle,
    Elapsed(Duration),
}

fn parse_until(text: &str) -> Result<Until, String> {
    match text.to_ascii_lowercase().as_str() {
        "load" => Ok(Until::Load),
        "idle" => Ok(Until::Idle),
        time => humantime::parse_duration(time)
            .map(Until::Elapsed)
            .map_err(|_| "expected load, idle or a time such as 10s".into()),
    }
}

pub async fn run(args: Args, data_dir: PathBuf) -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut signalled = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
    let sample = if args.sample { Some(crate::sample::Site::start().await?) } else { None };
    let url = sample.as_ref().map(|site| site.url()).or(args.url).map(|url| session::parse_url(&url)).transpose()?;
    let har = args.har.as_deref().map(Output::check).transpose()?;
    let label = url.as_ref().map(|url| url.to_string()).or(args.attach.clone()).unwrap_or_default();
    let browser = match args.attach {
        Some(endpoint) => BrowserSource::Attach { endpoint },
        None => BrowserSource::Launch(browser::Options {
            executable: args.browser,
            headed: args.headed,
            profile: args.profile,
            netlog: args.netlog == NetLog::Headers,
            flags: Vec::new(),
        }),
    };
    let session = Session::start(Config { browser, label, data_dir }).await?;
    let id = session.store().manifest().id;
    eprintln!("Recording session {id}");
    let printer = tokio::task::spawn_blocking({
        let (session, runtime) = (session.clone(), tokio::runtime::Handle::current());
        move || runtime.block_on(print(&session, args.json)).inspect_err(|_| session.stop())
    });
    let outcome = tokio::select! {
        outcome = visit(&session, url, args.until) => outcome,
        _ = session.ended() => Ok(()),
        () = signalled() => Ok(()),
    };
    session.stop();
    tokio::select! {
        _ = session.ended() => {}
        () = signalled() => session.abort(),
    }
    let end = session.ended().await;
    drop(printer.await);
    if let Some(har) = har {
        stored::export(session.store(), &har, args.redact)?;
    }
    if end.is_failure {
        bail!("{}; session {id} holds what was recorded", end.reason);
    }
    outcome?;
    eprintln!("Session {id}: {}", render::summary(&session.store().progress().totals));
    Ok(())
}

async fn visit(session: &Session, url: Option<url::Url>, until: Option<Until>) -> anyhow::Result<()> {
    let load = async {
        let Some(url) = url else { return anyhow::Ok(()) };
        let page_id = session.open_page().await?;
        if session.navigate(&page_id, &url).await? == Navigation::Committed
            && matches!(until, Some(Until::Load | Until::Idle))
        {
            let mut status = session.status();
            while !session.store().visits()?.iter().any(|visit| visit.page_id == page_id && visit.loaded_ms.is_some()) {
                status.changed().await?;
            }
        }
        Ok(())
    };
    match until {
        Some(Until::Load) => load.await,
        Some(Until::Idle) => {
            load.await?;
            let mut status = session.status();
            loop {
                let started = status.wait_for(|status| !status.busy).await?.progress.totals.exchanges;
                let stirs = status.wait_for(|status| status.busy || status.progress.totals.exchanges != started);
                if tokio::time::timeout(IDLE_AFTER, stirs).await.is_err() {
                    return Ok(());
                }
            }
        }
        _ => {
            let time = if let Some(Until::Elapsed(time)) = until { time } else { Duration::MAX };
            let failure = async { load.await.map(|()| std::future::pending())?.await };
            tokio::time::timeout(time, failure).await.unwrap_or(Ok(()))
        }
    }
}

async fn print(session: &Session, json: bool) -> anyhow::Result<()> {
    let (store, mut status) = (session.store(), session.status());
    let mut cursor = store.cursor_after(0)?;
    let mut out = io::BufWriter::new(io::stdout());
    loop {
        let has_ended = status.borrow_and_update().end.is_some();
        while let Some(entry) = store.next_event(&mut cursor)? {
            if matches!(&entry.event().kind, Some(Kind::Completed(exchange)) if !exchange.browser_internal) {
                let exchange = entry.into_exchange()?;
                writeln!(out, "{}", if json { crate::json::to_string(&exchange) } else { render::line(&exchange) })?;
            }
        }
        out.flush()?;
        std::thread::sleep(PRINT_EVERY);
        if has_ended || status.changed().await.is_err() && status.borrow().end.is_none() {
            return Ok(());
        }
    }
}
