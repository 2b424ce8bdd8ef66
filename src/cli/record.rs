//! `wiremirror record`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use client::Client;
use platform::signals::Interrupts;
use proto::model::Event;
use proto::model::event::Kind;
use proto::v1::{self, WaitUntil};
use proto::{Reason, reason_of};
use tokio_util::sync::CancellationToken;

use super::output::Output;
use super::{follow, launch, render, rules, transfer};

/// Unless it is to stop at `load`, a recording waits for its page until `--until` or the user ends it.
const NO_LIMIT: prost_types::Duration = prost_types::Duration {
    seconds: i32::MAX as i64,
    nanos: 0,
};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The page to open
    #[arg(required_unless_present_any = ["attach", "sample"])]
    url: Option<String>,
    /// Open the built-in sample site instead of a URL
    #[arg(long, conflicts_with = "url")]
    sample: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Options {
    /// Write a HAR file at the end
    #[arg(long, value_name = "FILE")]
    har: Option<PathBuf>,
    /// Remove cookies and credentials from the HAR file
    #[arg(long, requires = "har")]
    redact: bool,
    /// Stop at `load`, at network `idle`, or after a time such as 10s [default: at Ctrl-C]
    #[arg(long, value_name = "WHEN", value_parser = parse_until)]
    until: Option<Until>,
    /// How long to wait for `--until load`, which then fails, or `--until idle`, which warns [default: 30s]
    #[arg(long, visible_alias = "timeout", value_name = "TIME", value_parser = humantime::parse_duration)]
    idle_timeout: Option<Duration>,
    /// Print exchanges as JSON lines
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    launch: launch::Args,
    #[command(flatten)]
    rules: rules::Options,
}

#[derive(Clone, Copy)]
enum Until {
    Page(WaitUntil),
    Elapsed(Duration),
}

fn parse_until(text: &str) -> Result<Until, String> {
    match text.to_ascii_lowercase().as_str() {
        "load" => Ok(Until::Page(WaitUntil::Load)),
        "idle" => Ok(Until::Page(WaitUntil::Idle)),
        time => humantime::parse_duration(time)
            .map(Until::Elapsed)
            .map_err(|_| "expected load, idle or a time such as 10s".into()),
    }
}

pub(super) async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let sample = if args.sample {
        Some(crate::sample::Site::start().await?)
    } else {
        None
    };
    record(
        sample.as_ref().map(|site| site.url()).or(args.url),
        args.options,
        None,
        client,
    )
    .await?
    .outcome
}

/// A session that has been recorded to its end.
pub(super) struct Recorded {
    pub session_id: String,
    /// Whether its page could be opened, and waited for.
    pub outcome: anyhow::Result<()>,
}

