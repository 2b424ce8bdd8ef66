//! `wiremirror tail`, and the printing of a subscription that `record` shares.

use std::io;
use std::time::Duration;

use anyhow::{Context, bail};
use client::Client;
use futures::StreamExt;
use proto::model::Event;
use proto::model::event::Kind;
use proto::v1::subscribe_response::Kind as SubscribeItem;
use proto::v1::{self};
use tokio::io::AsyncWriteExt;
use tonic::Streaming;

use super::{SessionArg, render};

/// Lines are printed in bursts this far apart, which costs far less than a wake-up for each.
const PRINT_EVERY: Duration = Duration::from_millis(25);
const BURST: usize = 512;
const DAEMON_GONE: &str = "the recording was interrupted, or the connection to its daemon was lost";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only exchanges that match, such as 'status-code:4xx -domain:*.cdn.test'
    #[arg(allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    filter: String,
    #[command(flatten)]
    which: SessionArg,
    /// Start after this sequence number: 0 for the beginning [default: now]
    #[arg(long, value_name = "SEQUENCE")]
    after: Option<u64>,
    /// Also show requests as they start
    #[arg(long)]
    pending: bool,
    /// Also show WebSocket messages and server-sent events
    #[arg(long)]
    messages: bool,
    /// Print each event, with its sequence number, as a line of JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn tail(args: Args, client: &Client) -> anyhow::Result<()> {
    let request = v1::SubscribeRequest {
        session_id: args.which.session,
        after_sequence: args.after,
        filter: args.filter,
        include_pending: args.pending,
        include_messages: args.messages,
        ..Default::default()
    };
    let line = |event: &Event| match &event.kind {
        _ if args.json => Some(render::json(event)),
        Some(Kind::Message(message)) => Some(format!("{:>5} {}", message.exchange_id, render::message(message))),
        Some(Kind::Loss(loss)) => Some(format!("loss: {}", render::escape_for_terminal(&loss.reason))),
        Some(Kind::Notice(notice)) => Some(render::notice(notice)),
        _ => event.exchange().map(render::line),
    };
    let (session, printed) = print(client.capture().subscribe(request).await?.into_inner(), line, |_| false).await?;
    printed?;
    let Some(session) = session else { return Ok(()) };
    if session.state() == v1::session::State::Failed {
        bail!("session {} has failed: {}", session.id, session.end_reason);
    }
    note!(
        "Session {} has ended: {}",
        session.id,
        render::escape_for_terminal(&session.end_reason)
    );
    Ok(())
}

/// Prints a line for each event until the session ends, and returns the ended session. If standard output
/// fails, `go_on` decides whether to wait for the end all the same.
pub(super) async fn print(
    stream: Streaming<v1::SubscribeResponse>,
    line: impl Fn(&Event) -> Option<String>,
    go_on: impl Fn(&io::Error) -> bool,
) -> anyhow::Result<(Option<v1::Session>, io::Result<()>)> {
    let mut bursts = stream.ready_chunks(BURST);
    let mut out = tokio::io::stdout();
    let mut printed = Ok(());
    let mut ended = None;
    while ended.is_none() {
        let burst = bursts.next().await.context(DAEMON_GONE)?;
        let is_full = burst.len() == BURST;
        let mut text = String::new();
        let mut failure = None;
        for message in burst {
            match message.map(|message| message.kind) {
                Ok(Some(SubscribeItem::Event(event))) => text.extend(line(&event).map(|line| line + "\n")),
                Ok(Some(SubscribeItem::Ended(session))) => ended = Some(session),
                Ok(_) => {}
                Err(status) => failure = Some(status),
            }
        }
        if printed.is_ok() && !text.is_empty() {
            printed = async { out.write_all(text.as_bytes()).await.and(out.flush().await) }.await;
            if printed.as_ref().is_err_and(|error| !go_on(error)) {
                break;
            }
        }
        match failure {
            // Only an error of the connection has a source; the daemon's own come as plain statuses.
            Some(status) if std::error::Error::source(&status).is_some() => return Err(status).context(DAEMON_GONE),
            Some(status) => return Err(status.into()),
            None => {}
        }
        if !is_full && ended.is_none() {
            tokio::time::sleep(PRINT_EVERY).await;
        }
    }
    Ok((ended, printed))
}
