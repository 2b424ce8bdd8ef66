//! Everything that can be known of a flow before a browser starts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use proto::v1::flow::extract::Source;
use proto::v1::flow::step::Kind;
use proto::v1::flow::{Extract, ForEach, Login, Step};
use proto::v1::{self, Flow};
use url::Url;
use util::address::parse_page_url;
use util::pattern::Patterns;

use super::actions::action_of;
use super::loops::{item_name, kept_name};
use super::template::{self, Extracted, Filling};
use super::totp::Totp;
use super::values::split_first;
use super::variables::{Hidden, Variables};
use super::{Plan, conditions, locators, own_part};
use crate::page_client::Destination;

/// How deeply loops and conditions may nest.
const DEEPEST: usize = 8;

struct Checker<'a> {
    variables: &'a mut Variables,
    hidden: &'a mut Hidden,
    folder: &'a Path,
    /// The names that the steps so far keep something under, and whether that is a list to append to.
    kept: HashMap<String, bool>,
    /// The name of each enclosing loop's item. It is empty for a loop that has none.
    loops: Vec<String>,
}

/// Fills in all but the steps, whose turn comes when they run. `given` has plain variables.
pub(crate) fn check(
    mut written: Flow,
    given: &[(String, String)],
    folder: PathBuf,
    hidden: &mut Hidden,
) -> anyhow::Result<Plan> {
    let mut variables = Variables::of(&written, given)?;
    written.variables.clear();
    let rules = written.rules.take();
    let steps = std::mem::take(&mut written.steps);
    let mut look_up = |name: &str| variables.require(name, hidden).map(Filling::Written);
    let mut flow = template::fill(&written, &folder, &mut look_up)?;
    variables.hide_logins(&flow, hidden);
    flow.timeout.map(check_time).transpose().context("timeout")?;
    let url = parse_page_url(&flow.url).context("url")?;
    for login in flow.http_logins.iter_mut().filter(|login| login.origin.is_empty()) {
        login.origin = url.origin().ascii_serialization();
    }
    if let Some(login) = &flow.login {
        check_login(login)?;
    }
    let mut checker = Checker {
        variables: &mut variables,
        hidden,
        folder: &folder,
        kept: HashMap::new(),
        loops: Vec::new(),
    };
    checker.check_all(&steps, "steps", 0)?;
    Ok(Plan {
        flow: Flow { rules, steps, ..flow },
        variables,
        folder,
    })
}

fn check_time(time: prost_types::Duration) -> anyhow::Result<()> {
    ensure!(time.seconds >= 0 && time.nanos >= 0, "a time may not be negative");
    Ok(())
}

