//! Answers the dialogs that nobody else would, since a page waits for ever on one.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Deserialize;
use serde_json::json;

use super::awaited::{Awaited, DialogAnswer};
use super::{Browser, Conduct};
use crate::capture::headers::DEAD_END_URL;
use crate::cdp::{CallId, Cdp, Event, SessionId, Targets};

pub(super) struct Dialogs {
    conduct: Conduct,
    /// Whether a person or another client is there to answer.
    pub is_watched: bool,
    pub actions: Arc<RunningActions>,
    pub awaited: Arc<Awaited>,
    /// For each page whose dialog is still open, our answer to it, until the browser has replied to that.
    answers: HashMap<SessionId, CallId>,
}

/// How many calls of `Browser::dismissing_dialogs` are running.
#[derive(Default)]
pub(super) struct RunningActions {
    count: AtomicUsize,
}

/// Counts one of them until it is dropped.
struct Action<'a>(&'a RunningActions);

impl Dialogs {
    pub(super) fn new(conduct: Conduct, is_watched: bool) -> Self {
        Self {
            conduct,
            is_watched,
            actions: Arc::default(),
            awaited: Arc::default(),
            answers: HashMap::new(),
        }
    }

    pub(super) fn observe(&mut self, event: &Event, cdp: &Cdp, targets: &Targets) {
        match event.method.as_str() {
            "Page.javascriptDialogOpening" if self.are_ours() => {
                let call = self.answer(event, cdp, targets);
                self.answers.insert(event.session.clone(), call);
                // Only a page that a tab shows can be freed by a navigation.
                let pages = targets.pages();
                self.answers
                    .retain(|session, _| pages.iter().any(|page| page.session == *session));
            }
            "Page.javascriptDialogClosed" => drop(self.answers.remove(&event.session)),
            _ => {}
        }
    }

    /// Takes the reply to any command, and frees a page whose dialog is open although we have answered it.
    ///
    /// A document can open a dialog just as the next one is about to commit. The browser then refuses the answer,
    /// since the session already belongs to the next document (content/browser/devtools/protocol/page_handler.cc),
    /// and the commit waits behind the dialog for ever. The start of any navigation closes a dialog
    /// (components/javascript_dialogs/tab_modal_dialog_manager.cc), and one that leads nowhere lets the commit go on.
    pub(super) fn replied(&mut self, call: CallId, was_accepted: bool, cdp: &Cdp) {
        for (session, _) in self.answers.extract_if(|_, answer| *answer == call) {
            if !was_accepted {
                cdp.send(&session, "Page.navigate", json!({ "url": DEAD_END_URL }));
            }
        }
    }

    fn are_ours(&self) -> bool {
        !self.is_watched || self.conduct.accept_dialogs.is_some() || self.actions.count.load(Ordering::Relaxed) > 0
    }

    fn answer(&self, opening: &Event, cdp: &Cdp, targets: &Targets) -> CallId {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Dialog {
            r#type: String,
            default_prompt: String,
        }
        let dialog: Dialog = opening.params.parse().unwrap_or_default();
        let target = targets.get(&opening.session);
        let awaited = target.and_then(|target| self.awaited.take_answer(target.page_id()));
        let answer = awaited.unwrap_or_else(|| DialogAnswer {
            accept: dialog.r#type == "beforeunload" || self.conduct.accept_dialogs == Some(true),
            prompt_text: Some(self.conduct.prompt_text.clone()),
        });
        let prompt_text = answer.prompt_text.unwrap_or(dialog.default_prompt);
        let params = json!({ "accept": answer.accept, "promptText": prompt_text });
        cdp.send(&opening.session, "Page.handleJavaScriptDialog", params)
    }
}

impl Browser {
    /// Answers all dialogs while `work` runs. They are otherwise left to whoever may be watching, and would hold it up.
    pub async fn dismissing_dialogs<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.actions.count.fetch_add(1, Ordering::Relaxed);
        let _action = Action(&self.0.actions);
        work.await
    }
}

impl Drop for Action<'_> {
    fn drop(&mut self) {
        self.0.count.fetch_sub(1, Ordering::Relaxed);
    }
}
