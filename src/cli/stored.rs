//! The commands that read or delete stored sessions.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::bail;

use super::output::Output;
use super::render;
use crate::model::Side;
use crate::storage::{Catalog, Store};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the sessions, oldest first
    Sessions {
        #[arg(long)]
        json: bool,
    },
    /// List a session's exchanges
    Ls {
        #[command(flatten)]
        session: Which,
        /// Print JSON lines
        #[arg(long)]
        json: bool,
        /// Include the browser's own traffic
        #[arg(long)]
        all: bool,
    },
    /// Show one exchange: its headers, timings and messages
    Show {
        id: u64,
        #[command(flatten)]
        session: Which,
        #[arg(long)]
        json: bool,
    },
    /// Write the body of a response to standard output
    Body {
        id: u64,
        #[command(flatten)]
        session: Which,
        /// The request's body instead
        #[arg(long)]
        request: bool,
        /// Only these bytes, counted from 0 as in HTTP: 0-99, 100- or -100
        #[arg(long, value_name = "A-B", allow_hyphen_values = true)]
        range: Option<String>,
    },
    /// Write a session as HAR
    Export {
        #[command(flatten)]
        session: Which,
        #[arg(long, value_name = "FILE", default_value = "-")]
        har: PathBuf,
        /// Remove cookies and credentials
        #[arg(long)]
        redact: bool,
    },
    /// Delete sessions [default: the latest]
    Rm { sessions: Vec<String> },
}

#[derive(clap::Args)]
pub struct Which {
    /// A session's id, or its start [default: the latest]
    #[arg(long, short, value_name = "ID")]
    session: Option<String>,
}

impl Which {
    fn open(&self, catalog: &Catalog) -> anyhow::Result<Store> {
        Ok(catalog.open(&catalog.resolve(self.session.as_deref().unwrap_or_default())?)?)
    }
}

pub fn run(command: Command, catalog: &Catalog) -> anyhow::Result<()> {
    match command {
        Command::Sessions { json } => Output::Stdout.write(|out| {
            for id in catalog.ids()? {
                let manifest = catalog.manifest(&id)?;
                let manifest = if manifest.end_time.is_some() { manifest } else { catalog.open(&id)?.manifest() };
                match json {
                    true => writeln!(out, "{}", serde_json::to_string(&manifest)?)?,
                    false => writeln!(
                        out,
                        "{id}  {}  {}  {}",
                        render::time(manifest.start_time),
                        render::plain(&manifest.label),
                        render::summary(&manifest.progress.totals)
                    )?,
                }
            }
            Ok(())
        }),
        Command::Ls { session, json, all } => Output::Stdout.write(|out| {
            for entry in session.open(catalog)?.exchanges(0) {
                let exchange = entry?.into_exchange()?;
                if all || !exchange.browser_internal {
                    writeln!(
                        out,
                        "{}",
                        if json { crate::json::to_string(&exchange) } else { render::line(&exchange) }
                    )?;
                }
            }
            Ok(())
        }),
        Command::Show { id, session, json } => Output::Stdout.write(|out| {
            let store = session.open(catalog)?;
            let exchange = store.exchange(id)?.into_exchange()?;
            if json {
                return Ok(writeln!(out, "{}", crate::json::to_string(&exchange))?);
            }
            render::details(&exchange, out)?;
            for entry in store.messages(id, 0) {
                writeln!(out, "{}", entry?.message().map(render::message).unwrap_or_default())?;
            }
            Ok(())
        }),
        Command::Body { id, session, request, range } => {
            let store = session.open(catalog)?;
            let mut body = store.body(&store.exchange(id)?, if request { Side::Request } else { Side::Response })?;
            let (offset, len) = range.map_or(Ok((0, u64::MAX)), |range| parse_range(&range, body.size()))?;
            body.seek(SeekFrom::Start(offset))?;
            Output::Stdout.write(|out| Ok(io::copy(&mut body.take(len), out)?)).map(drop)
        }
        Command::Export { session, har, redact } => export(&session.open(catalog)?, &Output::check(&har)?, redact),
        Command::Rm { sessions } => {
            for session in if sessions.is_empty() { vec![String::new()] } else { sessions } {
                catalog.delete(&catalog.resolve(&session)?)?;
            }
            Ok(())
        }
    }
}

pub fn export(store: &Store, output: &Output, redact: bool) -> anyhow::Result<()> {
    let shown = store
        .exchanges(0)
        .filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.exchange().is_some_and(|x| x.browser_internal)));
    output.write(|out| Ok(crate::har::write(store, shown, crate::har::Options { redact }, out)?)).map(drop)
}

/// The offset and length of an HTTP-style range.
fn parse_range(range: &str, size: u64) -> anyhow::Result<(u64, u64)> {
    let bounds =
        range.split_once('-').map(|(from, to)| (from.trim().parse::<u64>(), to.trim().parse::<u64>(), from, to));
    let (offset, len) = match bounds {
        Some((Ok(from), Ok(to), ..)) if from <= to => (from, (to - from).saturating_add(1)),
        Some((Ok(from), _, _, "")) => (from, u64::MAX),
        Some((_, Ok(last), "", _)) => (size.saturating_sub(last), last),
        _ => bail!("{range:?} is not a range such as 0-99, 100- or -100"),
    };
    if offset > size {
        bail!("the range starts at {offset}, but the body has {size} bytes");
    }
    Ok((offset, len))
}
