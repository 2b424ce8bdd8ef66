//! One tab of a session, with everything that is kept for it.

mod dom;
mod evaluate;
mod find;

use std::sync::Arc;
use std::time::Duration;

use chromium::{Frame, Picture, Step, Tab, WaitUntil};
use futures::stream::BoxStream;
use proto::v1;
use url::Url;

pub use self::dom::Batches;
use crate::Error;
use crate::deadline::{DEFAULT_TIMEOUT, ask_page, within};
use crate::drive::{Driver, InputState, Marks};
use crate::lookup::Lookup;
use crate::mirror::Mirrors;

/// The wait for idleness says what kept the page busy. It gets this head start on the limit of the whole navigation.
const IDLE_MARGIN: Duration = Duration::from_secs(1);

/// A handle on a page. Its clones share all state, and every call ends within the handle's timeout.
#[derive(Clone)]
pub struct Page {
    /// It holds the page scripts and the screencast, and knows whether the page has crashed.
    pub(crate) tab: Tab,
    input: Arc<InputState>,
    marks: Arc<Marks>,
    mirrors: Mirrors,
    unread_matches: Arc<find::UnreadMatches>,
    /// `None` stands for the default.
    timeout: Option<Duration>,
}

impl Page {
    pub(crate) fn new(tab: Tab) -> Self {
        Self {
            tab,
            input: Arc::default(),
            marks: Arc::default(),
            mirrors: Mirrors::default(),
            unread_matches: Arc::default(),
            timeout: None,
        }
    }

    pub fn id(&self) -> &str {
        self.tab.id()
    }

    /// Sets the time limit of the calls that are made through this handle. It is 30 s by default.
    pub fn with_timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self }
    }

    pub fn driver(&self) -> Driver {
        Driver::new(self.tab.clone(), self.input.clone(), self.marks.clone(), self.timeout())
    }

    pub async fn navigate(&self, url: &Url, until: WaitUntil) -> Result<(), Error> {
        self.load(self.tab.navigate(url, until), until).await
    }

    pub async fn step(&self, step: Step, until: WaitUntil) -> Result<(), Error> {
        self.load(self.tab.step(step, until), until).await
    }

    pub async fn close(&self) -> Result<(), Error> {
        within(self.timeout(), async { Ok(self.tab.close().await?) }).await
    }

    pub async fn bring_to_front(&self) -> Result<(), Error> {
        within(self.timeout(), async { Ok(self.tab.bring_to_front().await?) }).await
    }

    /// A picture whenever the page changes, until it closes. A slow reader skips to the latest.
    pub fn screencast(&self) -> Result<BoxStream<'static, Picture>, Error> {
        if self.tab.has_crashed() {
            return Err(Error::Crashed);
        }
        let browser = self.tab.browser().clone();
        let mut pictures = self.tab.screencast();
        pictures.mark_changed();
        Ok(Box::pin(async_stream::stream! {
            while let Ok(Ok(())) = browser.unless_ended(pictures.changed()).await {
                let latest = pictures.borrow_and_update().clone();
                if let Some(picture) = latest {
                    yield picture;
                }
            }
        }))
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

    async fn load(
        &self,
        navigation: impl Future<Output = Result<(), chromium::Error>>,
        until: WaitUntil,
    ) -> Result<(), Error> {
        let timeout = match (self.timeout, until) {
            (None, WaitUntil::Idle(timeout)) => timeout.saturating_add(IDLE_MARGIN),
            _ => self.timeout(),
        };
        match tokio::time::timeout(timeout, navigation).await {
            Ok(result) => Ok(result?),
            Err(_) => Err(Error::NotLoaded(timeout)),
        }
    }

    /// Runs work that needs the page's renderer.
    async fn ask<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        ask_page(&self.tab, self.timeout(), work).await
    }

    fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    fn lookup(&self) -> Lookup<'_> {
        Lookup::new(&self.tab)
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
