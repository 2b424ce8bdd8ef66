//! `wiremirror export` and `wiremirror import`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use client::Client;
use futures::StreamExt;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use platform::signals::Interrupts;
use proto::v1::export_request::Format;
use proto::v1::{self};
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;

use super::output::Output;
use super::{SessionArg, render};

/// Work that ends sooner than this shows no progress bar.
const SHOW_PROGRESS_AFTER: Duration = Duration::from_millis(500);

#[derive(clap::Subcommand)]
#[group(skip)]
pub(super) enum Command {
    /// Write a session as HAR or JSON lines [default: HAR on standard output]
    Export {
        /// Only exchanges that match, such as 'status-code:4xx -domain:*.cdn.test'
        #[arg(allow_hyphen_values = true, default_value = "", hide_default_value = true)]
        filter: String,
        #[command(flatten)]
        which: SessionArg,
        /// Write a HAR file
        #[arg(long, value_name = "FILE")]
        har: Option<PathBuf>,
        /// Write a line of JSON for each exchange, without bodies; - is standard output
        #[arg(long, value_name = "FILE", conflicts_with = "har")]
        jsonl: Option<PathBuf>,
        /// Remove cookies and credentials
        #[arg(long)]
        redact: bool,
    },
    /// Make a session of a HAR file, and print its id
    Import {
        /// - is standard input
        file: PathBuf,
    },
}

pub(super) async fn run(command: Command, client: &Client) -> anyhow::Result<()> {
    match command {
        Command::Export {
            filter,
            which,
            har,
            jsonl,
            redact,
        } => {
            let format = if jsonl.is_some() {
                Format::JsonLines
            } else {
                Format::Har
            };
            let output = har.or(jsonl).map_or(Ok(Output::Stdout), |path| Output::check(&path))?;
            let request = v1::ExportRequest {
                session_id: which.session,
                format: format.into(),
                filter,
                redact,
            };
            Interrupts::catch()?.abort(export(client, request, &output)).await
        }
        Command::Import { file } => {
            let session = import(client, &file).await?;
            note!(
                "Session {}: {}",
                session.id,
                render::summary(&session.totals.unwrap_or_default())
            );
            Ok(writeln!(io::stdout(), "{}", session.id)?)
        }
    }
}

pub(super) async fn export(client: &Client, request: v1::ExportRequest, output: &Output) -> anyhow::Result<()> {
    let mut chunks = client.exchanges().export(request).await?.into_inner();
    let mut draft = output.open()?;
    let bar = progress_bar("{wide_bar} {pos}/{len} exchanges");
    while let Some(chunk) = chunks.message().await? {
        draft.write(&chunk.data)?;
        if !matches!(output, Output::Stdout) {
            advance(&bar, chunk.done, chunk.total);
        }
    }
    draft.finish()
}

pub(super) async fn import(client: &Client, path: &std::path::Path) -> anyhow::Result<v1::Session> {
    let cannot_read = || format!("cannot read {}", path.display());
    let (input, size): (Box<dyn AsyncRead + Send + Unpin>, u64) = match path.to_str() {
        Some("-") => (Box::new(tokio::io::stdin()), 0),
        _ => {
            let file = tokio::fs::File::open(path).await.with_context(cannot_read)?;
            let size = file.metadata().await?.len();
            (Box::new(file), size)
        }
    };
    let mut label = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let bar = progress_bar("{wide_bar} {bytes}/{total_bytes}");
    let (failures, mut failure) = tokio::sync::mpsc::channel(1);
    let chunks = ReaderStream::with_capacity(input, 256 << 10).filter_map(move |data| {
        let data = data.map_err(|error| failures.try_send(error)).ok();
        if let Some(data) = &data {
            advance(&bar, bar.position() + data.len() as u64, size);
        }
        std::future::ready(data.map(|data| v1::ImportChunk {
            data,
            label: std::mem::take(&mut label),
        }))
    });
    // After a read fails, the HAR is cut short and is refused, but the read's error says more.
    let imported = client.exchanges().import(chunks).await;
    failure.try_recv().map_or(Ok(()), Err).with_context(cannot_read)?;
    Ok(imported
        .with_context(|| format!("cannot import {}", path.display()))?
        .into_inner())
}

fn progress_bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::hidden()
        .with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear)
}

fn advance(bar: &ProgressBar, done: u64, total: u64) {
    if bar.is_hidden() && bar.elapsed() > SHOW_PROGRESS_AFTER {
        bar.set_draw_target(ProgressDrawTarget::stderr());
    }
    bar.set_length(total.max(done));
    bar.set_position(done);
}
