//! Credentials in headers and cookies.

use std::borrow::Cow;

use percent_encoding::percent_decode;
use proto::model::Side;

use super::Scan;
use crate::redact::names::{self, Kind};
use crate::redact::values::Source;
use crate::redact::{Format, MARK};

/// The words that may stand before a credential in `Authorization`.
const SCHEMES: &str = "basic bearer digest negotiate ntlm token dpop";
/// A cookie with one of these words in its name holds a setting, whose value pages are full of.
const SETTINGS: &str = "theme mode scheme lang language locale country currency timezone tz consent view layout \
    username email";

impl Scan {
    pub(crate) fn header(&mut self, name: &str, value: &str) -> Option<String> {
        if name.eq_ignore_ascii_case("cookie") {
            return Some(
                value
                    .split(';')
                    .map(|pair| self.cookie(pair))
                    .collect::<Vec<_>>()
                    .join("; "),
            );
        }
        if name.eq_ignore_ascii_case("set-cookie") {
            let (pair, attributes) = value.split_at(value.find(';').unwrap_or(value.len()));
            return Some(self.cookie(pair) + attributes);
        }
        if name.eq_ignore_ascii_case("sec-websocket-protocol") {
            return self.subprotocols(value);
        }
        if names::header_kind(name).is_some_and(|kind| self.takes(kind, value.as_bytes())) {
            if self.side == Side::Request {
                self.note(
                    scheme_and_credential(value).map_or(value, |(_, rest)| rest).as_bytes(),
                    Source::Presented,
                );
            }
            return Some(scheme_and_credential(value).map_or(MARK.into(), |(scheme, _)| format!("{scheme} {MARK}")));
        }
        self.text(value.as_bytes())
            .map(|redacted| String::from_utf8_lossy(&redacted).into_owned())
    }

    fn cookie(&mut self, pair: &str) -> String {
        let Some((name, value)) = pair.split_once('=') else {
            self.note_cookie("", pair);
            return MARK.to_owned();
        };
        self.note_cookie(name, value);
        format!("{}={MARK}", name.trim_start())
    }

    pub(crate) fn note_cookie(&mut self, name: &str, value: &str) {
        let written = value.trim().trim_matches('"').as_bytes();
        let value = Cow::from(percent_decode(written));
        let words = names::words(name.as_bytes());
        if names::is_credential(name.as_bytes()) || words.iter().any(|word| word.starts_with("sess")) {
            self.note(&value, Source::Presented);
        } else if words.iter().any(|word| names::is_among(word, SETTINGS)) {
            // Jupyter keeps its session in a cookie named `username-HOST`.
            if crate::redact::values::looks_random(&value) {
                self.note(&value, Source::Guess);
            }
        } else {
            self.note(&value, Source::Doubtful);
        }
        // Express signs a session id as `s:ID.SIGNATURE`, and the id appears elsewhere by itself.
        if let Some(signed) = value.strip_prefix(b"s:") {
            signed
                .split(|byte| *byte == b'.')
                .for_each(|part| self.note(part, Source::Guess));
        }
        self.text(&value);
        self.note_shapes(Format::Text, &value);
    }

    /// Notes the credential of a value such as `Bearer abc`. Returns whether the value has that form.
    pub(crate) fn note_authorization(&mut self, value: &[u8]) -> bool {
        let Some((scheme, credential)) = str::from_utf8(value).ok().and_then(scheme_and_credential) else {
            // A scheme that we do not know may still stand before a token.
            if let Some(space) = memchr::memrchr(b' ', value) {
                self.note(&value[space + 1..], Source::Guess);
            }
            return false;
        };
        self.note(credential.as_bytes(), Source::Credential);
        if scheme.eq_ignore_ascii_case("basic")
            && let Ok(pair) = base64_simd::forgiving_decode_to_vec(credential.as_bytes())
        {
            self.note_user_and_password(&pair);
        }
        true
    }

    /// A page cannot give a WebSocket headers, so some send a credential as the protocol after one such as `bearer`.
    fn subprotocols(&mut self, value: &str) -> Option<String> {
        let mut protocols: Vec<&str> = value.split(',').map(str::trim).collect();
        let label = protocols
            .iter()
            .position(|protocol| names::kind(protocol.as_bytes()) == Some(Kind::Token))?;
        let credential = protocols.get_mut(label + 1)?;
        self.note(credential.as_bytes(), Source::Credential);
        *credential = MARK;
        Some(protocols.join(", "))
    }
}

fn scheme_and_credential(value: &str) -> Option<(&str, &str)> {
    let (scheme, credential) = value.split_once(' ')?;
    names::is_among(&scheme.to_ascii_lowercase(), SCHEMES).then_some((scheme, credential.trim()))
}
