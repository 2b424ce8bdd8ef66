//! One screencast for each page, shared by its viewers.

use std::sync::{Arc, Mutex};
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

#[derive(Clone)]
pub struct Picture {
    pub jpeg: Bytes,
    pub width: f64,
    pub height: f64,
}

/// Present while it runs.
pub(super) type Screencast = Mutex<Option<watch::Sender<Option<Picture>>>>;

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

    /// Until the target has gone, or nobody watches.
    async fn cast(&self, page: &Arc<Target>, pictures: &watch::Sender<Option<Picture>>) {
        let (cdp, mut frames) = (self.browser.cdp(), self.browser.cdp().listen(&["Page.screencastFrame"]));
        cdp.send(
            &page.session,
            "Page.startScreencast",
            json!({ "format": "jpeg", "quality": 80 }),
        );
        let forward = async {
            while let Some(event) = frames.recv().await {
                let Some(frame) = (event.session == page.session)
                    .then(|| event.params.parse::<Frame>().ok())
                    .flatten()
                else {
                    continue;
                };
                let Metadata {
                    device_width: width,
                    device_height: height,
                } = frame.metadata;
                pictures.send_replace(Some(Picture {
                    jpeg: frame.data.0.into(),
                    width,
                    height,
                }));
                tokio::time::sleep(ACKNOWLEDGE_AFTER).await;
                cdp.send(
                    &page.session,
                    "Page.screencastFrameAck",
                    json!({ "sessionId": frame.session_id }),
                );
            }
            std::future::pending().await
        };
        tokio::select! {
            () = forward => {}
            () = pictures.closed() => {}
            () = self.browser.targets().wait_for(|targets| targets.get(&page.session).is_none().then_some(())) => {}
        }
        cdp.send(&page.session, "Page.stopScreencast", json!({}));
    }
}
