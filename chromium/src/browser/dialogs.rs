//! Answers the dialogs that nobody else would, since a page waits for ever on one.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use super::{Browser, Conduct};
use crate::cdp::{Cdp, Event};

pub(super) struct Dialogs {
    pub conduct: Conduct,
    /// Whether a person or another client is there to answer.
    pub is_watched: bool,
    /// Each running action holds a clone of this.
    pub acting: Arc<()>,
}

impl Dialogs {
    pub fn observe(&self, event: &Event, cdp: &Cdp) {
        #[derive(Deserialize)]
        struct Dialog {
            r#type: String,
        }
        let is_ours =
            || !self.is_watched || self.conduct.accept_dialogs.is_some() || Arc::strong_count(&self.acting) > 1;
        if event.method == "Page.javascriptDialogOpening" && is_ours() {
            let is_leaving = event
                .params
                .parse::<Dialog>()
                .is_ok_and(|dialog| dialog.r#type == "beforeunload");
            let accept = is_leaving || self.conduct.accept_dialogs == Some(true);
            let answer = json!({ "accept": accept, "promptText": self.conduct.prompt_text });
            cdp.send(&event.session, "Page.handleJavaScriptDialog", answer);
        }
    }
}

impl Browser {
    /// A dialog is otherwise left to whoever may be watching, and would hold up `work`.
    pub async fn dismissing_dialogs<T>(&self, work: impl Future<Output = T>) -> T {
        let _acting = self.0.acting.upgrade();
        work.await
    }
}
