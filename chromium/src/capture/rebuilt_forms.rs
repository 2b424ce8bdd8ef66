//! The bodies that capture has rebuilt from forms, for a replay that must compare their files.

use std::collections::VecDeque;

use storage::Extent;
use tokio::sync::watch;

/// A body is asked for within moments, so only the latest few are remembered.
const REMEMBERED: usize = 64;

/// By boundary, which the browser makes anew for each submission. `None` is a body that could not be had whole.
#[derive(Default)]
pub(crate) struct RebuiltForms(watch::Sender<VecDeque<(String, Option<Extent>)>>);

impl RebuiltForms {
    pub(super) fn note(&self, boundary: &str, body: Option<Extent>) {
        self.0.send_modify(|forms| {
            forms.truncate(REMEMBERED - 1);
            forms.push_front((boundary.to_owned(), body));
        });
    }

    /// Waits until capture has the body with this boundary, or has given up on it.
    pub(crate) async fn body(&self, boundary: &str) -> Option<Extent> {
        let mut forms = self.0.subscribe();
        loop {
            if let Some((_, body)) = forms.borrow_and_update().iter().find(|(known, _)| known == boundary) {
                return *body;
            }
            forms.changed().await.ok()?;
        }
    }
}
