//! Reading a session's log as far as it goes now.

use client::Client;
use proto::model::Event;
use proto::v1::{self, subscribe_response};
use tonic::{Status, Streaming};

pub(super) struct LogReader {
    /// It is `None` once the last event has been read.
    events: Option<Streaming<v1::SubscribeResponse>>,
    last: u64,
}

impl LogReader {
    pub(super) async fn open(client: &Client, session_id: &str, after: u64) -> Result<Self, Status> {
        let request = v1::GetSessionRequest {
            session_id: session_id.to_owned(),
        };
        let last = client.sessions().get_session(request).await?.into_inner().last_sequence;
        if after >= last {
            return Ok(Self { events: None, last });
        }
        // Every event is asked for, so that the last one is sure to come.
        let request = v1::SubscribeRequest {
            session_id: session_id.to_owned(),
            after_sequence: Some(after),
            filter: "is:web,internal".into(),
            include_pending: true,
            include_messages: true,
            include_visits: true,
            ..Default::default()
        };
        let events = Some(client.capture().subscribe(request).await?.into_inner());
        Ok(Self { events, last })
    }

    pub(super) async fn next(&mut self) -> Result<Option<Event>, Status> {
        while let Some(events) = &mut self.events
            && let Some(reply) = events.message().await?
        {
            if let Some(subscribe_response::Kind::Event(event)) = reply.kind {
                if event.sequence >= self.last {
                    self.events = None;
                }
                return Ok(Some(event));
            }
        }
        Ok(None)
    }
}
