//! Which document each page shows, and when it loaded.

use std::collections::HashMap;

use proto::model::Visit;

use super::assembler::timestamp;

/// The keys are the ids of the pages' targets, so that a prerendered page has its own.
#[derive(Default)]
pub(super) struct Visits(HashMap<String, Page>);

#[derive(Default)]
struct Page {
    /// The loader of the latest navigation, and when it began.
    navigation: (String, f64),
    current: Option<(Visit, f64)>,
    /// The URL of a page's first document, from its response until its renderer says that it has committed.
    unconfirmed: Option<String>,
    has_committed: bool,
    /// How often the back/forward cache has given it a document back.
    restores: u32,
}

impl Visits {
    pub(super) fn current_id(&self, page: &str) -> &str {
        self.0
            .get(page)
            .and_then(|page| page.current.as_ref())
            .map_or("", |(visit, _)| &visit.id)
    }

    pub(super) fn navigating(&mut self, page: &str, loader_id: &str, wall_time: f64) {
        let page = self.0.entry(page.to_owned()).or_default();
        if page.navigation.0 != loader_id {
            page.navigation = (loader_id.to_owned(), wall_time);
        }
    }

    pub(super) fn answered(&mut self, page: &str, loader_id: &str, url: &str) {
        if let Some(page) = self
            .0
            .get_mut(page)
            .filter(|page| !page.has_committed && page.navigation.0 == loader_id)
        {
            page.unconfirmed = Some(url.to_owned());
        }
    }

    /// Once a page has stopped loading: its visit, if its renderer was not reporting when that began.
    pub(super) fn missed(&mut self, page: &str, page_id: &str) -> Option<Visit> {
        let state = self.0.get_mut(page)?;
        let visit = Visit {
            url: state.unconfirmed.take()?,
            id: state.navigation.0.clone(),
            page_id: page_id.to_owned(),
            ..Visit::default()
        };
        self.committed(page, visit, 0.0)
    }

    /// Whether the request for any of the page's documents has been seen.
    pub(super) fn saw_navigation(&self, page: &str) -> bool {
        self.0.get(page).is_some_and(|page| !page.navigation.0.is_empty())
    }

    /// A document from the back/forward cache keeps its loader's id, which names its first visit.
    pub(super) fn id_for_restored(&mut self, page: &str, loader_id: &str) -> String {
        let page = self.0.entry(page.to_owned()).or_default();
        page.restores += 1;
        format!("{loader_id}.{}", page.restores)
    }

    /// Returns the visit, unless it is of a blank page or known already.
    pub(super) fn committed(&mut self, page: &str, mut visit: Visit, wall_time: f64) -> Option<Visit> {
        let page = self.0.entry(page.to_owned()).or_default();
        page.unconfirmed = None;
        page.has_committed = true;
        if page.current.as_ref().is_some_and(|(current, _)| current.id == visit.id) {
            return None;
        }
        let started = if page.navigation.0 == visit.id {
            page.navigation.1
        } else {
            wall_time
        };
        visit.start_time = Some(timestamp(started));
        page.current = (visit.url != "about:blank").then_some((visit, started));
        page.current.as_ref().map(|(visit, _)| visit.clone())
    }

    /// Notes the time of the load event that `field` stands for.
    pub(super) fn loaded(
        &mut self,
        page: &str,
        wall_time: f64,
        field: fn(&mut Visit) -> &mut Option<f64>,
    ) -> Option<Visit> {
        let (visit, started) = self.0.get_mut(page)?.current.as_mut()?;
        *field(visit) = Some(((wall_time - *started).max(0.0) * 1e6).round() / 1e3);
        Some(visit.clone())
    }

    pub(super) fn forget(&mut self, page: &str) {
        self.0.remove(page);
    }
}
