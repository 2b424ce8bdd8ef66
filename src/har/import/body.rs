//! The bodies of an entry, and how far each can be trusted.

use std::cmp::Ordering;
use std::mem::take;

use super::Failure;
use super::lenient::Text;
use super::schema::{Content, Entry, Pair};
use crate::model::{Body, Exchange, Side, body::State};
use crate::storage::{Extents, Writer};

type Described = (Body, Vec<u8>);

/// Moves the entry's bodies into the store, and describes them in `exchange`.
pub fn store_both(writer: &mut Writer, entry: &mut Entry, exchange: &mut Exchange) -> Result<Extents, Failure> {
    let (post_data, content) = (entry.request.0.post_data.take(), take(&mut entry.response.0.content.0));
    let (sent, received) = match entry.own {
        Some(_) => (own(post_data.unwrap_or_default())?, own(content)?),
        None => (sent(post_data, entry.request.body_size.whole(), exchange)?, received(content, exchange)?),
    };
    let mut extents = Extents::default();
    if let (Some(request), Some((body, bytes))) = (&mut exchange.request, sent) {
        (request.body, extents.request) = (Some(body), Some(writer.put(&bytes)?));
    }
    if let (Some(response), Some((body, bytes))) = (&mut exchange.response, received) {
        (response.body, extents.response) = (Some(body), Some(writer.put(&bytes)?));
    }
    Ok(extents)
}

pub fn decode(text: Text, base64: bool) -> Result<Vec<u8>, Failure> {
    if !base64 {
        return Ok(text.string.into_bytes());
    }
    let invalid = |_| Failure::Invalid("a body or message is not valid base64, in the entry that ends".into());
    base64_simd::forgiving_decode_to_vec(text.as_bytes()).map_err(invalid)
}

/// The body that wiremirror's `_state` and `_reason` describe.
pub fn stated(state: &str, reason: &str, size: u64) -> Body {
    let state = match state {
        "" => State::Complete,
        "partial" => State::Partial,
        "transcoded" => State::Transcoded,
        "redacted" if size > 0 => State::Transcoded,
        _ => return Body::cut(size, reason),
    };
    Body { state: state.into(), reason: reason.to_owned(), size }
}

fn own(content: Content) -> Result<Option<Described>, Failure> {
    if content.text.is_none() && content.state.is_empty() {
        return Ok(None);
    }
    let bytes = decode(content.text.unwrap_or_default(), &*content.encoding == "base64")?;
    Ok(Some((stated(&content.state, &content.reason, bytes.len() as u64), bytes)))
}

fn sent(post_data: Option<Content>, size: Option<u64>, exchange: &Exchange) -> Result<Option<Described>, Failure> {
    let declared = size.filter(|size| *size > 0).or(content_length(exchange, Side::Request)).or(size);
    if post_data.is_none() && declared.unwrap_or(0) == 0 {
        return Ok(None);
    }
    let content = post_data.unwrap_or_default();
    if content.text.as_deref().is_some_and(|text| !text.is_empty()) || content.params.is_empty() {
        return foreign(content, declared).map(Some);
    }
    if content.mime_type.to_ascii_lowercase().starts_with("multipart/") {
        return Ok(Some(unavailable("the HAR lists the form's fields, but not its bytes")));
    }
    let form = form(&content.params).into_bytes();
    Ok(Some((stated("transcoded", "rebuilt from the HAR's list of form fields", form.len() as u64), form)))
}

fn received(mut content: Content, exchange: &Exchange) -> Result<Option<Described>, Failure> {
    let has_text = content.text.as_deref().is_some_and(|text| !text.is_empty());
    if !has_text && (exchange.method() == "HEAD" || matches!(exchange.status(), ..200 | 204 | 205)) {
        return Ok(None);
    }
    let uncoded = exchange.header(Side::Response, "content-encoding").is_none();
    let on_wire = content_length(exchange, Side::Response).filter(|_| uncoded || !has_text);
    let size = content.size.whole();
    content.compression.take_if(|_| uncoded);
    // The wire's length comes first, since Playwright's size is that of the text after the browser decoded it.
    // Tools write 0 also for a body that they did not keep.
    let declared = [on_wire, size].into_iter().flatten().find(|size| *size > 0);
    foreign(content, declared.or(on_wire).or(size)).map(Some)
}

fn foreign(content: Content, declared: Option<u64>) -> Result<Described, Failure> {
    let Some(text) = content.text.filter(|text| !text.is_empty()) else {
        return Ok(match declared {
            _ if !content.file.is_empty() || !content.sha1.is_empty() => {
                unavailable("the HAR keeps it in a separate file, which is not imported")
            }
            Some(0) => (Body::complete(0), Vec::new()),
            Some(size) => unavailable(&format!("the HAR declares {size} bytes, but does not hold them")),
            None => unavailable("the HAR does not hold it"),
        });
    };
    let (base64, repaired) = (content.encoding.eq_ignore_ascii_case("base64"), text.repaired);
    if !base64 && !content.encoding.is_empty() && !content.encoding.eq_ignore_ascii_case("utf-8") {
        return Ok(unavailable(&format!("the HAR holds it in the unknown encoding {:?}", &*content.encoding)));
    }
    let bytes = decode(text, base64)?;
    let size = bytes.len() as u64;
    // mitmproxy declares the size before content coding is removed, and the difference as `compression`.
    let is_decoded_size = |declared: u64| content.compression == Some(size as f64 - declared as f64);
    let body = match declared.map(|declared| (size.cmp(&declared), declared)) {
        _ if repaired => stated("transcoded", "the HAR's text is not valid Unicode", size),
        _ if !base64 && has_legacy_charset(&content.mime_type) && !bytes.is_ascii() => {
            stated("transcoded", "the HAR holds text that was decoded from another charset", size)
        }
        Some((Ordering::Equal, _)) => Body::complete(size),
        Some((_, declared)) if is_decoded_size(declared) && size > declared => Body::complete(size),
        Some((Ordering::Less, declared)) if base64 => {
            Body::cut(size, format!("the HAR holds {size} of {declared} bytes"))
        }
        // Shorter text may be cut off, or come from UTF-16, or have lost its BOM.
        Some((_, declared)) => {
            stated("transcoded", &format!("the HAR holds {size} bytes, but declares {declared}"), size)
        }
        None if base64 || bytes.is_ascii() => Body::complete(size),
        None => stated("transcoded", "the HAR holds decoded text, and no size to check it against", size),
    };
    Ok((body, bytes))
}

fn has_legacy_charset(mime_type: &str) -> bool {
    let mime_type = mime_type.to_ascii_lowercase().replace(['"', '-'], "");
    mime_type.split_once("charset=").is_some_and(|(_, charset)| !charset.starts_with("utf8"))
}

fn unavailable(reason: &str) -> Described {
    (Body::unavailable(reason), Vec::new())
}

fn content_length(exchange: &Exchange, side: Side) -> Option<u64> {
    exchange.header(side, "content-length")?.trim().parse().ok()
}

fn form(params: &[Pair]) -> String {
    let pairs = params.iter().map(|pair| (&*pair.name, &*pair.value));
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}
