//! Waiting for an exchange.

use std::time::Duration;

use proto::model::Exchange;
use proto::model::event::Kind;
use proto::v1::rule::Action;
use proto::v1::{self};
use util::pattern::Patterns;

use super::Session;
use crate::Error;
use crate::rules::ConfirmedBy;

/// The exchange that a caller waits for.
pub struct Awaited {
    pub url_patterns: Vec<String>,
    /// Wait for the response to complete, rather than for the request to start.
    pub response: bool,
    /// Give the page an empty 200 instead.
    pub swallow: bool,
    /// Also consider what has happened since this event.
    pub after_sequence: Option<u64>,
    pub timeout: Duration,
}

impl Session {
    pub async fn wait_for_exchange(&self, awaited: Awaited) -> Result<v1::WaitResponse, Error> {
        let patterns =
            Patterns::new(&awaited.url_patterns).map_err(|error| Error::Invalid(format!("url_patterns: {error}")))?;
        if self.capture().is_none() {
            return Err(Error::CaptureStopped);
        }
        let mut tail = self.store().tail_after(awaited.after_sequence.unwrap_or(u64::MAX));
        let mut swallower = None;
        if awaited.swallow {
            swallower = Some(
                self.rules()
                    .once(awaited.url_patterns.clone(), awaited.swallowing(), ConfirmedBy::Pages)
                    .await?,
            );
        }
        let find = async {
            while let Some(entry) = tail.next().await? {
                let exchange = awaited.candidate(&entry.event().kind, swallower.as_ref().map(|once| once.id()));
                if let Some(at) = exchange.and_then(|exchange| patterns.first_match(exchange.url())) {
                    let pattern = awaited.url_patterns[at].clone();
                    let exchange = Some(entry.into_exchange()?);
                    return Ok(v1::WaitResponse {
                        pattern_index: at as u32,
                        pattern,
                        exchange,
                    });
                }
            }
            Err(Error::EndedFirst)
        };
        tokio::time::timeout(awaited.timeout, find)
            .await
            .unwrap_or(Err(Error::NoMatch(awaited.timeout)))
    }
}

impl Awaited {
    fn swallowing(&self) -> Action {
        if !self.response {
            return Action::Mock(v1::Mock::default());
        }
        Action::Modify(v1::Modify {
            status: 200,
            body: Some(v1::Content::default()),
            ..Default::default()
        })
    }

    /// The event's exchange, if it is in the phase that is waited for. `swallower` is the id of that rule.
    fn candidate<'a>(&self, event: &'a Option<Kind>, swallower: Option<&str>) -> Option<&'a Exchange> {
        let (exchange, fits) = match (event.as_ref()?, swallower) {
            (Kind::Completed(exchange), Some(swallower)) => (
                exchange,
                exchange.rules.iter().any(|id| id == swallower) && exchange.method() != "OPTIONS",
            ),
            (Kind::Completed(exchange), None) => (exchange, !self.response || exchange.response.is_some()),
            (Kind::Pending(exchange), None) => (exchange, self.response == exchange.response.is_some()),
            _ => return None,
        };
        (fits && !exchange.browser_internal).then_some(exchange)
    }
}
