//! Which responses may be kept, for how long, and who may get them.
//!
//! A request's *identity* is all that may tell a server whose it is: its cookies, and any header that the
//! page added. A response goes only to the same identity, unless it is an asset that is known to be public.

use proto::model::body::State;
use proto::model::{Exchange, Header, Side, Source};
use traffic::redact;

use crate::rules::browser_headers::is_set_by_browser;

const LARGEST_BODY: u64 = 32 << 20;

/// How a response is to be kept.
pub(super) struct Terms {
    pub variant: String,
    pub is_for_everyone: bool,
    /// How long the server lets it be reused, if it says.
    pub lifetime_seconds: Option<u64>,
}

/// `None` if the exchange's response must not be kept.
pub(super) fn terms(exchange: &Exchange) -> Option<Terms> {
    let request = exchange.header_entries(Side::Request);
    let response = exchange.header_entries(Side::Response);
    let body = exchange.body(Side::Response)?;
    let is_exact = exchange.source() == Source::Network
        && exchange.status() == 200
        && !exchange.lacks_wire_headers()
        && body.state() == State::Complete
        && body.size <= LARGEST_BODY;
    let is_private = has_directive(response, "private") || Header::find(response, "set-cookie").is_some();
    // The `cache` option of `fetch` shows only on the wire, and not in the paused request. A page that
    // asked for a fresh response once will do so again, and would then get this one.
    let was_fetched_afresh = exchange.resource_type == "fetch" && forbids_reuse(request);
    let lifetime_seconds = lifetime_seconds(response);
    if !is_exact
        || is_private
        || was_fetched_afresh
        || !may_use_cache(exchange.method(), request)
        || forbids_reuse(response)
        || lifetime_seconds == Some(0)
    {
        return None;
    }

    let is_asset = is_asset(exchange.mime_type());
    let is_anonymous = identity(request).is_empty();
    let is_declared_public = has_directive(response, "public") || has_directive(response, "s-maxage");
    if !is_anonymous && !is_asset && !is_declared_public {
        // It is some account's page or data, which is not static, and should not outlast its session on disk.
        return None;
    }
    // The browser's own cache would also go on using such a response after a login.
    let outlasts_login = lifetime_seconds.is_some() || Header::find(response, "last-modified").is_some();
    let is_for_everyone = is_asset && (is_declared_public || is_anonymous && outlasts_login);
    Some(Terms {
        variant: variant(response, request, is_for_everyone)?,
        is_for_everyone,
        lifetime_seconds,
    })
}

pub(super) fn may_use_cache(method: &str, request: &[Header]) -> bool {
    let is_credential = |header: &Header| !header.is("cookie") && redact::is_credential_header(&header.name);
    method == "GET"
        && !has_directive(request, "no-store")
        && !request.iter().any(|header| header.is("range") || is_credential(header))
}

/// Whether a request or a response demands that the server be asked.
pub(super) fn forbids_reuse(headers: &[Header]) -> bool {
    has_directive(headers, "no-cache")
        || has_directive(headers, "no-store")
        || seconds(headers, "max-age") == Some(0) && !has_directive(headers, "s-maxage")
        || list(headers, "pragma").any(|item| item == "no-cache")
}

/// Names all of a request that a response depends on. `None` if that cannot be told.
pub(super) fn variant(response: &[Header], request: &[Header], is_for_everyone: bool) -> Option<String> {
    let mut varied = Vec::new();
    // The body is kept decoded, so its coding does not matter.
    for name in list(response, "vary").filter(|name| name != "accept-encoding") {
        if name == "*" || redact::is_credential_header(&name) {
            return None;
        }
        varied.push((Header::find(request, &name), name));
    }
    let owner = (!is_for_everyone).then(|| identity(request));
    Some(blake3::hash(format!("{owner:?} {varied:?}").as_bytes()).to_string())
}

fn identity(request: &[Header]) -> Vec<(String, &str)> {
    let mut identity = Vec::new();
    for header in request {
        let name = header.name.to_ascii_lowercase();
        if name == "cookie" {
            // HTTP/2 may send each cookie as a header of its own.
            identity.extend(header.value.split("; ").map(|cookie| (name.clone(), cookie)));
        } else if !is_set_by_browser(&name) {
            identity.push((name, &header.value));
        }
    }
    identity.sort_by(|one, other| one.0.cmp(&other.0));
    identity
}

fn is_asset(mime_type: &str) -> bool {
    let (kind, subtype) = mime_type.split_once('/').unwrap_or_default();
    matches!(kind, "image" | "font")
        || matches!(subtype, "css" | "wasm")
        || subtype.ends_with("javascript")
        || subtype.contains("font")
}

/// What is left of the lifetime that the response states.
fn lifetime_seconds(response: &[Header]) -> Option<u64> {
    let time = |text: &str| {
        jiff::fmt::rfc2822::parse(text)
            .ok()
            .map(|time| time.timestamp().as_second())
    };
    let until_expiry = || {
        // A date that cannot be read, such as "0", lies in the past.
        let expires = time(Header::find(response, "expires")?).unwrap_or(0);
        let date = Header::find(response, "date")
            .and_then(time)
            .unwrap_or(jiff::Timestamp::now().as_second());
        Some(u64::try_from(expires - date).unwrap_or(0))
    };
    let lifetime = seconds(response, "s-maxage")
        .or(seconds(response, "max-age"))
        .or_else(until_expiry)?;
    let age = Header::find(response, "age")
        .and_then(|age| age.parse().ok())
        .unwrap_or(0);
    Some(lifetime.saturating_sub(age))
}

