//! Reads the rows of a list, and makes sure in a loop that they are new: none twice, and none left out.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{bail, ensure};
use proto::v1::FindRequest;
use proto::v1::find_response::Match;
use serde_json::Value;
use tokio::time::Instant;

use super::settle::LOOK_AGAIN_AFTER;
use super::{Run, locators};

#[derive(Clone)]
pub(super) struct Row {
    /// Of its element, or of its table.
    pub node_id: u64,
    /// The text of its element, which tells it from others whose value is the same.
    pub text: String,
    pub value: Value,
}

/// The rows that were last read for one list.
pub(super) struct Reading {
    rows: Vec<Row>,
    /// How many actions the flow had taken by then.
    actions: u64,
}

/// What to read, and how a match becomes rows.
pub(super) struct RowSource<'a> {
    pub locator: &'a str,
    pub request: FindRequest,
    pub rows_of: &'a dyn Fn(Vec<Match>) -> anyhow::Result<Vec<Row>>,
}

impl Run<'_> {
    /// `list` names the list that the rows are for. It is `None` if they need not be new.
    pub(super) async fn read_rows(&mut self, source: &RowSource<'_>, list: Option<&str>) -> anyhow::Result<Vec<Row>> {
        self.settle().await?;
        let Some(list) = list else {
            return self.await_rows(source, None).await;
        };
        let earlier = self.readings.remove(list);
        let turned_at = self.loops.last().and_then(|inner| inner.turns_pages_since());
        // These rows are from the page before, if the loop has done something since that was to bring others.
        let stale = earlier.filter(|earlier| turned_at.is_some_and(|start| self.actions > start.max(earlier.actions)));
        let stale = stale.map(|reading| reading.rows);
        let mut rows = self.await_rows(source, stale.as_deref()).await?;
        if let Some(inner) = self.loops.last_mut()
            && inner.turns_pages_since().is_some()
        {
            let is_new = inner.note_rows(fingerprint(&rows));
            ensure!(is_new || stale.is_none(), "these rows were read on an earlier page");
        }
        let reading = Reading {
            rows: rows.clone(),
            actions: self.actions,
        };
        self.readings.insert(list.to_owned(), reading);
        if let Some(stale) = stale
            && continues(&stale, &rows)
        {
            rows.drain(..stale.len());
        }
        Ok(rows)
    }

    /// The rows as they are now, or `None` if nothing matches. Hidden matches count only if none is visible, since some
    /// tables hide the rows of their other pages.
    pub(super) async fn rows_now(&self, source: &RowSource<'_>) -> anyhow::Result<Option<Vec<Row>>> {
        for locator in [&locators::visible(source.locator)?, source.locator] {
            let matches = self.find(locator, source.request.clone()).await?;
            if !matches.is_empty() {
                return (source.rows_of)(matches).map(Some);
            }
        }
        Ok(None)
    }

    async fn await_rows(&self, source: &RowSource<'_>, stale: Option<&[Row]>) -> anyhow::Result<Vec<Row>> {
        let start = Instant::now();
        let is_new =
            |rows: &[Row]| stale.is_none_or(|stale| !rows.is_empty() && fingerprint(rows) != fingerprint(stale));
        let mut has_waited = false;
        let mut has_rested = false;
        loop {
            let rows = self.rows_now(source).await?;
            let is_absent = rows.is_none();
            if let Some(rows) = rows.filter(|rows| is_new(rows)) {
                // Rows that have only just come may not be all, and a short page may be a placeholder such as "Loading".
                let is_short = stale.is_some_and(|stale| rows.len() < stale.len());
                if has_rested || !(has_waited || is_short) {
                    return Ok(rows);
                }
                self.await_rest(self.timeout()).await?;
                has_rested = true;
                continue;
            }
            if start.elapsed() >= self.timeout() {
                let waited = humantime::format_duration(self.timeout());
                if is_absent {
                    // This fails in the daemon's words, which name the nearest matches.
                    self.wait_within(&[source.locator], true, LOOK_AGAIN_AFTER).await?;
                    bail!("nothing matched within {waited}");
                }
                bail!("no new rows came within {waited}; if the last page has a Next, make its locator miss there");
            }
            has_waited = true;
            has_rested = false;
            tokio::time::sleep(LOOK_AGAIN_AFTER).await;
        }
    }
}

/// Ids are left out, since a page can draw the same rows again.
fn fingerprint(rows: &[Row]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for row in rows {
        (&row.text, &row.value).hash(&mut hasher);
    }
    hasher.finish()
}

/// Whether rows were added after the earlier ones, as by "Load more".
fn continues(earlier: &[Row], rows: &[Row]) -> bool {
    rows.len() > earlier.len() && fingerprint(&rows[..earlier.len()]) == fingerprint(earlier)
}
