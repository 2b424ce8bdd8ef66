//! Credentials in URLs and urlencoded forms.

use url::form_urlencoded;

use super::{MARK, names, nested};

/// Redacts each word of `text` as a URL.
pub fn within(text: &[u8], depth: u8) -> Vec<u8> {
    if memchr::memchr2(b'=', b'@', text).is_none() {
        return text.to_vec();
    }
    map_pieces(text, b" \t\r\n<>\"", |word| url(word, depth))
}

pub fn url(url: &[u8], depth: u8) -> Vec<u8> {
    let (address, rest) = url.split_at(memchr::memchr2(b'?', b'#', url).unwrap_or(url.len()));
    // Java servers put the session id in a path parameter.
    let (address, path_parameters) = address.split_at(memchr::memchr(b';', address).unwrap_or(address.len()));
    [without_userinfo(address), parameters(path_parameters, b";/", depth), parameters(rest, b"&#", depth)].concat()
}

pub fn parameters(encoded: &[u8], separators: &[u8], depth: u8) -> Vec<u8> {
    map_pieces(encoded, separators, |pair| {
        let Some(equals) = memchr::memchr(b'=', pair) else { return pair.to_vec() };
        // In a fragment, a route may come before the first name.
        let start = memchr::memrchr(b'?', &pair[..equals]).map_or(0, |at| at + 1);
        let Some((name, value)) = form_urlencoded::parse(&pair[start..]).next() else { return pair.to_vec() };
        let redacted = match value.as_bytes() {
            b"" => return pair.to_vec(),
            _ if names::is_credential(name.as_bytes()) => MARK.into(),
            value => nested(value, depth),
        };
        if redacted == value.as_bytes() {
            return pair.to_vec();
        }
        [&pair[..=equals], form_urlencoded::byte_serialize(&redacted).collect::<String>().as_bytes()].concat()
    })
}

fn without_userinfo(address: &[u8]) -> Vec<u8> {
    let Some(slashes) = memchr::memchr(b'/', address).filter(|&at| address[at..].starts_with(b"//")) else {
        return address.to_vec();
    };
    let (scheme, rest) = address.split_at(slashes + 2);
    match memchr::memrchr(b'@', &rest[..memchr::memchr(b'/', rest).unwrap_or(rest.len())]) {
        Some(at) => [scheme, MARK.as_bytes(), &rest[at..]].concat(),
        None => address.to_vec(),
    }
}

/// Maps what lies between separators, and keeps those.
fn map_pieces(text: &[u8], separators: &[u8], map: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for piece in text.split_inclusive(|byte| separators.contains(byte)) {
        let separated = piece.last().is_some_and(|last| separators.contains(last));
        let (piece, separator) = piece.split_at(piece.len() - usize::from(separated));
        out.extend(map(piece));
        out.extend(separator);
    }
    out
}
