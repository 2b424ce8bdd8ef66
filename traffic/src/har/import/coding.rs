//! Turns the text of a body back into bytes.

use std::io::{self, Read};

use data_encoding::HEXLOWER_PERMISSIVE;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use proto::model::Body;

use super::Failure;
use super::described::Described;
use super::lenient::JsonString;
use super::schema::Content;

/// A small file can unpack to any size, and a body is held in memory.
const LARGEST_UNPACKED: u64 = 256 << 20;
const GZIP_START: &[u8] = b"\x1f\x8b";

pub(super) enum Decoded {
    Bytes(Vec<u8>),
    /// The tool decoded the bytes, so they may have been others.
    Text(JsonString),
    /// The name of an encoding that is not known.
    Unknown(String),
}

pub(super) fn decode(content: Content) -> Result<Decoded, Failure> {
    let mut encoding = content.encoding();
    if content.is_binary.is_true() {
        encoding = "hex".into();
    }
    let text = content.text.unwrap_or_default();
    Ok(match encoding.as_str() {
        "" | "utf-8" | "utf8" => Decoded::Text(text),
        "base64" => Decoded::Bytes(base64(&text.string)?),
        "hex" => Decoded::Bytes(hex(&text.string).ok_or_else(|| invalid("hexadecimal"))?),
        _ => Decoded::Unknown(encoding),
    })
}

pub(super) fn base64(text: &str) -> Result<Vec<u8>, Failure> {
    base64_simd::forgiving_decode_to_vec(text.as_bytes()).map_err(|_| invalid("base64"))
}

fn hex(text: &str) -> Option<Vec<u8>> {
    HEXLOWER_PERMISSIVE.decode(text.as_bytes()).ok()
}

fn invalid(encoding: &str) -> Failure {
    Failure::Invalid(format!(
        "a body or message is not valid {encoding}, in the entry that ends"
    ))
}

/// A HAR should hold a body with its content coding removed. If this one is as it crossed the
/// wire instead, returns it as it should have been.
pub(super) fn wire_bytes(content: &Content, content_coding: Option<&str>, wire_size: Option<u64>) -> Option<Described> {
    let is_base64 = content.encoding() == "base64";
    let is_marked = is_base64 || content.is_binary.is_true();
    let Some(content_coding) = content_coding else {
        // Before version 5, Polly.js wrote a binary body as hexadecimal without saying so.
        let is_doubled =
            !is_marked && wire_size.and_then(|size| size.checked_mul(2)) == Some(content.text().len() as u64);
        let bytes = is_doubled.then(|| hex(content.text()))??;
        return Some((Body::complete(bytes.len() as u64), bytes));
    };
    if let Some(packed) = chunks(content.text(), is_base64) {
        // Without a mark, only unpacking shows that this was not a body of JSON.
        let (body, bytes) = unpack(&packed, content_coding);
        return (is_marked || !body.is_incomplete()).then_some((body, bytes));
    }
    // Some proxies write the compressed bytes as plain base64.
    let is_wire_sized = is_base64 && wire_size == Some(content.decoded_len());
    let packed = is_wire_sized.then(|| base64(content.text()).ok())??;
    packed.starts_with(GZIP_START).then(|| unpack(&packed, content_coding))
}

/// Polly.js writes a compressed body as a JSON list of its chunks, each in base64 or hexadecimal.
fn chunks(text: &str, is_base64: bool) -> Option<Vec<u8>> {
    let chunks: Vec<String> = text.starts_with('[').then(|| serde_json::from_str(text).ok())??;
    if chunks.is_empty() && !is_base64 {
        return None;
    }
    let mut bytes = Vec::new();
    for chunk in chunks {
        bytes.extend(if is_base64 { base64(&chunk).ok()? } else { hex(&chunk)? });
    }
    Some(bytes)
}

fn unpack(packed: &[u8], content_coding: &str) -> Described {
    let reader: Box<dyn Read> = match content_coding.to_ascii_lowercase().as_str() {
        _ if packed.is_empty() => Box::new(io::empty()),
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(packed)),
        "deflate" => Box::new(ZlibDecoder::new(packed)),
        "br" => Box::new(brotli_decompressor::Decompressor::new(packed, 4096)),
        other => {
            return (
                Body::unavailable(format!("the HAR holds it compressed with {other:?}")),
                Vec::new(),
            );
        }
    };
    let mut bytes = Vec::new();
    let outcome = reader.take(LARGEST_UNPACKED).read_to_end(&mut bytes);
    let size = bytes.len() as u64;
    let body = match outcome {
        Ok(_) if size < LARGEST_UNPACKED => Body::complete(size),
        Ok(_) => Body::cut(
            size,
            format!("only {} MiB of a compressed body are unpacked", LARGEST_UNPACKED >> 20),
        ),
        Err(error) => Body::cut(size, format!("the HAR's compressed bytes are damaged: {error}")),
    };
    (body, bytes)
}