/// `last_rule` comes after those that the options give.
pub(super) async fn record(
    url: Option<String>,
    args: Options,
    last_rule: Option<v1::Rule>,
    client: &Client,
) -> anyhow::Result<Recorded> {
    let mut interrupts = Interrupts::catch()?;
    let mut rules = args.rules.load()?;
    rules.rules.extend(last_rule);
    url.as_deref().map(util::address::parse_page_url).transpose()?;
    let idle_timeout = args
        .idle_timeout
        .map(TryInto::try_into)
        .transpose()
        .context("--idle-timeout is too long")?;
    let har = args.har.as_deref().map(Output::check).transpose()?;
    let (session_id, events) = launch::start(client, args.launch.request(url.as_deref())?).await?;
    if rules != v1::Rules::default() {
        match client
            .rules()
            .set_rules(v1::SetRulesRequest {
                session_id: session_id.clone(),
                rules: Some(rules),
            })
            .await
        {
            Ok(listing) => rules::warn_of_hidden(listing.get_ref()),
            Err(refusal) => {
                client
                    .sessions()
                    .delete_session(v1::DeleteSessionRequest { session_id })
                    .await?;
                return Err(refusal.into());
            }
        }
    }
    note!("Recording session {session_id}");

    let is_silent = matches!(har, Some(Output::Stdout));
    let line = |event: &Event| match &event.kind {
        Some(Kind::Completed(exchange)) if !is_silent => Some(if args.json {
            render::json(exchange)
        } else {
            render::line(exchange)
        }),
        // The recorder logs each loss, but the user does not see a daemon's log.
        Some(Kind::Loss(loss)) if client.is_remote() => {
            tracing::warn!(reason = loss.reason, "loss");
            None
        }
        _ => None,
    };
    let unwanted = CancellationToken::new();
    let printing = async {
        let _stop_when_done = unwanted.clone().drop_guard();
        // With nobody left to read the lines, only a HAR is a reason to go on.
        let go_on = |_: &std::io::Error| {
            if har.is_none() {
                unwanted.cancel();
            }
            true
        };
        follow::print(events, line, go_on).await
    };
    let stop = async |now: bool| {
        client
            .sessions()
            .stop_session(v1::StopSessionRequest {
                session_id: session_id.clone(),
                now,
            })
            .await
    };
    let driving = async {
        let outcome = tokio::select! {
            outcome = visit(client, &session_id, url, args.until, idle_timeout) => outcome,
            () = unwanted.cancelled() => Ok(()),
            () = interrupts.next() => Ok(()),
        };
        tokio::select! {
            _ = stop(false) => {}
            () = interrupts.next() => drop(stop(true).await),
        }
        outcome
    };
    let (printed, outcome) = tokio::join!(printing, driving);
    let session = printed?.0.context("the session's end was not reported")?;

    if let Some(har) = &har {
        let request = v1::ExportRequest {
            session_id: session_id.clone(),
            redact: args.redact,
            ..Default::default()
        };
        let export = interrupts.abort(transfer::export(client, request, har));
        export
            .await
            .with_context(|| format!("session {session_id} is stored, but has not been exported"))?;
    }
    if session.state() == v1::session::State::Failed {
        bail!("{}; session {session_id} holds what was recorded", session.end_reason);
    }
    if outcome.is_ok() {
        note!(
            "Session {session_id}: {}",
            render::summary(&session.totals.unwrap_or_default())
        );
    }
    Ok(Recorded { session_id, outcome })
}

async fn visit(
    client: &Client,
    session_id: &str,
    url: Option<String>,
    until: Option<Until>,
    idle_timeout: Option<prost_types::Duration>,
) -> anyhow::Result<()> {
    let session_id = session_id.to_owned();
    if let (None, Some(Until::Page(_))) = (&url, until) {
        let request = v1::WaitForIdleRequest {
            session_id,
            timeout: idle_timeout,
            ..Default::default()
        };
        return warn_if_not_idle(client.pages().wait_for_idle(request).await.map(drop));
    }
    let open = async |wait_until: WaitUntil| {
        let Some(url) = url else { return Ok(()) };
        let request = v1::OpenPageRequest {
            session_id,
            url,
            wait_until: wait_until.into(),
            idle_timeout,
            timeout: if wait_until == WaitUntil::Load {
                idle_timeout
            } else {
                Some(NO_LIMIT)
            },
        };
        client.pages().open_page(request).await.map(drop)
    };
    let time = match until {
        Some(Until::Page(state)) => return warn_if_not_idle(open(state).await),
        Some(Until::Elapsed(time)) => time,
        None => Duration::MAX,
    };
    let open_and_stay = async {
        open(WaitUntil::Commit).await?;
        std::future::pending().await
    };
    tokio::time::timeout(time, open_and_stay).await.unwrap_or(Ok(()))
}

/// A page that never comes to rest has still been recorded, so the limit is no failure.
fn warn_if_not_idle(waited: Result<(), tonic::Status>) -> anyhow::Result<()> {
    match waited {
        Err(status) if reason_of(&status) == Reason::NotIdle.name() => {
            note!(
                "Stopping at the limit, since {}. --idle-timeout raises it.",
                render::escape_for_terminal(status.message())
            );
            Ok(())
        }
        waited => Ok(waited?),
    }
}
