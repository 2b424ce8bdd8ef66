use engine::Session;
use proto::model::Event;
use proto::model::event::Kind;
use storage::{Cursor, Purpose, Store};
use tonic::Request;
use traffic::filter::Filter;
use util::sync::blocking;

use super::error::status;
use super::v1::subscribe_response::Kind as Said;
use super::v1::{self};
use super::{Grant, Reason, Reply, Services, Stream, reply};

/// What a subscriber reads from the log at a time, and so holds while it is stalled.
const BATCH_EVENTS: usize = 256;
const BATCH_BYTES: usize = 256 << 10;

#[tonic::async_trait]
impl v1::capture_service_server::CaptureService for Services {
    type SubscribeStream = Stream<v1::SubscribeResponse>;

    async fn start_capture(&self, request: Request<v1::StartCaptureRequest>) -> Reply<v1::CaptureState> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        reply(
            session
                .set_capture(Some(request.into_inner().capture.unwrap_or_default()))
                .await
                .map_err(status)?,
        )
    }

    async fn stop_capture(&self, request: Request<v1::StopCaptureRequest>) -> Reply<v1::CaptureState> {
        let recording = self.recording(&request, &request.get_ref().session_id).await?;
        let manifest = recording.store.manifest();
        if manifest.end_time.is_some() {
            return reply(v1::CaptureState {
                session_id: manifest.id,
                capture: None,
                sequence: manifest.progress.last_sequence,
            });
        }
        reply(
            recording
                .running()
                .map_err(status)?
                .set_capture(None)
                .await
                .map_err(status)?,
        )
    }

    async fn subscribe(&self, request: Request<v1::SubscribeRequest>) -> Reply<Self::SubscribeStream> {
        let mut purpose = Purpose::Read;
        if request.get_ref().capture.is_some() || request.get_ref().stop_session_on_leave {
            Grant::of(&request)?.require_owner()?;
            purpose = Purpose::Act;
        }
        let mut recording = self
            .find_session(&request, purpose, &request.get_ref().session_id)
            .await?;
        let request = request.into_inner();
        let filter: Filter = super::error::parse_filter(&request.filter)?;
        let session = self.describe(recording.store.manifest());
        if let Some(after) = request.after_sequence.filter(|&after| after > session.last_sequence) {
            return Err(Reason::OutOfRange.with(format!(
                "there is no event {after}: the log ends at {}",
                session.last_sequence
            )));
        }
        let capture = match request.capture.clone() {
            Some(capture) => {
                recording
                    .running()
                    .map_err(status)?
                    .set_capture(Some(capture))
                    .await
                    .map_err(status)?
                    .capture
            }
            None => session.capture,
        };
        let sequence = request.after_sequence.unwrap_or(session.last_sequence);
        let subscribed = v1::CaptureState {
            session_id: session.id,
            capture,
            sequence,
        };
        let tie = recording
            .session
            .clone()
            .filter(|_| request.stop_session_on_leave)
            .map(StopOnDrop);
        let cursor = recording.store.cursor_after(sequence).map_err(status)?;
        let mut reader = LogReader {
            store: recording.store.clone(),
            cursor,
            filter,
            request,
            last_parent: None,
        };
        let services = self.clone();
        let say = |said: Said| v1::SubscribeResponse { kind: Some(said) };
        reply(Box::pin(async_stream::try_stream! {
            let _tie = tie;
            yield say(Said::Subscribed(subscribed));
            let mut more_may_come = true;
            loop {
                let batch;
                (batch, reader) = if reader.filter.reads_bodies() { blocking(move || (reader.batch(), reader)).await } else { (reader.batch(), reader) };
                let (events, is_caught_up) = batch.map_err(status)?;
                for event in events {
                    yield say(Said::Event(event));
                }
                match (is_caught_up, more_may_come) {
                    (false, _) => tokio::task::consume_budget().await,
                    (true, true) => more_may_come = recording.changed().await.map_err(status)?,
                    (true, false) => break,
                }
            }
            yield say(Said::Ended(services.describe(recording.store.manifest())));
        }))
    }
}

struct StopOnDrop(Session);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

struct LogReader {
    store: Store,
    cursor: Cursor,
    filter: Filter,
    request: v1::SubscribeRequest,
    /// The exchange of the last message, and whether it matched.
    last_parent: Option<(u64, bool)>,
}

impl LogReader {
    /// The next wanted events, and whether the log ends there.
    fn batch(&mut self) -> storage::Result<(Vec<Event>, bool)> {
        let (mut events, mut bytes) = (Vec::new(), 0);
        for _ in 0..BATCH_EVENTS {
            let Some(mut entry) = self.store.next_event(&mut self.cursor)? else {
                return Ok((events, true));
            };
            let is_wanted = match &entry.event().kind {
                Some(Kind::Pending(_)) if !self.request.include_pending => false,
                Some(Kind::Pending(_) | Kind::Completed(_) | Kind::Amended(_)) => {
                    self.last_parent = None;
                    self.filter.matches(&mut entry, &self.store)?
                }
                Some(Kind::Message(message)) => {
                    self.request.include_messages && self.parent_matches(message.exchange_id)?
                }
                Some(Kind::Visit(_)) => self.request.include_visits,
                _ => true,
            };
            if is_wanted {
                bytes += prost::Message::encoded_len(&entry);
                events.push(entry.into_event()?);
            }
            if bytes > BATCH_BYTES {
                break;
            }
        }
        Ok((events, false))
    }

    fn parent_matches(&mut self, id: u64) -> storage::Result<bool> {
        let known = self
            .last_parent
            .filter(|(last, _)| *last == id)
            .map(|(_, matched)| matched);
        let matched = match known {
            Some(matched) => matched,
            None => {
                self.request.filter.is_empty() || self.filter.matches(&mut self.store.exchange(id)?, &self.store)?
            }
        };
        self.last_parent = Some((id, matched));
        Ok(matched)
    }
}
