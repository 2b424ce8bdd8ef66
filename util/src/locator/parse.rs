//! From the text of a locator to its steps.

use super::{Chain, DEEPEST, Error, LONGEST, MOST_STEPS, Mode, Role, Start, Step, Words};

const STEP_NAMES: &str = "css, xpath, text, role, label, placeholder, alt, title, testid, node, at, js, \
                          has, has-not, has-text, has-not-text, visible and nth";
const STATES: [&str; 5] = ["checked", "disabled", "expanded", "pressed", "selected"];
/// What other tools add to CSS, and how a locator says the same.
const FOREIGN_CSS: [(&str, &str); 10] = [
    (":has-text(", "button >> has-text=Buy"),
    (":contains(", "button >> has-text=Buy"),
    (":text(", "nav >> text=Home"),
    (":text-is(", "nav >> text=\"Home\""),
    (":text-matches(", "nav >> text=/^Home/"),
    (":visible", "button >> visible=true"),
    (":nth-match(", "button >> nth=0"),
    (":eq(", "button >> nth=0"),
    (".first(", "button >> nth=0"),
    (".nth(", "button >> nth=0"),
];

pub fn parse(text: &str) -> Result<Chain, Error> {
    let mut parser = Parser {
        text,
        rest: text.trim_start_matches('\u{feff}').trim_start(),
        steps: 0,
        parentheses: 0,
        depth: 0,
    };
    if text.len() > LONGEST {
        return Err(parser.error(format!("a locator has {LONGEST} bytes at most")));
    }
    let start = parser.start()?;
    let mut steps = Vec::new();
    if start.is_none() || parser.separator() {
        steps = parser.steps(start.is_some())?;
    }
    if !parser.rest.trim().is_empty() {
        return Err(parser.error("expected ` >> ` or the end"));
    }
    Ok(Chain { start, steps })
}

struct Parser<'a> {
    text: &'a str,
    /// The end of the text, which has not been read yet.
    rest: &'a str,
    steps: usize,
    /// How many `has=(` are open.
    parentheses: usize,
    /// How many `has=` are open, with or without a parenthesis.
    depth: usize,
}

impl<'a> Parser<'a> {
    fn error(&self, cause: impl ToString) -> Error {
        self.error_at(self.rest, cause)
    }

    /// The place is an earlier or later value of `rest`.
    fn error_at(&self, place: &str, cause: impl ToString) -> Error {
        let before = &self.text[..self.text.len() - place.len()];
        Error {
            column: before.chars().count() + 1,
            cause: cause.to_string(),
        }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken.trim()
    }

