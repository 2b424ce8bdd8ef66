//! `forEach`, `forEachPage`, `while` and `until`.

use std::collections::HashSet;

use anyhow::{Context, bail, ensure};
use proto::v1::flow::step::Kind;
use proto::v1::flow::{Extract, ForEach, ForEachPage, Step};

use super::Run;
use super::matches::{Row, RowSource};
use super::values::{Data, Datum};

const DEFAULT_MAX: u32 = 1000;

/// A loop that is running.
pub(super) struct Loop {
    /// What one pass is called in an error.
    unit: &'static str,
    /// It counts from 1.
    pass: usize,
    /// Unless it is a `forEach`: how many actions the flow had taken when it began.
    actions_before: Option<u64>,
    /// The first list that this pass has read. Any other that it reads may be the same on every page.
    first_list: Option<String>,
    /// The fingerprints of the rows of its passes.
    seen: HashSet<u64>,
}

impl Loop {
    /// `None` unless the rows that are read next have to be new.
    pub(super) fn turns_pages_since(&self) -> Option<u64> {
        self.actions_before.filter(|_| self.first_list.is_none())
    }

    /// Returns whether no earlier pass had these rows.
    pub(super) fn note_rows(&mut self, list: &str, fingerprint: u64) -> bool {
        self.first_list = Some(list.to_owned());
        self.seen.insert(fingerprint)
    }

    pub(super) fn describe(&self) -> String {
        format!("{} {}", self.unit, self.pass)
    }
}

pub(super) fn item_name(each: &ForEach) -> &str {
    if each.r#as.is_empty() { "item" } else { &each.r#as }
}

/// The name under which a step keeps something, if it does.
pub(super) fn kept_name(step: &Step) -> Option<&str> {
    let name = match step.kind.as_ref()? {
        Kind::Extract(extract) => &extract.name,
        Kind::Download(download) => &download.name,
        _ => return None,
    };
    (!name.is_empty()).then_some(name)
}

fn kept_names<'a>(steps: &'a [Step], names: &mut Vec<&'a str>) {
    for step in steps {
        names.extend(kept_name(step));
        for inner in [&step.steps, &step.then, &step.r#else] {
            kept_names(inner, names);
        }
    }
}

impl Run<'_> {
    pub(super) async fn for_each(&mut self, each: &ForEach, step: &Step) -> anyhow::Result<()> {
        let name = item_name(each);
        if each.rows.is_empty() {
            let written = each.items.iter().map(|item| Datum::new(item.as_str().into(), &None));
            let items = match each.list.as_str() {
                "" => written.collect(),
                list => self.values.list(list)?,
            };
            self.enter(step, "item", None);
            for item in items {
                self.next_pass();
                self.values.set_current(name, Data::One(item));
                self.take_all(&step.steps, "steps").await?;
            }
        } else {
            self.for_each_row(&each.rows, name, step).await?;
        }
        self.values.unset_current(name);
        self.leave(step);
        Ok(())
    }

    async fn for_each_row(&mut self, locator: &str, name: &str, step: &Step) -> anyhow::Result<()> {
        let source = RowSource {
            locator: locator.to_owned(),
            extract: Extract {
                all: true,
                ..Default::default()
            },
        };
        let rows = self.read_rows(&source, Some(&self.step.clone())).await?;
        let base = self.base_url().await?;
        let actions_before = self.actions;
        self.enter(step, "row", None);
        for (index, row) in rows.iter().enumerate() {
            self.next_pass();
            let mut item = Datum::new(row.value.clone(), &base);
            item.node_id = Some(row.node_id);
            if self.actions > actions_before {
                item.node_id = Some(self.find_again(&source, &rows, index).await?);
            }
            self.values.set_current(name, Data::One(item));
            self.take_all(&step.steps, "steps").await?;
        }
        Ok(())
    }

    /// A pass may have redrawn, sorted or shortened the list, or left the page and come back. A script may also use one
    /// element for another row, so a row is known by its text.
    async fn find_again(&mut self, source: &RowSource, rows: &[Row], index: usize) -> anyhow::Result<u64> {
        self.settle().await?;
        let row = &rows[index];
        let now = self.rows_now(source).await?.unwrap_or_default();
        let alike: Vec<&Row> = now.iter().filter(|other| other.text == row.text).collect();
        let count_alike = |rows: &[Row]| rows.iter().filter(|other| other.text == row.text).count();
        if alike.len() == count_alike(rows) {
            return Ok(alike[count_alike(&rows[..index])].node_id);
        }
        // Some rows of this text have gone or changed. If those are the ones that had their turn, the first is next.
        if alike.len() == count_alike(&rows[index..]) {
            return Ok(alike[0].node_id);
        }
        bail!("the row is no longer on the page with the text that it had; a pass that leaves the page must come back")
    }

    pub(super) async fn for_each_page(&mut self, pages: &ForEachPage, step: &Step) -> anyhow::Result<()> {
        self.enter(step, "page", Some(self.actions));
        // Until `next` has matched once, it may be mistyped, and the first page would pass for all.
        let mut must_be_there = !pages.may_be_absent;
        loop {
            self.next_pass();
            self.take_all(&step.steps, "steps").await?;
            self.settle().await?;
            if std::mem::take(&mut must_be_there) {
                let cause = "`next` is not on the first page; set `mayBeAbsent: true` if that can be the only one";
                self.wait(&[&pages.next], true).await.context(cause)?;
            }
            if !self.is_enabled(&pages.next).await? {
                break;
            }
            self.check_max(step)?;
            if let Some(list) = self.loops.last().and_then(|inner| inner.first_list.clone()) {
                self.read_again(&list).await?;
            }
            self.click(&pages.next).await.context("next")?;
            self.settle().await?;
        }
        self.leave(step);
        Ok(())
    }

    /// The condition is filled in anew for each pass, since it may use what the last one has extracted.
    pub(super) async fn repeat(&mut self, step: &Step) -> anyhow::Result<()> {
        self.enter(step, "pass", Some(self.actions));
        loop {
            let goes_on = match self.filled(step)?.kind {
                Some(Kind::While(test)) => self.holds(&test).await?,
                Some(Kind::Until(test)) => !self.holds(&test).await?,
                _ => false,
            };
            if !goes_on {
                break;
            }
            self.check_max(step)?;
            self.next_pass();
            self.take_all(&step.steps, "steps").await?;
        }
        self.leave(step);
        Ok(())
    }

    /// Fails if the innermost loop may not have another pass.
    fn check_max(&self, step: &Step) -> anyhow::Result<()> {
        let max = step.max.unwrap_or(DEFAULT_MAX);
        let done = self.loops.last().map_or(0, |inner| inner.pass);
        ensure!(done < max as usize, "the loop is not done after its `max` of {max}");
        Ok(())
    }

    /// What the loop extracts is a list in the result, even if it has no pass.
    fn enter(&mut self, step: &Step, unit: &'static str, actions_before: Option<u64>) {
        let mut names = Vec::new();
        kept_names(&step.steps, &mut names);
        for name in names {
            self.values.append(name, Data::List(Vec::new()));
        }
        self.loops.push(Loop {
            unit,
            pass: 0,
            actions_before,
            first_list: None,
            seen: HashSet::new(),
        });
    }

    fn next_pass(&mut self) {
        if let Some(inner) = self.loops.last_mut() {
            inner.pass += 1;
            inner.first_list = None;
        }
    }

    fn leave(&mut self, step: &Step) {
        self.loops.pop();
        let mut names = Vec::new();
        kept_names(&step.steps, &mut names);
        for name in names {
            self.values.unset_current(name);
        }
    }
}
