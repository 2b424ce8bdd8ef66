//! Changes a locator through its parsed form, so that nothing added to it can be read as syntax.

use std::sync::LazyLock;

use anyhow::bail;
use regex::{Captures, Regex};
use util::locator::{self, Chain, Mode, Start, Step, Words};

/// Its characters are for private use, and mean nothing in a locator.
static GAP: LazyLock<Regex> = LazyLock::new(|| Regex::new("\u{e000}([0-9]+)\u{e001}").expect("the pattern is valid"));

/// What stands in a locator for the text with this index, until the locator has been parsed.
pub(super) fn gap(index: usize) -> String {
    format!("\u{e000}{index}\u{e001}")
}

/// The locator may be a field's, and end in ` @ATTRIBUTE`.
pub(super) fn fill_gaps(locator: &str, texts: &[String]) -> anyhow::Result<String> {
    let (locator, attribute) = split_attribute(locator);
    let mut chain = locator::parse(locator)?;
    if matches!(&chain.start, Some(Start::Script(script)) if GAP.is_match(script)) {
        bail!("text from a page cannot go into js=");
    }
    fill_steps(&mut chain.steps, texts)?;
    match attribute {
        "" => Ok(write(&chain)),
        attribute => Ok(format!("{} @{attribute}", write(&chain))),
    }
}

/// The visible matches of a locator.
pub(super) fn visible(locator: &str) -> anyhow::Result<String> {
    let mut chain = locator::parse(locator)?;
    chain.steps.push(Step::Visible(true));
    Ok(write(&chain))
}

/// Splits a field such as `a.more @href`. Either part may be empty.
pub(super) fn split_attribute(field: &str) -> (&str, &str) {
    let field = field.trim();
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c));
    match field.rsplit_once('@') {
        Some((locator, name)) if is_name(name) && (locator.is_empty() || locator.ends_with(' ')) => {
            (locator.trim_end(), name)
        }
        _ => (field, ""),
    }
}

fn write(chain: &Chain) -> String {
    let start = chain.start.as_ref().map(|start| match start {
        Start::Node(id) => format!("node={id}"),
        Start::Point { x, y } => format!("at={x},{y}"),
        Start::Script(script) => format!("js={script}"),
    });
    let steps = chain.steps.iter().map(Step::to_string);
    start.into_iter().chain(steps).collect::<Vec<_>>().join(" >> ")
}

fn fill_steps(steps: &mut [Step], texts: &[String]) -> anyhow::Result<()> {
    for step in steps {
        match step {
            Step::Css(selector) => *selector = replace(selector, texts, |c| format!("\\{:x} ", u32::from(c))),
            Step::Xpath(path) if GAP.is_match(path) => bail!("text from a page cannot go into xpath="),
            Step::Text(words)
            | Step::Label(words)
            | Step::Placeholder(words)
            | Step::Alt(words)
            | Step::Title(words)
            | Step::TestId(words)
            | Step::HasText(words)
            | Step::HasNotText(words) => fill_words(words, texts),
            Step::Role(role) => role.name.iter_mut().for_each(|name| fill_words(name, texts)),
            Step::Has(inner) | Step::HasNot(inner) => fill_steps(inner, texts)?,
            Step::Xpath(_) | Step::Visible(_) | Step::Nth(_) => {}
        }
    }
    Ok(())
}

fn fill_words(words: &mut Words, texts: &[String]) {
    words.text = match words.mode {
        Mode::Loose | Mode::Exact => replace(&words.text, texts, String::from),
        Mode::Pattern | Mode::PatternInAnyCase => replace(&words.text, texts, |c| format!("\\x{:02x}", u32::from(c))),
    };
}

/// `escape` gets each character of a text that could be syntax: ASCII other than letters and digits.
fn replace(code: &str, texts: &[String], escape: fn(char) -> String) -> String {
    let fill = |gap: &Captures| {
        let text = gap[1].parse().ok().and_then(|index: usize| texts.get(index));
        let mut escaped = String::new();
        for character in text.map_or("", String::as_str).chars() {
            if character.is_ascii() && !character.is_ascii_alphanumeric() {
                escaped += &escape(character);
            } else {
                escaped.push(character);
            }
        }
        escaped
    };
    GAP.replace_all(code, fill).into_owned()
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;

    use super::*;

    #[test]
    fn any_text_comes_back_as_it_went_in() {
        let parts = [
            " >> ",
            "\"",
            "'",
            "\\",
            "/",
            ")",
            "(",
            " ",
            "nth=0",
            "i",
            "é",
            " @a",
            "\\n",
            "[",
            "\u{e000}0\u{e001}",
        ];
        let written = format!("tr >> has=(text=\"{0}\") >> role=link:{0} >> nth=1", gap(0));
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..2000 {
            let text: String = (0..4).map(|_| *parts.choose(&mut random).unwrap()).collect();
            let filled = fill_gaps(&written, std::slice::from_ref(&text)).unwrap();
            let steps = locator::parse(&filled).unwrap().steps;
            let [_, Step::Has(inner), Step::Role(role), Step::Nth(1)] = &steps[..] else {
                panic!("{filled}");
            };
            assert!(
                matches!(&inner[..], [Step::Text(words)] if words.text == text),
                "{filled}"
            );
            assert_eq!(role.name, Some(Words::loose(&text)), "{filled}");
        }
    }
}