    /// Skips a sign and the space around it, if the sign comes next.
    fn skip(&mut self, sign: &str) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(sign) else {
            return false;
        };
        self.rest = rest.trim_start();
        true
    }

    fn separator(&mut self) -> bool {
        self.skip(">>")
    }

    fn word(&mut self) -> String {
        self.take(word_length(self.rest)).to_lowercase()
    }

    fn ends_step(&self, rest: &str) -> bool {
        let rest = rest.trim_start();
        rest.is_empty() || rest.starts_with(">>") || (self.parentheses > 0 && rest.starts_with(')'))
    }

    fn start(&mut self) -> Result<Option<Start>, Error> {
        let Some((name, value)) = step_name(self.rest) else {
            return Ok(None);
        };
        if !["node", "at", "js"].contains(&name.as_str()) {
            return Ok(None);
        }
        self.rest = value;
        let (start, complaint) = match name.as_str() {
            "node" => (self.plain().parse().ok().map(Start::Node), "node= takes a number"),
            "at" => (point(self.plain()), "at= takes X,Y"),
            _ => (self.script(), "js= takes an expression"),
        };
        start.map(Some).ok_or_else(|| self.error_at(value, complaint))
    }

    /// `>>` is an operator of JavaScript too, so only a step with a name ends a script.
    fn script(&mut self) -> Option<Start> {
        let starts_step = |rest: &str| {
            let next = rest.strip_prefix(">> ").and_then(step_name);
            next.is_some_and(|(_, value)| !value.starts_with('='))
        };
        let end = unquoted(self.rest).find(|&(at, depth)| depth == 0 && starts_step(&self.rest[at..]));
        let script = self.take(end.map_or(self.rest.len(), |(at, _)| at));
        (!script.is_empty()).then(|| Start::Script(script.to_owned()))
    }

    fn steps(&mut self, has_matches: bool) -> Result<Vec<Step>, Error> {
        let mut steps = vec![self.step(has_matches)?];
        while self.separator() {
            steps.push(self.step(true)?);
        }
        Ok(steps)
    }

    /// `has_matches` says whether an earlier step has left something to filter.
    fn step(&mut self, has_matches: bool) -> Result<Step, Error> {
        let place = self.rest;
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return Err(self.error(format!("a locator has {MOST_STEPS} steps at most")));
        }
        let Some((name, value)) = step_name(place) else {
            return self.unnamed_step(has_matches);
        };
        self.rest = value;
        let step = match name.as_str() {
            "css" => self.css()?,
            "xpath" => Step::Xpath(self.selector()?.to_owned()),
            "text" => Step::Text(self.words()?),
            "role" => Step::Role(self.role()?),
            "label" => Step::Label(self.words()?),
            "placeholder" => Step::Placeholder(self.words()?),
            "alt" => Step::Alt(self.words()?),
            "title" => Step::Title(self.words()?),
            "testid" | "data-testid" => Step::TestId(self.words()?),
            "has-text" => Step::HasText(self.words()?),
            "has-not-text" => Step::HasNotText(self.words()?),
            "has" => Step::Has(self.inner()?),
            "has-not" => Step::HasNot(self.inner()?),
            "visible" => Step::Visible(self.parsed("visible= takes true or false")?),
            "nth" => Step::Nth(self.parsed("nth= takes a number: 0 is the first, and -1 the last")?),
            "node" | "at" | "js" => return Err(self.error_at(place, format!("{name}= can only be the first step"))),
            _ => {
                let cause =
                    format!("{name}= is no step. For an attribute write [{name}=…]. The steps are {STEP_NAMES}");
                return Err(self.error_at(place, cause));
            }
        };
        if step.is_filter() && !has_matches {
            let cause = format!("{name}= filters the step before it, as in `li >> {step}`");
            return Err(self.error_at(place, cause));
        }
        Ok(step)
    }

    fn unnamed_step(&mut self, has_matches: bool) -> Result<Step, Error> {
        if self.rest.starts_with(['"', '\'']) {
            return Ok(Step::Text(self.words()?));
        }
        let path = self.rest.trim_start_matches('(');
        if ["//", "./", ".."].iter().any(|start| path.starts_with(start)) {
            return Ok(Step::Xpath(self.selector()?.to_owned()));
        }
        if self.rest.starts_with("getBy") || self.rest.starts_with("page.getBy") {
            return Err(self.error("a locator is no code: write role=button:Buy, text=Buy or label=Email"));
        }
        // HTML has no elements of these two names.
        Ok(match self.css()? {
            Step::Css(name) if has_matches && name == "first" => Step::Nth(0),
            Step::Css(name) if has_matches && name == "last" => Step::Nth(-1),
            step => step,
        })
    }

    fn css(&mut self) -> Result<Step, Error> {
        let place = self.rest;
        let selector = self.selector()?;
        for (at, _) in unquoted(selector) {
            if let Some((foreign, ours)) = FOREIGN_CSS.iter().find(|(name, _)| selector[at..].starts_with(name)) {
                let cause = format!("{} is not CSS: write it as in `{ours}`", foreign.trim_end_matches('('));
                return Err(self.error_at(&place[at..], cause));
            }
        }
        Ok(Step::Css(selector.to_owned()))
    }

    /// Reads CSS or XPath. Only the browser can tell whether it is well formed.
    fn selector(&mut self) -> Result<&'a str, Error> {
        let ends_here = |rest: &str| !rest.starts_with(char::is_whitespace) && self.ends_step(rest);
        let end = unquoted(self.rest).find(|&(at, depth)| depth == 0 && ends_here(&self.rest[at..]));
        let selector = self.take(end.map_or(self.rest.len(), |(at, _)| at));
        if selector.is_empty() {
            return Err(self.error("a step is missing"));
        }
        Ok(selector)
    }

    /// Reads a value in which quotes mean nothing. A `>>` ends it only between spaces, so `Next >>` is a value.
    fn plain(&mut self) -> &'a str {
        let mut open = 0;
        for (at, c) in self.rest.char_indices() {
            let is_separator = c.is_whitespace() && {
                let after = self.rest[at + c.len_utf8()..].strip_prefix(">>");
                after.is_some_and(|after| after.starts_with(char::is_whitespace) && !after.trim_start().is_empty())
            };
            if is_separator || (c == ')' && open == 0 && self.parentheses > 0) {
                return self.take(at);
            }
            match c {
                '(' => open += 1,
                ')' => open -= 1,
                _ => {}
            }
        }
        self.take(self.rest.len())
    }

    fn parsed<T: std::str::FromStr>(&mut self, complaint: &str) -> Result<T, Error> {
        let place = self.rest;
        let value = self.selector().unwrap_or_default().to_lowercase();
        value.parse().map_err(|_| self.error_at(place, complaint))
    }

    fn words(&mut self) -> Result<Words, Error> {
        if let Some((words, rest)) = delimited(self.rest)
            && self.ends_step(rest)
        {
            self.rest = rest;
            return Ok(words);
        }
        if self.rest.starts_with(">> ") && step_name(&self.rest[3..]).is_some() {
            return Err(self.error("a value is missing"));
        }
        match self.plain() {
            "" => Err(self.error("a value is missing")),
            text => Ok(Words::loose(text)),
        }
    }

    fn inner(&mut self) -> Result<Vec<Step>, Error> {
        if self.depth == DEEPEST {
            return Err(self.error(format!("has= nests {DEEPEST} deep at most")));
        }
        self.depth += 1;
        let steps = if self.skip("(") {
            self.parentheses += 1;
            let steps = self.steps(false)?;
            self.parentheses -= 1;
            if !self.skip(")") {
                return Err(self.error("expected `)`"));
            }
            steps
        } else {
            vec![self.step(false)?]
        };
        self.depth -= 1;
        Ok(steps)
    }

    fn role(&mut self) -> Result<Role, Error> {
        let is_any = self.skip("*");
        let mut role = Role {
            role: if is_any { "*".into() } else { self.word() },
            ..Role::default()
        };
        if role.role.is_empty() {
            return Err(self.error("role= takes a role, as in role=button:Buy"));
        }
        self.brackets(&mut role)?;
        let has_colon = self.skip(":");
        if let Some((name, rest)) = delimited(self.rest.trim_start())
            && (self.ends_step(rest) || rest.starts_with('['))
        {
            role.name = Some(name);
            self.rest = rest;
            self.brackets(&mut role)?;
        } else if has_colon && !self.rest.is_empty() {
            role.name = Some(self.words()?);
        }
        if !self.ends_step(self.rest) {
            return Err(self.error("expected a colon before the name, as in role=button:Buy"));
        }
        Ok(role)
    }

    /// Reads such things as `[name="Buy"]`, `[checked]` and `[level=2]`.
    fn brackets(&mut self, role: &mut Role) -> Result<(), Error> {
        while self.skip("[") {
            let place = self.rest;
            let key = self.word();
            let value = self.skip("=").then(|| self.bracketed_value());
            let state = value.as_ref().map_or("true".into(), |value| value.text.to_lowercase());
            let is_state = STATES.contains(&key.as_str()) && ["true", "false", "mixed"].contains(&state.as_str());
            if key == "name" && value.is_some() {
                role.name = value;
            } else if is_state || (key == "level" && state.parse::<u16>().is_ok()) {
                role.states.push((key, state));
            } else {
                let states = STATES.join(", ");
                let cause = format!("a role takes [name=…], [level=N], and these as true, false or mixed: {states}");
                return Err(self.error_at(place, cause));
            }
            if !self.skip("]") {
                return Err(self.error("expected `]`"));
            }
        }
        Ok(())
    }

    fn bracketed_value(&mut self) -> Words {
        if let Some((words, rest)) = delimited(self.rest) {
            self.rest = rest;
            return words;
        }
        Words::loose(self.take(self.rest.find(']').unwrap_or(self.rest.len())))
    }
}

