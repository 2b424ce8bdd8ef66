//! The dialogs and file choosers that running actions are waiting for.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;
use util::sync::Lock;

use super::Browser;

#[derive(Clone, Debug)]
pub struct DialogAnswer {
    pub accept: bool,
    /// `None` keeps the text that a prompt offers.
    pub prompt_text: Option<String>,
}

#[derive(Default)]
pub(super) struct Awaited {
    last_id: AtomicU64,
    /// Oldest first.
    dialogs: Mutex<Vec<WaitingAnswer>>,
    /// A page's id, once for each action that waits for a chooser in it.
    choosers: Mutex<Vec<String>>,
}

struct WaitingAnswer {
    id: u64,
    page_id: String,
    answer: DialogAnswer,
    given: oneshot::Sender<()>,
}

/// An answer for a page's next dialog. Dropping it takes the answer back.
pub struct AwaitedDialog {
    awaited: Arc<Awaited>,
    id: u64,
    given: oneshot::Receiver<()>,
}

pub(crate) struct AwaitedChooser {
    awaited: Arc<Awaited>,
    page_id: String,
}

impl Awaited {
    /// The answer that waits for this page's dialog. It serves only once.
    pub(super) fn take_answer(&self, page_id: &str) -> Option<DialogAnswer> {
        let mut dialogs = self.dialogs.locked();
        let at = dialogs.iter().position(|waiting| waiting.page_id == page_id)?;
        let waiting = dialogs.remove(at);
        waiting.given.send(()).ok()?;
        Some(waiting.answer)
    }

    pub(super) fn has_chooser(&self, page_id: &str) -> bool {
        self.choosers.locked().iter().any(|waiting| waiting == page_id)
    }
}

impl Browser {
    /// Has the next dialog of a page, in any of its frames, answered in this way, whatever the session's conduct.
    pub fn await_dialog(&self, page_id: &str, answer: DialogAnswer) -> AwaitedDialog {
        let awaited = self.0.awaited.clone();
        let id = awaited.last_id.fetch_add(1, Ordering::Relaxed);
        let (sender, given) = oneshot::channel();
        awaited.dialogs.locked().push(WaitingAnswer {
            id,
            page_id: page_id.to_owned(),
            answer,
            given: sender,
        });
        AwaitedDialog { awaited, id, given }
    }

    pub(crate) fn await_chooser(&self, page_id: &str) -> AwaitedChooser {
        let awaited = self.0.awaited.clone();
        let page_id = page_id.to_owned();
        awaited.choosers.locked().push(page_id.clone());
        AwaitedChooser { awaited, page_id }
    }
}

impl AwaitedDialog {
    pub async fn answered(mut self) {
        // The sender is dropped unused only when this is.
        let _ = (&mut self.given).await;
    }
}

impl Drop for AwaitedDialog {
    fn drop(&mut self) {
        self.awaited.dialogs.locked().retain(|waiting| waiting.id != self.id);
    }
}

impl Drop for AwaitedChooser {
    fn drop(&mut self) {
        let mut choosers = self.awaited.choosers.locked();
        if let Some(at) = choosers.iter().position(|waiting| *waiting == self.page_id) {
            choosers.swap_remove(at);
        }
    }
}
