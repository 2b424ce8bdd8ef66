//! Credentials in JSON. This scans rather than parses, so that a body that is cut short, or has
//! other text around it, is redacted too.

use std::borrow::Cow;

use super::{MARK, names, nested};

/// Whether `text` starts like a JSON object or array, perhaps after a BOM or a guard against inclusion.
pub fn starts(text: &[u8]) -> bool {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start();
    matches!(text, [b'{' | b'[', ..] | [b')', b']', b'}', ..])
}

pub fn redact(mut text: &[u8], depth: u8) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    while let Some(quote) = memchr::memchr(b'"', text) {
        out.extend(&text[..quote]);
        let (literal, rest) = text[quote..].split_at(string_len(&text[quote..]));
        let string = decode(literal);
        text = rest;
        let redacted = nested(&string, depth);
        if redacted == *string {
            out.extend(literal);
        } else {
            out.extend(serde_json::Value::from(String::from_utf8_lossy(&redacted)).to_string().bytes());
        }
        if let Some(value) = rest.trim_ascii_start().strip_prefix(b":").map(<[u8]>::trim_ascii_start)
            && names::is_credential(&string)
            && let (secret, after) = value.split_at(value_len(value))
            && !matches!(secret, b"" | b"\"\"" | b"null" | b"true" | b"false")
        {
            out.extend(&rest[..rest.len() - value.len()]);
            out.extend([b"\"", MARK.as_bytes(), b"\""].concat());
            text = after;
        }
    }
    out.extend(text);
    out
}

/// The length of the string literal that starts `text`. One that is not closed ends with its line.
fn string_len(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(found) = text.get(at..).and_then(|rest| memchr::memchr3(b'"', b'\\', b'\n', rest)) {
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
fn value_len(text: &[u8]) -> usize {
    let (mut at, mut open) = (0, 0usize);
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

fn decode(literal: &[u8]) -> Cow<'_, [u8]> {
    let inside = literal[1..].strip_suffix(b"\"").unwrap_or(&literal[1..]);
    if !inside.contains(&b'\\') {
        return inside.into();
    }
    match serde_json::from_slice::<String>(literal) {
        Ok(string) => string.into_bytes().into(),
        // Cut short or malformed: undo the escapes that could hide a name.
        Err(_) => String::from_utf8_lossy(inside).replace("\\u0026", "&").replace('\\', "").into_bytes().into(),
    }
}