fn word_length(text: &str) -> usize {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    end.unwrap_or(text.len())
}

/// Splits `name=value`. No CSS selector begins like that.
fn step_name(text: &str) -> Option<(String, &str)> {
    let (name, rest) = text.split_at(word_length(text));
    let value = rest.trim_start().strip_prefix('=')?;
    (!name.is_empty()).then(|| (name.to_lowercase(), value.trim_start()))
}

fn point(text: &str) -> Option<Start> {
    let (x, y) = text.split_once(',')?;
    Some(Start::Point {
        x: x.trim().parse().ok()?,
        y: y.trim().parse().ok()?,
    })
}

/// The offset of each character that is neither quoted nor escaped, and the number of brackets open before it.
fn unquoted(code: &str) -> impl Iterator<Item = (usize, usize)> {
    let mut quote = None;
    let mut is_escaped = false;
    let mut open = 0_usize;
    code.char_indices().filter_map(move |(at, c)| {
        let depth = open;
        let is_bare = quote.is_none() && !is_escaped;
        match c {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            _ if quote == Some(c) => quote = None,
            _ if quote.is_some() => {}
            '"' | '\'' | '`' => quote = Some(c),
            '(' | '[' | '{' => open += 1,
            ')' | ']' | '}' => open = open.saturating_sub(1),
            _ => {}
        }
        is_bare.then_some((at, depth))
    })
}

/// Reads a value in quotes or in slashes, and returns what follows it too.
fn delimited(text: &str) -> Option<(Words, &str)> {
    let delimiter = text.chars().next().filter(|c| ['"', '\'', '/'].contains(c))?;
    let mut value = String::new();
    let mut chars = text[1..].chars();
    loop {
        match chars.next()? {
            c if c == delimiter => break,
            '\\' => match chars.next()? {
                c if delimiter != '/' && (c == delimiter || c == '\\') => value.push(c),
                'n' | 't' if delimiter != '/' => value.push(' '),
                c => value.extend(['\\', c]),
            },
            c => value.push(c),
        }
    }
    let rest = chars.as_str();
    let (mode, rest) = match (delimiter, rest.strip_prefix('i')) {
        ('/', Some(rest)) => (Mode::PatternInAnyCase, rest),
        ('/', None) if value.contains(['^', '$', '*', '+', '?', '|', '\\', '[']) => (Mode::Pattern, rest),
        // Something like `/docs/` is a path.
        ('/', None) => return None,
        (_, Some(rest)) => (Mode::Loose, rest),
        (_, None) => (Mode::Exact, rest.strip_prefix('s').unwrap_or(rest)),
    };
    Some((Words { text: value, mode }, rest))
}
