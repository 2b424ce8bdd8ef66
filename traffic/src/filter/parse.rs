//! Reads a filter's text.

use std::ops::RangeInclusive;

use proto::model::Side;
use regex::bytes::{Regex, RegexBuilder};

use super::{Field, Flag, Measure, Term, Test};

const LONGEST_FILTER: usize = 4096;
const MOST_TERMS: usize = 64;
const REGEX_SIZE_LIMIT: usize = 1 << 20;

const REQUEST: &[Side] = &[Side::Request];
const RESPONSE: &[Side] = &[Side::Response];

const FLAGS: [(&str, Flag); 11] = [
    ("running", Flag::Running),
    ("failed", Flag::Failed),
    ("incomplete", Flag::Incomplete),
    ("redirect", Flag::Redirect),
    ("from-cache", Flag::FromCache),
    ("service-worker-intercepted", Flag::ServiceWorkerIntercepted),
    ("service-worker-initiated", Flag::ServiceWorkerInitiated),
    ("ruled", Flag::Touched),
    ("miss", Flag::Missed),
    ("internal", Flag::Internal),
    ("web", Flag::Page),
];

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("bad filter at column {column}, in `{term}`: {cause}")]
pub struct Error {
    /// Counts characters from 1.
    pub column: usize,
    pub term: String,
    pub cause: String,
}

enum Value {
    Plain(String),
    Quoted(String),
    Regex(String),
}

pub(super) fn terms(text: &str) -> Result<Vec<Term>, Error> {
    let error = |rest: &str, len: usize, cause: String| Error {
        column: text[..text.len() - rest.len()].chars().count() + 1,
        term: rest[..len].chars().take(60).collect(),
        cause,
    };
    if text.len() > LONGEST_FILTER {
        return Err(error(
            text,
            text.len(),
            format!("a filter may have {LONGEST_FILTER} bytes at most"),
        ));
    }
    let mut terms = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let (negated, unsigned) = match rest.strip_prefix('-') {
            Some(after) if after.starts_with(|c: char| !c.is_whitespace()) => (true, after),
            _ => (false, rest),
        };
        let (key, after_key) = split_key(unsigned);
        let (value, after) = value(after_key).map_err(|cause| error(after_key, after_key.len(), cause))?;
        let test = if terms.len() < MOST_TERMS {
            test(key, value)
        } else {
            Err(format!("a filter may have {MOST_TERMS} terms at most"))
        };
        terms.push(Term {
            negated,
            test: test.map_err(|cause| error(rest, rest.len() - after.len(), cause))?,
        });
        rest = after.trim_start();
    }
    Ok(terms)
}

/// `https://…` and `localhost:3000` are text, not keys.
fn split_key(term: &str) -> (&str, &str) {
    let is_key =
        |key: &str| !key.is_empty() && key.bytes().all(|c| c.is_ascii_alphabetic() || c == b'-') && key != "localhost";
    term.split_once(':')
        .filter(|(key, value)| is_key(key) && !value.starts_with("//"))
        .unwrap_or(("", term))
}

