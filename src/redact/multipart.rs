//! Credentials in the parts of a multipart body.

use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;

use super::{MARK, names, nested};

static FIELD_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i-u);\s*name=(?:"([^"]*)"|([^;\s]*))"#).expect("the pattern is valid"));

pub fn redact(body: &[u8]) -> Vec<u8> {
    // Read from the body, since provisional headers may lack it.
    let mut lines = body.split(|&byte| byte == b'\n');
    let Some(boundary) = lines.find(|line| line.starts_with(b"--")) else { return nested(body, 0) };
    let delimiter = [b"\n", boundary.trim_ascii_end()].concat();
    let mut out = Vec::with_capacity(body.len());
    let mut start = 0;
    for end in memmem::find_iter(body, &delimiter).chain([body.len()]) {
        redact_part(&body[start..end], &mut out);
        start = end;
    }
    out
}

fn redact_part(part: &[u8], out: &mut Vec<u8>) {
    let blank_lines = [&b"\r\n\r\n"[..], b"\n\n"].map(|blank| memmem::find(part, blank).map(|at| at + blank.len()));
    let (head, rest) = part.split_at(blank_lines.into_iter().flatten().min().unwrap_or(part.len()));
    let content = rest.strip_suffix(b"\r").unwrap_or(rest);
    let name = FIELD_NAME.captures(head).and_then(|found| found.get(1).or(found.get(2)));
    out.extend(head);
    if !content.is_empty() && name.is_some_and(|name| names::is_credential(name.as_bytes())) {
        out.extend(MARK.bytes());
    } else if super::json::starts(content) || str::from_utf8(content).is_ok() {
        out.extend(nested(content, 0));
    } else {
        out.extend(content);
    }
    out.extend(&rest[content.len()..]);
}
