//! One tab of a session, with everything that is kept for it.

mod dom;
mod evaluate;

use std::sync::Arc;
use std::time::Duration;

use chromium::{Frame, Picture, Step, Tab, WaitUntil};
use proto::v1;
use tokio::sync::watch;
use url::Url;

pub use self::dom::Batches;
use crate::Error;
use crate::drive::{Driver, InputState};
use crate::mirror::{Lookup, Mirrors};

/// A handle on a page. Its clones share all state.
#[derive(Clone)]
pub struct Page {
    /// It holds the page scripts and the screencast, and knows whether the page has crashed.
    pub(crate) tab: Tab,
    input: Arc<InputState>,
    mirrors: Mirrors,
}

impl Page {
    pub(crate) fn new(tab: Tab) -> Self {
        Self {
            tab,
            input: Arc::default(),
            mirrors: Mirrors::default(),
        }
    }

    pub fn id(&self) -> &str {
        self.tab.id()
    }

    /// `timeout` is how long a target may take to become ready, 30 s by default.
    pub fn driver(&self, timeout: Option<Duration>) -> Driver {
        Driver::new(self.tab.clone(), self.input.clone(), timeout)
    }

    pub fn lookup(&self) -> Lookup {
        Lookup { tab: self.tab.clone() }
    }

    pub async fn navigate(&self, url: &Url, until: WaitUntil) -> Result<(), Error> {
        Ok(self.tab.navigate(url, until).await?)
    }

    pub async fn step(&self, step: Step, until: WaitUntil) -> Result<(), Error> {
        Ok(self.tab.step(step, until).await?)
    }

    pub async fn close(&self) -> Result<(), Error> {
        Ok(self.tab.close().await?)
    }

    pub async fn bring_to_front(&self) -> Result<(), Error> {
        Ok(self.tab.bring_to_front().await?)
    }

    /// The latest picture of the page. The screencast runs while anyone holds a receiver.
    pub fn screencast(&self) -> watch::Receiver<Option<Picture>> {
        self.tab.screencast()
    }

    pub async fn describe(&self) -> v1::Page {
        let (frames, (url, title)) = tokio::join!(self.tab.frames(), self.tab.url_and_title());
        let frames = frames.unwrap_or_default();
        let main_id = self.tab.main_frame_id().unwrap_or_default();
        let main_frame = frames
            .iter()
            .find(|frame| frame.id == main_id)
            .map(|main| frame_tree(main, &frames));
        v1::Page {
            id: self.id().to_owned(),
            url,
            title,
            main_frame,
        }
    }
}

fn frame_tree(frame: &Frame, all: &[Frame]) -> v1::Frame {
    let children = all.iter().filter(|child| child.parent_id == frame.id);
    v1::Frame {
        id: frame.id.clone(),
        url: frame.url.clone(),
        name: frame.name.clone(),
        out_of_process: frame.is_out_of_process(),
        children: children.map(|child| frame_tree(child, all)).collect(),
    }
}
