//! Reading and writing single pieces of JSON, which may be cut short or malformed.

use std::borrow::Cow;

use super::escapes;

/// Whether `text` starts like a JSON object or array, perhaps after a BOM or a guard against inclusion.
pub(super) fn starts(text: &[u8]) -> bool {
    let text = text
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(text)
        .trim_ascii_start();
    matches!(text, [b'{' | b'[', ..] | [b')', b']', b'}', ..])
}

pub(super) fn quoted(text: &[u8]) -> Vec<u8> {
    serde_json::Value::from(String::from_utf8_lossy(text))
        .to_string()
        .into_bytes()
}

/// The length of the string literal that starts `text`. One that is not closed ends with its line.
pub(super) fn string_len(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(found) = text
        .get(at..)
        .and_then(|rest| memchr::memchr3(b'"', b'\\', b'\n', rest))
    {
        at += found;
        match text[at] {
            b'"' => return at + 1,
            b'\n' => return at,
            _ => at += 2,
        }
    }
    text.len()
}

/// The length of the value that starts `text`, or all of it if the value is cut short.
pub(super) fn value_len(text: &[u8]) -> usize {
    let mut at = 0;
    let mut open = 0usize;
    while let Some(&byte) = text.get(at) {
        match byte {
            b',' | b'}' | b']' | ..=b' ' if open == 0 => break,
            b'{' | b'[' => open += 1,
            b'}' | b']' => open -= 1,
            _ => {}
        }
        at += if byte == b'"' { string_len(&text[at..]) } else { 1 };
        if open == 0 && matches!(byte, b'"' | b'}' | b']') {
            break;
        }
    }
    at
}

pub(super) fn decode(literal: &[u8]) -> Cow<'_, [u8]> {
    let inside = literal[1..].strip_suffix(b"\"").unwrap_or(&literal[1..]);
    if !inside.contains(&b'\\') {
        return inside.into();
    }
    match serde_json::from_slice::<String>(literal) {
        Ok(string) => string.into_bytes().into(),
        // The string is cut short or malformed, and its escapes could hide a name.
        Err(_) => escapes::unescape(inside).map_or(inside.into(), Cow::Owned),
    }
}
