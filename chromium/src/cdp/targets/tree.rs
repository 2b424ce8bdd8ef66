//! Which targets exist, and which holds which. It does no I/O.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use super::target::{Target, TargetKind};
use crate::cdp::SessionId;

/// What the browser says of a target.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TargetInfo {
    pub target_id: String,
    pub r#type: TargetKind,
    /// Empty for the page that a tab shows.
    #[serde(default)]
    pub subtype: String,
    #[serde(default)]
    pub url: String,
}

/// A tab that opens with this URL is a spare one. No page can guess it, and so none can escape the recording.
pub(super) static SPARE_URL: LazyLock<String> = LazyLock::new(|| format!("about:blank#{:x}", rand::random::<u128>()));

#[derive(Default)]
pub(super) struct Tree {
    by_session: HashMap<SessionId, Arc<Target>>,
    last_serial: u64,
    /// Whether the targets that existed at the start have all been attached.
    pub has_caught_up: bool,
}

/// What a session that has just attached is.
pub(super) enum Attached {
    New(Arc<Target>),
    /// The second session that we asked for on a known target.
    SecondSession,
    /// A page's own session on a service worker, which also attaches at the browser.
    ServiceWorkerOfPage,
    /// A spare tab's page, or another session on the browser itself.
    NotFollowed,
}

impl Tree {
    pub(super) fn get(&self, session: &SessionId) -> Option<Arc<Target>> {
        self.by_session.get(session).cloned()
    }

    /// In the order of attaching.
    pub(super) fn all(&self) -> Vec<Arc<Target>> {
        let mut all: Vec<_> = self.by_session.values().cloned().collect();
        all.sort_by_key(|target| target.serial);
        all
    }

    pub(super) fn attach(&mut self, parent: &SessionId, session: SessionId, info: &TargetInfo) -> Attached {
        let parent = self.get(parent);
        if info.r#type == TargetKind::Browser {
            return Attached::NotFollowed;
        }
        if let Some(tab) = parent.as_ref().filter(|_| info.url == *SPARE_URL) {
            tab.spare_page.get_or_init(|| session);
            return Attached::NotFollowed;
        }
        if parent.is_some() && info.r#type == TargetKind::ServiceWorker {
            return Attached::ServiceWorkerOfPage;
        }
        // The event of a second session comes before the reply that gives its id.
        let awaits_second = |known: &Arc<Target>| known.id == info.target_id && known.second_session().is_none();
        if self.by_session.values().any(awaits_second) {
            return Attached::SecondSession;
        }
        self.last_serial += 1;
        let is_hidden = !info.subtype.is_empty();
        let target = Arc::new(Target {
            id: info.target_id.clone(),
            kind: info.r#type,
            session: session.clone(),
            parent,
            serial: self.last_serial,
            is_new_page: self.has_caught_up && info.r#type == TargetKind::Page && !is_hidden,
            spare_page: Default::default(),
            second_session: Default::default(),
            is_hidden: is_hidden.into(),
            set_up: Default::default(),
            accessibility_uses: Default::default(),
            was_confirmed: false.into(),
            crashed: false.into(),
        });
        self.by_session.insert(session, target.clone());
        Attached::New(target)
    }

    pub(super) fn update(&self, info: &TargetInfo) {
        for target in self.by_session.values().filter(|target| target.id == info.target_id) {
            target.is_hidden.store(!info.subtype.is_empty(), Ordering::Relaxed);
        }
    }

    /// Removes a target with its descendants, since the browser does not always report their ends.
    pub(super) fn remove(&mut self, session: &SessionId) -> Vec<Arc<Target>> {
        let is_within = |target: &Target| target.lineage().any(|ancestor| ancestor.session == *session);
        let ended = self.by_session.extract_if(|_, target| is_within(target));
        ended.map(|(_, target)| target).collect()
    }
}
