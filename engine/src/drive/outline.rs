//! What a document shows, as `page/lines.js` lists it, and how that is written as text.

use std::fmt::Write;

use serde::Deserialize;

/// A line of an observation holds this many bytes of a name, and as many of text.
const LONGEST_WORDS: usize = 1000;
/// Deeper lines are indented no further, or their spaces would outweigh them.
const DEEPEST_INDENT: usize = 20;

/// One element, or one run of words.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Line {
    pub depth: usize,
    /// The page script gives a local id, which is replaced as soon as it has been read.
    pub id: u64,
    pub role: String,
    pub name: String,
    pub text: String,
    pub states: Vec<String>,
    /// Whether it takes input.
    pub is_active: bool,
    /// Whether it lies in an alert, a live region or the like.
    pub is_message: bool,
    /// It is set for an invalid field, and says what is wrong if the page or the browser does.
    pub complaint: Option<String>,
}

impl Line {
    pub(super) fn has_words(&self) -> bool {
        !self.name.is_empty() || !self.text.is_empty()
    }

    pub(super) fn words(&self) -> String {
        format!("{} {}", self.name, self.text).trim().to_owned()
    }
}

pub(super) fn as_text(lines: &[Line]) -> String {
    let mut text = String::new();
    for line in lines {
        let indent = 2 * line.depth.min(DEEPEST_INDENT);
        _ = write!(text, "{:indent$}[{}] {}", "", line.id, line.role);
        for words in [&line.name, &line.text] {
            if !words.is_empty() {
                _ = write!(text, " {}", serde_json::Value::from(shortened(words, LONGEST_WORDS)));
            }
        }
        for state in &line.states {
            text.push(' ');
            text.push_str(state);
        }
        text.push('\n');
    }
    text
}

/// Cuts a long text, and marks the cut.
pub(super) fn shortened(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..safe_cut(text, limit)])
}

/// The last place up to `limit` where a text can be cut. Half of a secret could not be recognised and hidden later,
/// so that is never within a word that may be a token.
pub(super) fn safe_cut(text: &str, limit: usize) -> usize {
    let is_of_token = |at: usize| {
        let byte = text.as_bytes().get(at);
        byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || b"_%+/=.~-".contains(byte))
    };
    let is_safe = |at: &usize| text.is_char_boundary(*at) && !(is_of_token(*at) && is_of_token(at - 1));
    (1..=limit.min(text.len())).rfind(is_safe).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::shortened;

    #[test]
    fn a_cut_leaves_no_part_of_a_token() {
        assert_eq!(shortened("key abc.def-123 ok", 10), "key …");
        assert_eq!(shortened("abcdefghijklmnop", 10), "…");
        assert_eq!(shortened("お茶をどうぞ", 10), "お茶を…");
    }
}
