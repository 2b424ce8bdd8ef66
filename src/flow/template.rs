//! Fills in `${NAME}`s. What came from a page stays text, whether it goes into a locator, a URL or a path.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use proto::dynamic;
use regex::Regex;
use serde_json::Value;
use url::Url;
use util::file_name::safe_name;

use super::locators;

/// A path may follow a name, as in `${tea.Unit price}` or `${teas.0.name}`.
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\$\{|\$\{(\w+(?:\.[^{}]+)?)\}").expect("the pattern is valid"));
const NOT_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// What a reference stands for.
pub(super) enum Filling {
    /// The user wrote it, so it goes in as it is.
    Written(String),
    Extracted(Extracted),
}

#[derive(Clone, Default)]
pub(super) struct Extracted {
    pub text: String,
    /// The URL at which a relative link in the text starts.
    pub base: Option<Url>,
    /// The element of a loop's row.
    pub node_id: Option<u64>,
    /// Whether the text is the path of a file that the flow has downloaded.
    pub is_download: bool,
    pub has_credential: bool,
}

impl Extracted {
    /// Once escaped, a credential would no longer be recognised in an error or a file's name.
    fn text_to_escape(self) -> anyhow::Result<String> {
        ensure!(!self.has_credential, "it holds a credential, which may not go here");
        Ok(self.text)
    }
}

pub(super) type LookUp<'a> = dyn FnMut(&str) -> anyhow::Result<Filling> + 'a;

/// What a text of the flow is used as.
#[derive(Clone, Copy)]
enum Place {
    Text,
    Locator,
    Url,
    UrlPattern,
    RegularExpression,
    Path,
    /// Anything else, such as a script. Nothing from a page but a whole number may go into it.
    Code,
}

enum Piece {
    Written(String),
    Extracted { name: String, value: Extracted },
}

impl Place {
    fn of(parent: &str, key: &str) -> Self {
        match (parent, key) {
            ("fields", _) | ("extract", "from") | ("assert" | "if" | "while" | "until", "text") => Self::Locator,
            ("assert" | "if" | "while" | "until", "url") | (_, "response") => Self::UrlPattern,
            (_, "target" | "to" | "selector" | "waitFor" | "rows" | "next" | "scrollTo") => Self::Locator,
            (_, "click" | "doubleClick" | "hover" | "tap" | "check" | "uncheck") => Self::Locator,
            (_, "visible" | "hidden" | "enabled" | "count") => Self::Locator,
            (_, "text" | "type" | "insertText" | "paste" | "compose" | "promptText") => Self::Text,
            (_, "label" | "labels" | "value" | "values" | "equals" | "contains" | "items") => Self::Text,
            ("target" | "to", "name") => Self::Text,
            (_, "goto") => Self::Url,
            (_, "matches") => Self::RegularExpression,
            (_, "files" | "paths" | "file" | "folder") => Self::Path,
            _ => Self::Code,
        }
    }
}

/// Fills in each text of a message. Relative paths are made to start at `folder`.
pub(super) fn fill<M: prost::Name + Default>(message: &M, folder: &Path, look_up: &mut LookUp) -> anyhow::Result<M> {
    let mut json = serde_json::from_str(&proto::json::to_string(message))?;
    each_text(&mut json, "", "", &mut |text, place| {
        let pieces = split(text, look_up)?;
        *text = match place {
            Place::Text => join(pieces, |value, _| Ok(value.text))?,
            Place::Locator => as_locator(pieces)?,
            Place::Url => as_url(pieces)?,
            Place::UrlPattern => join(pieces, |value, _| without_wildcard(value))?,
            Place::RegularExpression => join(pieces, |value, _| Ok(regex::escape(&value.text_to_escape()?)))?,
            Place::Path => as_path(pieces, folder)?,
            Place::Code => join(pieces, |value, _| only_number(value))?,
        };
        Ok(())
    })?;
    Ok(dynamic::parse_as(&json.to_string())?)
}

pub(super) fn fill_text(text: &str, look_up: &mut LookUp) -> anyhow::Result<String> {
    join(split(text, look_up)?, |value, _| Ok(value.text))
}

fn each_text(
    json: &mut Value,
    parent: &str,
    key: &str,
    visit: &mut dyn FnMut(&mut String, Place) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    match json {
        Value::String(text) => visit(text, Place::of(parent, key)),
        Value::Array(items) => items
            .iter_mut()
            .try_for_each(|item| each_text(item, parent, key, visit)),
        Value::Object(fields) => fields
            .iter_mut()
            .try_for_each(|(inner, field)| each_text(field, key, inner, visit)),
        _ => Ok(()),
    }
}

fn split(text: &str, look_up: &mut LookUp) -> anyhow::Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    let mut end = 0;
    for found in REFERENCE.captures_iter(text) {
        let whole = found.get_match();
        pieces.push(Piece::Written(text[end..whole.start()].to_owned()));
        end = whole.end();
        let Some(name) = found.get(1).map(|name| name.as_str().to_owned()) else {
            pieces.push(Piece::Written("${".into()));
            continue;
        };
        pieces.push(match look_up(&name)? {
            Filling::Written(text) => Piece::Written(text),
            Filling::Extracted(value) => Piece::Extracted { name, value },
        });
    }
    pieces.push(Piece::Written(text[end..].to_owned()));
    Ok(pieces)
}

