//! The commands that act on a running session's page, or read it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use client::{Client, locator};
use proto::v1::action::Kind;
use proto::v1::observe_request::Form;
use proto::v1::screenshot_request::Of;
use proto::{dynamic, v1};

use super::output::Output;
use super::{SessionArg, render, state};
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
}

pub(super) async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let page = PageClient {
        client: client.clone(),
        session_id: args.which.session,
        page_id: args.page,
    };
    let timeout = args.timeout;
    let parse = |text: &str| locator::parse(text, args.all_frames);
    let act = async |actions| print_effects(&page.act(actions, timeout, args.report).await?);
    match args.command {
        Command::Click { locator } => act(vec![page_client::click(parse(&locator)?)]).await,
        Command::Hover { locator } => act(vec![page_client::action(Some(parse(&locator)?), Kind::Hover(()))]).await,
        Command::Fill { locator, text } => act(vec![page_client::fill(parse(&locator)?, &text_to_fill(text)?)]).await,
        Command::Press { keys } => act(vec![page_client::press(&keys)]).await,
        Command::Act { json } => {
            let request: v1::ActRequest = dynamic::parse_as(&format!("{{\"actions\":{json}}}"))?;
            act(request.actions).await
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
                print(&format!(
                    "# {} {:?} {}\n{}",
                    frame.url, frame.title, frame.error, frame.content
                ))?;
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

fn text_to_fill(argument: String) -> io::Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let text = io::read_to_string(io::stdin())?;
    Ok(text
        .trim_start_matches('\u{feff}')
        .trim_end_matches(['\r', '\n'])
        .to_owned())
}

fn print_effects(happened: &v1::Happenings) -> anyhow::Result<()> {
    print(&crate::report::lines(happened).join("\n"))
}

fn print(text: &str) -> anyhow::Result<()> {
    for line in text.lines() {
        writeln!(io::stdout(), "{}", render::escape_for_terminal(line))?;
    }
    Ok(())
}
