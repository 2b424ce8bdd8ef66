//! What happened since a mark.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chromium::Agent;
use proto::model::Exchange;
use proto::model::event::Kind;
use proto::v1::{Happenings, Moment, happenings};
use serde::Deserialize;
use serde_json::{Value, json};
use storage::Store;
use tokio::time::Instant;
use util::sync::Lock;

use super::changes::{self, Comparison, Succession};
use super::documents::Document;
use super::{Driver, Error};
use crate::deadline::ask_page;

/// A report holds this many exchanges, and as many notices.
const MOST_ITEMS: usize = 1000;
/// A page keeps this many marks that have not been stopped, as its script does.
const MOST_MARKS: usize = 16;
/// A report waits this long at most for the network and the page to come to rest.
const REPORT_TIMEOUT: Duration = Duration::from_secs(5);
/// It waits this long for a page that has set a timer. Few pages put off an answer by more than a second.
const TIMER_TIMEOUT: Duration = Duration::from_millis(1250);
/// It waits this long for a page that says that it is at work.
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);
const ASK_EVERY: Duration = Duration::from_millis(100);
const FRAME_TIMEOUT: Duration = Duration::from_secs(5);
/// The page lists its frames first, in 2 s at most.
const PAGE_TIMEOUT: Duration = Duration::from_secs(8);
const STATIC_TYPES: [&str; 7] = [
    "script",
    "stylesheet",
    "image",
    "font",
    "media",
    "manifest",
    "texttrack",
];

/// What one page showed at each of its marks. The daemon keeps that, since the document may be gone by the report.
#[derive(Default)]
pub(crate) struct Marks(Mutex<BTreeMap<u32, Arc<Sight>>>);

/// What a page shows at one moment.
struct Sight {
    url: String,
    /// The main frame's comes first.
    documents: Vec<(Arc<Agent>, Document)>,
    /// The frames that are on show but could not be read.
    unread: Vec<String>,
}

/// What the page script expects of its document.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Outlook {
    Settled,
    MayUpdate,
    Busy,
}

impl Driver {
    pub async fn mark(&self) -> Result<Moment, Error> {
        static LAST_MONITOR: AtomicU32 = AtomicU32::new(0);
        self.tab.browser().listen_to_consoles();
        let monitor = LAST_MONITOR.fetch_add(1, Ordering::Relaxed) + 1;
        if let Some(sight) = self.look("observer.watch", json!([monitor])).await {
            let mut marks = self.marks.0.locked();
            if marks.len() == MOST_MARKS {
                marks.pop_first();
            }
            marks.insert(monitor, Arc::new(sight));
        }
        Ok(Moment {
            sequence: self.tab.browser().commit().await?,
            monitor,
        })
    }

    /// What happened from a mark until the network and the page were at rest, or until the time for that was up.
    pub(super) async fn report(&self, since: Moment) -> Result<Happenings, Error> {
        let browser = self.tab.browser();
        let started = Instant::now();
        // It covers the whole session, since a click may open a tab.
        drop(browser.idle("", REPORT_TIMEOUT).await);
        let sequence = browser.commit().await?;
        self.await_updates(since.monitor, started).await;
        if browser.commit().await? != sequence {
            drop(browser.idle("", REPORT_TIMEOUT.saturating_sub(started.elapsed())).await);
        }
        self.happened(since, None, true).await
    }

    /// Waits while the page is likely to change by itself as a result of what was done to it.
    async fn await_updates(&self, monitor: u32, started: Instant) {
        let Some(sight) = self.marks.0.locked().get(&monitor).cloned() else {
            return;
        };
        let wait = async {
            loop {
                let mut asked = Vec::new();
                for (agent, _) in &sight.documents {
                    asked.push(agent.call::<Outlook>("observer.outlook", json!([monitor])));
                }
                let limit = match futures::future::join_all(asked).await.into_iter().flatten().max() {
                    Some(Outlook::Busy) => BUSY_TIMEOUT,
                    Some(Outlook::MayUpdate) => TIMER_TIMEOUT,
                    Some(Outlook::Settled) | None => return,
                };
                if started.elapsed() >= limit {
                    return;
                }
                tokio::time::sleep(ASK_EVERY).await;
            }
        };
        _ = tokio::time::timeout_at(started + BUSY_TIMEOUT, wait).await;
    }

    pub async fn happened(&self, since: Moment, until: Option<Moment>, stop: bool) -> Result<Happenings, Error> {
        let now = self.look("observer.review", json!([since.monitor, stop])).await;
        let then = self.marks.0.locked().get(&since.monitor).cloned();
        if stop {
            self.marks.0.locked().remove(&since.monitor);
        }
        let last = match until {
            Some(until) => until.sequence,
            None => self.tab.browser().commit().await?,
        };
        let mut happened = read(self.tab.browser().store(), since.sequence, last).await?;
        if let Some(now) = now
            && until.is_none()
        {
            self.add_page(&mut happened, then.as_deref(), &now);
        }
        Ok(happened)
    }

