//! The machine's Chromium, and a copy of it that a test runs by itself.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use tokio::process::Child;

use super::devtools::DevTools;
use super::sandbox::Sandbox;
use super::wait::eventually;

pub const WRAPPER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/support/chromium");

/// The one that `$CHROME` names, or else the one that is installed.
pub fn real_chromium() -> &'static Path {
    static FOUND: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| std::path::absolute(chromium::internals::find_browser()?).ok());
    FOUND
        .as_deref()
        .expect("these tests need Chromium: install it, or name it in $CHROME")
}

/// A browser with a debugging port, which wiremirror did not launch.
pub struct RunningBrowser {
    child: Child,
    pub http_endpoint: String,
    pub ws_endpoint: String,
    pub devtools: DevTools,
}

impl RunningBrowser {
    pub async fn launch(sandbox: &Sandbox) -> Self {
        let profile = sandbox.path("running-profile");
        let child = sandbox
            .command(WRAPPER)
            .args([
                "--headless",
                "--remote-debugging-port=0",
                &format!("--user-data-dir={}", profile.display()),
            ])
            .args(geteuid().is_root().then_some("--no-sandbox"))
            .arg("about:blank")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        let (port, path) = eventually("the browser has opened its port", || {
            let announcement = fs::read_to_string(profile.join("DevToolsActivePort")).ok()?;
            announcement
                .split_once('\n')
                .map(|(port, path)| (port.to_owned(), path.to_owned()))
        })
        .await;
        let ws_endpoint = format!("ws://127.0.0.1:{port}{path}");
        let devtools = DevTools::connect(&ws_endpoint).await;
        Self {
            child,
            http_endpoint: format!("http://127.0.0.1:{port}"),
            ws_endpoint,
            devtools,
        }
    }
}

impl Drop for RunningBrowser {
    fn drop(&mut self) {
        // The whole group, since a renderer in an endless loop may not notice that its browser is gone.
        if let Some(leader) = self.child.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}
