//! One tab, through whatever documents it shows.

mod choosers;
mod departures;
mod input;
mod pictures;
mod screencast;

use std::sync::Arc;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use url::Url;

pub use self::choosers::{Chooser, ChooserTrap};
pub use self::departures::Departures;
pub use self::pictures::{Area, Layout};
pub use self::screencast::Picture;
use self::screencast::Screencast;
use crate::Error;
use crate::browser::{Browser, Evaluated, Frame, Step, Stored, WaitUntil};
use crate::cdp::Target;
use crate::script::{Agent, Agents, NodeId};

/// A handle on a tab. Its clones share the page scripts and the screencast, so a tab should have only one original.
#[derive(Clone)]
pub struct Tab {
    id: String,
    browser: Browser,
    agents: Arc<Agents>,
    screencast: Arc<Screencast>,
}

impl Tab {
    pub fn new(browser: &Browser, id: &str) -> Self {
        Self {
            id: id.to_owned(),
            browser: browser.clone(),
            agents: Arc::new(Agents::new(browser)),
            screencast: Arc::default(),
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn browser(&self) -> &Browser {
        &self.browser
    }

    /// The id changes only when a prerendered page takes over the tab.
    pub fn main_frame_id(&self) -> Result<String, Error> {
        Ok(self.target()?.id.clone())
    }

    /// The URL and the title are empty once the tab has closed.
    pub async fn url_and_title(&self) -> (String, String) {
        match self.target() {
            Ok(page) => self.browser.url_and_title(&page).await,
            Err(_) => Default::default(),
        }
    }

    /// The frames whose renderers answer, each after its parent.
    pub async fn frames(&self) -> Result<Vec<Frame>, Error> {
        Ok(self.browser.frames(&*self.target()?).await)
    }

    pub async fn navigate(&self, url: &Url, until: WaitUntil) -> Result<(), Error> {
        self.browser.navigate(&*self.target()?, url, until).await
    }

    pub async fn step(&self, step: Step, until: WaitUntil) -> Result<(), Error> {
        self.browser.step(&*self.target()?, step, until).await
    }

    pub async fn close(&self) -> Result<(), Error> {
        self.browser.close_page(&*self.target()?).await
    }

    pub async fn bring_to_front(&self) -> Result<(), Error> {
        self.command::<IgnoredAny>("Page.bringToFront", json!({}))
            .await
            .map(drop)
    }

    /// Returns once the tab has closed, or its session has ended.
    pub async fn closed(&self) {
        drop(self.browser.unless_ended(self.browser.page_closed(&self.id)).await);
    }

    pub fn has_crashed(&self) -> bool {
        self.target().is_ok_and(|page| page.has_crashed())
    }

    /// Returns as soon as the page's renderer has crashed, and stays so until the tab is loaded again.
    pub async fn crashed(&self) {
        self.browser
            .targets()
            .wait_for(|_| self.has_crashed().then_some(()))
            .await;
    }

    /// Runs a user's `expression` in a frame, unless the session forbids that. An empty id is the main frame.
    pub async fn evaluate(&self, frame_id: &str, expression: &str, isolated: bool) -> Result<Evaluated, Error> {
        self.browser
            .evaluate(&self.target()?, frame_id, expression, isolated)
            .await
    }

    /// Reads what the main frame's origin stores. It fails if that is not `origin`.
    pub async fn read_storage(&self, origin: &str, is_exact: bool) -> Result<Stored, Error> {
        self.browser.read_storage(&self.target()?, origin, is_exact).await
    }

    pub async fn main_agent(&self) -> Result<Arc<Agent>, Error> {
        let page = self.target()?;
        self.agents.of_frame(page.clone(), &page.id).await
    }

    /// The agent of the document that a frame has now.
    pub async fn agent(&self, frame: &Frame) -> Result<Arc<Agent>, Error> {
        self.agents.of_frame(frame.target.clone(), &frame.id).await
    }

    /// The agent of the document in the frame that `owner`, an element of `parent`'s document, holds.
    pub async fn child_agent(&self, parent: &Agent, owner: u32) -> Result<Arc<Agent>, Error> {
        self.agents.of_child(parent, owner).await
    }

    /// The agent of a node's document, and the node's id within that.
    pub fn agent_of_node(&self, node: NodeId) -> Option<(Arc<Agent>, u32)> {
        self.agents.of_node(node)
    }

    /// An id that no node has.
    pub fn spare_node_id(&self) -> NodeId {
        self.agents.spare_id()
    }

    pub fn clear_highlight(&self) {
        let Ok(page) = self.target() else { return };
        for target in self.browser.targets().documents_of(&page) {
            self.browser.cdp().send(&target.session, "Overlay.disable", json!({}));
            // The browser refuses this if nothing was highlighted there. Dropping the reply keeps that out of the log.
            drop(self.browser.cdp().run(&target.session, "DOM.disable", json!({})));
        }
    }

    /// The target that the tab shows now.
    fn target(&self) -> Result<Arc<Target>, Error> {
        self.browser.page(&self.id)
    }

    async fn command<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, Error> {
        Ok(self.browser.cdp().call(&self.target()?.session, method, params).await?)
    }

    /// Sends a command without waiting for its reply.
    fn notify(&self, method: &str, params: Value) -> Result<(), Error> {
        self.browser.cdp().send(&self.target()?.session, method, params);
        Ok(())
    }
}
