//! Rules, through a real daemon and the command.

mod blocking;
mod editing;
mod lists;
mod mocks;
mod modifying;
mod replaying;
mod static_cache;

use serde_json::{Value, json};
use wiremirror::model::Exchange;

use crate::daemon::from_the_start;
use crate::support::Stage;

impl Stage {
    async fn add_rules(&self, rules: Value) -> Value {
        self.daemon
            .call("Rule/AddRules", json!({"rules": {"rules": rules}}))
            .await
    }

    /// The status and text that the page gets from `fetch(arguments)`, or "failed".
    async fn fetch(&self, arguments: &str) -> String {
        let arguments = ["$A", "$B"].iter().fold(arguments.to_owned(), |text, site| {
            text.replace(site, &self.origin.url(site))
        });
        let script = format!("fetch({arguments}).then(async (r) => r.status + ' ' + await r.text(), () => 'failed')");
        self.daemon.evaluate(&script).await.as_str().unwrap().to_owned()
    }

    fn hits(&self, path: &str) -> usize {
        self.origin
            .rows()
            .iter()
            .filter(|row| row.path.starts_with(path))
            .count()
    }

    async fn exchange(&self, url_end: &str) -> Exchange {
        self.daemon.subscribe(from_the_start()).await.completed(url_end).await
    }
}
