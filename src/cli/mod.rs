//! The `wiremirror` command: a client of the services, in a running daemon or in this process.

// The print macros panic once the terminal is gone. Use `note!`, or `writeln!` on standard output.
#![deny(clippy::print_stderr, clippy::print_stdout)]

#[macro_use]
mod stderr;

mod actions;
mod call;
mod connect;
mod doctor;
mod drive;
mod emulation;
mod files;
mod find;
mod follow;
mod launch;
mod logins;
mod mcp;
mod mirror;
mod open;
mod outline;
mod output;
mod proxy;
mod read;
mod record;
mod render;
mod replay;
mod rules;
mod run;
mod serve;
mod sessions;
mod state;
mod transfer;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};
use client::Client;
use server::Services;

/// Records every exchange of a real Chromium.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// Where sessions are kept [default: wiremirror in the user's data directory]
    #[arg(
        long,
        global = true,
        env = "WIREMIRROR_DATA_DIR",
        value_name = "DIR",
        help_heading = "Where"
    )]
    data_dir: Option<PathBuf>,
    /// A daemon to use, with $WIREMIRROR_TOKEN; https:// beyond loopback [default: the data directory's, if it is running]
    #[arg(
        long,
        global = true,
        env = "WIREMIRROR_DAEMON",
        value_name = "URL",
        help_heading = "Where"
    )]
    daemon: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Client(Box<ClientCommand>),
    /// Open the web inspector, with a daemon of its own if none is running
    Open(open::Args),
    /// Run the daemon
    Serve(serve::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
enum ClientCommand {
    /// Open a URL, or attach to a browser, and record until told to stop
    Record(record::Args),
    /// Show a page's DOM and its changes, across all frames
    Mirror(mirror::Args),
    /// Open a stored session or a HAR again, with no network
    Replay(replay::Args),
    /// List, add or remove the rules of one of the daemon's sessions
    Rules(rules::Args),
    /// Act on a page of one of the daemon's sessions, or read it
    ///
    /// A locator is CSS, or text=WORDS, role=ROLE[:NAME], node=ID, at=X,Y or js=EXPRESSION.
    Page(drive::Args),
    /// Run a file of steps, and print what it extracts
    Run(run::Args),
    /// Give an agent a recorded browser, as an MCP server on standard input and output
    Mcp(mcp::Args),
    /// Follow a session's exchanges as they complete
    Tail(follow::Args),
    #[command(flatten)]
    Sessions(sessions::Command),
    #[command(flatten)]
    Read(read::Command),
    #[command(flatten)]
    Transfer(transfer::Command),
    /// Show, set or clear the proxy of a session that has the relay
    Proxy(proxy::Args),
    /// Check the browser and the data directory
    Doctor(launch::Args),
    /// Call any method of the API with JSON
    Call(call::Args),
}

/// Names the session that a command works on.
#[derive(clap::Args)]
struct SessionArg {
    /// A session's id, its start, or its label [default: to read, the latest; to act, the only running one]
    #[arg(
        long,
        short,
        global = true,
        value_name = "ID",
        default_value = "",
        hide_default_value = true
    )]
    session: String,
}

pub fn main() -> ExitCode {
    let Err(error) = run(Cli::parse()) else {
        return ExitCode::SUCCESS;
    };
    // The reader of a pipe, such as `head`, has had enough.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    note!("wiremirror: {}", render::escape_for_terminal(&causes(&error)));
    ExitCode::FAILURE
}

fn causes(error: &anyhow::Error) -> String {
    let words = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref::<tonic::Status>() {
        // Only an error of the connection has a source, and its message is just "http2 error" or the like.
        Some(_) if cause.source().is_some() => "the daemon does not answer".to_owned(),
        Some(status) => status.message().to_owned(),
        None => cause.to_string(),
    };
    let mut causes: Vec<String> = error.chain().map(words).collect();
    causes.dedup();
    causes.join(": ")
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let data_dir = cli
        .data_dir
        .or_else(|| Some(dirs::data_local_dir()?.join("wiremirror")));
    let data_dir = std::path::absolute(data_dir.context("there is no home directory: pass --data-dir")?)?;
    stderr::start_log(if matches!(cli.command, Command::Serve(_)) {
        "info"
    } else {
        "warn"
    });
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = match cli.command {
        Command::Serve(args) => runtime.block_on(serve::run(args, data_dir)),
        Command::Open(args) => runtime.block_on(open::run(args, cli.daemon, &data_dir)),
        Command::Client(command) => runtime.block_on(as_client(*command, cli.daemon, &data_dir)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "wiremirror", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    };
    // A read of standard input may still be pending, and would be waited for.
    runtime.shutdown_timeout(std::time::Duration::from_millis(200));
    outcome
}

async fn as_client(command: ClientCommand, daemon: Option<String>, data_dir: &Path) -> anyhow::Result<()> {
    let services = Services::new(data_dir);
    let client = match connect::to_daemon(daemon.as_deref(), data_dir).await? {
        None => Client::over(services.in_process()),
        Some(connection) => connection.client,
    };
    let is_call = matches!(command, ClientCommand::Call(_));
    let outcome = match command {
        ClientCommand::Record(args) => record::run(args, &client).await,
        ClientCommand::Mirror(args) => mirror::run(args, &client).await,
        ClientCommand::Replay(args) => replay::run(args, &client).await,
        ClientCommand::Rules(args) => rules::run(args, &client).await,
        ClientCommand::Page(args) => drive::run(args, &client).await,
        ClientCommand::Run(args) => run::run(args, &client).await,
        ClientCommand::Mcp(args) => mcp::run(args, &client).await,
        ClientCommand::Doctor(args) => doctor::run(args, &client, data_dir).await,
        ClientCommand::Tail(args) => follow::tail(args, &client).await,
        ClientCommand::Sessions(command) => sessions::run(command, &client).await,
        ClientCommand::Read(command) => read::run(command, &client).await,
        ClientCommand::Transfer(command) => transfer::run(command, &client).await,
        ClientCommand::Proxy(args) => proxy::run(args, &client).await,
        ClientCommand::Call(args) => call::run(args, &client).await,
    };
    if is_call && outcome.is_ok() && !services.registry().running().is_empty() {
        note!("No daemon is running, so the session ends now. `wiremirror serve` starts one.");
    }
    services.registry().stop_all().await;
    outcome
}
