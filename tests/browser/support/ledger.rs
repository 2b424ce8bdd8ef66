//! The truth: each request that reached the origin, and what was sent back.

use bytes::Bytes;
use tokio::sync::watch;
use wiremirror::model::{Header, Side};

use super::payload::Payload;

/// Carries a row's number in its response, which tells identical requests apart.
pub const ROW_HEADER: &str = "X-Ledger-Row";

#[derive(Clone, Default)]
pub struct Row {
    pub number: usize,
    pub method: String,
    pub url: String,
    pub path: String,
    /// If so, the headers below have lost their order and case.
    pub http2: bool,
    pub request_headers: Vec<Header>,
    pub request_body: Bytes,
    /// 0 until it is answered.
    pub status: u16,
    pub response_headers: Vec<Header>,
    /// What has been sent so far, without content coding.
    pub(super) response_body: Vec<Payload>,
    pub(super) response_ends: bool,
    pub(super) body_may_be_withheld: bool,
    pub(super) request_body_may_be_withheld: bool,
}

impl Row {
    pub fn headers(&self, side: Side) -> &[Header] {
        match side {
            Side::Request => &self.request_headers,
            Side::Response => &self.response_headers,
        }
    }

    pub fn header(&self, side: Side, name: &str) -> Option<&str> {
        Header::find(self.headers(side), name)
    }

    pub fn response_bytes(&self) -> Vec<u8> {
        self.response_body
            .iter()
            .flat_map(Payload::chunks)
            .collect::<Vec<_>>()
            .concat()
    }
}

#[derive(Clone, Default)]
pub struct Ledger(watch::Sender<Vec<Row>>);

impl Ledger {
    /// Gives the row its number.
    pub fn add(&self, row: Row) -> usize {
        let mut number = 0;
        self.0.send_modify(|rows| {
            number = rows.len();
            rows.push(Row { number, ..row });
        });
        number
    }

    pub fn update(&self, number: usize, change: impl FnOnce(&mut Row)) {
        self.0.send_modify(|rows| change(&mut rows[number]));
    }

    pub fn rows(&self) -> Vec<Row> {
        self.0.borrow().clone()
    }

    /// The first row that meets the condition, as soon as there is one.
    pub async fn first(&self, condition: impl Fn(&Row) -> bool) -> Row {
        let mut changes = self.0.subscribe();
        let rows = changes
            .wait_for(|rows| rows.iter().any(&condition))
            .await
            .expect("self holds the sender");
        rows.iter().find(|row| condition(row)).expect("it was awaited").clone()
    }
}