/// `escape` gets each extracted value, and all that comes before it.
fn join(
    pieces: Vec<Piece>,
    mut escape: impl FnMut(Extracted, &str) -> anyhow::Result<String>,
) -> anyhow::Result<String> {
    let mut joined = String::new();
    for piece in pieces {
        joined += &match piece {
            Piece::Written(text) => text,
            Piece::Extracted { name, value } => escape(value, &joined).with_context(|| format!("${{{name}}}"))?,
        };
    }
    Ok(joined)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn only_number(value: Extracted) -> anyhow::Result<String> {
    ensure!(is_number(&value.text), "only a whole number from a page may go here");
    Ok(value.text)
}

fn without_wildcard(value: Extracted) -> anyhow::Result<String> {
    ensure!(!value.text.contains('*'), "its * would be a wildcard in a URL pattern");
    Ok(value.text)
}

fn as_locator(pieces: Vec<Piece>) -> anyhow::Result<String> {
    let mut texts = Vec::new();
    let locator = join(pieces, |value, before| {
        if let Some(id) = value.node_id
            && before.trim().is_empty()
        {
            return Ok(format!("node={id}"));
        }
        if is_number(&value.text) {
            return Ok(value.text);
        }
        ensure!(!value.text.trim().is_empty(), "it is empty, and would match anything");
        texts.push(value.text_to_escape()?);
        Ok(locators::gap(texts.len() - 1))
    })?;
    if texts.is_empty() {
        return Ok(locator);
    }
    locators::fill_gaps(&locator, &texts)
}

/// A value at the start is a link. Anywhere else it is one part of a path or a query.
fn as_url(pieces: Vec<Piece>) -> anyhow::Result<String> {
    join(pieces, |value, before| {
        if before.is_empty() {
            let link = Url::options().base_url(value.base.as_ref()).parse(&value.text);
            let link = link.context("it is no link")?;
            ensure!(!value.text.trim().is_empty(), "it is empty");
            ensure!(matches!(link.scheme(), "http" | "https"), "it is no http or https link");
            return Ok(link.into());
        }
        let after_scheme = before.split_once("://").map_or("", |(_, rest)| rest);
        if !after_scheme.contains(['/', '?', '#']) {
            bail!("it would be part of the URL's host; to follow a link, give it alone");
        }
        let is_in_path = !before.contains(['?', '#']);
        if is_in_path && matches!(value.text.as_str(), "." | "..") {
            bail!("it would lead out of the URL's path");
        }
        Ok(utf8_percent_encode(&value.text, NOT_IN_URLS).to_string())
    })
}

fn as_path(pieces: Vec<Piece>, folder: &Path) -> anyhow::Result<String> {
    let path = join(pieces, |value, before| {
        if value.is_download && before.is_empty() {
            return Ok(value.text);
        }
        Ok(safe_name(&value.text_to_escape()?))
    })?;
    let path = folder.join(path).into_os_string().into_string();
    path.ok().context("a path is not UTF-8")
}

#[cfg(test)]
mod tests {
    use proto::v1::flow::Step;
    use serde_json::json;

    use super::*;

    /// Fills in a step in which `${it}` came from a page, and `${MINE}` from the user.
    fn filled(step: Value, text: &str) -> Result<Value, String> {
        let mut look_up = |name: &str| {
            if name == "MINE" {
                return Ok(Filling::Written("a > b/${it}".into()));
            }
            Ok(Filling::Extracted(Extracted {
                text: text.into(),
                base: Url::parse("https://shop.test/teas/").ok(),
                has_credential: text == "pass/word",
                ..Default::default()
            }))
        };
        let step: Step = proto::json::from_value(&step).unwrap();
        let step = fill(&step, Path::new("/flows"), &mut look_up).map_err(|error| format!("{error:#}"))?;
        Ok(serde_json::from_str(&proto::json::to_string(&step)).unwrap())
    }

    #[test]
    fn page_text_stays_text() {
        for (key, written, text, expected) in [
            (
                "click",
                "text=${it} >> a",
                "x >> \"y\"",
                r#"text="x >> \"y\""i >> css=a"#,
            ),
            (
                "click",
                "[title=\"${it}\"]",
                "a\"], b",
                r#"css=[title="a\22 \5d \2c \20 b"]"#,
            ),
            ("click", "li >> nth=${it}", "12", "li >> nth=12"),
            ("click", "${MINE}", "", "a > b/${it}"),
            ("goto", "${it}", "../7?a=b", "https://shop.test/7?a=b"),
            (
                "goto",
                "http://a.test/?q=${it}",
                "a&b=/#",
                "http://a.test/?q=a%26b%3D%2F%23",
            ),
        ] {
            assert_eq!(filled(json!({key: written}), text).unwrap()[key], expected);
        }
        let saved = filled(json!({"download": {"file": "out/${it}.csv"}}), "../../x").unwrap();
        assert_eq!(saved["download"]["file"], "/flows/out/_.._x.csv");
        let typed = filled(json!({"fill": {"text": "$${it} ${it}"}}), "${MINE}").unwrap();
        assert_eq!(typed["fill"]["text"], "${it} ${MINE}");
    }

    #[test]
    fn page_text_is_refused_where_it_cannot_stay_text() {
        for (step, text, words) in [
            (json!({"click": "js=find('${it}')"}), "a", "js="),
            (json!({"click": "xpath=//a[.='${it}']"}), "a", "xpath="),
            (json!({"click": "text=${it}"}), " ", "empty"),
            (
                json!({"action": {"target": {"expression": "${it}"}}}),
                "a",
                "whole number",
            ),
            (json!({"click": "[title='${it}']"}), "pass/word", "credential"),
            (json!({"download": {"file": "${it}"}}), "pass/word", "credential"),
            (json!({"assert": {"matches": "${it}"}}), "pass/word", "credential"),
            (json!({"press": "${it}"}), "Enter", "whole number"),
            (json!({"goto": "${it}"}), "file:///flows/secret", "no http"),
            (json!({"goto": "http://a.test${it}"}), ".b.test", "host"),
            (json!({"goto": "http://a.test/a/${it}/b"}), "..", "out of"),
        ] {
            let error = filled(step, text).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}
