//! `wiremirror mirror`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use client::{Client, LiveTree};
use platform::signals::Interrupts;
use proto::v1;
use proto::v1::dom_change::Kind;
use tonic::Status;

use super::output::Output;
use super::{launch, outline, render};

/// At Ctrl-C we wait this long for the page's last changes, and then write the tree that we have.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The page to open [default: a page of one of the daemon's sessions]
    url: Option<String>,
    /// The daemon's session, by id or label [default: the latest running one]
    #[arg(long, short, value_name = "ID", conflicts_with_all = ["url", "attach"])]
    session: Option<String>,
    /// Its page [default: the oldest]
    #[arg(long, value_name = "ID", conflicts_with = "url")]
    page: Option<String>,
    /// How many levels to keep open, or -1 for all
    #[arg(long, default_value_t = 2, allow_negative_numbers = true, value_parser = clap::value_parser!(i32).range(-1..))]
    depth: i32,
    /// Write the tree as DOM.Node JSON at the end
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Stop as soon as the page has loaded, rather than at Ctrl-C
    #[arg(long)]
    once: bool,
    /// How long the URL may take to load
    #[arg(long, default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Print the batches as JSON lines
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    launch: launch::Args,
}

pub(super) async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let mut interrupts = Interrupts::catch()?;
    args.url.as_deref().map(util::address::parse_page_url).transpose()?;
    let output = args.out.as_deref().map(Output::check).transpose()?;
    let mut request = v1::MirrorRequest {
        page_id: args.page.unwrap_or_default(),
        depth: Some(args.depth),
        keep_open: true,
        ..Default::default()
    };
    let mut own = None;
    if args.url.is_some() || args.launch.attach.is_some() {
        own = Some(launch::start(client, args.launch.request(args.url.as_deref())?).await?);
    }
    request.session_id = match &own {
        Some((id, _)) => id.clone(),
        None => args.session.unwrap_or_default(),
    };
    let subscribe = async {
        if let Some(url) = args.url {
            let wait_until = if args.once {
                v1::WaitUntil::Load
            } else {
                v1::WaitUntil::Commit
            };
            let open = v1::OpenPageRequest {
                session_id: request.session_id.clone(),
                url,
                wait_until: wait_until.into(),
                timeout: Some(args.timeout.try_into()?),
                ..Default::default()
            };
            request.page_id = client.pages().open_page(open).await?.into_inner().id;
        }
        anyhow::Ok(LiveTree::subscribe(client, request).await?)
    };
    let mut live = interrupts.abort(subscribe).await?;
    let mut format = match output {
        Some(Output::Stdout) => Format::Silent,
        _ if args.json => Format::Json,
        _ => Format::Outline,
    };
    let follow = async {
        loop {
            let mut text = String::new();
            let goes_on = next_batch(&mut live, format, &mut text).await?;
            match io::stdout().write_all(text.as_bytes()) {
                Ok(()) => {}
                Err(error) if output.is_none() => return Err(error.into()),
                // Nobody reads the changes any more, but the file is still wanted.
                Err(_) => format = Format::Silent,
            }
            if !goes_on || args.once {
                return anyhow::Ok(());
            }
        }
    };
    let outcome = tokio::select! {
        outcome = follow => outcome,
        () = interrupts.next() => {
            drop(tokio::time::timeout(CATCH_UP_TIMEOUT, live.catch_up()).await);
            Ok(())
        }
    };
    if let Some(output) = output {
        let mut draft = output.open()?;
        let mut json = Vec::new();
        live.tree().write_json(&mut json)?;
        json.push(b'\n');
        draft.write(&json)?;
        draft.finish()?;
    }
    if let Some((session_id, _tie)) = own {
        let session = client
            .sessions()
            .stop_session(v1::StopSessionRequest { session_id, now: true })
            .await?
            .into_inner();
        anyhow::ensure!(session.state() != v1::session::State::Failed, "{}", session.end_reason);
    }
    outcome
}

/// How the changes are printed.
#[derive(Clone, Copy, PartialEq)]
enum Format {
    Silent,
    Json,
    Outline,
}

/// Applies the next batch, and describes it in `text`. Returns false once the page has closed.
async fn next_batch(live: &mut LiveTree, format: Format, text: &mut String) -> Result<bool, Status> {
    if format != Format::Outline {
        let on_message = |batch: &v1::DomBatch| {
            if format == Format::Json {
                *text += &render::json(batch);
                text.push('\n');
            }
        };
        return live.next_with(on_message, |_, _| {}).await;
    }
    // After a reset, the whole tree is shown in place of the changes that built it.
    let mut was_reset = false;
    let on_change = |tree: &_, change: &Kind| {
        let is_reset = matches!(change, Kind::Reset(_));
        was_reset |= is_reset;
        if is_reset || !was_reset {
            outline::change(tree, change, text);
        }
    };
    let goes_on = live.next_with(|_| {}, on_change).await?;
    if was_reset {
        outline::tree(live.tree(), text);
    }
    Ok(goes_on)
}