fn is_word(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn check_login(login: &Login) -> anyhow::Result<()> {
    parse_page_url(&login.url).context("login.url")?;
    ensure!(
        !login.user.is_empty() && !login.password.is_empty(),
        "login needs a user and a password"
    );
    let needed = [
        ("userField", &login.user_field),
        ("passwordField", &login.password_field),
        ("submit", &login.submit),
        ("success", &login.success),
    ];
    for (name, text) in needed {
        locator(text).with_context(|| format!("login.{name}"))?;
    }
    ensure!(
        login.code_field.is_empty() == login.totp_secret.is_empty(),
        "login.codeField and login.totpSecret go together"
    );
    if !login.totp_secret.is_empty() {
        Totp::parse(&login.totp_secret).context("login.totpSecret")?;
    }
    Ok(())
}

impl Checker<'_> {
    fn check_all(&mut self, steps: &[Step], path: &str, depth: usize) -> anyhow::Result<()> {
        for (index, step) in steps.iter().enumerate() {
            let path = format!("{path}[{index}]");
            ensure!(
                depth <= DEEPEST,
                "{path}: loops and conditions nest {DEEPEST} deep at most"
            );
            self.check_one(step).context(path.clone())?;
            check_last_page(step, steps.get(index + 1)).context(path.clone())?;

            // Only one branch runs, so both may use the same names.
            let before = self.kept.clone();
            self.check_all(&step.then, &format!("{path}.then"), depth + 1)?;
            let after_then = std::mem::replace(&mut self.kept, before);
            self.check_all(&step.r#else, &format!("{path}.else"), depth + 1)?;
            self.kept.extend(after_then);

            self.loops.push(match &step.kind {
                Some(Kind::ForEach(each)) => item_name(each).to_owned(),
                _ => String::new(),
            });
            self.check_all(&step.steps, &format!("{path}.steps"), depth + 1)?;
            self.loops.pop();
        }
        Ok(())
    }

    fn check_one(&mut self, step: &Step) -> anyhow::Result<()> {
        self.check_references(step)?;
        let folder = self.folder;
        let filled = template::fill(&own_part(step), folder, &mut |reference| self.look_up(reference))?;
        let kind = filled.kind.as_ref();
        let kind = kind.context("the step is empty; in YAML, a text that starts with # must be quoted")?;
        let acts = action_of(kind, None, folder, locator)?.is_some();
        check_companions(step, kind, acts)?;
        match kind {
            Kind::Goto(url) => {
                if let Destination::Url(url) = Destination::parse(url) {
                    parse_page_url(&url)?;
                }
            }
            Kind::Sleep(time) => check_time(*time)?,
            Kind::WaitFor(target) => drop(locator(target)?),
            Kind::Extract(extract) => check_extract(extract, !self.loops.is_empty())?,
            Kind::Assert(test) | Kind::If(test) | Kind::While(test) | Kind::Until(test) => {
                conditions::check(test)?;
                conditions::locator_of(test).map(locator).transpose()?;
            }
            Kind::ForEach(each) => self.check_for_each(each)?,
            Kind::ForEachPage(pages) => drop(locator(&pages.next).context("next")?),
            _ => {}
        }
        if let Some(name) = kept_name(&filled) {
            let appends = matches!(kind, Kind::Extract(extract) if extract.append);
            let is_list = appends || !self.loops.is_empty();
            ensure!(!self.is_item(name), "{name} is the name of a loop's item");
            if let Some(was_list) = self.kept.insert(name.to_owned(), is_list) {
                let cause = "each step needs a name of its own, or else `append: true` outside a loop";
                ensure!(was_list && is_list, "{name} is taken: {cause}");
            }
        }
        Ok(())
    }

    /// `${unit-price}` is no reference, so it would be typed as it stands.
    fn check_references(&self, step: &Step) -> anyhow::Result<()> {
        let written = proto::json::to_string(&own_part(step)).replace("$${", "");
        for name in self.kept.keys().filter(|name| !is_word(name)) {
            ensure!(
                !written.contains(&format!("${{{name}")),
                "rename {name}: in ${{…}}, a name has only letters, digits and underscores"
            );
        }
        Ok(())
    }

    fn check_for_each(&self, each: &ForEach) -> anyhow::Result<()> {
        let sources = [each.rows.is_empty(), each.list.is_empty(), each.items.is_empty()];
        let count = sources.iter().filter(|is_empty| !**is_empty).count();
        ensure!(count == 1, "forEach needs one of `rows`, `list` and `items`");
        if !each.rows.is_empty() {
            locator(&each.rows)?;
        }
        let (list, _) = split_first(&each.list);
        ensure!(
            each.list.is_empty() || self.is_known(list),
            "`list` takes the bare name of something that an earlier step extracts"
        );
        let name = item_name(each);
        ensure!(is_word(name), "a name has only letters, digits and underscores");
        let is_taken = self.is_known(name) || self.variables.get(name).is_some();
        ensure!(
            !is_taken,
            "{name} is taken: give the loop's item another name with `as`"
        );
        Ok(())
    }

    fn is_item(&self, name: &str) -> bool {
        !name.is_empty() && self.loops.iter().any(|item| item == name)
    }

    fn is_known(&self, name: &str) -> bool {
        self.is_item(name) || self.kept.contains_key(name)
    }

    /// What will be extracted is not known yet, so a value that fits anywhere stands in for it.
    fn look_up(&mut self, reference: &str) -> anyhow::Result<Filling> {
        let (name, path) = split_first(reference);
        if self.variables.get(reference).is_none() && self.is_known(name) {
            return Ok(Filling::Extracted(Extracted {
                text: "0".into(),
                base: Url::parse("http://localhost/").ok(),
                ..Default::default()
            }));
        }
        ensure!(
            path.is_empty(),
            "no earlier step extracts {name}; write $${{ for a plain ${{"
        );
        self.variables.require(name, self.hidden).map(Filling::Written)
    }
}

/// Refuses the keys beside a step's kind that it has no use for.
fn check_companions(step: &Step, kind: &Kind, acts: bool) -> anyhow::Result<()> {
    let is_capped = matches!(kind, Kind::While(_) | Kind::Until(_) | Kind::ForEachPage(_));
    let is_loop = is_capped || matches!(kind, Kind::ForEach(_));
    let branches = !step.then.is_empty() || !step.r#else.is_empty();
    ensure!(
        branches == matches!(kind, Kind::If(_)),
        "`if` and `then` or `else` go together"
    );
    ensure!(step.steps.is_empty() != is_loop, "a loop and `steps` go together");
    ensure!(
        is_capped || step.max.is_none(),
        "`max` goes with while, until and forEachPage"
    );
    ensure!(step.max != Some(0), "`max` is at least 1");
    ensure!(acts || step.dialog.is_none(), "`dialog` goes with a step that acts");
    Ok(())
}

/// "While there is a Next: read, and click it" never reads the last page, and nothing would show that.
fn check_last_page(step: &Step, following: Option<&Step>) -> anyhow::Result<()> {
    let Some(Kind::While(test) | Kind::Until(test)) = &step.kind else {
        return Ok(());
    };
    let reads = |step: &Step| matches!(step.kind, Some(Kind::Extract(_) | Kind::ForEach(_)));
    let is_next = |step: &Step| matches!(&step.kind, Some(Kind::Click(target)) if Some(target.as_str()) == conditions::locator_of(test));
    let Some(click) = step.steps.iter().position(is_next) else {
        return Ok(());
    };
    let (before, after) = step.steps.split_at(click);
    if before.iter().any(reads) && !after.iter().chain(following).any(reads) {
        bail!("this loop would leave out the last page: use forEachPage");
    }
    Ok(())
}

fn check_extract(extract: &Extract, is_in_loop: bool) -> anyhow::Result<()> {
    ensure!(!extract.name.is_empty(), "extract needs a name of its own");
    let forms = [!extract.attribute.is_empty(), !extract.fields.is_empty(), extract.table];
    let forms = forms.iter().filter(|is_set| **is_set).count();
    ensure!(forms <= 1, "extract takes one of `attribute`, `fields` and `table`");
    match extract.source.as_ref().context("extract needs `from` or `response`")? {
        Source::From(target) if extract.field.is_empty() => drop(locator(target)?),
        Source::Response(_) if is_in_loop && extract.all => {
            bail!("`all` would take the responses of earlier passes again: put this step after the loop");
        }
        Source::Response(pattern) if forms == 0 => drop(Patterns::new(&[pattern])?),
        _ => bail!("`attribute`, `fields` and `table` go with `from`, and `field` with `response`"),
    }
    for (name, field) in &extract.fields {
        let (selector, attribute) = locators::split_attribute(field);
        if attribute.is_empty() || !selector.is_empty() {
            locator(selector).with_context(|| format!("fields.{name}"))?;
        }
    }
    Ok(())
}

fn locator(text: &str) -> anyhow::Result<v1::Locator> {
    ensure!(
        !text.trim().is_empty(),
        "a locator is needed; in YAML, one that starts with # must be quoted"
    );
    Ok(client::locator::parse(text, false)?)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn outcome(steps: &str) -> Result<(), String> {
        let steps: Value = serde_yaml_ng::from_str(steps).unwrap();
        let flow = proto::json::from_value(&json!({"url": "http://a.test/", "steps": steps})).unwrap();
        let checked = check(flow, &[], "/flows".into(), &mut Hidden::default());
        checked.map(drop).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_mistake_is_named_with_its_path() {
        for (steps, words) in [
            ("[{while: {visible: a}}]", "steps[0]: a loop and `steps`"),
            ("[{click: a, then: [click: b]}]", "go together"),
            ("[{if: {text: a}, then: [click: b]}]", "needs equals"),
            (
                "[{if: {visible: a}, else: [click: a, click: '']}]",
                "steps[0].else[1]: a locator",
            ),
            ("[{forEach: {list: teas}, steps: [click: a]}]", "an earlier step"),
            (
                "[{forEach: {rows: a}, steps: [click: a]}, click: '${item.x}']",
                "no earlier step extracts item",
            ),
            (
                "[extract: {name: a, from: a}, extract: {name: a, from: b}]",
                "a is taken",
            ),
            ("[sleep: -1s]", "negative"),
            ("[assert: {url: /shop, not: true}]", "whole URL"),
            (
                "[extract: {name: a-b, from: a}, fill: {target: a, text: '${a-b}'}]",
                "rename a-b",
            ),
            ("[{sleep: 1s, dialog: {accept: true}}]", "a step that acts"),
            (
                "[{while: {visible: a}, steps: [extract: {name: x, from: b}, click: a]}]",
                "last page",
            ),
        ] {
            let error = outcome(steps).unwrap_err();
            assert!(error.contains(words), "{steps}: {error}");
        }
    }

    #[test]
    fn both_branches_may_extract_one_name_for_later_steps() {
        let branch = "[extract: {name: a, from: a}]";
        outcome(&format!(
            "[{{if: {{visible: a}}, then: {branch}, else: {branch}}}, goto: '${{a}}']"
        ))
        .unwrap();
    }

    #[test]
    fn nesting_has_a_limit() {
        let nested = |depth| {
            (0..depth).fold("[click: a]".to_owned(), |inner, _| {
                format!("[{{if: {{visible: a}}, then: {inner}}}]")
            })
        };
        outcome(&nested(DEEPEST)).unwrap();
        assert!(outcome(&nested(DEEPEST + 1)).unwrap_err().contains("8 deep"));
    }
}
