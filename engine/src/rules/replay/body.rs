//! Reading a request's body by its format.

use std::collections::BTreeMap;
use std::convert::Infallible;

use bytes::Bytes;
use chromium::intercept::ShownBody;
use futures::FutureExt;
use serde_json::value::RawValue;

use super::value::Value;

/// JSON is read again at each level, so what lies deeper is compared as text.
const DEEPEST_JSON: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Format {
    Json,
    Form,
    Multipart,
    Plain,
}

/// A body that is not valid in its format is compared as plain bytes.
pub(super) fn read(content_type: &str, body: &ShownBody) -> (Format, Value) {
    if let Some(parts) = multipart(content_type, body) {
        return (Format::Multipart, parts);
    }
    if body.has_gaps || body.bytes.is_empty() {
        return (Format::Plain, plain(body));
    }
    // Pages send JSON under any type: `fetch` calls a string text/plain, and jQuery calls it a form.
    if let Ok(raw) = serde_json::from_slice::<&RawValue>(&body.bytes)
        && (raw.get().starts_with(['{', '[']) || content_type.to_ascii_lowercase().contains("json"))
    {
        return (Format::Json, json(raw, 0));
    }
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    if media_type.eq_ignore_ascii_case("application/x-www-form-urlencoded") {
        return (Format::Form, Value::of_urlencoded(&body.bytes));
    }
    (Format::Plain, plain(body))
}

pub(super) fn plain(body: &ShownBody) -> Value {
    if body.has_gaps {
        Value::Unseen
    } else {
        Value::of_bytes(&body.bytes)
    }
}

/// `serde_json::Value` would round long numbers, and so take different ids for equal.
fn json(raw: &RawValue, depth: usize) -> Value {
    let text = raw.get();
    let parsed = match text.as_bytes()[0] {
        b'{' if depth < DEEPEST_JSON => serde_json::from_str::<BTreeMap<String, &RawValue>>(text)
            .ok()
            .map(|fields| {
                Value::Fields(
                    fields
                        .into_iter()
                        .map(|(name, raw)| (name.into_bytes(), json(raw, depth + 1)))
                        .collect(),
                )
            }),
        b'[' if depth < DEEPEST_JSON => serde_json::from_str::<Vec<&RawValue>>(text)
            .ok()
            .map(|items| Value::List(items.into_iter().map(|raw| json(raw, depth + 1)).collect())),
        b'"' => serde_json::from_str::<String>(text)
            .ok()
            .map(|text| Value::Text(text.into_bytes())),
        b'-' | b'0'..=b'9' => number(text).map(Value::Literal),
        _ => None,
    };
    parsed.unwrap_or_else(|| Value::Literal(text.to_owned()))
}

/// Spells equal numbers alike, such as `1.50` and `15e-1`, without rounding.
fn number(text: &str) -> Option<String> {
    /// A number with more zeros than this keeps its exponent.
    const MOST_ZEROS: i64 = 24;

    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let sign = if mantissa.starts_with('-') { "-" } else { "" };
    let unsigned = &mantissa[sign.len()..];
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let all_digits = format!("{whole}{fraction}");
    let significant = all_digits.trim_start_matches('0');
    let digits = significant.trim_end_matches('0');
    if digits.is_empty() {
        return Some("0".into());
    }
    // The decimal point stands after this many of the digits.
    let point = i64::from(exponent.parse::<i32>().ok()?) + significant.len() as i64 - fraction.len() as i64;
    let zeros_after = point - digits.len() as i64;
    Some(if point < -MOST_ZEROS || zeros_after > MOST_ZEROS {
        format!("{sign}0.{digits}e{point}")
    } else if point <= 0 {
        format!("{sign}0.{}{digits}", "0".repeat(-point as usize))
    } else if zeros_after >= 0 {
        format!("{sign}{digits}{}", "0".repeat(zeros_after as usize))
    } else {
        let (whole, fraction) = digits.split_at(point as usize);
        format!("{sign}{whole}.{fraction}")
    })
}

fn multipart(content_type: &str, body: &ShownBody) -> Option<Value> {
    let boundary = multer::parse_boundary(content_type).ok()?;
    let stream = futures::stream::iter([Ok::<Bytes, Infallible>(body.bytes.clone())]);
    let mut parser = multer::Multipart::new(stream, boundary);
    let mut pairs = Vec::new();
    // The stream holds the whole body, so the parser never has to wait.
    while let Some(part) = parser.next_field().now_or_never()?.ok()? {
        let name = part.name()?.as_bytes().to_vec();
        let file_name = part.file_name().map(str::to_owned);
        let media_type = part.content_type().map(ToString::to_string).unwrap_or_default();
        let bytes = part.bytes().now_or_never()?.ok()?;
        let value = match file_name {
            Some(name) => {
                // The gaps in a form are the contents of its files. A field with no file chosen has no file name.
                let is_gap = body.has_gaps && bytes.is_empty() && !name.is_empty();
                let content = if is_gap { Value::Unseen } else { Value::of_bytes(&bytes) };
                Value::File {
                    name,
                    media_type,
                    content: Box::new(content),
                }
            }
            None => Value::Text(bytes.to_vec()),
        };
        pairs.push((name, value));
    }
    let parts = Value::of_pairs(pairs);
    // If no file accounts for the gaps, they may be anywhere.
    (!body.has_gaps || !parts.is_fully_seen()).then_some(parts)
}
