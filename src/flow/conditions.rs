//! The tests of `assert`, `if`, `while` and `until`.

use anyhow::{Context, bail, ensure};
use proto::v1::flow::Test;
use proto::v1::flow::test::Of;
use proto::v1::{FindRequest, find_request};
use regex::Regex;
use serde_json::Value;
use tokio::time::Instant;
use util::pattern::Patterns;

use super::settle::LOOK_AGAIN_AFTER;
use super::{Run, locators};

/// In characters.
const LONGEST_QUOTE: usize = 200;
/// An element is disabled if it or one around it says so.
const DISABLED: &str = "xpath=ancestor-or-self::*[@aria-disabled='true' or @inert or @disabled]";
/// Many pagers say it only with a class, on a link or on its `<li>`.
const CLASSES: &str = "xpath=self::* | parent::li";

/// What a look at the page found.
enum Found {
    Flag(bool, &'static str),
    Text(String),
    /// There is no one text to compare, for this reason.
    NoText(String),
}

/// Refuses a test that could never be judged.
pub(super) fn check(test: &Test) -> anyhow::Result<()> {
    let of = test.of.as_ref();
    let of = of.context("a condition needs visible, hidden, enabled, url, text, count or value")?;
    let compares = !comparisons(test, |text| text.to_owned()).is_empty();
    match of {
        Of::Text(_) | Of::Count(_) | Of::Value(_) => {
            ensure!(compares, "it needs equals, contains, matches, atLeast or atMost");
        }
        _ => ensure!(!compares, "only text, count and value can be compared"),
    }
    ensure!(
        test.attribute.is_empty() || matches!(of, Of::Text(_)),
        "`attribute` goes with `text`"
    );
    if let Of::Url(pattern) = of {
        ensure!(
            !pattern.starts_with('/'),
            "a pattern is for the whole URL, as in */shop*"
        );
        Patterns::new(&[pattern])?;
    }
    test.matches.as_deref().map(Regex::new).transpose()?;
    Ok(())
}

pub(super) fn locator_of(test: &Test) -> Option<&str> {
    match test.of.as_ref()? {
        Of::Visible(target) | Of::Hidden(target) | Of::Enabled(target) | Of::Text(target) | Of::Count(target) => {
            Some(target)
        }
        Of::Url(_) | Of::Value(_) => None,
    }
}

impl Run<'_> {
    /// Judges the page once it is at rest.
    pub(super) async fn holds(&mut self, test: &Test) -> anyhow::Result<bool> {
        if !matches!(test.of, Some(Of::Value(_))) {
            self.settle().await?;
        }
        match self.look(test).await? {
            Found::NoText(reason) => bail!("there is no text to compare: {reason}"),
            found => judge(test, &found).with_context(|| self.mismatch(test, &found)),
        }
    }

    pub(super) async fn assert(&mut self, test: &Test) -> anyhow::Result<()> {
        let is_fixed = matches!(test.of, Some(Of::Value(_)));
        // That something is absent would hold just as well on a page that has not answered yet.
        if !is_fixed && (test.not || matches!(test.of, Some(Of::Hidden(_) | Of::Count(_)))) {
            self.settle().await?;
        }
        let start = Instant::now();
        loop {
            let found = self.look(test).await?;
            if judge(test, &found).unwrap_or(false) {
                return Ok(());
            }
            if is_fixed || start.elapsed() >= self.timeout() {
                bail!(self.mismatch(test, &found));
            }
            tokio::time::sleep(LOOK_AGAIN_AFTER).await;
        }
    }

