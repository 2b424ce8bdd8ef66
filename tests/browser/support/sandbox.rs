//! One test's own data, home and temporary directories, and its turn to run a browser.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::LazyLock;

use serde_json::Value;
use storage::Catalog;
use tempfile::TempDir;
use tokio::process::Command;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::browser::{WRAPPER, real_chromium};
use super::outcome::Outcome;
use super::wait::patiently;

/// A browser keeps a core busy and takes some hundreds of MiB.
static TURNS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4))));

pub struct Sandbox {
    root: TempDir,
    _turn: Option<SemaphorePermit<'static>>,
}

impl Sandbox {
    pub async fn new() -> Self {
        Self {
            _turn: Some(TURNS.acquire().await.unwrap()),
            ..Self::second()
        }
    }

    /// For a test that has its turn already: waiting for another could deadlock.
    pub fn second() -> Self {
        // Not under $TMPDIR: Chromium makes a socket in here, and a socket's path has about 100 bytes.
        let root = tempfile::Builder::new().prefix("wm").tempdir_in("/tmp").unwrap();
        for folder in ["home", "tmp"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        Self { root, _turn: None }
    }

    /// Commands run in the sandbox, so this is also what a relative path means to them.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    pub fn catalog(&self) -> Catalog {
        Catalog::new(&self.path("data"))
    }

    pub fn read_json(&self, relative: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(relative)).unwrap()).unwrap()
    }

    /// What is in the `$TMPDIR` of the commands.
    pub fn temporary_files(&self) -> Vec<PathBuf> {
        fs::read_dir(self.path("tmp"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect()
    }

    /// Runs wiremirror until it exits by itself.
    pub async fn run(&self, args: &[&str]) -> Outcome {
        let output = patiently(self.wiremirror(args).output()).await;
        let output = output
            .unwrap_or_else(|| panic!("wiremirror {args:?} did not exit"))
            .unwrap();
        Outcome {
            status: output.status,
            stdout: output.stdout,
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    pub fn wiremirror(&self, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_wiremirror"));
        command.args(args).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.root.path())
            .env("WIREMIRROR_DATA_DIR", self.path("data"))
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path("tmp"))
            .env("CHROME", WRAPPER)
            .env("WRAPPED_CHROMIUM", real_chromium())
            .env("WIREMIRROR_RELAY_LOOPBACK_ONLY", "1")
            .env_remove("WIREMIRROR_PROXY")
            .env_remove("XDG_CACHE_HOME")
            .env_remove("XDG_CONFIG_HOME")
            .env_remove("WIREMIRROR_TOKEN")
            .env_remove("WIREMIRROR_DAEMON")
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command
    }
}
