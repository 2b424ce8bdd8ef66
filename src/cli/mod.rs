//! The `wiremirror` command.

mod output;
mod record;
mod render;
mod stored;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::{Parser, Subcommand};

use crate::storage::Catalog;

/// Records every exchange of a real Chromium.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// Where sessions are kept [default: wiremirror in the user's data directory]
    #[arg(long, global = true, env = "WIREMIRROR_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Open a URL, or attach to a browser, and record until told to stop
    Record(record::Args),
    #[command(flatten)]
    Stored(stored::Command),
}

pub fn main() -> ExitCode {
    let Err(error) = run(Cli::parse()) else { return ExitCode::SUCCESS };
    // The reader of a pipe, such as `head`, has had enough.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    drop(writeln!(io::stderr(), "wiremirror: {}", render::plain(&format!("{error:#}"))));
    ExitCode::FAILURE
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let data_dir = cli.data_dir.or_else(|| Some(dirs::data_local_dir()?.join("wiremirror")));
    let data_dir = data_dir.context("there is no home directory: pass --data-dir")?;
    match cli.command {
        Command::Record(args) => {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(record::run(args, data_dir))
        }
        Command::Stored(command) => stored::run(command, &Catalog::new(&data_dir)),
    }
}
