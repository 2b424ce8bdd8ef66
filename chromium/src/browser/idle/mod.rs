//! Waiting until a page, or every page of a session, has stopped loading things.

mod watch;

use std::time::{Duration, Instant, SystemTime};

use futures::future::{BoxFuture, FutureExt};
use serde_json::json;

use self::watch::{IdleWatch, Start};
use super::{Browser, Error};
use crate::capture::protocol::RequestWillBeSent;
use crate::cdp::Event;

/// How long a wait for idleness may take, unless its caller says otherwise.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// The end of a request is noticed this late at most.
const LOOK_EVERY: Duration = Duration::from_millis(25);
/// How many busy requests an error names.
const NAMED_REQUESTS: usize = 3;

struct Ping {
    sent: Instant,
    reply: BoxFuture<'static, ()>,
}

impl Browser {
    /// Returns once that tab is idle, or every tab if `page_id` is empty, or the session has ended.
    /// The requests of shared and service workers count for every tab.
    pub async fn idle(&self, page_id: &str, timeout: Duration) -> Result<(), Error> {
        self.idle_since(page_id, Instant::now(), timeout).await
    }

    /// Like `idle`, for a call that has been running since `began`.
    pub(super) async fn idle_since(&self, page_id: &str, began: Instant, timeout: Duration) -> Result<(), Error> {
        let mut starts = self.cdp().listen(&["Network.requestWillBeSent"]);
        let mut watch = None;
        let mut latest_url = None;
        let mut ping = self.ping(page_id);
        loop {
            let wanted_page = page_id.to_owned();
            let open =
                self.with_recorder(move |recorder| recorder.open_requests(|page| counts_for(&wanted_page, page)));
            let Ok(open) = open.await else { return Ok(()) };
            let now = Instant::now();
            let watch = watch.get_or_insert_with(|| IdleWatch::new(&open, now));
            while let Ok(event) = starts.try_recv() {
                latest_url = self.note_start(page_id, &event, watch, now).or(latest_url);
            }
            match ping.reply.as_mut().now_or_never() {
                Some(()) => ping = self.ping(page_id),
                None => watch.unanswered(ping.sent, now),
            }
            let busy = watch.look(open, now);
            if watch.idle_at() <= now {
                return Ok(());
            }
            if now - began >= timeout {
                let urls = busy.into_iter().map(|request| request.url).chain(latest_url);
                return Err(Error::NotIdle {
                    timeout,
                    cause: describe_busy(urls),
                });
            }
            tokio::time::sleep(LOOK_EVERY.min(watch.idle_at() - now)).await;
        }
    }

    /// Asks the tab for something that only its main thread can answer. In a wait for several tabs none
    /// is asked, so that a frozen one does not hold up the others.
    fn ping(&self, page_id: &str) -> Ping {
        let mut pages = self.targets().pages();
        pages.retain(|page| counts_for(page_id, page.page_id()));
        let reply = match &pages[..] {
            [page] => self
                .cdp()
                .run(&page.session, "Page.getFrameTree", json!({}))
                .map(drop)
                .boxed(),
            _ => async {}.boxed(),
        };
        Ping {
            sent: Instant::now(),
            reply,
        }
    }

    /// Returns the request's URL, if it counts for that tab.
    fn note_start(&self, page_id: &str, event: &Event, watch: &mut IdleWatch, now: Instant) -> Option<String> {
        let target = self.targets().get(&event.session)?;
        if !counts_for(page_id, target.page_id()) {
            return None;
        }
        let RequestWillBeSent {
            request_id,
            request,
            r#type,
            ..
        } = event.params.parse().ok()?;
        let parts = request.post_data_entries.into_iter().filter_map(|entry| entry.bytes);
        let body: Vec<u8> = parts.flat_map(|bytes| bytes.0).collect();
        let start = Start {
            request_id: &request_id,
            method: &request.method,
            url: &request.url,
            body: &body,
            is_document: r#type == "Document",
            wall_time: SystemTime::now(),
        };
        watch.started(&start, now);
        Some(request.url)
    }
}

fn counts_for(wanted_page: &str, page_id: &str) -> bool {
    wanted_page.is_empty() || page_id.is_empty() || page_id == wanted_page
}

fn describe_busy(urls: impl Iterator<Item = String>) -> String {
    let mut named: Vec<String> = urls
        .take(NAMED_REQUESTS)
        .map(|url| crate::error::without_secrets(&url))
        .collect();
    named.dedup();
    if named.is_empty() {
        return format!(
            "it must be quiet for {} first",
            humantime::format_duration(watch::QUIET)
        );
    }
    format!("it is still asking for {}", named.join(", "))
}