    /// Whether some visible match does not look disabled.
    pub(super) async fn is_enabled(&self, target: &str) -> anyhow::Result<bool> {
        let field = |name: &str, selector: &str, attribute: &str| find_request::Field {
            name: name.to_owned(),
            selector: selector.to_owned(),
            attribute: attribute.to_owned(),
        };
        let request = FindRequest {
            fields: vec![field("disabled", DISABLED, ""), field("classes", CLASSES, "class")],
            ..Default::default()
        };
        for found in self.find(&locators::visible(target)?, request).await? {
            let [disabled, classes] = &found.fields[..] else {
                bail!("the daemon is too old to read fields");
            };
            let mut classes = classes.values.iter().flat_map(|names| names.split_whitespace());
            if disabled.values.is_empty() && !classes.any(means_disabled) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn look(&self, test: &Test) -> anyhow::Result<Found> {
        let request = FindRequest {
            attribute: test.attribute.clone(),
            ..Default::default()
        };
        let visible = async |target: &str| self.find(&locators::visible(target)?, request.clone()).await;
        Ok(match test.of.as_ref().context("the condition is empty")? {
            Of::Visible(target) => Found::Flag(!visible(target).await?.is_empty(), "visible"),
            Of::Hidden(target) => Found::Flag(visible(target).await?.is_empty(), "hidden"),
            Of::Enabled(target) => Found::Flag(self.is_enabled(target).await?, "enabled"),
            Of::Url(_) => Found::Text(self.page_url().await?),
            Of::Count(target) => Found::Text(visible(target).await?.len().to_string()),
            Of::Value(value) => Found::Text(value.clone()),
            Of::Text(target) => match &visible(target).await?[..] {
                [one] if test.attribute.is_empty() => Found::Text(one.text.clone()),
                [one] => Found::Text(one.attribute().to_owned()),
                all => Found::NoText(format!("{} visible matches", all.len())),
            },
        })
    }

    fn mismatch(&self, test: &Test, found: &Found) -> String {
        // A text is hidden before it is cut, or half of a secret could be left.
        let quote = |text: &str| {
            let hidden = self.hidden.in_errors.hide_text(text);
            let mut shown: String = hidden.chars().take(LONGEST_QUOTE).collect();
            if shown.len() < hidden.len() {
                shown.push('…');
            }
            Value::from(shown).to_string()
        };
        let mut wanted = comparisons(test, quote);
        let subject = match &test.of {
            Some(Of::Url(pattern)) => {
                wanted.push(format!("match {}", quote(pattern)));
                "the URL".to_owned()
            }
            Some(Of::Text(target)) if test.attribute.is_empty() => format!("the text of {target}"),
            Some(Of::Text(target)) => format!("the {} of {target}", test.attribute),
            Some(Of::Count(target)) => format!("the count of {target}"),
            _ => locator_of(test).unwrap_or("the value").to_owned(),
        };
        let found = match found {
            Found::Flag(is_so, state) => {
                wanted.push(format!("be {state}"));
                format!("that it is{}", if *is_so { "" } else { " not" })
            }
            Found::Text(text) => quote(text),
            Found::NoText(reason) => reason.clone(),
        };
        let not = if test.not { " not" } else { "" };
        format!("expected {subject}{not} to {}, but found {found}", wanted.join(" and "))
    }
}

/// Such as `disabled`, `is-disabled` or `pager__next--disabled`, but not a variant such as `disabled:opacity-50`.
fn means_disabled(class: &str) -> bool {
    let class = class.to_ascii_lowercase();
    class.rsplit(['-', '_']).next() == Some("disabled") && !class.contains(':') && !class.ends_with("not-disabled")
}

fn comparisons(test: &Test, quote: impl Fn(&str) -> String) -> Vec<String> {
    let all = [
        test.equals.as_ref().map(|text| format!("equal {}", quote(text))),
        test.contains.as_ref().map(|text| format!("contain {}", quote(text))),
        test.matches.as_ref().map(|text| format!("match {}", quote(text))),
        test.at_least.map(|number| format!("be at least {number}")),
        test.at_most.map(|number| format!("be at most {number}")),
    ];
    all.into_iter().flatten().collect()
}

fn judge(test: &Test, found: &Found) -> anyhow::Result<bool> {
    let holds = match (found, &test.of) {
        (Found::NoText(_), _) => return Ok(false),
        (Found::Flag(is_so, _), _) => *is_so,
        (Found::Text(url), Some(Of::Url(pattern))) => Patterns::new(&[pattern])?.matches(url),
        (Found::Text(text), _) => compare(test, text)?,
    };
    Ok(holds != test.not)
}

fn compare(test: &Test, text: &str) -> anyhow::Result<bool> {
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let text = squeezed(text);
    let mut holds = test.equals.as_deref().is_none_or(|wanted| text == squeezed(wanted));
    holds &= test
        .contains
        .as_deref()
        .is_none_or(|part| text.contains(&squeezed(part)));
    if let Some(pattern) = &test.matches {
        holds &= Regex::new(pattern)?.is_match(&text);
    }
    if test.at_least.is_some() || test.at_most.is_some() {
        // Whether "1,234" is above a thousand depends on the page's language, so it is not guessed.
        let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
        let number = number.context("it is not a plain number")?;
        holds &= test.at_least.is_none_or(|least| number >= least);
        holds &= test.at_most.is_none_or(|most| number <= most);
    }
    Ok(holds)
}
