//! Reads the rows of a list, and makes sure in a loop that they are new: none twice, and none left out.

use anyhow::{Context, bail, ensure};
use tokio::time::Instant;

use super::matches::{Row, RowSource, request_of, rows_of};
use super::new_rows::{added, are_placeholders, fingerprint};
use super::settle::LOOK_AGAIN_AFTER;
use super::{Run, locators};

/// The rows that were last read for one list.
pub(super) struct Reading {
    source: RowSource,
    rows: Vec<Row>,
    /// How many actions the flow had taken by then.
    actions: u64,
}

impl Run<'_> {
    /// `list` names the list that the rows are for. It is `None` if they need not be new.
    pub(super) async fn read_rows(&mut self, source: &RowSource, list: Option<&str>) -> anyhow::Result<Vec<Row>> {
        self.settle().await?;
        let Some(list) = list else {
            return self.await_rows(source, None).await;
        };
        let earlier = self.readings.remove(list);
        let turned_at = self.loops.last().and_then(|inner| inner.turns_pages_since());
        // These rows are from the page before, if the loop has done something since that was to bring others.
        let stale = earlier.filter(|earlier| turned_at.is_some_and(|start| self.actions > start.max(earlier.actions)));
        let stale = stale.map(|reading| reading.rows);
        let rows = self.await_rows(source, stale.as_deref()).await?;
        if let Some(inner) = self.loops.last_mut()
            && inner.turns_pages_since().is_some()
        {
            let is_new = inner.note_rows(list, fingerprint(&rows));
            ensure!(is_new || stale.is_none(), "these rows were read on an earlier page");
        }
        let new_rows = added(&stale.unwrap_or_default(), &rows);
        let reading = Reading {
            source: source.clone(),
            rows,
            actions: self.actions,
        };
        self.readings.insert(list.to_owned(), reading);
        Ok(new_rows)
    }

    /// A pass may have changed its own rows, as by checking their boxes. They must not pass for those of the next page.
    pub(super) async fn read_again(&mut self, list: &str) -> anyhow::Result<()> {
        let Some(mut reading) = self.readings.remove(list) else {
            return Ok(());
        };
        if self.actions > reading.actions
            && let Some(rows) = self.rows_now(&reading.source).await?
        {
            reading.rows = rows;
        }
        self.readings.insert(list.to_owned(), reading);
        Ok(())
    }

    /// The rows as they are now, or `None` if nothing matches. Hidden matches count only if none is visible, since some
    /// tables hide the rows of their other pages.
    pub(super) async fn rows_now(&self, source: &RowSource) -> anyhow::Result<Option<Vec<Row>>> {
        for locator in [&locators::visible(&source.locator)?, &source.locator] {
            let matches = self.find(locator, request_of(&source.extract)).await?;
            if !matches.is_empty() {
                return rows_of(matches, &source.extract).map(Some);
            }
        }
        Ok(None)
    }

    async fn await_rows(&self, source: &RowSource, stale: Option<&[Row]>) -> anyhow::Result<Vec<Row>> {
        let start = Instant::now();
        let is_list = source.extract.all || source.extract.table;
        let earlier = stale.unwrap_or_default();
        let is_old = |rows: &[Row]| stale.is_some() && (rows.is_empty() || fingerprint(rows) == fingerprint(earlier));
        let mut has_waited = false;
        let mut has_rested = false;
        loop {
            let problem = match self.rows_now(source).await? {
                None => None,
                Some(rows) if is_old(&rows) => Some("if the last page has a Next, make its locator miss there"),
                Some(rows) if is_list && are_placeholders(&rows, earlier) => {
                    Some("the list shows only a placeholder or a message")
                }
                Some(rows) => {
                    // Rows that have only just come may not be all, and neither may those of a short page.
                    let may_grow = has_waited || rows.len() < earlier.len();
                    if has_rested || !may_grow {
                        return Ok(rows);
                    }
                    self.await_rest(self.timeout()).await?;
                    has_rested = true;
                    continue;
                }
            };
            if start.elapsed() >= self.timeout() {
                let waited = humantime::format_duration(self.timeout());
                if let Some(problem) = problem {
                    bail!("no new rows came within {waited}; {problem}");
                }
                // This fails in the daemon's words, which name the nearest matches.
                let last_look = self.wait_within(&[&source.locator], true, LOOK_AGAIN_AFTER).await;
                last_look.with_context(|| format!("nothing matched within {waited}, nor at a last look"))?;
                bail!("nothing matched within {waited}");
            }
            has_waited = true;
            has_rested = false;
            tokio::time::sleep(LOOK_AGAIN_AFTER).await;
        }
    }
}
