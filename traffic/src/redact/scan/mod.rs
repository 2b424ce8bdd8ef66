//! Finding credentials by their names. Each format has a module that adds its methods to [`Scan`].
//!
//! A method that reads some text returns it with the credentials replaced, or `None` if it has none.

mod graphql;
mod headers;
mod json;
pub(super) mod markup;
mod multipart;
mod shapes;
mod urls;

use std::ops::Range;

use proto::model::Side;

use crate::redact::names::{self, Kind};
use crate::redact::values::{self, Source};
use crate::redact::{Format, MARK, json_text};

/// How often URLs, JSON and the rest may wrap each other before what is left is replaced unread.
const NESTING_LIMIT: u8 = 8;

pub(super) struct Scan {
    /// What a browser sends under a credential's name is one. What it receives may be a label or an example.
    pub side: Side,
    depth: u8,
    secrets: Vec<Vec<u8>>,
}

impl Scan {
    pub(super) fn new(side: Side) -> Self {
        Self {
            side,
            depth: 0,
            secrets: Vec::new(),
        }
    }

    /// The distinctive ones among the values that were found.
    pub(super) fn into_secrets(self) -> Vec<Vec<u8>> {
        self.secrets
    }

    pub(super) fn body(&mut self, format: Format, body: &[u8]) -> Option<Vec<u8>> {
        match format {
            // jQuery and curl label whatever they are given as a form.
            Format::Form if json_text::starts(body) || markup::starts(body) => self.text(body),
            Format::Form => self.parameters(body, b"&"),
            Format::Multipart => self.multipart(body),
            Format::Markup => self.markup(body),
            Format::Json | Format::Text => self.text(body),
            Format::Code | Format::Binary => None,
        }
    }

    /// Reads text of no known format, such as a value whose own name is harmless.
    pub(super) fn text(&mut self, text: &[u8]) -> Option<Vec<u8>> {
        let has_structure = memchr::memchr3(b'=', b'"', b'@', text).is_some() || markup::starts(text);
        if !has_structure && !graphql::starts(text) {
            return None;
        }
        if self.depth == NESTING_LIMIT {
            return Some(MARK.into());
        }
        self.depth += 1;
        let redacted = if markup::starts(text) {
            self.markup(text)
        } else if graphql::starts(text) {
            self.graphql(text)
        } else if let Some(separators) = urls::form_separators(text) {
            self.parameters(text, separators)
        } else {
            self.json(text)
        };
        self.depth -= 1;
        redacted
    }

    /// Reads a decoded value that has a name.
    pub(super) fn field(&mut self, name: &[u8], value: &[u8]) -> Option<Vec<u8>> {
        if names::kind(name).is_some_and(|kind| self.takes(kind, value)) {
            Some(MARK.into())
        } else {
            self.text(value)
        }
    }

    /// Whether a value under a name of this kind has to go. If so, it is noted.
    pub(super) fn takes(&mut self, kind: Kind, value: &[u8]) -> bool {
        if values::is_masked(value) || (kind == Kind::Ambiguous && values::is_ordinary(value)) {
            return false;
        }
        if kind == Kind::Token && values::is_keyword(value) {
            return false;
        }
        let source = match (kind, self.side) {
            (Kind::Password, Side::Request) => Source::SentPassword,
            (Kind::Password, Side::Response) => Source::Credential,
            (Kind::Token, _) => Source::Token,
            (Kind::Ambiguous, Side::Request) => Source::Doubtful,
            (Kind::Ambiguous, Side::Response) => Source::Guess,
        };
        let is_name = kind == Kind::Ambiguous && values::is_identifier(value);
        if !is_name && !self.note_authorization(value) {
            self.note(value, source);
        }
        // A session may be JSON or a URL, whose own credentials appear elsewhere without the rest.
        self.text(value);
        true
    }

    pub(super) fn note(&mut self, value: &[u8], source: Source) {
        if values::is_distinctive(value, source) {
            self.secrets.push(value.to_vec());
        }
    }

    pub(super) fn note_secret(&mut self, secret: &[u8]) {
        self.secrets.push(secret.to_vec());
    }
}

/// Replacements in a text, which may be made in any order.
pub(super) struct Edits<'a> {
    text: &'a [u8],
    replacements: Vec<(Range<usize>, Vec<u8>)>,
}

impl<'a> Edits<'a> {
    pub(super) fn of(text: &'a [u8]) -> Self {
        Self {
            text,
            replacements: Vec::new(),
        }
    }

    /// Does nothing if there is no replacement.
    pub(super) fn replace(&mut self, range: Range<usize>, replacement: Option<Vec<u8>>) {
        self.replacements
            .extend(replacement.map(|replacement| (range, replacement)));
    }

    /// Of two replacements that start together the later one holds, and one that starts within another is dropped.
    pub(super) fn apply(mut self) -> Option<Vec<u8>> {
        if self.replacements.is_empty() {
            return None;
        }
        self.replacements.reverse();
        self.replacements.sort_by_key(|(range, _)| range.start);
        let mut edited = Vec::with_capacity(self.text.len());
        let mut copied = 0;
        for (range, replacement) in self.replacements {
            if range.start >= copied {
                edited.extend_from_slice(&self.text[copied..range.start]);
                edited.extend(replacement);
                copied = range.end;
            }
        }
        edited.extend_from_slice(&self.text[copied..]);
        (edited != self.text).then_some(edited)
    }
}
