//! Catches the file chooser that a page opens, in place of the person whom it would ask.

use std::sync::Arc;

use futures::future::join_all;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;

use super::Tab;
use crate::Error;
use crate::browser::AwaitedChooser;
use crate::cdp::{self, BackendNodeId, Event, Target};
use crate::script::FileInput;

const INTERCEPT: &str = "Page.setInterceptFileChooserDialog";

/// While it lives, the tab shows no file chooser.
pub struct ChooserTrap {
    tab: Tab,
    documents: Vec<Arc<Target>>,
    events: UnboundedReceiver<Event>,
    _awaited: AwaitedChooser,
}

pub enum Chooser {
    OfInput(FileInput),
    /// Such as that of `showOpenFilePicker`. The protocol has no way to give it files.
    WithoutInput,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Opened {
    frame_id: String,
    backend_node_id: Option<BackendNodeId>,
}

impl Tab {
    /// Returns once the trap is set in the document of `frame_id`. Other processes take it before any later input,
    /// and are not waited for, since one of them may be frozen.
    pub async fn trap_choosers(&self, frame_id: &str) -> Result<ChooserTrap, Error> {
        let cdp = self.browser.cdp();
        let page = self.target()?;
        let trap = ChooserTrap {
            tab: self.clone(),
            documents: self.browser.targets().documents_of(&page),
            events: cdp.listen(&["Page.fileChooserOpened"]),
            _awaited: self.browser.await_chooser(&self.id),
        };
        let mut needed = Vec::new();
        for target in &trap.documents {
            let set = cdp.run(&target.session, INTERCEPT, json!({ "enabled": true }));
            if target.id == frame_id || target.id == page.id {
                needed.push(set);
            }
        }
        join_all(needed).await.into_iter().collect::<Result<(), _>>()?;
        Ok(trap)
    }
}

impl ChooserTrap {
    /// The next chooser that opens in any frame of the tab.
    pub async fn next(&mut self) -> Result<Chooser, Error> {
        while let Some(event) = self.events.recv().await {
            let Some(target) = self.documents.iter().find(|target| target.session == event.session) else {
                continue;
            };
            let opened: Opened = event.params.parse()?;
            let Some(node) = opened.backend_node_id else {
                return Ok(Chooser::WithoutInput);
            };
            let agent = self.tab.agents.of_frame(target.clone(), &opened.frame_id).await?;
            return Ok(Chooser::OfInput(FileInput::of_chooser(agent, node).await?));
        }
        Err(cdp::Error::Closed.into())
    }
}

impl Drop for ChooserTrap {
    fn drop(&mut self) {
        let cdp = self.tab.browser.cdp();
        for target in &self.documents {
            cdp.send(&target.session, INTERCEPT, json!({ "enabled": false }));
        }
    }
}
