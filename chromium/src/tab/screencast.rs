//! One screencast for each page, shared by its viewers.

use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::watch;
use util::sync::Lock;

use super::Tab;
use crate::cdp::{Binary, Target};

/// The browser sends a few frames ahead of their acknowledgements, so this gives about 20 a second.
const ACKNOWLEDGE_AFTER: Duration = Duration::from_millis(50);
/// How soon a screencast that the browser has refused is asked for again.
const RETRY_AFTER: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Picture {
    pub jpeg: Bytes,
    pub width: f64,
    pub height: f64,
}

type Pictures = watch::Sender<Option<Picture>>;

/// It holds the sender while the screencast runs.
pub(super) type Screencast = Mutex<Option<Pictures>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Frame {
    data: Binary,
    metadata: Metadata,
    session_id: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    device_width: f64,
    device_height: f64,
}

impl Tab {
    /// The latest picture of the page. It runs while anyone holds a receiver.
    pub fn screencast(&self) -> watch::Receiver<Option<Picture>> {
        let mut running = self.screencast.locked();
        if let Some(pictures) = &*running {
            return pictures.subscribe();
        }
        let (pictures, receiver) = watch::channel(None);
        *running = Some(pictures.clone());
        let tab = self.clone();
        self.browser.spawn(async move {
            // A prerendered page that takes over the tab is another target.
            while let Ok(page) = tab.target() {
                tab.cast(&page, &pictures).await;
                let mut running = tab.screencast.locked();
                if pictures.is_closed() {
                    *running = None;
                    return;
                }
            }
            *tab.screencast.locked() = None;
        });
        receiver
    }

    /// Runs until the target has gone, or nobody watches.
    async fn cast(&self, page: &Target, pictures: &Pictures) {
        tokio::select! {
            // The frames are listened for before the screencast starts.
            biased;
            () = pictures.closed() => {}
            () = self.browser.targets().ended(page) => {}
            () = self.forward_frames(page, pictures) => {}
            () = self.keep_started(page) => {}
        }
        self.browser.cdp().send(&page.session, "Page.stopScreencast", json!({}));
    }

    /// Starts the screencast, and again whenever the page is loaded after a crash. It never returns.
    async fn keep_started(&self, page: &Target) {
        let targets = self.browser.targets();
        let params = json!({ "format": "jpeg", "quality": 80 });
        loop {
            targets.wait_for(|_| (!page.has_crashed()).then_some(())).await;
            // The browser refuses while one document is being swapped for the next
            // (content/browser/devtools/protocol/page_handler.cc), and no event says when it would agree.
            let started = self
                .browser
                .cdp()
                .run(&page.session, "Page.startScreencast", params.clone());
            match started.await {
                Ok(()) => targets.wait_for(|_| page.has_crashed().then_some(())).await,
                Err(error) => {
                    tracing::debug!(%error, "the screencast did not start");
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    /// It never returns.
    async fn forward_frames(&self, page: &Target, pictures: &Pictures) {
        let cdp = self.browser.cdp();
        let mut events = cdp.listen(&["Page.screencastFrame"]);
        while let Some(event) = events.recv().await {
            if event.session != page.session {
                continue;
            }
            let Ok(frame) = event.params.parse::<Frame>() else {
                continue;
            };
            pictures.send_replace(Some(Picture {
                jpeg: frame.data.0.into(),
                width: frame.metadata.device_width,
                height: frame.metadata.device_height,
            }));
            tokio::time::sleep(ACKNOWLEDGE_AFTER).await;
            cdp.send(
                &page.session,
                "Page.screencastFrameAck",
                json!({ "sessionId": frame.session_id }),
            );
        }
        // The connection has closed, and the session's end will drop this task.
        std::future::pending().await
    }
}
