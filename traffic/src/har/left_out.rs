//! The pages that an export leaves out, whose URLs other entries must not give away.
//!
//! Such a URL is cut down to its origin, as a browser does under a strict referrer policy.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use proto::model::{Exchange, Side, Visit, headers};
use storage::{Entry, Result, Store};
use url::{Url, form_urlencoded};

const REASON: &str = "a URL was cut down to its origin, since its page is not in this export";

#[derive(Default)]
pub(super) struct LeftOut {
    /// The hashes of the exported entries' URLs, which take much less memory than the URLs.
    kept: HashSet<u64>,
    hasher: RandomState,
    /// The visits that were recorded and whose URL may be shown.
    shown_visits: HashSet<String>,
    urls: HashSet<String>,
    /// The id of the last exchange that was noted.
    last_id: u64,
    /// Whether ids have been missing so far, which is what capture leaves of the exchanges that it excludes.
    has_gap: bool,
}

impl LeftOut {
    /// Call this for every exported entry, before anything is noted.
    pub(super) fn keep(&mut self, url: &str) {
        self.kept.insert(self.hasher.hash_one(url));
    }

    pub(super) fn is_kept(&self, url: &str) -> bool {
        self.kept.contains(&self.hasher.hash_one(without_fragment(url)))
    }

    pub(super) fn shows_visit(&self, id: &str) -> bool {
        self.shown_visits.contains(id)
    }

    pub(super) fn note_visit(&mut self, visit: &Visit, is_filtered: bool) {
        // In another tool's HAR, a page may simply lack the entry of its document.
        let is_foreign = visit.page_id.is_empty();
        if self.is_kept(&visit.url) || visit.url.starts_with("about:") || (is_foreign && !is_filtered) {
            self.shown_visits.insert(visit.id.clone());
        } else {
            self.leave_out(&visit.url);
        }
    }

    /// Call this for every exchange of the session by ascending id, after the visits.
    pub(super) fn note_exchange(&mut self, store: &Store, entry: &mut Entry) -> Result<()> {
        let Some(exchange) = entry.exchange() else {
            return Ok(());
        };
        self.has_gap |= exchange.id != self.last_id + 1;
        self.last_id = exchange.id;
        let is_document = exchange.resource_type == "document";
        if is_document {
            self.leave_out(exchange.url());
        }
        // An excluded page has no record, and a script may have changed a page's URL, so its requests tell the URL.
        let is_of_hidden_page = exchange.requester.as_ref().is_some_and(|requester| {
            !requester.page_id.is_empty() && !requester.visit_id.is_empty() && !self.shows_visit(&requester.visit_id)
        });
        // If it made no request that was recorded, only the navigations to it and from it tell.
        let may_lead_to_excluded_page =
            is_document && exchange.next_hop != 0 && store.exchange(exchange.next_hop).is_err();
        let may_follow_excluded_page = is_document && self.has_gap;
        if !is_of_hidden_page && !may_follow_excluded_page && !may_lead_to_excluded_page {
            return Ok(());
        }
        entry.load_details()?;
        let Some(exchange) = entry.exchange() else {
            return Ok(());
        };
        if is_of_hidden_page || may_follow_excluded_page {
            self.leave_out(exchange.header(Side::Request, "referer").unwrap_or(""));
        }
        if may_lead_to_excluded_page {
            self.leave_out(&redirect_target(exchange).unwrap_or_default());
        }
        Ok(())
    }

    fn leave_out(&mut self, url: &str) {
        if !url.is_empty() && !self.is_kept(url) {
            self.urls.insert(without_fragment(url).to_owned());
        }
    }

    /// The URL itself, or what stands in its place.
    pub(super) fn shown(&self, url: &str) -> String {
        self.replacement(url).unwrap_or_else(|| url.to_owned())
    }

