//! Whether a recorded response may serve as an answer, and making that answer.

use chromium::intercept::{Answer, LARGEST_BODY};
use proto::model::body::State;
use proto::model::miss::Cause;
use proto::model::{Exchange, Header, Miss, Side};
use proto::v1::mock::Failure;
use storage::Store;
use traffic::har::update_headers;
use traffic::headers::without_framing;

use super::miss;

/// Chromium's error for a request that the page gave up, or that was cut off by leaving the page.
const CANCELLED: &str = "net::ERR_ABORTED";
/// The start of all of Chromium's network errors.
const NETWORK_ERROR: &str = "net::ERR_";

/// Where in the source an answer is.
#[derive(Clone, Copy)]
pub(super) struct Recorded {
    pub exchange_id: u64,
    /// For a 304, the earlier exchange whose response it confirmed.
    confirmed_id: Option<u64>,
}

/// Why a recorded response cannot serve.
#[derive(Clone, Copy)]
pub(super) enum Flaw {
    Cancelled,
    NoResponse,
    IncompleteBody,
    TooLarge,
    NothingConfirmed,
    OtherRange,
}

impl Flaw {
    pub(super) fn as_miss(self) -> Miss {
        let unusable = |reason| miss(Cause::UnusableResponse, reason);
        match self {
            Self::Cancelled => miss(Cause::Cancelled, "the page cancelled it when it was recorded"),
            Self::NoResponse => unusable("it was recorded without a response"),
            Self::IncompleteBody => unusable("the recording lacks all or part of its response's body"),
            Self::TooLarge => unusable("its response's body is larger than 64 MiB"),
            Self::NothingConfirmed => unusable("it was recorded only as a 304, without the cached response"),
            Self::OtherRange => unusable("the recorded response is not for the range that was asked for"),
        }
    }
}

pub(super) fn judge(exchange: &Exchange, confirmed_id: Option<u64>) -> Result<Recorded, Flaw> {
    let recorded = Recorded {
        exchange_id: exchange.id,
        confirmed_id,
    };
    // The browser also reports as cancelled a response that has nothing to read.
    let has_no_body = matches!(exchange.status(), 204 | 205) || exchange.status() != 0 && exchange.method() == "HEAD";
    if has_no_body || is_redirect(exchange) {
        return Ok(recorded);
    }
    if exchange.error.contains(CANCELLED) {
        return Err(Flaw::Cancelled);
    }
    let has_range = exchange.header(Side::Request, "range").is_some();
    match exchange.status() {
        _ if exchange.in_flight && exchange.response.is_none() => Err(Flaw::NoResponse),
        0 if exchange.error.contains(NETWORK_ERROR) && exchange.next_hop == 0 => Ok(recorded),
        304 if confirmed_id.is_some() => Ok(recorded),
        304 if exchange.body_size(Side::Response) == 0 || has_range => Err(Flaw::NothingConfirmed),
        206 => check_body(exchange)
            .and_then(|()| check_range(exchange))
            .map(|()| recorded),
        200..600 => check_body(exchange).map(|()| recorded),
        _ => Err(Flaw::NoResponse),
    }
}

/// The browser follows such a response without reading its body.
fn is_redirect(exchange: &Exchange) -> bool {
    matches!(exchange.status(), 301..=303 | 307 | 308) && exchange.header(Side::Response, "location").is_some()
}

fn check_body(exchange: &Exchange) -> Result<(), Flaw> {
    match exchange.body(Side::Response) {
        _ if exchange.in_flight => Err(Flaw::IncompleteBody),
        Some(body) if !matches!(body.state(), State::Complete | State::Transcoded) => Err(Flaw::IncompleteBody),
        Some(body) if body.size > LARGEST_BODY => Err(Flaw::TooLarge),
        _ => Ok(()),
    }
}

/// The browser's cache asks the server only for the part of a range that it lacks. The exchange then
/// has the headers of that part, and the body of the whole range.
fn check_range(exchange: &Exchange) -> Result<(), Flaw> {
    exchange.header(Side::Request, "range").ok_or(Flaw::OtherRange)?;
    match exchange.header(Side::Response, "content-range").and_then(range_size) {
        Some(size) if size != exchange.body_size(Side::Response) => Err(Flaw::OtherRange),
        _ => Ok(()),
    }
}

/// The number of bytes in a range such as `bytes 0-3/8`.
fn range_size(content_range: &str) -> Option<u64> {
    let (range, _) = content_range.trim().strip_prefix("bytes ")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    last.parse::<u64>()
        .ok()?
        .checked_sub(first.parse().ok()?)?
        .checked_add(1)
}

pub(super) fn load(source: &Store, recorded: Recorded) -> storage::Result<Answer> {
    let entry = source.exchange(recorded.confirmed_id.unwrap_or(recorded.exchange_id))?;
    let reader = source.body(&entry, Side::Response)?;
    let exchange = entry.into_exchange()?;
    if exchange.status() == 0 {
        return Ok(Answer::Fail(Failure::Failed));
    }
    let mut headers = headers_of(&exchange);
    if recorded.confirmed_id.is_some() {
        let confirmation = source.exchange(recorded.exchange_id)?.into_exchange()?;
        update_headers(&mut headers, headers_of(&confirmation));
    }
    // A 304 that confirms nothing in the source has the cached body, but few of its headers.
    let is_revalidated = exchange.status() == 304;
    let is_transcoded = exchange
        .body(Side::Response)
        .is_some_and(|body| body.state() == State::Transcoded);
    let lacks_type = is_revalidated || exchange.lacks_wire_headers();
    if is_transcoded && !exchange.mime_type().is_empty() {
        headers.retain(|header| !header.is("content-type"));
        headers.push(Header::new(
            "Content-Type",
            format!("{}; charset=utf-8", exchange.mime_type()),
        ));
    } else if lacks_type && Header::find(&headers, "content-type").is_none() && !exchange.mime_type().is_empty() {
        headers.push(Header::new("Content-Type", exchange.mime_type()));
    }
    let status = if is_revalidated { 200 } else { exchange.status() };
    let size = if is_redirect(&exchange) { 0 } else { reader.size() };
    Ok(Answer::Respond {
        status,
        headers,
        body: reader.read_range(0, size)?.into(),
    })
}

/// An imported HAR may join repeated headers with line breaks, or hold what is no header at all.
fn headers_of(exchange: &Exchange) -> Vec<Header> {
    let mut headers = Vec::new();
    for header in without_framing(exchange.header_entries(Side::Response)) {
        if http::HeaderName::try_from(&header.name).is_ok() {
            let lines = header.value.split('\n').map(|line| line.trim_end_matches('\r'));
            headers.extend(lines.map(|line| Header::new(&header.name, line)));
        }
    }
    headers
}
