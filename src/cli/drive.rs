//! The commands that act on a running session's page, or read it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use client::Client;
use client::locator::parse as locator;
use proto::v1::action::{self, Kind};
use proto::v1::action_service_client::ActionServiceClient;
use proto::v1::observe_request::Form;
use proto::v1::screenshot_request::Of;
use proto::v1::state_service_client::StateServiceClient;
use proto::{dynamic, v1};

use super::output::Output;
use super::{Which, render};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    which: Which,
    /// A page's id [default: the oldest]
    #[arg(
        long,
        global = true,
        value_name = "ID",
        default_value = "",
        hide_default_value = true
    )]
    page: String,
    /// Look in every frame, not only the main one
    #[arg(long, global = true)]
    all_frames: bool,
    /// How long to wait for an element, a load or a script
    #[arg(long, global = true, default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Say what an action caused
    #[arg(long, global = true)]
    report: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Open a URL, and wait for it to load; or `back`, `forward` or `reload`
    Goto { url: String },
    /// Click an element
    Click { locator: String },
    /// Move the mouse over an element
    Hover { locator: String },
    /// Replace a field's text; - reads it from standard input
    Fill { locator: String, text: String },
    /// Press keys, such as Enter or Control+a
    Press { keys: String },
    /// Run a JSON list of any actions
    Act { json: String },
    /// Wait for the first of these to be visible and steady, and print it
    Wait {
        #[arg(required = true)]
        locators: Vec<String>,
    },
    /// Print the result of JavaScript, as JSON
    Eval { expression: String },
    /// Print a line for each visible element
    Observe {
        /// Only those that take input
        #[arg(long)]
        interactive: bool,
        /// The page as readable text
        #[arg(long, conflicts_with = "interactive")]
        text: bool,
    },
    /// Save a PNG, or a PDF if the file is named so
    Screenshot {
        file: PathBuf,
        /// Only this element
        locator: Option<String>,
        /// The whole page, not only the viewport
        #[arg(long, conflicts_with = "locator")]
        full: bool,
    },
    /// Save cookies and localStorage as Playwright's storage-state file
    SaveState { file: PathBuf },
    /// Add the cookies and localStorage of such a file
    LoadState { file: PathBuf },
}

pub async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let Args {
        command,
        which: Which { session: session_id },
        page: page_id,
        all_frames,
        timeout,
        report,
    } = args;
    let mut service = ActionServiceClient::new(client.channel()).max_decoding_message_size(usize::MAX);
    let mut states = StateServiceClient::new(client.channel()).max_decoding_message_size(usize::MAX);
    let timeout = Some(timeout.try_into()?);
    let on = |target: &str, kind| {
        anyhow::Ok(vec![v1::Action {
            target: Some(locator(target, all_frames)?),
            kind: Some(kind),
        }])
    };
    let actions = match command {
        Command::Click { locator } => on(&locator, Kind::Click(Default::default()))?,
        Command::Hover { locator } => on(&locator, Kind::Hover(()))?,
        Command::Fill { locator, text } => {
            let text = if text == "-" {
                io::read_to_string(io::stdin())?
                    .trim_end_matches(['\r', '\n'])
                    .to_owned()
            } else {
                text
            };
            on(&locator, Kind::Fill(action::Fill { text, append: false }))?
        }
        Command::Press { keys } => {
            vec![v1::Action {
                target: None,
                kind: Some(Kind::Key(action::Keys {
                    keys,
                    ..Default::default()
                })),
            }]
        }
        Command::Act { json } => dynamic::parse_as::<v1::ActRequest>(&format!("{{\"actions\":{json}}}"))?.actions,
        Command::Goto { url } => {
            let history = v1::navigate_request::History::from_str_name(&url.trim().to_uppercase());
            let (url, history) = history.map_or((url, 0), |history| (String::new(), history.into()));
            let request = v1::NavigateRequest {
                session_id,
                page_id,
                url,
                history,
                wait_until: v1::WaitUntil::Load.into(),
                idle_timeout: None,
                timeout,
            };
            return print(&client.pages().navigate(request).await?.into_inner().url);
        }
        Command::Wait { locators } => {
            let condition = |text: &String| {
                anyhow::Ok(v1::Condition {
                    kind: Some(v1::condition::Kind::Locator(locator(text, all_frames)?)),
                    ..Default::default()
                })
            };
            let conditions = locators.iter().map(condition).collect::<Result<_, _>>()?;
            let met = service
                .wait_for(v1::WaitForRequest {
                    session_id,
                    page_id,
                    conditions,
                    timeout,
                })
                .await?
                .into_inner();
            return print(locators.get(met.index as usize).context("no such condition")?);
        }
        Command::Eval { expression } => {
            let request = v1::EvaluateRequest {
                session_id,
                page_id,
                expression,
                all_frames,
                timeout,
                ..Default::default()
            };
            return print(&render::json(client.pages().evaluate(request).await?.get_ref()));
        }
        Command::Observe { interactive, text } => {
            let form = if text {
                Form::Text
            } else if interactive {
                Form::Interactive
            } else {
                Form::Elements
            };
            let request = v1::ObserveRequest {
                session_id,
                page_id,
                form: form.into(),
                budget: u32::MAX,
                from_line: 0,
            };
            for frame in service.observe(request).await?.into_inner().frames {
                print(&format!(
                    "# {} {:?} {}\n{}",
                    frame.url, frame.title, frame.error, frame.content
                ))?;
            }
            return Ok(());
        }
        Command::Screenshot {
            file,
            locator: element,
            full,
        } => {
            let is_pdf = file
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("pdf"));
            let element = element
                .map(|text| locator(&text, all_frames).map(Of::Element))
                .transpose()?;
            let of = is_pdf
                .then_some(Of::Pdf(()))
                .or(element)
                .or(full.then_some(Of::FullPage(())));
            return Output::save(
                &file,
                &service
                    .screenshot(v1::ScreenshotRequest {
                        session_id,
                        page_id,
                        of,
                        timeout,
                    })
                    .await?
                    .into_inner()
                    .data,
            );
        }
        Command::SaveState { file } => {
            let state = states
                .get_state(v1::StateRequest {
                    session_id,
                    ..Default::default()
                })
                .await?;
            return Output::save(&file, proto::json::to_string(state.get_ref()).as_bytes());
        }
        Command::LoadState { file } => {
            let text = std::fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
            states
                .set_state(v1::SetStateRequest {
                    session_id,
                    state: Some(dynamic::parse_as(&text)?),
                })
                .await?;
            return Ok(());
        }
    };
    let happened = service
        .act(v1::ActRequest {
            session_id,
            page_id,
            actions,
            timeout,
            report,
        })
        .await?
        .into_inner()
        .happened
        .unwrap_or_default();
    let lines = (happened.exchanges.iter().map(render::line))
        .chain(
            happened
                .navigations
                .iter()
                .map(|visit| format!("navigated: {}", visit.url)),
        )
        .chain(happened.notices.iter().map(render::notice))
        .chain(happened.added_nodes.iter().map(|node| format!("added: {node}")))
        .chain(happened.truncated.then(|| "and more".to_owned()));
    print(&lines.collect::<Vec<_>>().join("\n"))
}

fn print(text: &str) -> anyhow::Result<()> {
    Ok(text
        .lines()
        .try_for_each(|line| writeln!(io::stdout(), "{}", render::plain(line)))?)
}
