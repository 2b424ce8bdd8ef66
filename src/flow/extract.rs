//! The `extract` step.

use anyhow::{Context, bail};
use proto::v1::find_response::{Field, Match};
use proto::v1::flow::Extract;
use proto::v1::flow::extract::Source;
use proto::v1::{FindRequest, find_request};
use serde_json::{Map, Value};
use url::Url;

use super::rows::{Row, RowSource};
use super::values::{Data, Datum};
use super::{Run, locators, responses};
use crate::page_client;

/// It ends the name of a field that is a list.
const LIST_MARK: &str = "[]";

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
            locator: target,
            request: request_of(extract),
            rows_of: &|matches| rows_of(matches, extract),
        };
        let is_collected = extract.append || !self.loops.is_empty();
        let rows = if is_collected || extract.table || !extract.fields.is_empty() {
            let list = (is_collected && is_list).then_some(extract.name.as_str());
            self.read_rows(&source, list).await?
        } else {
            self.wait(&[target], true).await?;
            rows_of(self.find(target, source.request).await?, extract)?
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

fn request_of(extract: &Extract) -> FindRequest {
    let mut fields = Vec::new();
    for (name, field) in &extract.fields {
        let (selector, attribute) = locators::split_attribute(field);
        fields.push(find_request::Field {
            name: name.clone(),
            selector: selector.to_owned(),
            attribute: attribute.to_owned(),
        });
    }
    FindRequest {
        attribute: extract.attribute.clone(),
        records: extract.table,
        fields,
        ..Default::default()
    }
}

fn rows_of(mut matches: Vec<Match>, extract: &Extract) -> anyhow::Result<Vec<Row>> {
    if !extract.all {
        if extract.table && matches.len() > 1 {
            bail!("{} tables match: narrow the locator, or set `all`", matches.len());
        }
        matches.truncate(1);
    }
    let mut rows = Vec::new();
    for (index, found) in matches.into_iter().enumerate() {
        let values = if extract.table {
            page_client::records(&found)
        } else if !extract.fields.is_empty() {
            vec![object_of(&found.fields).with_context(|| format!("row {}", index + 1))?]
        } else if extract.attribute.is_empty() {
            vec![found.text.as_str().into()]
        } else {
            vec![found.attribute.as_deref().into()]
        };
        rows.extend(values.into_iter().map(|value| Row {
            node_id: found.node_id,
            text: found.text.clone(),
            value,
        }));
    }
    Ok(rows)
}

fn object_of(fields: &[Field]) -> anyhow::Result<Value> {
    let mut object = Map::new();
    for Field { name, values } in fields {
        if let Some(name) = name.strip_suffix(LIST_MARK) {
            object.insert(name.to_owned(), values.as_slice().into());
        } else if values.len() > 1 {
            let count = values.len();
            bail!("{count} elements match the field {name}: add `>> nth=0`, or call it {name}{LIST_MARK} for a list");
        } else {
            object.insert(name.clone(), values.first().map(String::as_str).into());
        }
    }
    Ok(object.into())
}
