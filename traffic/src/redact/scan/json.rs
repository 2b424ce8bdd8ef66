//! Credentials in JSON. This scans rather than parses, so that a body that is cut short, or has
//! other text around it, is redacted too.

use std::ops::Range;

use super::graphql;
use super::{Edits, Scan};
use crate::redact::MARK;
use crate::redact::json_text::{decode, quoted, starts, string_len, value_len};
use crate::redact::names::{self, Kind};
use crate::redact::values::{self, Source};

/// In `{"name": "password", "value": "…"}`, one of these keys gives the name of the value.
pub(super) const LABEL_KEYS: &str = "name key field id type label";
pub(super) const VALUE_KEYS: &str = "value val values";

/// What has been read of an object that may be a name/value pair.
#[derive(Default)]
struct Pair {
    /// How many objects are open while this one is the innermost.
    depth: usize,
    /// What its label says, and where that stands.
    label: Option<(Kind, Range<usize>)>,
    /// Where its value starts, if that came before the label.
    value: Option<usize>,
}

struct Reader<'a> {
    scan: &'a mut Scan,
    text: &'a [u8],
    edits: Edits<'a>,
    /// The GraphQL variables that a query in this text passes as credentials.
    variables: graphql::Variables<'a>,
    depth: usize,
    /// The open objects that have shown a label or a value, outermost first.
    pairs: Vec<Pair>,
}

impl Scan {
    /// Reads what lies between the strings as words, any of which may be a URL.
    pub(crate) fn json(&mut self, text: &[u8]) -> Option<Vec<u8>> {
        let variables = graphql::credential_variables(text);
        let mut reader = Reader {
            scan: self,
            text,
            edits: Edits::of(text),
            variables,
            depth: 0,
            pairs: Vec::new(),
        };
        let mut at = 0;
        while let Some(quote) = memchr::memchr(b'"', &text[at..]) {
            reader.between_strings(at..at + quote);
            at = reader.string(at + quote);
        }
        reader.between_strings(at..text.len());
        reader.edits.apply()
    }
}

