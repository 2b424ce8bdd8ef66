//! The syntax of locators, as docs/locators.md gives it. Clients check a locator with it, and the daemon runs the result.

mod parse;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::Serialize;

pub use self::parse::parse;

/// The most bytes in a locator. It leaves room for a script in `js=`.
pub const LONGEST: usize = 65_536;
/// The most steps in a locator, with those inside `has=`.
pub const MOST_STEPS: usize = 32;
/// How deeply `has=` may nest. Each level can multiply the work of a search.
pub const DEEPEST: usize = 3;

/// Where a search begins, and the steps from there.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chain {
    /// Without it, the search begins at the document.
    pub start: Option<Start>,
    pub steps: Vec<Step>,
}

/// Names one element without a search.
#[derive(Clone, Debug, PartialEq)]
pub enum Start {
    Node(u64),
    Point { x: f64, y: f64 },
    Script(String),
}

/// Searches inside the matches so far, or keeps some of them. The page script reads it as JSON.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "camelCase")]
pub enum Step {
    Css(String),
    Xpath(String),
    Text(Words),
    Role(Role),
    Label(Words),
    Placeholder(Words),
    Alt(Words),
    Title(Words),
    TestId(Words),
    HasText(Words),
    HasNotText(Words),
    Has(Vec<Step>),
    HasNot(Vec<Step>),
    Visible(bool),
    /// It counts from 0, or back from the end if it is negative.
    Nth(i32),
}

/// A text, and how to compare it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Words {
    pub text: String,
    pub mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    /// A part is enough, in any letter case.
    Loose,
    Exact,
    /// The text is a regular expression of JavaScript.
    Pattern,
    PatternInAnyCase,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Role {
    /// `*` stands for any role.
    pub role: String,
    pub name: Option<Words>,
    /// Each is the name of an ARIA state, such as `checked`, and the value that it must have.
    pub states: Vec<(String, String)>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("column {column} of the locator: {cause}")]
pub struct Error {
    /// It counts characters, from 1.
    pub column: usize,
    pub cause: String,
}

impl Words {
    pub fn loose(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            mode: Mode::Loose,
        }
    }
}

impl Step {
    /// Whether it only keeps some of the matches so far.
    pub fn is_filter(&self) -> bool {
        use Step::{Has, HasNot, HasNotText, HasText, Nth, Visible};
        matches!(
            self,
            HasText(_) | HasNotText(_) | Has(_) | HasNot(_) | Visible(_) | Nth(_)
        )
    }

    /// Whether it asks for roles, itself or in an inner step.
    pub fn needs_roles(&self) -> bool {
        match self {
            Self::Role(_) => true,
            Self::Has(inner) | Self::HasNot(inner) => inner.iter().any(Self::needs_roles),
            _ => false,
        }
    }
}

impl fmt::Display for Words {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let text = &self.text;
        let escaped = || text.replace('\\', r"\\").replace('"', r#"\""#);
        let is_plain = |c: char| c.is_alphanumeric() || " -_.".contains(c);
        match self.mode {
            Mode::Loose if !text.is_empty() && text.trim() == text && text.chars().all(is_plain) => f.write_str(text),
            Mode::Loose => write!(f, "\"{}\"i", escaped()),
            Mode::Exact => write!(f, "\"{}\"", escaped()),
            Mode::Pattern => write!(f, "/{text}/"),
            Mode::PatternInAnyCase => write!(f, "/{text}/i"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let joined = |steps: &[Self]| steps.iter().map(Self::to_string).collect::<Vec<_>>().join(" >> ");
        match self {
            Self::Css(selector) => write!(f, "css={selector}"),
            Self::Xpath(path) => write!(f, "xpath={path}"),
            Self::Text(words) => write!(f, "text={words}"),
            Self::Role(Role { role, name, states }) => {
                write!(f, "role={role}")?;
                for (state, value) in states {
                    write!(f, "[{state}={value}]")?;
                }
                name.iter().try_for_each(|name| write!(f, ":{name}"))
            }
            Self::Label(words) => write!(f, "label={words}"),
            Self::Placeholder(words) => write!(f, "placeholder={words}"),
            Self::Alt(words) => write!(f, "alt={words}"),
            Self::Title(words) => write!(f, "title={words}"),
            Self::TestId(words) => write!(f, "testid={words}"),
            Self::HasText(words) => write!(f, "has-text={words}"),
            Self::HasNotText(words) => write!(f, "has-not-text={words}"),
            Self::Has(inner) => write!(f, "has=({})", joined(inner)),
            Self::HasNot(inner) => write!(f, "has-not=({})", joined(inner)),
            Self::Visible(wanted) => write!(f, "visible={wanted}"),
            Self::Nth(index) => write!(f, "nth={index}"),
        }
    }
}
