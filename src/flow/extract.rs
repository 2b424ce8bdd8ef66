//! The `extract` step.

use anyhow::Context;
use proto::v1::flow::Extract;
use proto::v1::flow::extract::Source;
use serde_json::Value;
use url::Url;

use super::matches::{RowSource, request_of, rows_of};
use super::values::{Data, Datum};
use super::{Run, responses};

impl Run<'_> {
    pub(super) async fn extract(&mut self, extract: &Extract) -> anyhow::Result<()> {
        let is_list = extract.all || extract.table;
        let found = match extract.source.as_ref().context("there is nothing to extract from")? {
            Source::From(target) => self.elements(target, extract, is_list).await?,
            Source::Response(pattern) => self.responses(pattern, extract).await?,
        };
        let base = self.base_url().await?;
        let mut items = found.into_iter().map(|value| Datum::new(value, &base));
        let data = if is_list {
            Data::List(items.collect())
        } else {
            Data::One(items.next().context("nothing matches")?)
        };
        self.keep(&extract.name, data, extract.append);
        Ok(())
    }

    async fn elements(&mut self, target: &str, extract: &Extract, is_list: bool) -> anyhow::Result<Vec<Value>> {
        let source = RowSource {
            locator: target.to_owned(),
            extract: extract.clone(),
        };
        let is_collected = extract.append || !self.loops.is_empty();
        let rows = if is_collected || extract.table || !extract.fields.is_empty() {
            let list = (is_collected && is_list).then_some(extract.name.as_str());
            self.read_rows(&source, list).await?
        } else {
            self.wait(&[target], true).await?;
            rows_of(self.find(target, request_of(extract)).await?, extract)?
        };
        Ok(rows.into_iter().map(|row| row.value).collect())
    }

    async fn responses(&mut self, pattern: &str, extract: &Extract) -> anyhow::Result<Vec<Value>> {
        if !self.loops.is_empty() {
            self.settle().await?;
        }
        let page = self.page;
        let found = responses::extract(&page.client, &page.session_id, pattern, extract, self.timeout());
        found.await
    }

    /// The URL at which the page's relative links start.
    pub(super) async fn base_url(&self) -> anyhow::Result<Option<Url>> {
        let Ok(url) = Url::parse(&self.page_url().await?) else {
            return Ok(None);
        };
        let in_main_frame = client::locator::parse("base[href]", false)?;
        let bases = self.page.find(in_main_frame, "href").await.unwrap_or_default();
        Ok(url.join(bases.first().map_or("", |base| base.attribute())).ok())
    }
}