impl Reader<'_> {
    fn between_strings(&mut self, range: Range<usize>) {
        let gap = &self.text[range.clone()];
        for (offset, byte) in gap.iter().enumerate() {
            match byte {
                b'{' => self.depth += 1,
                b'}' => {
                    self.pairs.pop_if(|pair| pair.depth == self.depth);
                    self.depth = self.depth.saturating_sub(1);
                }
                b'R' if gap[offset..].starts_with(MARK.as_bytes()) => self.quote_mark(range.start + offset),
                _ => {}
            }
        }
        self.edits.replace(range, self.scan.urls(gap));
    }

    /// A secret that was a number has left a bare mark, which JSON does not allow.
    fn quote_mark(&mut self, at: usize) {
        let end = at + MARK.len();
        let before = self.text[..at].trim_ascii_end();
        let after = self.text[end..].trim_ascii_start();
        if starts(self.text) && matches!((before, after), ([.., b':' | b',' | b'['], [b',' | b']' | b'}', ..])) {
            self.edits.replace(at..end, Some(quoted(MARK.as_bytes())));
        }
    }

    /// Reads the string at `start`, and its value if it is a credential's name. Returns where to go on.
    fn string(&mut self, start: usize) -> usize {
        let end = start + string_len(&self.text[start..]);
        let literal = &self.text[start..end];
        let string = decode(literal);
        let redacted = self.scan.text(&string).map(|redacted| {
            let mut redacted = quoted(&redacted);
            if literal.len() < 2 || !literal.ends_with(b"\"") {
                redacted.pop();
            }
            redacted
        });
        self.edits.replace(start..end, redacted);
        let rest = self.text[end..].trim_ascii_start();
        let value = self.text.len() - rest.get(1..).unwrap_or_default().trim_ascii_start().len();
        let taken = match rest.first() {
            Some(b':') => self.member(&string, value),
            Some(b',') if self.text[..start].trim_ascii_end().ends_with(b"[") => self.tuple(start, &string, value),
            _ => None,
        };
        taken.unwrap_or(end)
    }

    /// Reads the member whose value starts at `start`. Returns the value's end if it was dealt with.
    fn member(&mut self, name: &[u8], start: usize) -> Option<usize> {
        let is_among = |keys: &str| {
            keys.as_bytes()
                .split(u8::is_ascii_whitespace)
                .any(|key| key.eq_ignore_ascii_case(name))
        };
        if is_among(LABEL_KEYS) && self.text[start..].starts_with(b"\"") {
            let label = start..start + string_len(&self.text[start..]);
            if let Some(kind) = names::kind(&decode(&self.text[label.clone()])) {
                self.pair().label = Some((kind, label.clone()));
                if let Some(value) = self.pair().value.take() {
                    self.take(kind, value);
                    return Some(label.end);
                }
            }
        } else if is_among(VALUE_KEYS) {
            if let Some((kind, label)) = self.pair().label.clone() {
                // The label of `{"key": "password", …}` was taken for a credential, and is put back.
                self.edits.replace(label.clone(), Some(self.text[label].to_vec()));
                return self.take(kind, start);
            }
            if !starts(&self.text[start..]) {
                self.pair().value = Some(start);
            }
        }
        // Under a plural such as `max_tokens`, a number is a count.
        if name.to_ascii_lowercase().ends_with(b"tokens") && self.text.get(start).is_some_and(u8::is_ascii_digit) {
            return None;
        }
        self.take(self.variables.get(name).copied().or_else(|| names::kind(name))?, start)
    }

    /// Reads `["password", "…"]`, as `Object.entries` gives. A list of names such as `["password", "email"]` stays.
    fn tuple(&mut self, name_start: usize, name: &[u8], start: usize) -> Option<usize> {
        let kind = names::kind(name).filter(|_| self.text[start..].starts_with(b"\""))?;
        let end = start + string_len(&self.text[start..]);
        let value = decode(&self.text[start..end]);
        let is_last = self.text[end..].trim_ascii_start().starts_with(b"]");
        let before_tuple = self.text[..name_start]
            .trim_ascii_end()
            .strip_suffix(b"[")?
            .trim_ascii_end();
        let is_in_list = before_tuple.ends_with(b"[") || before_tuple.ends_with(b",");
        let looks_secret = values::is_distinctive(&value, Source::Credential) && !is_field_name(&value);
        if is_last && (is_in_list || looks_secret) {
            self.take(kind, start)
        } else {
            None
        }
    }

    fn pair(&mut self) -> &mut Pair {
        if self.pairs.last().is_none_or(|pair| pair.depth != self.depth) {
            self.pairs.push(Pair {
                depth: self.depth,
                ..Pair::default()
            });
        }
        self.pairs.last_mut().expect("there is one now")
    }

    /// Replaces the value at `start`, whatever its type, unless it is harmless. Returns its end if it did.
    fn take(&mut self, kind: Kind, start: usize) -> Option<usize> {
        let end = start + value_len(&self.text[start..]);
        let value = &self.text[start..end];
        let is_taken = match value {
            b"null" | b"true" | b"false" | b"{}" | b"[]" => false,
            [b'"', ..] => self.scan.takes(kind, &decode(value)),
            [b'{' | b'[', ..] => {
                self.note_strings(kind, value);
                true
            }
            _ => self.scan.takes(kind, value),
        };
        is_taken.then(|| {
            self.edits.replace(start..end, Some(quoted(MARK.as_bytes())));
            end
        })
    }

    /// The strings of a list of tokens are tokens. Those of a `session` object may be anything.
    fn note_strings(&mut self, kind: Kind, value: &[u8]) {
        let is_list_of_strings = !value.contains(&b'{');
        let mut rest = value;
        while let Some(quote) = memchr::memchr(b'"', rest) {
            let (literal, after) = rest[quote..].split_at(string_len(&rest[quote..]));
            if is_list_of_strings {
                self.scan.takes(kind, &decode(literal));
            } else if !after.trim_ascii_start().starts_with(b":") && !values::is_identifier(&decode(literal)) {
                self.scan.note(&decode(literal), Source::Guess);
            }
            rest = after;
        }
        self.scan.text(value);
    }
}

fn is_field_name(text: &[u8]) -> bool {
    let is_identifier = text.iter().all(|byte| byte.is_ascii_alphabetic() || *byte == b'_');
    is_identifier && text[0].is_ascii_lowercase() && !values::looks_random(text)
}
