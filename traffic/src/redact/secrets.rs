//! Known secret values, and finding them in any text: whole or cut short, plain, escaped or in base64.
//!
//! The secrets are kept sorted rather than in an automaton. Adding one is then cheap, which MCP does at every call, and
//! the neighbours of a text in that order are the secrets that share the longest start with it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};
use std::ops::Range;

use super::{MARK, escapes, values};

/// How many layers of escapes are undone. JSON within a URL within a URL within HTML has four.
const LAYERS: usize = 4;
/// A search starts only where this many bytes are those that some secret starts with.
const START: usize = 4;
/// With 100,000 secrets, a tenth of the bits or more are set. The bits take 128 KiB, which stays in the CPU's cache.
const START_BITS: u32 = 20;
/// A random-looking start of a secret counts as the secret from this length on, and any start from the second.
const TELLING_START: usize = 16;
const CERTAIN_START: usize = 64;
/// Only the end of a long secret is kept in base64, since the six forms would otherwise take most of the memory.
const ENCODED_BYTES: usize = 24;
/// A shorter piece of base64 would match by chance.
const SHORTEST_ENCODED: usize = 7;
/// The page script ends a text with this where it has cut it.
const ELLIPSIS: &[u8] = "…".as_bytes();

#[derive(Clone, Copy)]
enum Form {
    Plain,
    /// The end of a secret in base64, after this many characters that stand for the rest of it.
    Base64 {
        before: usize,
    },
}

#[derive(Default)]
pub struct Secrets {
    forms: BTreeMap<Vec<u8>, Form>,
    /// A bit for the hash of each form's start. It is empty while `forms` is.
    starts: Vec<u64>,
    /// The secrets that are shorter than [`START`].
    short: BTreeSet<Vec<u8>>,
}

impl Secrets {
    pub fn add(&mut self, secret: &[u8]) {
        if secret.trim_ascii().is_empty() || matches!(self.forms.get(secret), Some(Form::Plain)) {
            return;
        }
        for spelling in spellings(secret) {
            self.add_base64(&spelling);
            self.add_form(spelling, Form::Plain);
        }
        // `btoa(encodeURIComponent(password))` and base64 of JSON are common.
        self.add_base64(
            url::form_urlencoded::byte_serialize(secret)
                .collect::<String>()
                .replace('+', "%20")
                .as_bytes(),
        );
        let json = serde_json::Value::from(String::from_utf8_lossy(secret)).to_string();
        self.add_base64(&json.as_bytes()[1..json.len() - 1]);
    }

    /// Adds the characters that depend on the secret alone, for each of its three alignments in base64.
    fn add_base64(&mut self, secret: &[u8]) {
        let (left_out, end) = secret.split_at(secret.len().saturating_sub(ENCODED_BYTES));
        for shift in 0..3 {
            let shifted = [&[0; 2][..shift], end].concat();
            let own = (shift * 8).div_ceil(6)..shifted.len() * 8 / 6;
            if own.len() >= SHORTEST_ENCODED {
                let form = Form::Base64 {
                    before: (left_out.len() * 8).div_ceil(6) + 1,
                };
                for alphabet in [base64_simd::STANDARD_NO_PAD, base64_simd::URL_SAFE_NO_PAD] {
                    self.add_form(alphabet.encode_to_string(&shifted)[own.clone()].into(), form);
                }
            }
        }
    }

    fn add_form(&mut self, bytes: Vec<u8>, form: Form) {
        let Some(start) = bytes.first_chunk() else {
            self.short.insert(bytes);
            return;
        };
        let (word, bit) = start_bit(*start);
        self.starts.resize(1 << (START_BITS - 6), 0);
        self.starts[word] |= bit;
        let kept = self.forms.entry(bytes).or_insert(form);
        if let (Form::Base64 { before: kept }, Form::Base64 { before }) = (kept, form) {
            *kept = before.max(*kept);
        }
    }

