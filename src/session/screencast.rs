//! One screencast for each page, shared by its viewers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use tokio::sync::watch;

use super::Session;
use crate::cdp::protocol::page::{
    ScreencastFrameAckParams, StartScreencastFormat, StartScreencastParams, StopScreencastParams,
};
use crate::cdp::{Binary, Target};
use util::sync::Lock;

/// The browser sends a few frames ahead of their acknowledgements, so this gives about 20 a second.
const ACKNOWLEDGE_AFTER: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Picture {
    pub jpeg: Bytes,
    pub width: f64,
    pub height: f64,
}

/// By page id.
#[derive(Default)]
struct Screencasts(Mutex<HashMap<String, watch::Sender<Option<Picture>>>>);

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

impl Session {
    /// The latest picture of a page. It runs while anyone holds a receiver.
    pub fn screencast(&self, page_id: &str) -> watch::Receiver<Option<Picture>> {
        let all = self.state::<Screencasts>();
        let mut running = all.0.locked();
        if let Some(pictures) = running.get(page_id) {
            return pictures.subscribe();
        }
        let (pictures, receiver) = watch::channel(None);
        running.insert(page_id.to_owned(), pictures.clone());
        let (session, page_id, all) = (self.clone(), page_id.to_owned(), all.clone());
        self.spawn(async move {
            // A prerendered page that takes over the tab is another target.
            while let Ok(page) = session.page(&page_id) {
                session.cast(&page, &pictures).await;
                let mut running = all.0.locked();
                if pictures.is_closed() {
                    return drop(running.remove(&page_id));
                }
            }
            all.0.locked().remove(&page_id);
        });
        receiver
    }

    /// Until the target has gone, or nobody watches.
    async fn cast(&self, page: &Arc<Target>, pictures: &watch::Sender<Option<Picture>>) {
        let (cdp, mut frames) = (self.cdp(), self.cdp().listen(&["Page.screencastFrame"]));
        cdp.send(
            &page.session,
            StartScreencastParams {
                format: Some(StartScreencastFormat::Jpeg),
                quality: Some(80),
                ..Default::default()
            },
        );
        let forward = async {
            while let Some(event) = frames.recv().await {
                let Some(frame) = (event.session == page.session).then(|| event.params.parse::<Frame>().ok()).flatten()
                else {
                    continue;
                };
                let Metadata { device_width: width, device_height: height } = frame.metadata;
                pictures.send_replace(Some(Picture { jpeg: frame.data.0.into(), width, height }));
                tokio::time::sleep(ACKNOWLEDGE_AFTER).await;
                cdp.send(&page.session, ScreencastFrameAckParams::new(frame.session_id));
            }
            std::future::pending().await
        };
        tokio::select! {
            () = forward => {}
            () = pictures.closed() => {}
            () = self.targets().wait_for(|targets| targets.get(&page.session).is_none().then_some(())) => {}
        }
        cdp.send(&page.session, StopScreencastParams {});
    }
}
