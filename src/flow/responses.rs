//! Takes values from the JSON responses that a session has recorded.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use client::Client;
use proto::model::{Exchange, Side, body};
use proto::v1::flow::Extract;
use proto::v1::{self, subscribe_response};
use serde_json::Value;
use util::pattern::Patterns;

/// The step before may have started a request that is newer than any recorded so far. We wait this
/// long at most for the network to go idle.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
const PAGE_SIZE: u32 = 10_000;

/// Gives the field of the latest response whose URL matches, or of each one if `extract.all` is set.
pub(super) async fn extract(
    client: &Client,
    session_id: &str,
    pattern: &str,
    extract: &Extract,
    timeout: Duration,
) -> anyhow::Result<Vec<Value>> {
    let mut matching = Matching::new(Patterns::new(&[pattern])?);
    let idle = v1::WaitForIdleRequest {
        session_id: session_id.to_owned(),
        ..Default::default()
    };
    let settle = async {
        // Half of the time is left for the responses, since some pages never go idle.
        drop(tokio::time::timeout(IDLE_TIMEOUT.min(timeout / 2), client.pages().wait_for_idle(idle)).await);
        follow_until_settled(client, session_id, &mut matching).await
    };
    match tokio::time::timeout(timeout, settle).await {
        Ok(settled) => settled?,
        Err(_) => bail!("no response that matches {pattern} was complete in time"),
    }
    let skipped = if extract.all { 0 } else { matching.exchanges.len() - 1 };
    let mut values = Vec::new();
    for exchange in matching.exchanges.values().skip(skipped) {
        values.push(read_field(client, session_id, exchange, &extract.field).await?);
    }
    Ok(values)
}

/// Lists what is recorded once, and then follows the log from there.
async fn follow_until_settled(client: &Client, session_id: &str, matching: &mut Matching) -> anyhow::Result<()> {
    let mut listing = v1::ListExchangesRequest {
        session_id: session_id.to_owned(),
        brief: true,
        page_size: PAGE_SIZE,
        ..Default::default()
    };
    let mut after_sequence = None;
    loop {
        let page = client.exchanges().list_exchanges(listing.clone()).await?.into_inner();
        after_sequence.get_or_insert(page.sequence);
        for exchange in &page.exchanges {
            matching.note(exchange);
        }
        if page.next_page_token.is_empty() {
            break;
        }
        listing.page_token = page.next_page_token;
    }
    let subscription = v1::SubscribeRequest {
        session_id: session_id.to_owned(),
        after_sequence,
        include_pending: true,
        ..Default::default()
    };
    let mut log = client.capture().subscribe(subscription).await?.into_inner();
    while !matching.is_settled() {
        let message = log.message().await?.context("the session has ended")?;
        if let Some(subscribe_response::Kind::Event(event)) = message.kind
            && let Some(exchange) = event.exchange()
        {
            matching.note(exchange);
        }
    }
    Ok(())
}

async fn read_field(client: &Client, session_id: &str, exchange: &Exchange, field: &str) -> anyhow::Result<Value> {
    let id = exchange.id;
    let state = exchange.body(Side::Response).map(|body| body.state());
    ensure!(
        matches!(state, Some(body::State::Complete | body::State::Transcoded)),
        "exchange {id} has no complete response"
    );
    let body = client.body(session_id, id, Side::Response, None).await?;
    // A page's `response.json()` skips a byte order mark too.
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
    let json: Value =
        serde_json::from_slice(body).with_context(|| format!("the response of exchange {id} is not JSON"))?;
    let pointer = if field.is_empty() || field.starts_with('/') {
        field.to_owned()
    } else {
        format!("/{}", field.replace('.', "/"))
    };
    json.pointer(&pointer)
        .cloned()
        .with_context(|| format!("the response of exchange {id} has no {field}"))
}

/// The exchanges whose URLs match, without preflights and the hops that redirect.
struct Matching {
    patterns: Patterns,
    /// The key is the exchange's id, so the oldest comes first.
    exchanges: BTreeMap<u64, Exchange>,
    /// The highest id of any exchange so far.
    last_id: u64,
    /// The highest id that a matching hop has redirected to.
    last_next_hop: u64,
}

impl Matching {
    fn new(patterns: Patterns) -> Self {
        Self {
            patterns,
            exchanges: BTreeMap::new(),
            last_id: 0,
            last_next_hop: 0,
        }
    }

    fn note(&mut self, exchange: &Exchange) {
        self.last_id = self.last_id.max(exchange.id);
        if exchange.method() == "OPTIONS" || !self.patterns.matches(exchange.url()) {
            return;
        }
        if exchange.next_hop == 0 {
            self.exchanges.insert(exchange.id, exchange.clone());
        } else {
            self.exchanges.remove(&exchange.id);
            self.last_next_hop = self.last_next_hop.max(exchange.next_hop);
        }
    }

    /// A redirect's next hop may match too, so it must have been seen.
    fn is_settled(&self) -> bool {
        !self.exchanges.is_empty()
            && self.last_next_hop <= self.last_id
            && self.exchanges.values().all(|exchange| !exchange.in_flight)
    }
}

#[cfg(test)]
mod tests {
    use proto::model::Request;

    use super::*;

    fn exchange(id: u64, method: &str, path: &str, in_flight: bool, next_hop: u64) -> Exchange {
        let request = Request {
            method: method.into(),
            url: format!("http://shop.test{path}"),
            ..Default::default()
        };
        Exchange {
            id,
            in_flight,
            next_hop,
            request: Some(request),
            ..Default::default()
        }
    }

    #[test]
    fn an_old_response_does_not_stand_in_for_one_that_is_being_redirected() {
        let mut matching = Matching::new(Patterns::new(&["*/api*"]).unwrap());
        let log = [
            (exchange(1, "OPTIONS", "/api", false, 0), false),
            (exchange(2, "GET", "/api", false, 0), true),
            (exchange(3, "GET", "/other", true, 0), true),
            (exchange(4, "GET", "/api", true, 0), false),
            (exchange(4, "GET", "/api", false, 5), false),
            (exchange(5, "GET", "/api/v2", true, 0), false),
            (exchange(5, "GET", "/api/v2", false, 0), true),
        ];
        for (step, (exchange, is_settled)) in log.iter().enumerate() {
            matching.note(exchange);
            assert_eq!(matching.is_settled(), *is_settled, "step {step}");
        }
        assert_eq!(Vec::from_iter(matching.exchanges.into_keys()), [2, 5]);
    }
}
