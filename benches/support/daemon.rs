//! A daemon on a data directory of its own, whose browsers reach loopback only.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use anyhow::Context;
use rustix::process::Pid;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use wiremirror::api::{Client, v1};

use super::{Session, Site};

pub const CHROMIUM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/lab/chromium");
pub const TOKEN: &str = "benchmark-token";

pub struct Daemon {
    child: Child,
    pub address: String,
    pub client: Client,
}

pub fn wiremirror(data_dir: &Path) -> Command {
    wrapped(&[], data_dir)
}

/// `wrapper` is a command that runs the rest of its arguments.
pub fn wrapped(wrapper: &[&str], data_dir: &Path) -> Command {
    let words = [wrapper, &[env!("CARGO_BIN_EXE_wiremirror")]].concat();
    let mut command = Command::new(words[0]);
    command
        .args(&words[1..])
        .env("WIREMIRROR_DATA_DIR", data_dir)
        .env("WIREMIRROR_TOKEN", TOKEN);
    command
        .env("CHROME", CHROMIUM)
        .env("WIREMIRROR_LOG", "error")
        .kill_on_drop(true);
    command
}

pub async fn connect(address: &str) -> anyhow::Result<Client> {
    Client::connect(address, TOKEN)
        .await
        .map_err(|error| anyhow::anyhow!(error))
}

impl Daemon {
    pub async fn start(mut command: Command) -> anyhow::Result<Self> {
        let mut child = command
            .args(["serve", "--listen", "0"])
            .stdout(Stdio::piped())
            .spawn()?;
        let line = BufReader::new(child.stdout.take().context("no output")?)
            .lines()
            .next_line()
            .await?;
        let address = line.context("the daemon did not start")?.replace("Listening on ", "");
        Ok(Self {
            client: connect(&address).await?,
            child,
            address,
        })
    }

    /// As by `kill -9`.
    pub async fn kill(mut self) -> anyhow::Result<()> {
        Ok(self.child.kill().await?)
    }

    pub fn pid(&self) -> anyhow::Result<Pid> {
        self.child
            .id()
            .and_then(|id| Pid::from_raw(id as i32))
            .context("the daemon has ended")
    }

    pub fn peak_mib(&self) -> anyhow::Result<u64> {
        Ok(self.memory_kib("VmHWM:")? / 1024)
    }

    pub fn memory_kib(&self, field: &str) -> anyhow::Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid()?))?;
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix(field))
            .context("no such field")?;
        Ok(kib.trim_end_matches("kB").trim().parse()?)
    }

    pub fn open_files(&self) -> anyhow::Result<u64> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.pid()?))?.count() as u64)
    }

    /// An empty id is the latest session.
    pub fn session(&self, id: &str) -> Session {
        Session {
            client: self.client.clone(),
            id: id.to_owned(),
        }
    }

    /// Starts a session on the site's first page.
    pub async fn open(&self, site: &Site, netlog: v1::launch::NetLog) -> anyhow::Result<Session> {
        let launch = v1::Launch {
            netlog: netlog.into(),
            ..Default::default()
        };
        let browser = Some(v1::create_session_request::Browser::Launch(launch));
        let request = v1::CreateSessionRequest {
            browser,
            ..Default::default()
        };
        let session = self.session(&self.client.sessions().create_session(request).await?.into_inner().id);
        session.navigate(site.url("a")).await?;
        Ok(session)
    }

    /// In the latest session.
    pub async fn evaluate(&self, expression: &str) -> anyhow::Result<Value> {
        self.session("").evaluate(expression).await
    }

    /// Has the site's page fetch that many items of 2 KiB, and returns how long it took.
    pub async fn burst(&self, count: u64) -> anyhow::Result<std::time::Duration> {
        let (time, result) = super::timed(self.evaluate(&format!("burst(0, {count}, 2048)"))).await;
        result.map(|_| time)
    }

    pub async fn stop_session(&self) -> anyhow::Result<v1::Session> {
        self.session("").stop().await
    }
}