    fn add_page(&self, happened: &mut Happenings, then: Option<&Sight>, now: &Sight) {
        for (_, document) in &now.documents {
            let added = document.added.iter().map(|(id, brief)| format!("[{id}] {brief}"));
            happened.added_nodes.extend(added);
        }
        let has_navigated = happened.navigations.iter().any(|visit| visit.page_id == self.tab.id());
        let is_another = match then {
            Some(then) => then.number() != now.number() || then.url != now.url || then.title() != now.title(),
            None => has_navigated,
        };
        if is_another {
            happened.document = Some(happenings::Document {
                url: now.url.clone(),
                title: super::outline::shortened(now.title(), 200),
                status: status_of(&now.documents[0].0.frame_id, &happened.exchanges),
            });
        }
        let comparison = match then {
            Some(then) => then.compared_with(now),
            None if has_navigated => now.as_comparison(Succession::OtherPage, &[]),
            None => return,
        };
        (happened.changes, happened.changes_left_out) = changes::between(&comparison);
    }

    /// Calls the page script of each frame. The log is worth reading whatever state the page is in,
    /// so a page that is frozen, crashed or gone gives `None` rather than an error.
    async fn look(&self, method: &str, arguments: Value) -> Option<Sight> {
        let arguments = &arguments;
        let read = |agent: Arc<Agent>| async move {
            agent.find_all_closed_roots().await?;
            Document::ask(&agent, method, arguments.clone()).await
        };
        let readings = ask_page(&self.tab, PAGE_TIMEOUT, self.read_frames("", FRAME_TIMEOUT, read)).await;
        let readings = readings.ok().filter(|readings| readings[0].outcome.is_ok())?;
        let mut sight = Sight {
            url: readings[0].frame.url.clone(),
            documents: Vec::new(),
            unread: Vec::new(),
        };
        for reading in readings {
            match reading.outcome {
                Ok(document) => sight.documents.push(document),
                Err(_) => sight.unread.push(reading.frame.id),
            }
        }
        Some(sight)
    }
}

impl Sight {
    /// The number of the main frame's document.
    fn number(&self) -> u32 {
        self.documents[0].0.number
    }

    fn title(&self) -> &str {
        &self.documents[0].1.title
    }

    fn compared_with<'a>(&'a self, now: &'a Sight) -> Comparison<'a> {
        let succession = if self.url.split(['?', '#']).next() != now.url.split(['?', '#']).next() {
            Succession::OtherPage
        } else if self.number() != now.number() {
            Succession::SamePageAgain
        } else {
            Succession::SameDocument
        };
        let mut comparison = now.as_comparison(succession, &self.unread);
        for (agent, document) in &self.documents {
            // A frame that is missing now may only be frozen. If it has gone, its element's line says so.
            let is_comparable = now.documents.iter().any(|(other, _)| other.frame_id == agent.frame_id);
            if is_comparable {
                comparison.before.extend(&document.lines);
            }
        }
        comparison
    }

    /// A comparison with an empty page, without the frames that `unread` names.
    fn as_comparison(&self, succession: Succession, unread: &[String]) -> Comparison<'_> {
        let mut comparison = Comparison {
            succession,
            ..Default::default()
        };
        for (agent, document) in &self.documents {
            if !unread.contains(&agent.frame_id) {
                comparison.after.extend(&document.lines);
                comparison.transient.extend(&document.transient);
                comparison.refused.extend(&document.refused);
                comparison.entered.extend(&document.entered);
                comparison.was_submitted |= document.was_submitted;
            }
        }
        comparison
    }
}

/// The status of the last document that a frame was sent, or 0.
fn status_of(frame_id: &str, exchanges: &[Exchange]) -> u32 {
    let is_its_document = |exchange: &&Exchange| {
        let requester = exchange.requester.as_ref();
        exchange.resource_type == "document" && requester.is_some_and(|requester| requester.frame_id == frame_id)
    };
    exchanges.iter().rfind(is_its_document).map_or(0, Exchange::status)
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
    // The browser fetches a page's icon itself, and gives that request no type.
    let mime_type = exchange.response.as_ref().map_or("", |response| &response.mime_type);
    let is_icon = exchange.resource_type == "other" && mime_type.starts_with("image/");
    // It also asks for this path unbidden, so a site without an icon has not failed.
    if exchange.resource_type == "other" && exchange.url().ends_with("/favicon.ico") {
        return true;
    }
    (STATIC_TYPES.contains(&exchange.resource_type.as_str()) || is_icon) && exchange.method() == "GET" && !has_failed
}
