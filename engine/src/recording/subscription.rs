//! A subscriber's view of the log: the events that it asked for, between a confirmation and the session's end.

use futures::Stream;
use proto::model::Event;
use proto::model::event::Kind;
use proto::v1;
use proto::v1::subscribe_response::Kind as SubscribeItem;
use storage::{Entry, Store};
use traffic::filter::Filter;
use util::sync::blocking;

use super::{Recording, RecordingError};
use crate::Error;
use crate::session::Session;

impl Recording {
    /// `filter` is the request's, parsed.
    pub async fn subscribe(
        self,
        request: v1::SubscribeRequest,
        filter: Filter,
    ) -> Result<impl Stream<Item = Result<SubscribeItem, Error>> + use<>, Error> {
        let described = self.describe();
        let last = described.last_sequence;
        let sequence = request.after_sequence.unwrap_or(last);
        if sequence > last {
            return Err(RecordingError::NoEvent { asked: sequence, last }.into());
        }
        let capture = match request.capture.clone() {
            Some(capture) => self.running()?.set_capture(Some(capture)).await?.capture,
            None => described.capture,
        };
        let subscribed = v1::CaptureState {
            session_id: described.id,
            capture,
            sequence,
        };
        let tied = self.session.clone().filter(|_| request.stop_session_on_leave);
        let stop_on_leaving = tied.map(StopOnDrop);
        let mut tail = self.store.tail_after(sequence);
        let mut selector = Selector {
            store: self.store.clone(),
            filter,
            request,
            last_parent: None,
        };
        Ok(async_stream::try_stream! {
            let _stop_on_leaving = stop_on_leaving;
            yield SubscribeItem::Subscribed(subscribed);
            loop {
                let batch = tail.next_batch().await?;
                if batch.is_empty() {
                    break;
                }
                let events;
                if selector.needs_disk(&batch) {
                    (events, selector) = blocking(move || (selector.select(batch), selector)).await;
                } else {
                    events = selector.select(batch);
                }
                for event in events? {
                    yield SubscribeItem::Event(event);
                }
            }
            // The log is finished before the browser has been cleaned up.
            if let Some(session) = &self.session {
                session.ended().await;
            }
            yield SubscribeItem::Ended(self.describe());
        })
    }
}

struct StopOnDrop(Session);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// Picks the events that a subscriber wants.
struct Selector {
    store: Store,
    filter: Filter,
    request: v1::SubscribeRequest,
    /// The exchange of the last message, and whether it matched.
    last_parent: Option<(u64, bool)>,
}

impl Selector {
    fn needs_disk(&self, batch: &[Entry]) -> bool {
        let filters_messages = self.request.include_messages && !self.request.filter.is_empty();
        self.filter.reads_bodies() || filters_messages && batch.iter().any(|entry| entry.message().is_some())
    }

    fn select(&mut self, batch: Vec<Entry>) -> storage::Result<Vec<Event>> {
        let mut events = Vec::new();
        for mut entry in batch {
            if self.wants(&mut entry)? {
                events.push(entry.into_event()?);
            }
        }
        Ok(events)
    }

    fn wants(&mut self, entry: &mut Entry) -> storage::Result<bool> {
        Ok(match &entry.event().kind {
            Some(Kind::Pending(_)) if !self.request.include_pending => false,
            Some(Kind::Pending(_) | Kind::Completed(_) | Kind::Amended(_)) => {
                self.last_parent = None;
                self.filter.matches(entry, &self.store)?
            }
            Some(Kind::Message(message)) => {
                self.request.include_messages && self.parent_matches(message.exchange_id)?
            }
            Some(Kind::Visit(_)) => self.request.include_visits,
            _ => true,
        })
    }

    fn parent_matches(&mut self, id: u64) -> storage::Result<bool> {
        let matches = match self.last_parent {
            Some((last, matches)) if last == id => matches,
            _ if self.request.filter.is_empty() => true,
            _ => self.filter.matches(&mut self.store.exchange(id)?, &self.store)?,
        };
        self.last_parent = Some((id, matches));
        Ok(matches)
    }
}
