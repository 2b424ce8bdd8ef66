//! A daemon in a temporary directory, and a page that makes many requests.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::Context;
use axum::extract::Request;
use axum::response::{Html, IntoResponse};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use wiremirror::api::{Client, v1};

pub const CHROMIUM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/lab/chromium");
pub const REQUESTS: u64 = 3000;
const TOKEN: &str = "benchmark-token";

pub struct Daemon {
    child: Child,
    pub address: String,
    pub client: Client,
}

pub fn wiremirror(data_dir: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wiremirror"));
    command.env("WIREMIRROR_DATA_DIR", data_dir).env("WIREMIRROR_TOKEN", TOKEN).env("CHROME", CHROMIUM);
    command.env("WIREMIRROR_LOG", "warn").kill_on_drop(true);
    command
}

impl Daemon {
    pub async fn start(mut command: Command) -> anyhow::Result<Self> {
        let mut child = command.args(["serve", "--listen", "0"]).stdout(Stdio::piped()).spawn()?;
        let line = BufReader::new(child.stdout.take().context("no output")?).lines().next_line().await?;
        let address = line.context("the daemon did not start")?.replace("Listening on ", "");
        Ok(Self { client: connect(&address).await?, child, address })
    }

    pub async fn stop(mut self) -> anyhow::Result<()> {
        Ok(self.child.kill().await?)
    }

    pub fn peak_mib(&self) -> anyhow::Result<u64> {
        Ok(self.memory_kib("VmHWM:")? / 1024)
    }

    pub fn memory_kib(&self, field: &str) -> anyhow::Result<u64> {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.child.id().context("the daemon has ended")?))?;
        let kib = status.lines().find_map(|line| line.strip_prefix(field)).context("no such field")?;
        Ok(kib.trim_end_matches("kB").trim().parse()?)
    }

    pub async fn evaluate(&self, expression: &str) -> anyhow::Result<()> {
        self.client
            .pages()
            .evaluate(v1::EvaluateRequest { expression: expression.into(), ..Default::default() })
            .await?;
        Ok(())
    }

    /// Starts a session on the busy page, which waits for `run_page`.
    pub async fn open_page(&self) -> anyhow::Result<()> {
        self.client.sessions().create_session(v1::CreateSessionRequest::default()).await?;
        let request = v1::OpenPageRequest {
            url: serve_page().await?,
            wait_until: v1::WaitUntil::Idle.into(),
            ..Default::default()
        };
        Ok(self.client.pages().open_page(request).await.map(drop)?)
    }

    pub async fn run_page(&self) -> anyhow::Result<Duration> {
        let started = Instant::now();
        self.evaluate("run()").await?;
        Ok(started.elapsed())
    }

    pub async fn stop_session(&self) -> anyhow::Result<v1::Session> {
        Ok(self.client.sessions().stop_session(v1::StopSessionRequest::default()).await?.into_inner())
    }
}

pub async fn connect(address: &str) -> anyhow::Result<Client> {
    Client::connect(address, TOKEN).await.map_err(|error| anyhow::anyhow!(error))
}

/// About 2 KiB of JSON that no other item has.
pub fn item(name: &str) -> String {
    format!("{{\"name\":{name:?},\"padding\":\"{}\"}}", "x".repeat(2000))
}

async fn serve_page() -> anyhow::Result<String> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?);
    let page = format!(
        "<link rel=icon href=data:,><script>let next = 0; const run = () => Promise.all(Array.from({{ length: 32 }}, async () => {{
            while (next < {REQUESTS}) await (await fetch('/item?n=' + next++)).arrayBuffer() }}))</script>"
    );
    let answer = async move |request: Request| match request.uri().query() {
        Some(query) => {
            ([("content-type", "application/json"), ("cache-control", "no-store")], item(query)).into_response()
        }
        None => Html(page).into_response(),
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    Ok(url)
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

pub async fn timed<T>(work: impl Future<Output = T>) -> (Duration, T) {
    let started = Instant::now();
    let result = work.await;
    (started.elapsed(), result)
}
