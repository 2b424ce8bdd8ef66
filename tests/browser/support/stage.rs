use serde_json::json;

use super::{Daemon, Origin, Reply, Sandbox};

/// A daemon with one session, whose page has loaded `/`.
pub struct Stage {
    pub daemon: Daemon,
    pub origin: Origin,
    pub sandbox: Sandbox,
}

impl Stage {
    pub async fn new(routes: impl IntoIterator<Item = (&str, Reply)>) -> Self {
        let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
        let daemon = Daemon::start(&sandbox, &[]).await;
        daemon.create(json!({"launch": {"cdpEndpoint": true}})).await;
        let stage = Self {
            daemon,
            origin,
            sandbox,
        };
        stage.navigate("/").await;
        stage
    }

    pub async fn navigate(&self, target: &str) {
        self.daemon
            .call(
                "Page/Navigate",
                json!({"url": self.origin.url(target), "waitUntil": "WAIT_UNTIL_LOAD"}),
            )
            .await;
    }

    /// Runs statements in the main frame.
    pub async fn run(&self, source: &str) {
        self.daemon.evaluate(&format!("(async () => {{ {source} }})()")).await;
    }
}
