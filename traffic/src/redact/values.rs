//! Which values are distinctive enough to be replaced wherever they appear.
//!
//! Replacing every `dark` because of a cookie `theme=dark` would wreck an export. The surer the source of a value is,
//! the less the value itself has to look like a secret.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{MARK, json_text, names};

/// Where a value was found, from the surest source to the least sure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// A password that the browser sent.
    SentPassword,
    /// A cookie or a request's header with a credential's name, which holds no label or example.
    Presented,
    /// A field with a token's name. Unlike one with a password's name, it seldom holds a label.
    Token,
    /// Any other field with a credential's name.
    Credential,
    /// A cookie with an ordinary name, or a field with an ambiguous one that the browser sent.
    Doubtful,
    /// Anything else that may be a credential, such as a string in a script.
    Guess,
}

/// What scripts send when they have no credential.
const PLACEHOLDERS: &str = "undefined null false true none deleted password anonymous";
/// What settings hold under a credential's name, as in `credentials: "same-origin"`.
const KEYWORDS: &str = "same-origin include omit current-password new-password one-time-code oauth1 oauth2 \
    required optional enabled disabled";

/// Addresses, media types, file names, dates and versions, which have the mix of characters that tokens have.
static WELL_KNOWN_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"^(https?|wss?)://",
        r"^/[a-z0-9_./-]*(\?|$)",
        r"^[\w./-]+\.(html?|js|css|json|png|jpe?g|svg|gif|pdf|txt)$",
        r"^\d{4}-\d\d-\d\d([T ][\d:.+Z-]+)?$",
        r"^v?\d+(\.\d{1,4}){1,3}$",
        r"^(application|text|image)/[a-z0-9.+-]+$",
        r"^\d{3,4}x\d{3,4}$",
        r"^[A-Z][a-z]+/[A-Za-z_/]+$",
    ];
    Regex::new(&format!("(?-u){}", shapes.join("|"))).expect("the pattern is valid")
});

pub(super) fn is_distinctive(value: &[u8], source: Source) -> bool {
    let length = value.len();
    if length < 4 || is_placeholder(value) {
        return false;
    }
    let stands_out = match source {
        Source::SentPassword => return true,
        Source::Presented => length >= 8 || (length >= 6 && is_mixed(value)),
        Source::Token => is_distinctive(value, Source::Credential) || (length >= 8 && is_lower_case(value)),
        Source::Credential => (length >= 6 && is_mixed(value)) || (length >= 8 && !is_language(value)),
        Source::Doubtful if value.iter().all(u8::is_ascii_digit) => length >= 16,
        Source::Doubtful => (length >= 8 && is_mixed(value)) || (length >= 12 && !is_language(value)),
        Source::Guess => looks_random(value) || (length >= 12 && is_mixed(value) && !has_space(value)),
    };
    stands_out && !is_keyword(value) && !json_text::starts(value) && !WELL_KNOWN_SHAPE.is_match(value)
}

/// Whether a value is more than a short word, a sentence or an address, so that a page would not hold it by chance.
pub fn could_be_credential(value: &str) -> bool {
    is_distinctive(value.as_bytes(), Source::Credential)
}

/// Whether a value is too plain to be a credential under an ambiguous name, as in `code: "USD"` and `key: "name"`.
pub(super) fn is_ordinary(value: &[u8]) -> bool {
    let is_short_word = value.len() <= 7 && is_lower_case(value) && !names::is_credential(value);
    let is_program = value.contains(&b'(') || memchr::memmem::find(value, b" = ").is_some();
    value.len() <= 3 || is_short_word || is_program
}

/// Whether a value is lower-case words with separators, as the `key` of a setting such as `content-font-size1` is.
pub(super) fn is_identifier(value: &[u8]) -> bool {
    let is_separator = |byte: &u8| b"-_.:".contains(byte);
    value
        .iter()
        .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || is_separator(byte))
        && value.iter().any(is_separator)
        && value.iter().filter(|byte| byte.is_ascii_digit()).count() <= 2
}

/// Whether letters and digits, or capitals and small letters, alternate more often than they do in words.
pub(super) fn looks_random(value: &[u8]) -> bool {
    let changes = |from: fn(&u8) -> bool, to: fn(&u8) -> bool| {
        value
            .windows(2)
            .filter(|pair| (from(&pair[0]) && to(&pair[1])) || (to(&pair[0]) && from(&pair[1])))
            .count()
    };
    let has_scattered_digits = value.len() >= 8 && changes(u8::is_ascii_alphabetic, u8::is_ascii_digit) >= 3;
    let has_scattered_capitals =
        value.len() >= 16 && changes(u8::is_ascii_lowercase, u8::is_ascii_uppercase) * 5 >= value.len() * 2;
    (has_scattered_digits || has_scattered_capitals) && !has_space(value)
}

pub(super) fn is_mixed(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic)
}

/// A word or a sentence, as a translation file has under `password`.
fn is_language(value: &[u8]) -> bool {
    let is_word = value.len() < 12 && value[0].is_ascii_alphabetic() && value[1..].iter().all(u8::is_ascii_lowercase);
    is_word || ((has_space(value) || !value.is_ascii()) && !value.iter().any(u8::is_ascii_digit))
}

fn is_lower_case(value: &[u8]) -> bool {
    value.iter().all(u8::is_ascii_lowercase)
}

pub(super) fn is_keyword(value: &[u8]) -> bool {
    str::from_utf8(value).is_ok_and(|text| names::is_among(text, KEYWORDS))
}

fn is_placeholder(value: &[u8]) -> bool {
    let text = String::from_utf8_lossy(value);
    text == MARK || is_masked(value) || names::is_among(&text.to_ascii_lowercase(), PLACEHOLDERS)
}

/// Whether a value is nothing but the dots or stars that stand for a password.
pub(super) fn is_masked(value: &[u8]) -> bool {
    String::from_utf8_lossy(value)
        .chars()
        .all(|character| matches!(character, '•' | '*'))
}

fn has_space(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_whitespace)
}
