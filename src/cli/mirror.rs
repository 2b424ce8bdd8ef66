//! `wiremirror mirror`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use client::{Client, LiveTree};
use platform::signals::Interrupts;
use proto::v1;

use super::output::Output;
use super::{launch, outline, render};

/// A page that is stuck must not keep the tree that we have from being written.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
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
    /// Print the batches as JSON lines
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    launch: launch::Args,
}

pub async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let mut interrupts = Interrupts::catch()?;
    args.url.as_deref().map(engine::parse_url).transpose()?;
    let output = args.out.as_deref().map(Output::check).transpose()?;
    let mut request = v1::MirrorRequest {
        page_id: args.page.unwrap_or_default(),
        depth: Some(args.depth),
        keep_open: true,
        ..Default::default()
    };
    let own = match args.url.is_some() || args.launch.attach.is_some() {
        true => Some(launch::start(client, args.launch.request(args.url.as_deref())?).await?),
        false => None,
    };
    request.session_id = own
        .as_ref()
        .map(|(id, _)| id.clone())
        .or(args.session)
        .unwrap_or_default();
    if let Some(url) = args.url {
        let wait_until = if args.once {
            v1::WaitUntil::Load
        } else {
            v1::WaitUntil::Commit
        }
        .into();
        let open = async {
            anyhow::Ok(
                client
                    .pages()
                    .open_page(v1::OpenPageRequest {
                        session_id: request.session_id.clone(),
                        url,
                        wait_until,
                        idle_timeout: None,
                        timeout: None,
                    })
                    .await?,
            )
        };
        request.page_id = interrupts.abort(open).await?.into_inner().id;
    }

    let mut live = LiveTree::subscribe(client, request).await?;
    let mut is_printing = !matches!(output, Some(Output::Stdout));
    let follow = async {
        loop {
            let (mut as_json, mut as_text, mut was_reset) = (String::new(), String::new(), false);
            let on_message =
                |batch: &v1::DomBatch| as_json.extend((is_printing && args.json).then(|| render::json(batch) + "\n"));
            let on_change = |tree: &_, kind: &_| {
                was_reset |= matches!(kind, v1::dom_change::Kind::Reset(_));
                if is_printing && !args.json && (!was_reset || matches!(kind, v1::dom_change::Kind::Reset(_))) {
                    outline::change(tree, kind, &mut as_text);
                }
            };
            let goes_on = live.next_with(on_message, on_change).await?;
            if was_reset && is_printing && !args.json {
                outline::tree(live.tree(), &mut as_text);
            }
            match io::stdout().write_all((as_json + &as_text).as_bytes()) {
                Err(error) if output.is_none() => return Err(error.into()),
                printed => is_printing &= printed.is_ok(),
            }
            if !goes_on || args.once {
                return anyhow::Ok(());
            }
        }
    };
    let outcome = tokio::select! {
        outcome = follow => outcome,
        () = interrupts.next() => {
            drop(tokio::time::timeout(CATCH_UP_PATIENCE, live.catch_up()).await);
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
