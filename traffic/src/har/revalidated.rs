//! Exchanges that the network answered with 304 and the browser completed from its cache.
//!
//! A tool that replays a HAR has no such cache, and a bare 304 fails its page. Where Playwright would choose that
//! entry, it therefore holds the response that the page got, and keeps the wire's 304 beside it.

use std::io::Write;

use proto::model::{Exchange, Header, Side, Source, body};

use super::json::Json;
use super::{Error, Selection, fields};

/// What a browser adds to a request in order to revalidate. Playwright's requests never have these.
const CONDITIONS: [&str; 4] = ["cache-control", "if-modified-since", "if-none-match", "pragma"];

/// Turns a 304 whose body is known into the 200 that the page got. Returns the exchange as it was.
pub(super) fn complete(selection: &Selection, exchange: &mut Exchange) -> Result<Option<Exchange>, Error> {
    let state = exchange.body(Side::Response).map(|body| body.state());
    let has_body = matches!(state, Some(body::State::Complete | body::State::Transcoded));
    if exchange.source() != Source::Revalidated || exchange.status() != 304 || exchange.next_hop != 0 || !has_body {
        return Ok(None);
    }
    let original = match selection.originals.get(&exchange.id) {
        Some(id) => Some(selection.store.exchange(*id)?.into_exchange()?),
        None => None,
    };
    if original
        .as_ref()
        .is_some_and(|original| selection.has(original.id) && is_always_preferred(original, exchange))
    {
        return Ok(None);
    }
    let not_modified = exchange.clone();
    let mut stored = match &original {
        Some(original) => original.header_entries(Side::Response).to_vec(),
        None if exchange.mime_type().is_empty() => Vec::new(),
        None => vec![Header::new("Content-Type", exchange.mime_type())],
    };
    let updates = not_modified.header_entries(Side::Response);
    if original.is_none()
        && let Some(content_type) = updates.iter().find(|header| header.is("content-type"))
    {
        stored = vec![content_type.clone()];
    }
    update_headers(&mut stored, updates.to_vec());
    if let Some(response) = &mut exchange.response {
        response.status = 200;
        response.status_text = "OK".into();
        response.headers.get_or_insert_default().entries = stored;
    }
    Ok(Some(not_modified))
}

/// Of the entries for a URL, Playwright takes the first among those that share the most headers with its request.
fn is_always_preferred(original: &Exchange, revalidated: &Exchange) -> bool {
    let has_body = original.body(Side::Response).is_some_and(|body| !body.is_incomplete());
    let is_shared = |header: &Header| {
        CONDITIONS.iter().any(|name| header.is(name)) || original.header_entries(Side::Request).contains(header)
    };
    has_body && revalidated.header_entries(Side::Request).iter().all(is_shared)
}

/// Changes a stored response's headers as a cache does when a 304 comes.
pub fn update_headers(stored: &mut Vec<Header>, mut updates: Vec<Header>) {
    // The body has not changed, so what a 304 says of it does not count. Some servers put their default type there.
    updates.retain(|header| {
        !["content-length", "content-range", "content-type"]
            .iter()
            .any(|name| header.is(name))
    });
    // A cache keeps no cookies, so an old one must not be set again.
    stored.retain(|header| !header.is("set-cookie") && Header::find(&updates, &header.name).is_none());
    stored.append(&mut updates);
}

pub(super) fn write(json: &mut Json<impl Write>, not_modified: &Exchange) -> Result<(), Error> {
    json.key("_notModified")?.object(|json| {
        json.field(
            "statusText",
            not_modified
                .response
                .as_ref()
                .map_or("", |response| &response.status_text),
        )?;
        json.field("headers", fields::headers(not_modified, Side::Response))
    })
}
