//! The cookies of an exchange, read from its headers as leniently as a browser reads them.

use prost_types::Timestamp;
use proto::model::{Exchange, Side};
use serde::Serialize;

use super::fields;

#[derive(Serialize)]
pub(super) struct Cookie<'a> {
    name: &'a str,
    value: &'a str,
    #[serde(flatten)]
    attributes: Option<Attributes>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Attributes {
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    domain: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires: Option<String>,
    http_only: bool,
    secure: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    same_site: Option<String>,
}

pub(super) fn sent(exchange: &Exchange) -> Vec<Cookie<'_>> {
    let pairs = values(exchange, Side::Request, "cookie").flat_map(|header| header.split(';'));
    pairs
        .filter(|pair| !pair.trim().is_empty())
        .map(|pair| Cookie::new(pair, None))
        .collect()
}

pub(super) fn received(exchange: &Exchange) -> Vec<Cookie<'_>> {
    let now = exchange.start_time.unwrap_or_default().seconds;
    let lines = values(exchange, Side::Response, "set-cookie").map(|line| line.split_once(';').unwrap_or((line, "")));
    lines
        .map(|(pair, attributes)| Cookie::new(pair, Attributes::parse(attributes, now)))
        .collect()
}

fn values<'a>(exchange: &'a Exchange, side: Side, name: &'a str) -> impl Iterator<Item = &'a str> {
    exchange
        .header_entries(side)
        .iter()
        .filter(|header| header.is(name))
        .map(|header| header.value.as_str())
}

impl<'a> Cookie<'a> {
    fn new(pair: &'a str, attributes: Option<Attributes>) -> Self {
        // Without "=", browsers take the whole as the value of a cookie with no name.
        let (name, value) = pair.split_once('=').unwrap_or(("", pair));
        Self {
            name: name.trim_ascii(),
            value: value.trim_ascii(),
            attributes,
        }
    }
}

impl Attributes {
    fn parse(attributes: &str, now: i64) -> Option<Self> {
        // The crate refuses nameless cookies, so it is given a stand-in for the pair.
        let cookie = cookie::Cookie::parse(format!("a=b;{attributes}")).ok()?;
        let by_age = cookie.max_age().map(|age| now.saturating_add(age.whole_seconds()));
        let expires = by_age.or(cookie.expires_datetime().map(|time| time.unix_timestamp()));
        Some(Self {
            path: cookie.path().map(str::to_owned),
            domain: cookie.domain().map(str::to_owned),
            expires: expires.map(|seconds| fields::date_time(Some(Timestamp { seconds, nanos: 0 }))),
            http_only: cookie.http_only().unwrap_or(false),
            secure: cookie.secure().unwrap_or(false),
            same_site: cookie.same_site().map(|same_site| same_site.to_string()),
        })
    }
}