    fn replacement(&self, url: &str) -> Option<String> {
        if !self.urls.contains(without_fragment(url)) {
            return None;
        }
        let origin = Url::parse(url)
            .map(|url| url.origin())
            .ok()
            .filter(url::Origin::is_tuple);
        Some(origin.map_or("about:blank".into(), |origin| origin.ascii_serialization() + "/")).filter(|cut| cut != url)
    }

    pub(super) fn remove_from(&self, exchange: &mut Exchange) {
        if self.urls.is_empty() {
            return;
        }
        replace_header(exchange, Side::Request, "referer", |referer| self.replacement(referer));
        replace_header(exchange, Side::Request, "ping-from", |page| self.replacement(page));
        if let Some(initiator) = &mut exchange.initiator {
            initiator.url = self.shown(&initiator.url);
            initiator
                .stack
                .iter_mut()
                .for_each(|frame| frame.url = self.shown(&frame.url));
        }
    }

    pub(super) fn remove_from_redirect(&self, exchange: &mut Exchange) {
        if self.urls.is_empty() {
            return;
        }
        let replacement = redirect_target(exchange).and_then(|target| self.replacement(&target));
        replace_header(exchange, Side::Response, "location", |_| replacement.clone());
    }

    /// Analytics and sign-in links pass a page's URL on as a parameter.
    pub(super) fn remove_from_parameters(&self, exchange: &mut Exchange) {
        if self.urls.is_empty() {
            return;
        }
        let Ok(base) = Url::parse(exchange.url()) else { return };
        for (side, name) in [
            (Side::Request, ":path"),
            (Side::Request, "referer"),
            (Side::Response, "location"),
        ] {
            replace_header(exchange, side, name, |url| self.with_parameters_cut(&base, url));
        }
        if let Some(request) = &mut exchange.request
            && let Some(url) = self.with_parameters_cut(&base, &request.url)
        {
            request.url = url;
        }
    }

    /// `None` if no parameter of `url` names a page that is left out.
    fn with_parameters_cut(&self, base: &Url, url: &str) -> Option<String> {
        let cut = |parameter: &str| {
            let (name, _) = parameter.split_once('=')?;
            let (_, value) = form_urlencoded::parse(parameter.as_bytes()).next()?;
            if !value.starts_with('/') && !value.starts_with("http") {
                return None;
            }
            let origin = self.replacement(base.join(&value).ok()?.as_str())?;
            Some(format!(
                "{name}={}",
                form_urlencoded::byte_serialize(origin.as_bytes()).collect::<String>()
            ))
        };
        let (address, query) = url.split_once('?')?;
        let parameters: Vec<String> = query
            .split('&')
            .map(|one| cut(one).unwrap_or_else(|| one.to_owned()))
            .collect();
        Some(format!("{address}?{}", parameters.join("&"))).filter(|changed| changed != url)
    }

    pub(super) fn remove_from_text(&self, text: &str) -> String {
        let word = |word: &str| {
            let url = word.trim_matches(|character| "()\"'.,:;".contains(character));
            self.replacement(url)
                .map_or(word.to_owned(), |origin| word.replace(url, &origin))
        };
        text.split(' ').map(word).collect::<Vec<_>>().join(" ")
    }
}

/// Headers that were changed are no longer the wire's, and say so.
fn replace_header(exchange: &mut Exchange, side: Side, name: &str, replacement: impl Fn(&str) -> Option<String>) {
    let Some(headers) = exchange.headers_mut(side) else {
        return;
    };
    for header in headers.entries.iter_mut().filter(|header| header.is(name)) {
        if let Some(value) = replacement(&header.value) {
            header.value = value;
            headers.state = headers::State::Provisional.into();
            headers.reason = REASON.into();
        }
    }
}

fn redirect_target(exchange: &Exchange) -> Option<String> {
    Some(
        Url::parse(exchange.url())
            .ok()?
            .join(exchange.header(Side::Response, "location")?)
            .ok()?
            .into(),
    )
}

fn without_fragment(url: &str) -> &str {
    url.split_once('#').map_or(url, |(url, _)| url)
}
