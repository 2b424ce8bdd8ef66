//! What happened since a mark.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use proto::model::Exchange;
use proto::model::event::Kind;
use proto::v1::{Happenings, Moment};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use storage::Store;

use super::{Driver, Error};
use crate::deadline::{ask_page, within};

/// A report holds this many exchanges, and as many notices.
const MOST_ITEMS: usize = 1000;
/// A report waits this long for the network to be idle.
const REPORT_TIMEOUT: Duration = Duration::from_secs(5);
const FRAME_TIMEOUT: Duration = Duration::from_secs(5);
const STATIC_TYPES: [&str; 7] = [
    "script",
    "stylesheet",
    "image",
    "font",
    "media",
    "manifest",
    "texttrack",
];

impl Driver {
    pub async fn mark(&self) -> Result<Moment, Error> {
        static LAST_MONITOR: AtomicU32 = AtomicU32::new(0);
        self.tab.browser().listen_to_consoles();
        let monitor = LAST_MONITOR.fetch_add(1, Ordering::Relaxed) + 1;
        self.ask_frames::<u32>("observer.watch", json!([monitor])).await;
        Ok(Moment {
            sequence: self.tab.browser().commit().await?,
            monitor,
        })
    }

    /// What happened from a mark until the network was idle, or until the time for that was up.
    pub(super) async fn report(&self, since: Moment) -> Result<Happenings, Error> {
        // It covers the whole session, since a click may open a tab.
        drop(self.tab.browser().idle("", REPORT_TIMEOUT).await);
        self.happened(since, None, true).await
    }

    pub async fn happened(&self, since: Moment, until: Option<Moment>, stop: bool) -> Result<Happenings, Error> {
        let added = self.ask_frames::<Vec<String>>("observer.added", json!([since.monitor, stop]));
        let mut added_nodes = added.await.concat();
        if until.is_some() {
            added_nodes.clear();
        }
        let last = match until {
            Some(until) => until.sequence,
            None => self.tab.browser().commit().await?,
        };
        let logged = read(self.tab.browser().store(), since.sequence, last).await?;
        Ok(Happenings { added_nodes, ..logged })
    }

    /// Calls the page script of each frame. The log is worth reading whatever state the page is in,
    /// so a frame that is frozen, crashed or gone is left out.
    async fn ask_frames<T: DeserializeOwned>(&self, method: &str, arguments: Value) -> Vec<T> {
        let frames = ask_page(&self.tab, FRAME_TIMEOUT, async { Ok(self.tab.frames().await?) }).await;
        let mut answers = Vec::new();
        for frame in frames.unwrap_or_default() {
            let arguments = arguments.clone();
            let call = async move { Ok(self.tab.agent(&frame).await?.call(method, arguments).await?) };
            answers.push(within(FRAME_TIMEOUT, call));
        }
        futures::future::join_all(answers).await.into_iter().flatten().collect()
    }
}

async fn read(store: &Store, after: u64, last: u64) -> storage::Result<Happenings> {
    let mut tail = store.tail_after(after);
    let mut happened = Happenings::default();
    let mut exchanges = BTreeMap::new();
    while let Some(entry) = tail.next_until(last).await? {
        if exchanges.len().max(happened.notices.len()) == MOST_ITEMS {
            happened.truncated = true;
            break;
        }
        match entry.event().kind.clone() {
            Some(Kind::Pending(exchange) | Kind::Completed(exchange)) if !exchange.browser_internal => {
                drop(exchanges.insert(exchange.id, exchange))
            }
            Some(Kind::Visit(visit)) => {
                happened.navigations.retain(|earlier| earlier.id != visit.id);
                happened.navigations.push(visit);
            }
            Some(Kind::Notice(notice)) => happened.notices.push(notice),
            _ => {}
        }
    }
    happened.exchanges = exchanges.into_values().collect();
    let static_files = happened.exchanges.iter().filter(|exchange| is_static_file(exchange));
    happened.static_exchange_ids = static_files.map(|exchange| exchange.id).collect();
    Ok(happened)
}

/// Whether the exchange only fetched a part of the page, and did not fail.
fn is_static_file(exchange: &Exchange) -> bool {
    let has_failed = exchange.status() >= 400 || !exchange.error.is_empty();
    STATIC_TYPES.contains(&exchange.resource_type.as_str()) && exchange.method() == "GET" && !has_failed
}
