//! The bodies of an entry, and how far each can be trusted.

use std::mem::take;

use proto::model::{Body, Exchange, Side, Source};
use storage::{Extents, Writer};

use super::coding::{self, Decoded};
use super::described::{Described, stated, transcoded};
use super::schema::{Content, Entry};
use super::{Failure, form};

/// Moves the entry's bodies into the store, and describes them in `exchange`.
pub(super) fn store_both(writer: &mut Writer, entry: &mut Entry, exchange: &mut Exchange) -> Result<Extents, Failure> {
    let post_data = entry.request.0.post_data.take();
    let content = take(&mut entry.response.0.content.0);
    let (sent, received) = match entry.own {
        Some(_) => (own(post_data.unwrap_or_default())?, own(content)?),
        None => (
            sent(post_data.unwrap_or_default(), entry, exchange)?,
            received(content, entry, exchange)?,
        ),
    };
    let mut extents = Extents::default();
    if let (Some(request), Some((body, bytes))) = (&mut exchange.request, sent) {
        request.body = Some(body);
        extents.request = Some(writer.put(&bytes)?);
    }
    if let (Some(response), Some((body, bytes))) = (&mut exchange.response, received) {
        response.body = Some(body);
        extents.response = Some(writer.put(&bytes)?);
    }
    Ok(extents)
}

fn own(content: Content) -> Result<Option<Described>, Failure> {
    if content.text.is_none() && content.state.is_empty() {
        return Ok(None);
    }
    let is_base64 = content.encoding() == "base64";
    let text = content.text.unwrap_or_default().string;
    let bytes = if is_base64 {
        coding::base64(&text)?
    } else {
        text.into_bytes()
    };
    Ok(Some((
        stated(&content.state, &content.reason, bytes.len() as u64),
        bytes,
    )))
}

fn sent(content: Content, entry: &Entry, exchange: &mut Exchange) -> Result<Option<Described>, Failure> {
    // The header comes first, since Firefox's `bodySize` counts characters.
    let declared = positive(content_length(exchange, Side::Request)).or(positive(entry.request.body_size.whole()));
    if content.has_text() {
        let content_type = exchange.header(Side::Request, "content-type").unwrap_or_default();
        return judge(content, content_type, declared).map(Some);
    }
    if !content.params.is_empty() {
        return Ok(Some(form::rebuild(&content.params, exchange)));
    }
    // Insomnia writes an empty `postData` for every request. Polly.js writes one with a type but
    // no text for a binary body, and a size of 0 if there was no Content-Length.
    let names_a_body = !content.mime_type.is_empty() && !matches!(exchange.method(), "GET" | "HEAD");
    if declared.is_none() && !names_a_body && !content.is_in_a_file() {
        return Ok(None);
    }
    let is_empty = content.text.is_some() || content_length(exchange, Side::Request) == Some(0);
    Ok(Some(without_text(&content, declared, is_empty)))
}

fn received(content: Content, entry: &Entry, exchange: &Exchange) -> Result<Option<Described>, Failure> {
    let on_wire = content_length(exchange, Side::Response);
    let mut size = content.size.whole();
    if !content.has_text() {
        if exchange.method() == "HEAD" || matches!(exchange.status(), ..200 | 204 | 205) {
            return Ok(None);
        }
        // Tools write a size of 0 also for a body that came from a cache, or that they did not keep.
        let is_cached = matches!(
            exchange.source(),
            Source::DiskCache | Source::MemoryCache | Source::PrefetchCache
        );
        let is_sized_empty = size == Some(0) && !is_cached && content.comment.is_empty();
        let is_empty = exchange.status() != 304 && (on_wire == Some(0) || is_sized_empty);
        return Ok(Some(without_text(
            &content,
            positive(on_wire).or(positive(size)),
            is_empty,
        )));
    }
    let content_coding = exchange.header(Side::Response, "content-encoding").map(str::trim);
    let content_coding = content_coding.filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("identity"));
    let wire_size = on_wire.or(entry.response.body_size.whole());
    if let Some(described) = coding::wire_bytes(&content, content_coding, wire_size) {
        return Ok(Some(described));
    }
    if content.is_binary.is_true() || (content.encoding() == "base64" && size == Some(content.text().len() as u64)) {
        // Without a Content-Length, Polly.js gives the length of the encoded text.
        size = None;
    } else if !entry.request_id.is_absent() {
        size = size.map(|size| without_chrome_har_surplus(size, content.text()));
    }
    let size_plus_compression = size
        .zip(content.compression.0)
        .map(|(size, saved)| (size as f64 + saved) as u64);
    let declared = match content_coding {
        // The wire's length comes first, since Playwright's size is that of the text after the browser decoded it.
        None => positive(on_wire).or(positive(size)),
        // mitmproxy declares the compressed size, and the difference as `compression`.
        Some(_) if size_plus_compression == Some(content.decoded_len()) => size_plus_compression,
        // Polly.js copies Content-Length, which says nothing of the decoded text.
        Some(_) if size == on_wire && size != Some(content.decoded_len()) => None,
        Some(_) => positive(size),
    };
    judge(
        content,
        exchange.header(Side::Response, "content-type").unwrap_or_default(),
        declared,
    )
    .map(Some)
}