    pub fn appear_in(&self, text: &[u8]) -> bool {
        !self.find(text, LAYERS).is_empty()
    }

    pub fn hide<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        self.hide_where(text, |_| true)
    }

    /// Hides only the secrets whose place in `text` passes `is_wanted`.
    pub(crate) fn hide_where<'a>(&self, text: &'a [u8], is_wanted: impl Fn(&Range<usize>) -> bool) -> Cow<'a, [u8]> {
        let mut found = self.find(text, LAYERS);
        found.retain(is_wanted);
        if found.is_empty() {
            return text.into();
        }
        let mut hidden = Vec::with_capacity(text.len());
        let mut copied = 0;
        for range in found {
            hidden.extend_from_slice(&text[copied..range.start]);
            // A backslash that escaped the secret's first letter would make JSON invalid before the mark.
            let backslashes = text[copied..range.start]
                .iter()
                .rev()
                .take_while(|byte| **byte == b'\\')
                .count();
            if backslashes % 2 == 1 && b"bfnrtu\"/\\".contains(&text[range.start]) {
                hidden.pop();
            }
            hidden.extend_from_slice(MARK.as_bytes());
            copied = range.end;
        }
        hidden.extend_from_slice(&text[copied..]);
        hidden.into()
    }

    pub fn hide_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.hide(text.as_bytes())).into_owned()
    }

    /// Where secrets stand in `text`, in order and apart.
    fn find(&self, text: &[u8], layers: usize) -> Vec<Range<usize>> {
        if self.forms.is_empty() && self.short.is_empty() {
            return Vec::new();
        }
        let mut found = self.find_as_written(text);
        if layers > 0
            && let Some(unescaped) = escapes::unescape(text)
        {
            let mut escaped = self.find(&unescaped, layers - 1);
            escapes::locate(text, &mut escaped);
            found.append(&mut escaped);
        }
        found.sort_by_key(|range| range.start);
        found.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        found
    }

    fn find_as_written(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for secret in &self.short {
            let ranges = memchr::memmem::find_iter(text, secret).map(|start| start..start + secret.len());
            found.extend(ranges.filter(|range| is_whole_word(text, range)));
        }
        let mut at = 0;
        let mut searched = 0;
        while !self.starts.is_empty() && at + START <= text.len() {
            let (word, bit) = start_bit([text[at], text[at + 1], text[at + 2], text[at + 3]]);
            if self.starts[word] & bit != 0
                && let Some(range) = self.match_at(text, at, searched)
            {
                at = range.end;
                searched = range.end;
                found.push(range);
            } else {
                at += 1;
            }
        }
        found
    }

    /// The longest match that starts at `at`. One in base64 reaches back, but not past `searched`.
    fn match_at(&self, text: &[u8], at: usize, searched: usize) -> Option<Range<usize>> {
        let cut = self.cut_secret_at(text, at);
        let mut rest = &text[at..];
        while rest.len() >= START {
            let Some((bytes, form)) = self.forms.range::<[u8], _>((Unbounded, Included(rest))).next_back() else {
                break;
            };
            let shared = shared_start(bytes, rest);
            let range = at..at + shared;
            if cut.as_ref().is_some_and(|cut| cut.end > range.end) {
                break;
            }
            match form {
                _ if shared < bytes.len() => rest = &rest[..shared],
                Form::Base64 { before } => return Some(widen_base64(text, range, at - searched, *before)),
                Form::Plain if stands_out(bytes) || is_whole_word(text, &range) => return Some(range),
                Form::Plain => rest = &rest[..shared - 1],
            }
        }
        cut
    }

    /// The start of a secret whose end is missing, as in a body that is cut short or a page that abbreviates a token.
    fn cut_secret_at(&self, text: &[u8], at: usize) -> Option<Range<usize>> {
        let rest = &text[at..];
        let before = self.forms.range::<[u8], _>((Unbounded, Included(rest))).next_back();
        let after = self.forms.range::<[u8], _>((Included(rest), Unbounded)).next();
        let plain = before
            .into_iter()
            .chain(after)
            .filter(|(_, form)| matches!(form, Form::Plain));
        let mut shared = plain.map(|(bytes, _)| shared_start(bytes, rest)).max()?;
        // The match must not end inside a character.
        while shared > 0 && rest.get(shared).is_some_and(|byte| byte & 0xc0 == 0x80) {
            shared -= 1;
        }
        let range = at..at + shared;
        let is_marked_as_cut = shared >= START && rest[shared..].starts_with(ELLIPSIS) && is_whole_word(text, &range);
        let is_telling = shared >= CERTAIN_START || (shared >= TELLING_START && values::looks_random(&rest[..shared]));
        (is_marked_as_cut || is_telling).then_some(range)
    }
}

