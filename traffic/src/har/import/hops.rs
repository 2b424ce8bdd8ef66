//! Links the hops of redirects, which a HAR lists as separate entries.

use std::collections::HashMap;

use proto::model::event::Kind;
use proto::model::{Exchange, Side};
use storage::Writer;
use url::Url;

use super::exchange::as_sent;
use super::schema::Entry;

#[derive(PartialEq, Eq, Hash)]
enum Target {
    Url(String),
    /// An id in the session that wiremirror exported.
    OriginalId(u64),
}

#[derive(Default)]
pub(super) struct Hops {
    /// The exchanges that lead to a target which has not appeared yet.
    waiting: HashMap<Target, Vec<u64>>,
    links: Vec<(u64, u64)>,
}

impl Hops {
    pub(super) fn link(&mut self, entry: &Entry, exchange: &mut Exchange) {
        let (this, next) = match &entry.own {
            Some(own) => (
                own.id.whole().map(Target::OriginalId),
                own.next_hop.whole().map(Target::OriginalId),
            ),
            None => (
                Url::parse(exchange.url()).ok().map(target),
                redirect(entry, exchange).map(target),
            ),
        };
        // The latest, since an earlier redirect may never have been followed.
        if let Some(previous) = this.and_then(|this| self.waiting.get_mut(&this)?.pop()) {
            exchange.previous_hop = previous;
            self.links.push((previous, exchange.id));
        }
        if let Some(next) = next {
            self.waiting.entry(next).or_default().push(exchange.id);
        }
    }

    /// A hop was written before the id of its successor was known.
    pub(super) fn amend_earlier_hops(&self, writer: &mut Writer) -> storage::Result<()> {
        for &(id, next_hop) in &self.links {
            writer.commit()?;
            let entry = writer.store().exchange(id)?;
            let extents = entry.extents();
            writer.append(
                Kind::Amended(Exchange {
                    next_hop,
                    ..entry.into_exchange()?
                }),
                extents,
            );
        }
        Ok(())
    }
}

fn target(url: Url) -> Target {
    Target::Url(as_sent(url.as_str()))
}

fn redirect(entry: &Entry, exchange: &Exchange) -> Option<Url> {
    if !matches!(exchange.status(), 300..=303 | 307 | 308) {
        return None;
    }
    let stated = Some(&*entry.response.redirect_url).filter(|url| !url.is_empty());
    Url::parse(exchange.url())
        .ok()?
        .join(stated.or(exchange.header(Side::Response, "location"))?)
        .ok()
}