/// chrome-har starts its count at the text's length in JavaScript, and then adds the bytes that arrive.
fn without_chrome_har_surplus(size: u64, text: &str) -> u64 {
    if size == text.len() as u64 {
        size
    } else {
        size.saturating_sub(text.encode_utf16().count() as u64)
    }
}

fn without_text(content: &Content, declared: Option<u64>, is_empty: bool) -> Described {
    let body = match declared {
        _ if content.is_in_a_file() => Body::unavailable("the HAR keeps it in a separate file, which is not imported"),
        Some(size) => Body::unavailable(format!("the HAR declares {size} bytes, but does not hold them")),
        None if is_empty => Body::complete(0),
        None => Body::unavailable("the HAR does not hold it"),
    };
    (body, Vec::new())
}

/// Decodes a body that has text, and checks it against its declared size.
fn judge(content: Content, content_type: &str, declared: Option<u64>) -> Result<Described, Failure> {
    let is_legacy = has_legacy_charset(&content.mime_type) || has_legacy_charset(content_type);
    let (body, bytes) = match coding::decode(content)? {
        Decoded::Bytes(bytes) => (judge_bytes(bytes.len() as u64, declared), bytes),
        Decoded::Text(text) if text.repaired => (
            transcoded("the HAR's text is not valid Unicode", text.string.len()),
            text.string.into_bytes(),
        ),
        Decoded::Text(text) => (judge_text(&text.string, is_legacy, declared), text.string.into_bytes()),
        Decoded::Unknown(name) => (
            Body::unavailable(format!("the HAR holds it in the unknown encoding {name:?}")),
            Vec::new(),
        ),
    };
    Ok((body, bytes))
}

fn judge_bytes(size: u64, declared: Option<u64>) -> Body {
    match declared {
        Some(declared) if size < declared => Body::cut(size, format!("the HAR holds {size} of {declared} bytes")),
        Some(declared) if size > declared => differing(size, declared),
        _ => Body::complete(size),
    }
}

fn judge_text(text: &str, has_legacy_charset: bool, declared: Option<u64>) -> Body {
    let size = text.len() as u64;
    if has_legacy_charset && !text.is_ascii() {
        return transcoded("the HAR holds text that was decoded from another charset", text.len());
    }
    match declared {
        None if !text.is_ascii() => transcoded(
            "the HAR holds decoded text, and no size to check it against",
            text.len(),
        ),
        // Decoding shortens a whole text that had a BOM, or was UTF-16. Any other short text was cut off.
        Some(declared) if size < declared && (declared == size + 3 || is_utf16_size(text, declared)) => {
            differing(size, declared)
        }
        _ => judge_bytes(size, declared),
    }
}

fn is_utf16_size(text: &str, size: u64) -> bool {
    let without_bom = 2 * text.encode_utf16().count() as u64;
    size == without_bom || size == without_bom + 2
}

fn differing(size: u64, declared: u64) -> Body {
    stated(
        "transcoded",
        &format!("the HAR holds {size} bytes, but declares {declared}"),
        size,
    )
}

fn has_legacy_charset(mime_type: &str) -> bool {
    let mime_type = mime_type.to_ascii_lowercase().replace(['"', '-'], "");
    mime_type
        .split_once("charset=")
        .is_some_and(|(_, charset)| !charset.starts_with("utf8"))
}

fn content_length(exchange: &Exchange, side: Side) -> Option<u64> {
    exchange.header(side, "content-length")?.trim().parse().ok()
}

fn positive(size: Option<u64>) -> Option<u64> {
    size.filter(|size| *size > 0)
}