/// The ways to write a secret that undoing escapes does not lead back to.
fn spellings(secret: &[u8]) -> BTreeSet<Vec<u8>> {
    // Escapes that are part of the secret itself are undone along with those around it.
    let unescaped = std::iter::successors(Some(secret.to_vec()), |bytes| escapes::unescape(bytes));
    let mut all = BTreeSet::new();
    for bytes in unescaped.take(LAYERS + 1) {
        all.insert(
            bytes
                .iter()
                .map(|&byte| if byte == b' ' { b'+' } else { byte })
                .collect(),
        );
        all.insert(bytes);
    }
    let text = String::from_utf8_lossy(secret);
    // A page's text is observed with its white space collapsed.
    all.insert(text.split_whitespace().collect::<Vec<_>>().join(" ").into_bytes());
    // Each byte of a header is stored as a Latin-1 character, and old pages and `btoa` write Latin-1.
    all.insert(secret.iter().copied().map(char::from).collect::<String>().into_bytes());
    all.extend(
        text.chars()
            .map(|character| u8::try_from(character).ok())
            .collect::<Option<Vec<u8>>>(),
    );
    all.retain(|bytes| bytes.len() >= START.min(secret.len()));
    all
}

/// The index of a word of [`Secrets::starts`], and a bit in it.
fn start_bit(start: [u8; START]) -> (usize, u64) {
    let hash = u32::from_le_bytes(start).wrapping_mul(0x9e37_79b1) >> (32 - START_BITS);
    (hash as usize / 64, 1 << (hash % 64))
}

fn shared_start(one: &[u8], other: &[u8]) -> usize {
    one.iter().zip(other).take_while(|(one, other)| one == other).count()
}

/// Whether a secret is unlikely to be part of a longer word or number by chance.
fn stands_out(secret: &[u8]) -> bool {
    let is_number = secret.iter().all(u8::is_ascii_digit);
    secret.len() >= if is_number { 20 } else { 8 } || (secret.len() >= 6 && values::is_mixed(secret))
}

fn is_whole_word(text: &[u8], range: &Range<usize>) -> bool {
    let goes_on_before = match &text[..range.start] {
        [.., digit, b'.'] => digit.is_ascii_digit(),
        [.., last] => last.is_ascii_alphanumeric(),
        [] => false,
    };
    let goes_on_after = match &text[range.end..] {
        [b'.', digit, ..] => digit.is_ascii_digit(),
        [next, ..] => next.is_ascii_alphanumeric(),
        [] => false,
    };
    !goes_on_before && !goes_on_after
}

/// Takes in the characters for the secret's start, and the one at its end that holds some of its bits.
fn widen_base64(text: &[u8], range: Range<usize>, room: usize, before: usize) -> Range<usize> {
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
    let earlier = text[..range.start]
        .iter()
        .rev()
        .take(before.min(room))
        .take_while(is_base64)
        .count();
    let later = text[range.end..].iter().take(1).take_while(is_base64).count();
    range.start - earlier..range.end + later
}
