//! The commands that act on a running session's page, or read it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use client::{Client, locator};
use proto::v1::observe_request::Form;
use proto::v1::screenshot_request::Of;
use proto::{dynamic, v1};

use super::output::Output;
use super::{SessionArg, actions, find, logins, render, state};
use crate::page_client::{self, Destination, PageClient};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    which: SessionArg,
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
    #[command(flatten)]
    dialog: actions::DialogArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Open a URL, and wait for it to load; or `back`, `forward` or `reload`
    Goto { url: String },
    #[command(flatten)]
    Action(actions::Command),
    /// Run a JSON list of any actions
    Act { json: String },
    /// Wait for the first of these to be visible and steady, and print it
    Wait {
        #[arg(required = true)]
        locators: Vec<String>,
    },
    /// Print the text of each match, an attribute, or a table's records
    Find(find::Args),
    /// Print the result of JavaScript, as JSON
    Eval { expression: String },
    /// Print the visible elements as a tree
    Observe {
        /// Only those that take input
        #[arg(long)]
        interactive: bool,
        /// The page as readable text
        #[arg(long, conflicts_with = "interactive")]
        text: bool,
        /// Only this element and what is inside it
        #[arg(long, value_name = "LOCATOR")]
        within: Option<String>,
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
    /// Save cookies, localStorage and IndexedDB as Playwright's storage-state file
    SaveState { file: PathBuf },
    /// Add what such a file holds, or the cookies that a browser extension exported
    LoadState { file: PathBuf },
    /// Replace the session's HTTP logins
    HttpLogin {
        /// Such as https://USER@example.com; the password is $WIREMIRROR_HTTP_PASSWORD unless the URL has one
        urls: Vec<String>,
    },
}

pub(super) async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let page = PageClient {
        client: client.clone(),
        session_id: args.which.session,
        page_id: args.page,
    };
    let timeout = args.timeout;
    let parse = |text: &str| locator::parse(text, args.all_frames);
    let dialog = args.dialog.answer();
    ensure!(
        dialog.is_none() || matches!(args.command, Command::Action(_)),
        "--accept and --dismiss go with a single action, such as click"
    );
    let act = async |actions| print_effects(&page.act_and_save(actions, timeout, args.report).await?);
    match args.command {
        Command::Action(command) => {
            let action = command.into_action(parse)?;
            act(vec![v1::Action { dialog, ..action }]).await
        }
        Command::Act { json } => {
            let mut request: v1::ActRequest = dynamic::parse_as(&format!("{{\"actions\":{json}}}"))?;
            request.actions.iter_mut().try_for_each(actions::resolve_paths)?;
            act(request.actions).await
        }
        Command::Find(find) => find::run(find, &page, args.all_frames, timeout).await,
        Command::HttpLogin { urls } => {
            let request = v1::SetHttpLoginsRequest {
                session_id: page.session_id.clone(),
                logins: logins::parse(&urls)?,
            };
            client.sessions().set_http_logins(request).await?;
            Ok(())
        }
        Command::Goto { url } => {
            let load = page.navigate(Destination::parse(&url), v1::WaitUntil::Load, timeout);
            print(&load.await?.url)
        }
        Command::Wait { locators } => {
            let mut conditions = Vec::new();
            for locator in &locators {
                conditions.push(page_client::visible(parse(locator)?));
            }
            let met = page.wait_for(conditions, timeout).await?;
            print(locators.get(met.index as usize).context("no such condition")?)
        }
        Command::Eval { expression } => {
            let result = page.evaluate(&expression, args.all_frames, timeout).await?;
            print(&render::json(&result))
        }
        Command::Observe {
            interactive,
            text,
            within,
        } => {
            let form = match (text, interactive) {
                (true, _) => Form::Text,
                (_, true) => Form::Interactive,
                _ => Form::Elements,
            };
            let within = within.as_deref().map(parse).transpose()?;
            for frame in page.observe(form, within, u32::MAX, 0).await?.frames {
                print(&format!("{}\n{}", crate::report::frame_heading(&frame), frame.content))?;
            }
            Ok(())
        }
        Command::Screenshot { file, locator, full } => {
            let element = locator.as_deref().map(parse).transpose()?;
            let is_pdf = file
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("pdf"));
            let of = match element {
                _ if is_pdf => Some(Of::Pdf(())),
                Some(element) => Some(Of::Element(element)),
                None if full => Some(Of::FullPage(())),
                None => None,
            };
            Output::save(&file, &page.screenshot(of, timeout).await?)
        }
        Command::SaveState { file } => state::save(&page, &file).await,
        Command::LoadState { file } => state::load(&page, &file).await,
    }
}

fn print_effects(response: &v1::ActResponse) -> anyhow::Result<()> {
    let mut lines: Vec<String> = response.downloads.iter().map(|saved| saved.path.clone()).collect();
    lines.extend(response.happened.iter().flat_map(crate::report::lines));
    print(&lines.join("\n"))
}

fn print(text: &str) -> anyhow::Result<()> {
    for line in text.lines() {
        writeln!(io::stdout(), "{}", render::escape_for_terminal(line))?;
    }
    Ok(())
}
