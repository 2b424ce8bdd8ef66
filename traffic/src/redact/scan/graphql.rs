//! Credentials in GraphQL, as in `login(password: "…")`. Scripts print objects in the same way.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Edits, Scan};
use crate::redact::names::{self, Kind};
use crate::redact::{MARK, json_text};

pub(super) type Variables<'a> = HashMap<&'a [u8], Kind>;

static START: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)^\s*(#.*\n\s*)*((query|mutation|subscription|fragment)\b[\w\s@]*[({]|\{\s*['A-Za-z_])";
    Regex::new(pattern).expect("the pattern is valid")
});
/// An argument, or a variable with a default. The value is a block string, a string or a number.
static ARGUMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"(?s-u)(\w+)["']?\s*:\s*(?:\[\s*)?(?:\w+!?\s*=\s*)?(""".*?(?:"""|$)|"(?:[^"\\\n]|\\.)*"?|'[^'\n]*'|\d+)"#;
    Regex::new(pattern).expect("the pattern is valid")
});
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)(?:\\[nrt])*(\w+)\s*:\s*\$(\w+)").expect("the pattern is valid"));

pub(super) fn starts(text: &[u8]) -> bool {
    matches!(
        text.trim_ascii_start().first(),
        Some(b'#' | b'q' | b'm' | b's' | b'f' | b'{')
    ) && START.is_match(text)
}

/// In `login(password: $p)`, the variable `p` is a password whatever its own name says.
pub(super) fn credential_variables(text: &[u8]) -> Variables<'_> {
    if memchr::memchr(b'$', text).is_none() {
        return Variables::new();
    }
    let uses = VARIABLE.captures_iter(text).map(|found| found.extract());
    uses.filter_map(|(_, [argument, variable])| Some((variable, names::kind(argument)?)))
        .collect()
}

impl Scan {
    pub(crate) fn graphql(&mut self, text: &[u8]) -> Option<Vec<u8>> {
        let variables = credential_variables(text);
        let mut edits = Edits::of(text);
        for argument in ARGUMENT.captures_iter(text) {
            let Some(written) = argument.get(2) else { continue };
            let value = match written.as_bytes() {
                [b'"', b'"', b'"', block @ ..] => block.strip_suffix(b"\"\"\"").unwrap_or(block).into(),
                literal @ [b'"', ..] => json_text::decode(literal),
                [b'\'', string @ .., b'\''] => string.into(),
                number => number.into(),
            };
            let is_taken = variables
                .get(&argument[1])
                .is_some_and(|kind| self.takes(*kind, &value));
            let redacted = if is_taken {
                Some(MARK.into())
            } else {
                self.field(&argument[1], &value)
            };
            edits.replace(written.range(), redacted.map(|redacted| json_text::quoted(&redacted)));
        }
        edits.apply()
    }
}
