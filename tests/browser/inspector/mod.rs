//! The web inspector, used in a second browser.

mod access;
mod network;
mod views;

use serde_json::{Value, json};

use crate::support::{Daemon, Origin, Reply, Sandbox, Stage};

/// The browser that shows the inspector. It has its own daemon, to stay out of the list of sessions.
struct Viewer {
    daemon: Daemon,
    _sandbox: Sandbox,
}

impl Viewer {
    async fn at(url: &str) -> Self {
        let sandbox = Sandbox::second();
        let daemon = Daemon::start(&sandbox, &[]).await;
        daemon
            .create(json!({"emulation": {"viewport": {"width": 1366, "height": 768}}}))
            .await;
        daemon
            .call("Page/Navigate", json!({"url": url, "waitUntil": "WAIT_UNTIL_LOAD"}))
            .await;
        Self {
            daemon,
            _sandbox: sandbox,
        }
    }

    /// Runs statements, with the helpers of `user.js`.
    async fn run(&self, source: &str) -> Value {
        self.daemon
            .evaluate(&format!("(async () => {{ {} {source} }})()", include_str!("user.js")))
            .await
    }
}

async fn stage(routes: impl IntoIterator<Item = (&str, Reply)>) -> Stage {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon
        .create(json!({"emulation": {"viewport": {"width": 800, "height": 600}}}))
        .await;
    let stage = Stage {
        daemon,
        origin,
        sandbox,
    };
    stage.navigate("/").await;
    stage
}

async fn inspect(stage: &Stage, view: &str) -> Viewer {
    Viewer::at(&format!(
        "{}/#view={view}&token={}",
        stage.daemon.address, stage.daemon.token
    ))
    .await
}
