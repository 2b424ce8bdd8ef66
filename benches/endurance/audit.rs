//! Reads a whole session back through the API, and holds each item against what the site serves.

use std::collections::HashSet;

use anyhow::{bail, ensure};
use futures::TryStreamExt;
use wiremirror::api::v1::subscribe_response::Kind as SubscribeItem;
use wiremirror::api::v1::{self};
use wiremirror::model::body::State;
use wiremirror::model::event::Kind;
use wiremirror::model::{Exchange, Side, Source};

use crate::support::{Session, site::Item};

/// A wrong byte, an item recorded twice or a lack without a reason is an error instead.
#[derive(Default)]
pub struct Audit {
    pub whole: HashSet<Item>,
    /// Those that say what they lack.
    pub declared: HashSet<Item>,
    pub losses: Vec<String>,
}

impl Audit {
    /// The session must have ended.
    pub async fn of(session: &Session) -> anyhow::Result<Self> {
        let mut audit = Self::default();
        let mut request = v1::ListExchangesRequest {
            session_id: session.id.clone(),
            filter: "/item?".into(),
            page_size: 1000,
            ..Default::default()
        };
        loop {
            let page = session
                .client
                .exchanges()
                .list_exchanges(request.clone())
                .await?
                .into_inner();
            for exchange in page
                .exchanges
                .iter()
                .filter(|exchange| exchange.source() != Source::Rule)
            {
                let Some(item) = Item::at(exchange.url()) else {
                    bail!("a stray URL: {}", exchange.url())
                };
                ensure!(!audit.has(item), "{item:?} is recorded twice: {exchange:?}");
                let list = if is_whole(session, exchange, item).await? {
                    &mut audit.whole
                } else {
                    &mut audit.declared
                };
                list.insert(item);
            }
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
        let request = v1::SubscribeRequest {
            session_id: session.id.clone(),
            after_sequence: Some(0),
            filter: "method:none".into(),
            ..Default::default()
        };
        let mut events = session.client.capture().subscribe(request).await?.into_inner();
        while let Some(message) = events.message().await? {
            if let Some(SubscribeItem::Event(event)) = message.kind
                && let Some(Kind::Loss(loss)) = event.kind
            {
                audit.losses.push(loss.reason);
            }
        }
        Ok(audit)
    }

    pub fn has(&self, item: Item) -> bool {
        self.whole.contains(&item) || self.declared.contains(&item)
    }

    pub fn ensure_loss(&self, words: &str) -> anyhow::Result<()> {
        ensure!(
            self.losses.iter().any(|loss| loss.contains(words)),
            "no loss says {words:?}: {:?}",
            self.losses
        );
        Ok(())
    }
}

async fn is_whole(session: &Session, exchange: &Exchange, item: Item) -> anyhow::Result<bool> {
    ensure!(!exchange.in_flight, "{item:?} never ended");
    let Some(body) = exchange.body(Side::Response) else {
        ensure!(!exchange.error.is_empty(), "{item:?} has neither a body nor an error");
        return Ok(false);
    };
    let request = v1::ReadBodyRequest {
        session_id: session.id.clone(),
        exchange_id: exchange.id,
        ..Default::default()
    };
    let mut chunks = session.client.exchanges().stream_body(request).await?.into_inner();
    let mut read = 0;
    while let Some(chunk) = chunks.try_next().await? {
        ensure!(
            chunk.data == item.bytes(read, chunk.data.len() as u64),
            "{item:?} has wrong bytes after {read}: {body:?}"
        );
        read += chunk.data.len() as u64;
    }
    ensure!(read == body.size, "{item:?} gave {read} bytes, but says {body:?}");
    let is_whole = body.state() == State::Complete;
    ensure!(
        if is_whole {
            read == item.size
        } else {
            !body.reason.is_empty()
        },
        "{item:?} says {body:?}"
    );
    Ok(is_whole)
}
