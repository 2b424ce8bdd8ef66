//! Undoing one layer of escapes of every kind at once: those of URLs, of JSON and scripts, and of HTML.

use std::ops::Range;

/// No character reference that stands for part of a password is longer.
const LONGEST_ENTITY: usize = 12;

/// One escape: where it stands, and the bytes that it stands for.
struct Escape {
    at: Range<usize>,
    bytes: [u8; 4],
    length: usize,
}

/// `None` if the text has no escapes. Zero bytes are dropped too, which makes ASCII in UTF-16 readable.
pub(super) fn unescape(text: &[u8]) -> Option<Vec<u8>> {
    let mut escapes = escapes(text).peekable();
    escapes.peek()?;
    let mut plain = Vec::with_capacity(text.len());
    let mut copied = 0;
    for escape in escapes {
        plain.extend_from_slice(&text[copied..escape.at.start]);
        plain.extend_from_slice(&escape.bytes[..escape.length]);
        copied = escape.at.end;
    }
    plain.extend_from_slice(&text[copied..]);
    Some(plain)
}

/// Turns ranges of `unescape(text)`, which are in order and apart, into ranges of `text`.
pub(super) fn locate(text: &[u8], ranges: &mut [Range<usize>]) {
    let mut escapes = escapes(text).peekable();
    // This is how much longer the text is than its unescaped form, up to the next escape.
    let mut surplus = 0;
    for range in ranges {
        while let Some(escape) = escapes.next_if(|next| next.at.start - surplus + next.length <= range.start) {
            surplus += escape.at.len() - escape.length;
        }
        let mut start = range.start + surplus;
        let mut end_of_escapes = 0;
        while let Some(escape) = escapes.next_if(|next| next.at.start - surplus < range.end) {
            start = start.min(escape.at.start);
            end_of_escapes = escape.at.end;
            surplus += escape.at.len() - escape.length;
        }
        *range = start..end_of_escapes.max(range.end + surplus);
    }
}

fn escapes(text: &[u8]) -> impl Iterator<Item = Escape> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let start = from
                + text[from..]
                    .iter()
                    .position(|byte| matches!(byte, b'%' | b'\\' | b'&' | 0))?;
            from = start + 1;
            if let Some(escape) = escape_at(text, start) {
                from = escape.at.end;
                return Some(escape);
            }
        }
    })
}

fn escape_at(text: &[u8], start: usize) -> Option<Escape> {
    let rest = &text[start..];
    let mut bytes = [0; 4];
    let (character, written) = match rest {
        [0, ..] => {
            return Some(Escape {
                at: start..start + 1,
                bytes,
                length: 0,
            });
        }
        [b'%' | b'\\', b'u', ..] => utf16_escape(rest)?,
        [b'%', ..] => {
            bytes[0] = hex(rest.get(1..3)?)? as u8;
            return Some(Escape {
                at: start..start + 3,
                bytes,
                length: 1,
            });
        }
        [b'\\', b'x', ..] => (char::from(hex(rest.get(2..4)?)? as u8), 4),
        [b'\\', b'n', ..] => ('\n', 2),
        [b'\\', b'r', ..] => ('\r', 2),
        [b'\\', b't', ..] => ('\t', 2),
        [b'\\', escaped, ..] if escaped.is_ascii_punctuation() => (char::from(*escaped), 2),
        [b'&', ..] => entity(rest)?,
        _ => return None,
    };
    let length = character.encode_utf8(&mut bytes).len();
    Some(Escape {
        at: start..start + written,
        bytes,
        length,
    })
}

/// `\u00e9`, or two such escapes for a character beyond the basic plane.
fn utf16_escape(text: &[u8]) -> Option<(char, usize)> {
    let units = text
        .chunks_exact(6)
        .take(2)
        .map_while(|escape| if escape[1] == b'u' { hex(&escape[2..]) } else { None });
    let character = char::decode_utf16(units).next()?.ok()?;
    Some((character, 6 * character.len_utf16()))
}

fn entity(text: &[u8]) -> Option<(char, usize)> {
    let written = memchr::memchr(b';', &text[..text.len().min(LONGEST_ENTITY)])? + 1;
    let decoded = html_escape::decode_html_entities(str::from_utf8(&text[..written]).ok()?);
    let mut characters = decoded.chars();
    let character = characters.next()?;
    characters.next().is_none().then_some((character, written))
}

fn hex(digits: &[u8]) -> Option<u16> {
    digits.iter().try_fold(0, |number, digit| {
        Some(number << 4 | char::from(*digit).to_digit(16)? as u16)
    })
}