fn value(text: &str) -> Result<(Value, &str), String> {
    if let Some(quoted) = text.strip_prefix('"') {
        let mut value = String::new();
        let mut chars = quoted.chars();
        loop {
            match chars.next() {
                Some('"') => return Ok((Value::Quoted(value), chars.as_str())),
                Some('\\') if chars.as_str().starts_with(['"', '\\']) => value.extend(chars.next()),
                Some(c) => value.push(c),
                None => return Err("the quote is not closed".into()),
            }
        }
    }
    let (word, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    match word.strip_prefix('/').and_then(|word| word.strip_suffix('/')) {
        Some(regex) if !regex.is_empty() => Ok((Value::Regex(regex.to_owned()), rest)),
        _ => Ok((Value::Plain(word.to_owned()), rest)),
    }
}

fn test(key: &str, value: Value) -> Result<Test, String> {
    let (Value::Plain(text) | Value::Quoted(text) | Value::Regex(text)) = &value;
    if text.is_empty() {
        return Err("a value is missing".into());
    }
    let whole = |field: Field| Ok(Test::Text(field, value.whole("")?));
    let above = |bound: f64| vec![bound.next_up()..=f64::INFINITY];
    let below = |bound: f64| vec![0.0..=bound.next_down()];
    match key.to_ascii_lowercase().as_str() {
        "" | "url" => Ok(Test::Text(Field::Url, value.part()?)),
        "domain" | "host" => Ok(Test::Text(Field::Domain, value.whole(r"(:\d+)?")?)),
        "scheme" => whole(Field::Scheme),
        "method" => whole(Field::Method),
        "mime-type" => whole(Field::MimeType),
        "resource-type" | "type" => whole(Field::ResourceType),
        "frame" => whole(Field::Frame),
        "page" => whole(Field::Page),
        "status-code" | "status" => Ok(Test::Number(
            Measure::Status,
            text.split(',').map(status).collect::<Result<_, _>>()?,
        )),
        "larger-than" => Ok(Test::Number(Measure::Size, above(size(text)?))),
        "smaller-than" => Ok(Test::Number(Measure::Size, below(size(text)?))),
        "slower-than" => Ok(Test::Number(Measure::Duration, above(duration(text)?))),
        "faster-than" => Ok(Test::Number(Measure::Duration, below(duration(text)?))),
        "is" => Ok(Test::Is(text.split(',').map(flag).collect::<Result<_, _>>()?)),
        "header" => header(&Side::BOTH, text),
        "request-header" | "has-request-header" => header(REQUEST, text),
        "response-header" | "has-response-header" => header(RESPONSE, text),
        "cookie-name" => cookie(REQUEST, "cookie", format!(r"(^|; *){}=", regex::escape(text))),
        "cookie-value" => cookie(REQUEST, "cookie", format!("={}(;|$)", regex::escape(text))),
        "set-cookie-name" => cookie(RESPONSE, "set-cookie", format!("^{}=", regex::escape(text))),
        "set-cookie-value" => cookie(RESPONSE, "set-cookie", format!("^[^=;]*={}(;|$)", regex::escape(text))),
        "set-cookie-domain" => cookie(
            RESPONSE,
            "set-cookie",
            format!(r"; *domain=\.?{}(;|$)", regex::escape(text)),
        ),
        "body" => Ok(Test::Body(&Side::BOTH, value.part()?)),
        "request-body" => Ok(Test::Body(REQUEST, value.part()?)),
        "response-body" => Ok(Test::Body(RESPONSE, value.part()?)),
        _ => Err(format!(
            "there is no key `{key}`; to look for this text in URLs, put it in double quotes"
        )),
    }
}

impl Value {
    /// Matches anywhere in a text.
    fn part(&self) -> Result<Regex, String> {
        match self {
            Self::Regex(pattern) => regex(pattern),
            Self::Plain(text) => regex(&with_wildcards(text)),
            Self::Quoted(text) => regex(&regex::escape(text)),
        }
    }

    /// Matches a whole text, which may go on with `suffix`. Commas separate alternatives.
    fn whole(&self, suffix: &str) -> Result<Regex, String> {
        // As in DevTools, `*.a.test` takes in `a.test` itself.
        let one = |text: &str| {
            text.strip_prefix("*.").map_or_else(
                || with_wildcards(text),
                |domain| format!(r"(.*\.)?{}", with_wildcards(domain)),
            )
        };
        match self {
            Self::Regex(pattern) => regex(pattern),
            Self::Plain(text) => regex(&format!(
                "^({}){suffix}$",
                text.split(',').map(one).collect::<Vec<_>>().join("|")
            )),
            Self::Quoted(text) => regex(&format!("^{}{suffix}$", regex::escape(text))),
        }
    }
}

fn with_wildcards(text: &str) -> String {
    text.split('*').map(regex::escape).collect::<Vec<_>>().join("(?s-u:.*)")
}

fn regex(pattern: &str) -> Result<Regex, String> {
    let built = RegexBuilder::new(pattern)
        .case_insensitive(true)
        .size_limit(REGEX_SIZE_LIMIT)
        .build();
    built.map_err(|error| {
        error
            .to_string()
            .lines()
            .last()
            .unwrap_or_default()
            .trim_start_matches("error: ")
            .to_owned()
    })
}

fn header(sides: &'static [Side], text: &str) -> Result<Test, String> {
    let (name, value) = text
        .split_once('=')
        .map_or((text, None), |(name, value)| (name, Some(value)));
    let hint = regex(&with_wildcards(value.unwrap_or(name)))?;
    Ok(Test::Header {
        sides,
        name: name.to_owned(),
        value: value.map(|_| hint.clone()),
        hint,
    })
}

fn cookie(sides: &'static [Side], name: &str, pattern: String) -> Result<Test, String> {
    Ok(Test::Header {
        sides,
        name: name.to_owned(),
        value: Some(regex(&pattern)?),
        hint: regex(name)?,
    })
}

fn flag(name: &str) -> Result<Flag, String> {
    let found = FLAGS
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name))
        .map(|(_, flag)| *flag);
    found.ok_or_else(|| format!("expected one of {}", FLAGS.map(|(name, _)| name).join(", ")))
}

fn status(text: &str) -> Result<RangeInclusive<f64>, String> {
    let code = |text: &str| text.parse::<u16>().ok().filter(|code| *code < 1000).map(f64::from);
    let text = text.to_ascii_lowercase();
    let range = if let Some(class) = text.strip_suffix("xx").filter(|class| class.len() == 1) {
        code(class).map(|class| class * 100.0..=class * 100.0 + 99.0)
    } else if let Some((from, to)) = text.split_once('-') {
        code(from).zip(code(to)).map(|(from, to)| from..=to)
    } else {
        let (comparison, digits) = text.split_at(text.find(|c| !"<>=".contains(c)).unwrap_or(0));
        code(digits).and_then(|code| match comparison {
            "" => Some(code..=code),
            ">" => Some(code + 1.0..=999.0),
            ">=" => Some(code..=999.0),
            "<" => Some(1.0..=code - 1.0),
            "<=" => Some(1.0..=code),
            _ => None,
        })
    };
    range
        .filter(|range| !range.is_empty())
        .ok_or_else(|| "expected a status such as 404, 4xx, 500-504 or >=400".into())
}

fn quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let (_, factor) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    number
        .parse::<f64>()
        .ok()
        .filter(|number| *number >= 0.0)
        .map(|number| number * factor)
}

fn size(text: &str) -> Result<f64, String> {
    let units = [
        ("", 1.0),
        ("k", 1e3),
        ("m", 1e6),
        ("g", 1e9),
        ("ki", 1024.0),
        ("mi", 1048576.0),
        ("gi", 1073741824.0),
    ];
    quantity(text.strip_suffix(['b', 'B']).unwrap_or(text), &units)
        .ok_or_else(|| "expected a size such as 500, 10k or 1.5M".into())
}

fn duration(text: &str) -> Result<f64, String> {
    quantity(text, &[("", 1.0), ("ms", 1.0), ("s", 1e3), ("min", 6e4)])
        .ok_or_else(|| "expected a time such as 200ms or 1.5s".into())
}
