//! Credentials in the parts of a multipart body.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;

use super::{Edits, Scan};
use crate::redact::{MARK, json_text, names};

static FIELD_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i-u);\s*name=(?:"([^"]*)"|([^;\s]*))"#).expect("the pattern is valid"));

impl Scan {
    pub(crate) fn multipart(&mut self, body: &[u8]) -> Option<Vec<u8>> {
        // The boundary is read from the body, since provisional headers may lack it.
        let mut lines = body.split(|&byte| byte == b'\n');
        let Some(boundary) = lines.find(|line| line.starts_with(b"--")) else {
            return self.text(body);
        };
        let delimiter = [b"\n", boundary.trim_ascii_end()].concat();
        let mut edits = Edits::of(body);
        let mut start = 0;
        for end in memmem::find_iter(body, &delimiter).chain([body.len()]) {
            let part = &body[start..end];
            let content = content_of(part);
            let redacted = self.part(&part[..content.start], &part[content.clone()]);
            edits.replace(start + content.start..start + content.end, redacted);
            start = end;
        }
        edits.apply()
    }

    fn part(&mut self, head: &[u8], content: &[u8]) -> Option<Vec<u8>> {
        let name = FIELD_NAME
            .captures(head)
            .and_then(|found| found.get(1).or(found.get(2)));
        if name
            .and_then(|name| names::kind(name.as_bytes()))
            .is_some_and(|kind| self.takes(kind, content))
        {
            Some(MARK.into())
        } else if json_text::starts(content) || str::from_utf8(content).is_ok() {
            self.text(content)
        } else {
            None
        }
    }
}

/// Where a part's content stands: after its head, and before the line end that belongs to the next boundary.
fn content_of(part: &[u8]) -> Range<usize> {
    let blank_lines = [&b"\r\n\r\n"[..], b"\n\n"].map(|blank| memmem::find(part, blank).map(|at| at + blank.len()));
    let start = blank_lines.into_iter().flatten().min().unwrap_or(part.len());
    start..part.len() - usize::from(part[start..].ends_with(b"\r"))
}