/// The value of a Cache-Control directive, which is 0 if it cannot be read.
fn seconds(headers: &[Header], directive: &str) -> Option<u64> {
    list(headers, "cache-control").find_map(|item| {
        let value = item.strip_prefix(directive)?.strip_prefix('=')?;
        Some(value.trim_matches('"').parse().unwrap_or(0))
    })
}

fn has_directive(headers: &[Header], directive: &str) -> bool {
    list(headers, "cache-control").any(|item| item.split('=').next() == Some(directive))
}

/// The items of all headers of that name, in lower case.
fn list<'a>(headers: &'a [Header], name: &'a str) -> impl Iterator<Item = String> + 'a {
    let items = headers
        .iter()
        .filter(move |header| header.is(name))
        .flat_map(|header| header.value.split(','));
    items.map(|item| item.trim().to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_line(line: &str) -> Option<Header> {
        let colon = line.get(1..)?.find(':')? + 1;
        Some(Header::new(&line[..colon], line[colon + 1..].trim_start()))
    }

    fn wire(entries: Vec<Header>, wire_order: bool) -> proto::model::Headers {
        let state = proto::model::headers::State::Wire.into();
        proto::model::Headers {
            entries,
            state,
            wire_order,
            ..Default::default()
        }
    }

    use proto::model::{Body, Request, Response};

    const SCRIPT: &str = "text/javascript";
    const DATA: &str = "application/json";

    fn headers(lines: &str) -> Vec<Header> {
        lines.lines().filter_map(parse_line).collect()
    }

    fn terms_of(request: &str, mime_type: &str, response: &str) -> Option<Terms> {
        let request = Request {
            method: "GET".into(),
            headers: Some(wire(headers(request), true)),
            ..Default::default()
        };
        let response = Response {
            status: 200,
            mime_type: mime_type.into(),
            headers: Some(wire(headers(response), true)),
            body: Some(Body::complete(1)),
            ..Default::default()
        };
        terms(&Exchange {
            request: Some(request),
            response: Some(response),
            source: Source::Network.into(),
            resource_type: "fetch".into(),
            ..Default::default()
        })
    }

    /// Whether the response to one request is given to another.
    fn is_given(first: &str, mime_type: &str, response: &str, second: &str) -> bool {
        terms_of(first, mime_type, response).is_some_and(|terms| {
            variant(&headers(response), &headers(second), terms.is_for_everyone) == Some(terms.variant)
        })
    }

    #[test]
    fn only_public_assets_pass_between_identities() {
        let (alice, bob) = ("Cookie: user=alice", "Cookie: user=bob");
        let (fresh, public) = ("Cache-Control: max-age=60", "Cache-Control: Public, max-age=60");
        for (first, mime_type, response, second, expected) in [
            (alice, SCRIPT, public, bob, true),
            (alice, SCRIPT, fresh, bob, false),
            (alice, SCRIPT, fresh, "", false),
            (alice, SCRIPT, fresh, alice, true),
            (alice, DATA, public, bob, false),
            (alice, DATA, fresh, alice, false),
            (alice, SCRIPT, "Cache-Control: public\nVary: cookie", bob, false),
            ("X-User: alice", SCRIPT, fresh, "X-User: bob", false),
            ("Connection-Id: alice", SCRIPT, fresh, "Connection-Id: bob", false),
            ("Original-User: alice", DATA, "", "", false),
            ("X-Api-Key: 1", SCRIPT, public, "", false),
            ("", SCRIPT, fresh, bob, true),
            ("", SCRIPT, "", bob, false),
            ("", DATA, fresh, bob, false),
            ("Cache-Control: max-age=0", DATA, fresh, "", false),
            ("Cache-Control: no-cache", DATA, fresh, "", false),
            (
                "Host: a\nSec-Fetch-Mode: cors\nAccept-Language: de",
                DATA,
                "",
                "Referer: x",
                true,
            ),
        ] {
            assert_eq!(
                is_given(first, mime_type, response, second),
                expected,
                "{first} {mime_type} {response} {second}"
            );
        }
    }

    #[test]
    fn a_response_is_kept_no_longer_than_it_says() {
        let date = "Date: Mon, 04 Jan 2027 12:00:00 GMT";
        for (response, expected) in [
            ("", Some(None)),
            ("Cache-Control: max-age=60\nAge: 15", Some(Some(45))),
            ("Cache-Control: max-age=0, s-maxage=\"9\"", Some(Some(9))),
            (
                &format!("{date}\nExpires: Mon, 04 Jan 2027 12:01:00 GMT"),
                Some(Some(60)),
            ),
            ("Expires: 0", None),
            ("Cache-Control: public, max-age=0", None),
            ("Cache-Control: max-age=60\nCache-Control: No-Cache", None),
            ("Pragma: no-cache", None),
        ] {
            assert_eq!(
                terms_of("", SCRIPT, response).map(|terms| terms.lifetime_seconds),
                expected,
                "{response}"
            );
        }
    }
}
