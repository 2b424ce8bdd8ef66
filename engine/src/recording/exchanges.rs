//! Listing and getting exchanges and their messages.

use proto::model::{Exchange, Side};
use proto::v1;
use storage::{Entry, short_read};
use tokio_util::sync::CancellationToken;
use traffic::filter::Filter;
use util::sync::blocking;

use super::paging::{bad_page_token, take_page};
use super::{Recording, RecordingError};
use crate::Error;

/// A command holds the body, and binary bytes take four characters each.
const LARGEST_CURL_BODY: u64 = 900 << 10;

impl Recording {
    /// `filter` is the request's, parsed. The scan ends if the caller leaves.
    pub async fn list_exchanges(
        &self,
        request: v1::ListExchangesRequest,
        filter: Filter,
    ) -> Result<v1::ListExchangesResponse, Error> {
        let store = self.store.clone();
        let manifest = store.manifest();
        let from = position(&request.page_token)?;
        let cancelled = CancellationToken::new();
        let _cancel_on_leaving = cancelled.clone().drop_guard();
        let scan = move || {
            let entries: Box<dyn Iterator<Item = _>> = if request.newest_first {
                Box::new(store.exchanges_in(0..=from.unwrap_or(u64::MAX)).rev())
            } else {
                Box::new(store.exchanges(from.unwrap_or(0)))
            };
            let matching = filter.select(entries.take_while(|_| !cancelled.is_cancelled()), &store);
            let exchange = |entry: Entry| {
                if request.brief {
                    Ok(entry.exchange().cloned().unwrap_or_default())
                } else {
                    entry.into_exchange()
                }
            };
            take_page(matching.map(|entry| exchange(entry?)), request.page_size)
        };
        let (exchanges, next) = blocking(scan).await?;
        Ok(v1::ListExchangesResponse {
            exchanges,
            next_page_token: next.map(|exchange| exchange.id.to_string()).unwrap_or_default(),
            session_id: manifest.id,
            sequence: manifest.progress.last_sequence,
        })
    }

    pub async fn exchange(&self, id: u64) -> Result<Exchange, Error> {
        let store = self.store.clone();
        Ok(short_read(move || store.exchange(id)?.into_exchange()).await?)
    }

    pub async fn list_messages(&self, request: v1::ListMessagesRequest) -> Result<v1::ListMessagesResponse, Error> {
        let store = self.store.clone();
        let from = position(&request.page_token)?.unwrap_or(0);
        let scan = move || {
            store.exchange(request.exchange_id)?;
            let entries = store.messages(request.exchange_id, from);
            take_page(entries.map(|entry| entry?.into_event()), request.page_size)
        };
        let (events, next) = short_read(scan).await?;
        Ok(v1::ListMessagesResponse {
            events,
            next_page_token: next.map(|event| event.sequence.to_string()).unwrap_or_default(),
        })
    }

    /// A shell command that repeats the request of an exchange.
    pub async fn curl(&self, id: u64) -> Result<String, Error> {
        let store = self.store.clone();
        short_read(move || {
            let entry = store.exchange(id)?;
            let body = store.body(&entry, Side::Request)?;
            if body.size() > LARGEST_CURL_BODY {
                return Err(RecordingError::TooLargeForCurl.into());
            }
            let body = body.read_range(0, body.size())?;
            Ok(traffic::curl::command(&entry.into_exchange()?, &body))
        })
        .await
    }
}

/// A page's token is the id, or the sequence number, of its first item.
fn position(token: &str) -> Result<Option<u64>, Error> {
    if token.is_empty() {
        return Ok(None);
    }
    token.parse().map(Some).map_err(|_| bad_page_token())
}
