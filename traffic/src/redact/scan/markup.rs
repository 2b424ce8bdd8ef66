//! Credentials in HTML and XML: in form fields, `<meta>`, attributes, links and elements.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Edits, Scan};
use crate::redact::names::{self, Kind};
use crate::redact::{MARK, json_text};

/// The value of such an input is written by the page's author.
const FIXED_INPUTS: &str = "checkbox radio submit button reset image";

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)<[A-Za-z](?:[^<>"']|"[^"]*"|'[^'<]*')*(?:>|$)"#).expect("the pattern is valid")
});
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)([^\s=<>"']+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))"#).expect("the pattern is valid")
});
static END_OF_CODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u)</(script|style)").expect("the pattern is valid"));

pub(crate) fn starts(text: &[u8]) -> bool {
    let text = text
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(text)
        .trim_ascii_start();
    // A `Link` header starts with a URL in angle brackets.
    let name = text
        .iter()
        .skip(1)
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"!?:-".contains(byte))
        .count();
    text.starts_with(b"<") && name > 0 && text.get(name + 1).is_some_and(|next| b"> \t\r\n".contains(next))
}

struct Attribute<'a> {
    name: String,
    value: Cow<'a, [u8]>,
    /// Where the value stands in the document.
    at: Range<usize>,
}

impl Scan {
    pub(crate) fn markup(&mut self, text: &[u8]) -> Option<Vec<u8>> {
        let mut edits = Edits::of(text);
        let mut at = 0;
        while let Some(tag) = TAG.find_at(text, at) {
            // Comments, end tags and the text after them lie between the pieces that are read below.
            edits.replace(at..tag.start(), self.urls(&text[at..tag.start()]));
            let name = text[tag.start() + 1..tag.end()]
                .split(|byte| b"/> \t\r\n".contains(byte))
                .next();
            let name = String::from_utf8_lossy(name.unwrap_or_default()).to_ascii_lowercase();
            let attributes = attributes(text, tag.range());
            let label = label(&name, &attributes);
            for attribute in &attributes {
                edits.replace(attribute.at.clone(), self.attribute(attribute, label));
            }
            let rest = &text[tag.end()..];
            let is_code = name == "script" || name == "style";
            let length = if is_code {
                END_OF_CODE.find(rest).map(|end| end.start())
            } else {
                text_len(rest)
            };
            let content = &rest[..length.unwrap_or(rest.len())];
            at = tag.end() + content.len();
            let redacted = match name.as_str() {
                "script" if json_text::starts(content) => self.text(content),
                "script" | "style" => None,
                "textarea" => self.content(label, content),
                // HTML has an element `code`.
                _ => self.content(
                    names::kind(name.as_bytes()).filter(|kind| *kind != Kind::Ambiguous),
                    content,
                ),
            };
            edits.replace(tag.end()..at, redacted);
        }
        edits.replace(at..text.len(), self.urls(&text[at..]));
        edits.apply()
    }

    fn attribute(&mut self, attribute: &Attribute, label: Option<Kind>) -> Option<Vec<u8>> {
        let kind = match attribute.name.as_str() {
            "value" | "content" => label,
            handler if handler.starts_with("on") => return None,
            // `accesskey` is a shortcut, and `data-key` names a row.
            "accesskey" => None,
            name => names::kind(name.as_bytes()).filter(|kind| *kind != Kind::Ambiguous),
        };
        if kind.is_some_and(|kind| self.takes(kind, &attribute.value)) {
            return Some(MARK.into());
        }
        let redacted = self.text(&attribute.value)?;
        Some(
            html_escape::encode_quoted_attribute(&String::from_utf8_lossy(&redacted))
                .as_bytes()
                .to_vec(),
        )
    }

    fn content(&mut self, kind: Option<Kind>, content: &[u8]) -> Option<Vec<u8>> {
        let cdata = content
            .strip_prefix(b"<![CDATA[")
            .and_then(|inside| inside.strip_suffix(b"]]>"));
        let value = cdata.map_or_else(|| decode(content), Cow::Borrowed);
        if kind.is_some_and(|kind| self.takes(kind, value.trim_ascii())) {
            return Some(MARK.into());
        }
        let redacted = self.text(&value)?;
        Some(
            html_escape::encode_text(&String::from_utf8_lossy(&redacted))
                .as_bytes()
                .to_vec(),
        )
    }
}

/// The length of the text or the CDATA section before the next tag.
fn text_len(text: &[u8]) -> Option<usize> {
    if text.starts_with(b"<![CDATA[") {
        return memchr::memmem::find(text, b"]]>").map(|end| end + 3);
    }
    memchr::memchr(b'<', text)
}

fn attributes(text: &[u8], tag: Range<usize>) -> Vec<Attribute<'_>> {
    let attribute = |found: regex::bytes::Captures<'_>| {
        let value = found.get(2).or(found.get(3)).or(found.get(4))?;
        let at = tag.start + value.start()..tag.start + value.end();
        let name = String::from_utf8_lossy(&found[1]).to_ascii_lowercase();
        Some(Attribute {
            name,
            value: decode(&text[at.clone()]),
            at,
        })
    };
    ATTRIBUTE
        .captures_iter(&text[tag.clone()])
        .filter_map(attribute)
        .collect()
}

/// What an element's other attributes say of its `value` or `content`.
fn label(tag: &str, attributes: &[Attribute]) -> Option<Kind> {
    let value_of = |name: &str| {
        attributes
            .iter()
            .find(|attribute| attribute.name == name)
            .map(|found| &*found.value)
    };
    let input_type = String::from_utf8_lossy(value_of("type").unwrap_or_default()).to_ascii_lowercase();
    if tag == "button" || names::is_among(&input_type, FIXED_INPUTS) {
        return None;
    }
    ["type", "name", "id", "key"]
        .into_iter()
        .filter_map(value_of)
        .find_map(names::kind)
}

fn decode(written: &[u8]) -> Cow<'_, [u8]> {
    match str::from_utf8(written).map(html_escape::decode_html_entities) {
        Ok(Cow::Owned(decoded)) => decoded.into_bytes().into(),
        _ => written.into(),
    }
}
