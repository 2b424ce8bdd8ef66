//! Holds a recording against the ledger.

use storage::BodyReader;
use wiremirror::model::{Exchange, Header, Side, Source, body, headers};

use super::ledger::{ROW_HEADER, Row};
use super::payload::Payload;
use super::recording::Recording;

#[derive(Clone, Copy, PartialEq)]
enum HeaderOrder {
    Required,
    /// Held to the wire only where the recording claims to have it.
    Optional,
}

impl Recording {
    /// Every request that reached the origin is recorded once and exactly, and no other is said to
    /// have come from the network.
    #[track_caller]
    pub fn assert_exact(&self) {
        self.assert_faultless(HeaderOrder::Required);
    }

    /// The same for a recording without NetLog, which need not know the order and case of headers.
    #[track_caller]
    pub fn assert_exact_but_for_header_order(&self) {
        self.assert_faultless(HeaderOrder::Optional);
    }

    #[track_caller]
    fn assert_faultless(&self, order: HeaderOrder) {
        let rows = self.origin.rows();
        assert!(!rows.is_empty(), "nothing reached the origin");
        let mut faults = Vec::new();
        for row in &rows {
            let found: Vec<_> = self
                .exchanges
                .iter()
                .filter(|exchange| is_record_of(row, exchange))
                .collect();
            let of_row = match found[..] {
                [exchange] => self.faults(row, exchange, order),
                _ => vec![format!("recorded {} times", found.len())],
            };
            faults.extend(
                of_row
                    .into_iter()
                    .map(|fault| format!("{} {}: {fault}", row.method, row.url)),
            );
        }
        for exchange in self
            .exchanges
            .iter()
            .filter(|x| x.response.is_some() && came_from_network(x))
        {
            if !rows.iter().any(|row| is_record_of(row, exchange)) {
                faults.push(format!("exchange {} is not in the ledger", exchange.id));
            }
        }
        faults.extend(
            self.exchanges
                .iter()
                .filter(|x| x.in_flight)
                .map(|x| format!("exchange {} never ended", x.id)),
        );
        faults.extend(
            self.store
                .losses()
                .unwrap()
                .into_iter()
                .map(|loss| format!("loss: {}", loss.reason)),
        );
        assert!(
            faults.is_empty(),
            "{}\nrecorded:\n{}",
            faults.join("\n"),
            self.listing()
        );
    }

    fn faults(&self, row: &Row, exchange: &Exchange, order: HeaderOrder) -> Vec<String> {
        let mut faults = Vec::new();
        if (exchange.method(), exchange.url(), exchange.status()) != (&row.method, &row.url, row.status.into()) {
            let (method, url, status) = (exchange.method(), exchange.url(), exchange.status());
            faults.push(format!(
                "answered {}, but recorded as {method} {url} {status}",
                row.status
            ));
        }
        for side in Side::BOTH
            .into_iter()
            .filter(|&side| side == Side::Request || row.status != 0)
        {
            faults.extend(header_fault(row, exchange, side, order).map(|fault| format!("{side:?} headers {fault}")));
            // The body of a 304 is the cache's.
            if (side, row.status) != (Side::Response, 304) {
                let fault = body_fault(row, exchange, side, &self.body_reader(exchange, side));
                faults.extend(fault.map(|fault| format!("{side:?} body {fault}")));
            }
        }
        faults
    }
}

fn came_from_network(exchange: &Exchange) -> bool {
    matches!(exchange.source(), Source::Network | Source::Revalidated)
}

fn is_record_of(row: &Row, exchange: &Exchange) -> bool {
    match row.status {
        0 => exchange.response.is_none() && exchange.url() == row.url,
        _ => {
            came_from_network(exchange) && exchange.header(Side::Response, ROW_HEADER) == Some(&row.number.to_string())
        }
    }
}

fn header_fault(row: &Row, exchange: &Exchange, side: Side, order: HeaderOrder) -> Option<String> {
    let recorded = exchange.headers(side).cloned().unwrap_or_default();
    if recorded.state() != headers::State::Wire {
        return Some(format!("are {:?}: {}", recorded.state(), recorded.reason));
    }
    if order == HeaderOrder::Required && !recorded.wire_order {
        return Some("lack the wire's order".to_owned());
    }
    let lines = if recorded.wire_order && !row.http2 {
        verbatim_lines
    } else {
        normal_lines
    };
    let (sent, recorded) = (lines(row.headers(side)), lines(&recorded.entries));
    (sent != recorded).then(|| format!("differ\n      sent {sent:?}\n  recorded {recorded:?}"))
}

fn verbatim_lines(headers: &[Header]) -> Vec<String> {
    headers
        .iter()
        .map(|header| format!("{}: {}", header.name, header.value))
        .collect()
}

/// Without what HTTP/2 is free to change: order, case, pseudo-headers and how cookies are split.
fn normal_lines(headers: &[Header]) -> Vec<String> {
    let mut lines = Vec::new();
    for header in headers.iter().filter(|header| !header.name.starts_with(':')) {
        let values = if header.is("Cookie") {
            header.value.split("; ").collect()
        } else {
            vec![&*header.value]
        };
        lines.extend(
            values
                .into_iter()
                .map(|value| format!("{}: {value}", header.name.to_lowercase())),
        );
    }
    lines.sort();
    lines
}

fn body_fault(row: &Row, exchange: &Exchange, side: Side, stored: &BodyReader) -> Option<String> {
    let (sent, ends, may_be_withheld) = match side {
        Side::Request => (
            &vec![Payload::Literal(row.request_body.clone())],
            true,
            row.request_body_may_be_withheld,
        ),
        Side::Response => (&row.response_body, row.response_ends, row.body_may_be_withheld),
    };
    let size: u64 = sent.iter().map(Payload::size).sum();
    let Some(recorded) = exchange.body(side) else {
        return (size > 0).then(|| format!("is absent, but {size} bytes were sent"));
    };
    let whole = recorded.size == size;
    let rightly_described = match recorded.state() {
        body::State::Complete => whole && ends,
        body::State::Partial => !recorded.reason.is_empty() && (may_be_withheld || whole && !ends),
        body::State::Unavailable => !recorded.reason.is_empty() && may_be_withheld,
        _ => false,
    };
    if !rightly_described || recorded.size != stored.size() || recorded.size > size {
        return Some(format!(
            "is {recorded:?} with {} bytes stored, but {size} were sent",
            stored.size()
        ));
    }
    first_difference(sent, stored).map(|offset| format!("differs at byte {offset}"))
}

/// Among the bytes that are stored.
fn first_difference(sent: &[Payload], stored: &BodyReader) -> Option<u64> {
    let mut offset = 0;
    for chunk in sent.iter().flat_map(Payload::chunks) {
        let kept = stored.read_range(offset, chunk.len() as u64).unwrap();
        if !chunk.starts_with(&kept) {
            return Some(offset + chunk.iter().zip(&kept).take_while(|(sent, kept)| sent == kept).count() as u64);
        }
        offset += kept.len() as u64;
    }
    None
}
