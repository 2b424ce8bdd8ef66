//! Credentials in text that has no fields to go by, such as scripts and console lines.
//!
//! Nothing is replaced here. What is found becomes a secret, and is replaced as every secret is.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Scan;
use crate::redact::names::{self, Kind};
use crate::redact::values::{self, Source};
use crate::redact::{Format, escapes};

/// The base64 of `{"` and a letter starts with `eyJ`. A signed token has three parts, and an encrypted one five.
static JWT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)eyJ[\w-]{7,}={0,2}\.(?:[\w-]{2,}={0,2}|\.[\w-]{8,})(?:\.[\w-]+){0,3}")
        .expect("the pattern is valid")
});
static AUTHORIZATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)(?:Bearer|Basic) ([\w.~+/-]{8,}=*)").expect("the pattern is valid"));

/// These bound the work at each colon, comma and equals sign.
const LONGEST_NAME: usize = 64;
const LONGEST_VALUE: usize = 8 << 10;

impl Scan {
    pub(crate) fn note_shapes(&mut self, format: Format, text: &[u8]) {
        self.note_shapes_as_written(format, text);
        // Pages embed their state as a string of JSON, in which every quote is escaped.
        if format != Format::Binary
            && let Some(unescaped) = escapes::unescape(text)
        {
            self.note_shapes_as_written(format, &unescaped);
        }
    }

    fn note_shapes_as_written(&mut self, format: Format, text: &[u8]) {
        for token in JWT.find_iter(text) {
            self.note_secret(token.as_bytes());
        }
        for found in AUTHORIZATION.captures_iter(text) {
            if values::is_distinctive(&found[1], Source::Guess) {
                self.note_authorization(&found[0]);
            }
        }
        for sign in memchr::memchr3_iter(b':', b'=', b',', text) {
            self.note_assignment(format, text, sign);
        }
    }

    /// Reads `name: "value"`, `name = 'value'`, `?name=value` or `("name", "value")` around the sign at `sign`.
    fn note_assignment(&mut self, format: Format, text: &[u8], sign: usize) -> Option<()> {
        let after = text[sign + 1..].trim_ascii_start();
        let is_quoted = is_quote(after.first()?);
        if !is_quoted && (text[sign] == b',' || (text[sign] == b':' && format != Format::Text)) {
            return None;
        }
        let (before_name, name) = name_before(text[..sign].trim_ascii_end())?;
        // In a program, a value without quotes is an expression, unless it is part of a URL.
        let is_parameter = matches!(before_name.last(), Some(b'?' | b'&' | b'#'));
        if !is_quoted && !is_parameter && format != Format::Text {
            return None;
        }
        if text[sign] == b',' && !before_name.last().is_some_and(is_quote) {
            return None;
        }
        names::kind(name).filter(|kind| *kind != Kind::Ambiguous)?;
        let after = &after[..after.len().min(LONGEST_VALUE)];
        let value = if is_quoted {
            &after[1..1 + memchr::memchr(after[0], &after[1..])?]
        } else {
            after
                .split(|byte| !byte.is_ascii_alphanumeric() && !b"_-.~+/%".contains(byte))
                .next()?
        };
        let source = match format {
            // Libraries are full of strings such as `token: "heading1"`. A longer name such as `apiKey` is surer.
            Format::Code | Format::Binary if values::is_mixed(value) && names::words(name).len() > 1 => {
                Source::Doubtful
            }
            Format::Code | Format::Binary => Source::Guess,
            _ if values::is_mixed(value) => Source::Credential,
            // A value such as `X-CSRF-Token` or `login.hint` only names something.
            _ if is_quoted && !values::is_identifier(value) && !names::is_credential(value) => Source::Credential,
            _ => Source::Guess,
        };
        // Between two string literals, the quotes enclose a piece of the program instead.
        if !value.iter().any(|byte| b" \n(){}[];,".contains(byte)) {
            self.note(value, source);
        }
        Some(())
    }
}

/// Splits off the name that ends `text`, which may be in quotes and brackets.
fn name_before(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = text.strip_suffix(b"]").unwrap_or(text);
    let text = &text[..text.len() - usize::from(is_quote(text.last()?))];
    let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let length = text.iter().rev().take(LONGEST_NAME).take_while(is_in_name).count();
    (length > 1).then(|| text.split_at(text.len() - length))
}

fn is_quote(byte: &u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}
