//! One tab, page, out-of-process frame or worker.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use serde::Deserialize;
use tokio_util::sync::CancellationToken;
use util::sync::Lock;

use crate::cdp::SessionId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TargetKind {
    /// Holds a page, and any that are being prerendered for it. Attaching to pages directly would
    /// turn prerendering off.
    Tab,
    Browser,
    Page,
    Iframe,
    Worker,
    SharedWorker,
    ServiceWorker,
    #[serde(other)]
    Other,
}

#[derive(Debug)]
pub(crate) struct Target {
    pub id: String,
    pub kind: TargetKind,
    pub session: SessionId,
    pub parent: Option<Arc<Target>>,
    /// Counts up in the order of attaching.
    pub serial: u64,
    /// Whether it is the page of a tab that was opened while targets were being followed.
    pub is_new_page: bool,
    /// Set if it is a spare tab, whose page is not followed.
    pub spare_page: OnceLock<SessionId>,
    /// Counts the calls that have held its accessibility trees. One switch holds those of all its frames.
    pub accessibility_uses: Mutex<u64>,
    pub(super) second_session: Mutex<Option<SecondSession>>,
    /// Whether it is a page that its tab does not show yet, such as one that is being prerendered.
    pub(super) is_hidden: AtomicBool,
    /// Cancelled once its set-up has been sent, or never will be.
    pub(super) set_up: CancellationToken,
    /// Whether someone has already waited for its renderer to take the set-up.
    pub(super) was_confirmed: AtomicBool,
    pub(super) crashed: AtomicBool,
}

#[derive(Debug)]
pub(super) struct SecondSession {
    pub id: SessionId,
    /// The session that opened it, and that alone can detach it.
    pub owner: SessionId,
}

impl Target {
    /// A session on which no domain is enabled, for settings that must not affect the first.
    pub(crate) fn second_session(&self) -> Option<SessionId> {
        self.second_session.locked().as_ref().map(|second| second.id.clone())
    }

    /// Whether that is its first or its second session.
    pub(crate) fn has_session(&self, session: &SessionId) -> bool {
        self.session == *session || self.second_session().as_ref() == Some(session)
    }

    /// This target, then its parent, and so on.
    pub(super) fn lineage(&self) -> impl Iterator<Item = &Target> {
        std::iter::successors(Some(self), |target| target.parent.as_deref())
    }

    /// This target or its nearest ancestor of that kind.
    pub(crate) fn enclosing(&self, kind: TargetKind) -> Option<&Target> {
        self.lineage().find(|target| target.kind == kind)
    }

    /// The id of the tab that it is in; empty for a shared or service worker.
    pub(crate) fn page_id(&self) -> &str {
        self.enclosing(TargetKind::Tab).map_or("", |tab| &tab.id)
    }

    /// Whether its renderer has crashed. It stays so until the target is loaded again.
    pub(crate) fn has_crashed(&self) -> bool {
        self.crashed.load(Ordering::Relaxed)
    }

    pub(crate) fn has_documents(&self) -> bool {
        matches!(self.kind, TargetKind::Page | TargetKind::Iframe)
    }
}
