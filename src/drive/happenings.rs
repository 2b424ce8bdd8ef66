//! What happened since a mark.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;

use super::{Driver, Error};
use proto::model::event::Kind;
use proto::v1::{Happenings, Moment};
use storage::Store;

const MOST: usize = 1000;

#[derive(Default)]
struct Monitors(AtomicU32);

impl Driver {
    pub async fn mark(&self) -> Result<Moment, Error> {
        self.session.listen_to_consoles();
        let monitor = self.session.state::<Monitors>().0.fetch_add(1, Ordering::Relaxed) + 1;
        for agent in self.agents("", true).await? {
            // A frame that has just gone adds nothing.
            drop(agent.call::<u32>("observer.watch", json!([monitor])).await);
        }
        Ok(Moment { sequence: self.last_sequence().await?, monitor })
    }

    async fn last_sequence(&self) -> Result<u64, Error> {
        let committed = self.session.with_keeper(|keeper| keeper.writer.commit()).await?;
        Ok(committed.map_err(crate::session::Error::from)?.last_sequence)
    }

    pub async fn happened(&self, since: Moment, until: Option<Moment>, stop: bool) -> Result<Happenings, Error> {
        let mut added_nodes = Vec::new();
        for agent in self.agents("", true).await.unwrap_or_default() {
            added_nodes.extend(
                agent.call::<Vec<String>>("observer.added", json!([since.monitor, stop])).await.unwrap_or_default(),
            );
        }
        added_nodes.retain(|_| until.is_none());
        let last = match until {
            Some(until) => until.sequence,
            None => self.last_sequence().await?,
        };
        let logged = read(self.session.store(), since.sequence, last).map_err(crate::session::Error::from)?;
        Ok(Happenings { added_nodes, ..logged })
    }
}

fn read(store: &Store, after: u64, last: u64) -> storage::Result<Happenings> {
    let (mut cursor, mut happened, mut exchanges) =
        (store.cursor_after(after)?, Happenings::default(), BTreeMap::new());
    while let Some(entry) = store.next_event(&mut cursor)?.filter(|entry| entry.event().sequence <= last) {
        if exchanges.len().max(happened.notices.len()) == MOST {
            happened.truncated = true;
            break;
        }
        match entry.event().kind.clone() {
            Some(Kind::Pending(exchange) | Kind::Completed(exchange)) if !exchange.browser_internal => {
                drop(exchanges.insert(exchange.id, exchange))
            }
            Some(Kind::Visit(visit)) => {
                happened.navigations.retain(|earlier| earlier.id != visit.id);
                happened.navigations.push(visit);
            }
            Some(Kind::Notice(notice)) => happened.notices.push(notice),
            _ => {}
        }
    }
    Ok(Happenings { exchanges: exchanges.into_values().collect(), ..happened })
}
