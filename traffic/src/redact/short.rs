//! Passwords that are a short word or number, such as `admin` or `4821`.
//!
//! Pages are full of these by chance. One is replaced where it stands by itself, and stays where it is part of an
//! address, a name or a program, which would stop working without it.

use std::ops::Range;

use super::Format;

/// Whether a secret is one of these.
pub(super) fn is_short(secret: &[u8]) -> bool {
    secret.len() < 6 && (secret.iter().all(u8::is_ascii_alphabetic) || secret.iter().all(u8::is_ascii_digit))
}

/// Whether the whole word at `range` is a value, as in `"admin"` or `It is admin.`, unlike `/admin/` or `admin.css`.
pub(super) fn stands_alone(format: Format, text: &[u8], range: &Range<usize>) -> bool {
    let before = &text[..range.start];
    let after = &text[range.end..];
    let is_joined_before = match before {
        [.., b'/' | b'.' | b'-' | b'_' | b'<' | b'#' | b'$'] | [.., b'%', b'2', b'F' | b'f'] => true,
        // This is a host's port.
        [.., host, b':'] => host.is_ascii_alphanumeric() && text[range.start].is_ascii_digit(),
        _ => false,
    };
    let is_joined_after = match after {
        [b'/' | b'-' | b'_' | b'(' | b'=', ..] | [b'%', b'2', b'F' | b'f', ..] | [b'\\', b'/', ..] => true,
        // This is the name of a member in JSON.
        [b'"', b':', ..] => true,
        [b'.', next, ..] => next.is_ascii_alphanumeric(),
        _ => false,
    };
    let is_quoted = matches!((before, after), ([.., open @ (b'"' | b'\'' | b'`')], [close, ..]) if open == close);
    match format {
        Format::Binary => false,
        Format::Code => is_quoted && !is_joined_after,
        _ => !is_joined_before && !is_joined_after,
    }
}
