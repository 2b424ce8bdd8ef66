//! Credentials in URLs and forms.

use std::borrow::Cow;
use std::ops::Range;

use percent_encoding::percent_decode;
use url::form_urlencoded;

use super::json;
use super::{Edits, Scan};
use crate::redact::MARK;
use crate::redact::names::{self, Kind};
use crate::redact::values::Source;

/// What parts the fields of a text that starts like a form, such as `a=1&b=2` or `document.cookie`.
pub(super) fn form_separators(text: &[u8]) -> Option<&'static [u8]> {
    if !starts_with_name(text) {
        return None;
    }
    // A form with `enctype="text/plain"` has a line for each field, and escapes nothing.
    if text.ends_with(b"\r\n") && text.trim_ascii_end().contains(&b'\n') && is_all_fields(text, b"\r\n") {
        return Some(b"\r\n");
    }
    let is_cookie_list = memchr::memmem::find(text, b"; ").is_some() && is_all_fields(text, b";");
    if is_cookie_list {
        Some(b";")
    } else {
        is_all_fields(text, b"\r\n").then_some(b"&\r\n")
    }
}

fn is_all_fields(text: &[u8], separators: &[u8]) -> bool {
    pieces(text, separators)
        .map(|piece| text[piece].trim_ascii())
        .all(|piece| piece.is_empty() || starts_with_name(piece))
}

fn starts_with_name(text: &[u8]) -> bool {
    let length = text
        .iter()
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.%[]$:+".contains(byte))
        .count();
    length > 0 && text.get(length) == Some(&b'=')
}

impl Scan {
    /// Reads each word of `text` as a URL or a form.
    pub(crate) fn urls(&mut self, text: &[u8]) -> Option<Vec<u8>> {
        memchr::memchr2(b'=', b'@', text)?;
        let mut edits = Edits::of(text);
        for range in pieces(text, b" \t\r\n<>") {
            let word = &text[range.clone()];
            let is_form =
                starts_with_name(word) || (word.contains(&b'&') && !word.iter().any(|byte| b"?#/".contains(byte)));
            edits.replace(
                range,
                if is_form {
                    self.parameters(word, b"&")
                } else {
                    self.url(word)
                },
            );
        }
        edits.apply()
    }

    fn url(&mut self, url: &[u8]) -> Option<Vec<u8>> {
        let query = memchr::memchr2(b'?', b'#', url).unwrap_or(url.len());
        // Java servers put the session id in a path parameter.
        let path_parameters = memchr::memchr(b';', &url[..query]).unwrap_or(query);
        let mut edits = Edits::of(url);
        if let Some(range) = userinfo(&url[..path_parameters]) {
            self.note_user_and_password(&Cow::from(percent_decode(&url[range.clone()])));
            edits.replace(range, Some(MARK.into()));
        }
        edits.replace(
            path_parameters..query,
            self.parameters(&url[path_parameters..query], b";/"),
        );
        edits.replace(query..url.len(), self.parameters(&url[query..], b"&#"));
        edits.apply()
    }

    /// Notes the secret half of `user:password`. APIs that take a key put it in place of the user.
    pub(crate) fn note_user_and_password(&mut self, pair: &[u8]) {
        let colon = memchr::memchr(b':', pair).unwrap_or(pair.len());
        let password = pair.get(colon + 1..).unwrap_or_default();
        self.note(password, Source::SentPassword);
        if password.len() <= 1 {
            self.note(&pair[..colon], Source::Doubtful);
        }
    }

    pub(crate) fn parameters(&mut self, encoded: &[u8], separators: &[u8]) -> Option<Vec<u8>> {
        let mut edits = Edits::of(encoded);
        // In `name=password&value=…`, one field says what the next one holds.
        let mut label: Option<Kind> = None;
        for range in pieces(encoded, separators) {
            let pair = &encoded[range.clone()];
            let Some(equals) = memchr::memchr(b'=', pair) else {
                continue;
            };
            // In a fragment, a route may come before the first name.
            let start = memchr::memrchr(b'?', &pair[..equals]).map_or(0, |at| at + 1);
            let written = &pair[equals + 1..];
            // Base64 may happen to end in a name and its padding, as in `dGVhPw==`.
            if written == b"=" {
                continue;
            }
            let spaced: Vec<u8> = written
                .iter()
                .map(|&byte| if byte == b'+' { b' ' } else { byte })
                .collect();
            let value = Cow::from(percent_decode(&spaced));
            let name = Cow::from(percent_decode(&pair[start..equals]));
            let is_labelled = label.is_some_and(|kind| ends_in(&name, json::VALUE_KEYS) && self.takes(kind, &value));
            let mut redacted = if is_labelled {
                Some(MARK.into())
            } else {
                self.field(&name, &value)
            };
            label = if ends_in(&name, json::LABEL_KEYS) {
                names::kind(&value)
            } else {
                None
            };
            if *value != *written {
                redacted = redacted.map(|bytes| form_urlencoded::byte_serialize(&bytes).collect::<String>().into());
            }
            edits.replace(range.start + equals + 1..range.end, redacted);
        }
        edits.apply()
    }
}

/// Whether the last part of a name such as `fields[0][value]` is one of `keys`.
fn ends_in(name: &[u8], keys: &str) -> bool {
    let last = name
        .rsplit(|byte| b"[].".contains(byte))
        .find(|part| !part.is_empty())
        .unwrap_or_default();
    keys.split(' ').any(|key| key.as_bytes().eq_ignore_ascii_case(last))
}

/// Where the user and password stand in the part of a URL before its parameters.
fn userinfo(address: &[u8]) -> Option<Range<usize>> {
    let start = memchr::memchr(b'/', address).filter(|&at| address[at..].starts_with(b"//"))? + 2;
    let authority = address[start..].split(|byte| *byte == b'/').next()?;
    Some(start..start + memchr::memrchr(b'@', authority)?)
}

/// Where the pieces between separators stand.
fn pieces(text: &[u8], separators: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    text.split(|byte| separators.contains(byte)).map(move |piece| {
        let range = start..start + piece.len();
        start = range.end + 1;
        range
    })
}
