//! The commands that show exchanges and bodies.

use std::io::{self, IsTerminal, Write};

use anyhow::bail;
use client::Client;
use proto::model::body::State;
use proto::model::event::Kind;
use proto::v1;

use super::{SessionArg, render};

#[derive(clap::Subcommand)]
#[group(skip)]
pub(super) enum Command {
    /// List a session's exchanges
    Ls(Ls),
    /// Show one exchange: its headers, timings and messages
    Show(Show),
    /// Write the body of a response to standard output
    Body(Body),
}

#[derive(clap::Args)]
pub(super) struct Ls {
    /// Only exchanges that match, such as 'status-code:4xx -domain:*.cdn.test'
    #[arg(allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    filter: String,
    #[command(flatten)]
    which: SessionArg,
    /// Print JSON lines
    #[arg(long)]
    json: bool,
    /// Include the browser's own traffic
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub(super) struct Show {
    id: u64,
    #[command(flatten)]
    which: SessionArg,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
    /// Print a curl command that repeats the request
    #[arg(long, conflicts_with = "json")]
    curl: bool,
}

#[derive(clap::Args)]
pub(super) struct Body {
    id: u64,
    #[command(flatten)]
    which: SessionArg,
    /// The request's body instead
    #[arg(long)]
    request: bool,
    /// Only these bytes, counted from 0 as in HTTP: 0-99, 100- or -100
    #[arg(long, value_name = "A-B", allow_hyphen_values = true, value_parser = parse_range)]
    range: Option<Range>,
    /// Go on while the body grows
    #[arg(long, short)]
    follow: bool,
}

#[derive(Clone, Copy)]
enum Range {
    /// A length of 0 means the rest of the body.
    From {
        offset: u64,
        length: u64,
    },
    Last(u64),
}

fn parse_range(range: &str) -> Result<Range, String> {
    match range
        .split_once('-')
        .map(|(from, to)| (from, to, from.trim().parse::<u64>(), to.trim().parse::<u64>()))
    {
        Some((.., Ok(from), Ok(to))) if from <= to => Ok(Range::From {
            offset: from,
            length: (to - from).saturating_add(1),
        }),
        Some((_, "", Ok(offset), _)) => Ok(Range::From { offset, length: 0 }),
        Some(("", _, _, Ok(length))) => Ok(Range::Last(length)),
        _ => Err("expected a range such as 0-99, 100- or -100".into()),
    }
}

pub(super) async fn run(command: Command, client: &Client) -> anyhow::Result<()> {
    let mut out = io::BufWriter::with_capacity(64 << 10, io::stdout());
    match command {
        Command::Ls(args) => ls(args, client, &mut out).await?,
        Command::Show(args) => show(args, client, &mut out).await?,
        Command::Body(args) => body(args, client, &mut out).await?,
    }
    Ok(out.flush()?)
}

async fn ls(args: Ls, client: &Client, out: &mut impl Write) -> anyhow::Result<()> {
    let filter = if args.all {
        format!("{} is:web,internal", args.filter)
    } else {
        args.filter
    };
    let mut request = v1::ListExchangesRequest {
        session_id: args.which.session,
        filter,
        page_size: u32::MAX,
        brief: !args.json,
        ..Default::default()
    };
    loop {
        let page = client.exchanges().list_exchanges(request.clone()).await?.into_inner();
        for exchange in &page.exchanges {
            writeln!(
                out,
                "{}",
                if args.json {
                    render::json(exchange)
                } else {
                    render::line(exchange)
                }
            )?;
        }
        if page.next_page_token.is_empty() {
            return Ok(());
        }
        (request.session_id, request.page_token) = (page.session_id, page.next_page_token);
    }
}

async fn show(args: Show, client: &Client, out: &mut impl Write) -> anyhow::Result<()> {
    let mut service = client.exchanges();
    let which = v1::GetExchangeRequest {
        session_id: args.which.session.clone(),
        exchange_id: args.id,
    };
    if args.curl {
        return Ok(writeln!(
            out,
            "{}",
            service.get_curl(which).await?.into_inner().command
        )?);
    }
    let exchange = service.get_exchange(which).await?.into_inner();
    if args.json {
        return Ok(writeln!(out, "{}", render::json(&exchange))?);
    }
    render::details(&exchange, out)?;
    let mut request = v1::ListMessagesRequest {
        session_id: args.which.session,
        exchange_id: args.id,
        page_size: u32::MAX,
        ..Default::default()
    };
    loop {
        let page = service.list_messages(request.clone()).await?.into_inner();
        for event in page.events {
            if let Some(Kind::Message(message)) = event.kind {
                writeln!(out, "{}", render::message(&message))?;
            }
        }
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(());
        }
    }
}

async fn body(args: Body, client: &Client, out: &mut impl Write) -> anyhow::Result<()> {
    let mut service = client.exchanges();
    let mut request = v1::ReadBodyRequest {
        session_id: args.which.session,
        exchange_id: args.id,
        request: args.request,
        follow: args.follow,
        ..Default::default()
    };
    match args.range {
        Some(Range::From { offset, length }) => (request.offset, request.length) = (offset, length),
        Some(Range::Last(length)) => {
            let first = service
                .read_body(v1::ReadBodyRequest {
                    length: 1,
                    ..request.clone()
                })
                .await?
                .into_inner();
            request.offset = first.body.map_or(0, |body| body.size).saturating_sub(length);
        }
        None => {}
    }
    let mut chunks = service.stream_body(request).await?.into_inner();
    let mut described = None;
    let mut terminal = io::stdout().is_terminal().then(render::TerminalText::default);
    while let Some(chunk) = chunks.message().await? {
        match &mut terminal {
            Some(text) => out.write_all(text.push(&chunk.data).as_bytes())?,
            None => out.write_all(&chunk.data)?,
        }
        out.flush()?;
        described = chunk.body;
    }
    match described {
        None => bail!(
            "exchange {} has no {} body",
            args.id,
            if args.request { "request" } else { "response" }
        ),
        Some(body) if body.state() == State::Unavailable => bail!("the body is unavailable: {}", body.reason),
        Some(body) if body.state() != State::Complete => {
            note!(
                "The body is not complete: {}",
                render::escape_for_terminal(&render::body(&body))
            )
        }
        Some(_) => {}
    }
    Ok(())
}
