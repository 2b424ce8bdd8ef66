//! A `wiremirror record` that is still running.

use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::Child;
use tokio::sync::watch;

use super::outcome::Outcome;
use super::processes::{self, Process};
use super::sandbox::Sandbox;
use super::wait::patiently;

pub struct Recorder {
    child: Child,
    stdout: Transcript,
    stderr: Transcript,
}

impl Recorder {
    pub fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self::run(sandbox, &[&["record"], args].concat())
    }

    /// Any other command that runs until it is stopped.
    pub fn run(sandbox: &Sandbox, args: &[&str]) -> Self {
        let mut child = sandbox.wiremirror(args).spawn().unwrap();
        let stdout = Transcript::of(child.stdout.take().unwrap());
        let stderr = Transcript::of(child.stderr.take().unwrap());
        Self { child, stdout, stderr }
    }

    /// Waits until capture is on, and gives the session's id.
    pub async fn armed(&mut self) -> String {
        const ANNOUNCEMENT: &str = "Recording session ";
        assert!(
            self.stderr.shows(ANNOUNCEMENT).await,
            "capture did not start:\n{}",
            self.stderr.text()
        );
        let said = self.stderr.text();
        said.split_once(ANNOUNCEMENT)
            .unwrap()
            .1
            .chars()
            .take_while(char::is_ascii_alphanumeric)
            .collect()
    }

    /// Waits for the line that says that an exchange has completed.
    pub async fn printed(&mut self, url: &str) {
        assert!(
            self.stdout.shows(url).await,
            "no line for {url}:\n{}{}",
            self.stdout.text(),
            self.stderr.text()
        );
    }

    /// The browser's main process comes before its helpers.
    pub fn descendants(&self) -> Vec<Process> {
        processes::descendants(self.child.id().unwrap())
    }

    /// Presses Ctrl-C.
    pub async fn interrupt(self) -> Outcome {
        self.stop_with(Signal::INT).await
    }

    pub async fn stop_with(self, signal: Signal) -> Outcome {
        processes::signal(self.child.id().unwrap(), signal);
        self.exit().await
    }

    pub async fn exit(mut self) -> Outcome {
        let ended = patiently(async { tokio::join!(self.child.wait(), self.stdout.end(), self.stderr.end()) }).await;
        let (status, ..) = ended.unwrap_or_else(|| panic!("wiremirror did not exit:\n{}", self.stderr.text()));
        Outcome {
            status: status.unwrap(),
            stdout: self.stdout.text().into(),
            stderr: self.stderr.text(),
        }
    }
}

/// The whole lines read from a pipe so far.
struct Transcript(watch::Receiver<String>);

impl Transcript {
    fn of(pipe: impl AsyncRead + Send + Unpin + 'static) -> Self {
        let (sender, receiver) = watch::channel(String::new());
        tokio::spawn(async move {
            let mut lines = BufReader::new(pipe).lines();
            while let Some(line) = lines.next_line().await.unwrap() {
                sender.send_modify(|text| text.extend([&line, "\n"]));
            }
        });
        Self(receiver)
    }

    fn text(&self) -> String {
        self.0.borrow().clone()
    }

    async fn shows(&mut self, needle: &str) -> bool {
        patiently(self.0.wait_for(|text| text.contains(needle)))
            .await
            .is_some_and(|shown| shown.is_ok())
    }

    async fn end(&mut self) {
        while self.0.changed().await.is_ok() {}
    }
}
