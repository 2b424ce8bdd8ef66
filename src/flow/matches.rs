//! What to ask a page for, and how its matches become rows.

use anyhow::{Context, bail};
use proto::v1::find_response::{Field, Match};
use proto::v1::flow::Extract;
use proto::v1::{FindRequest, find_request};
use serde_json::{Map, Value};

use super::locators;
use crate::page_client;

/// It ends the name of a field that is a list.
const LIST_MARK: &str = "[]";

#[derive(Clone)]
pub(super) struct Row {
    /// Of its element, or of its table.
    pub node_id: u64,
    /// The text of its element, which tells it from others whose value is the same. A table's record has none.
    pub text: String,
    pub value: Value,
}

/// What to read, and how a match becomes rows.
#[derive(Clone)]
pub(super) struct RowSource {
    pub locator: String,
    pub extract: Extract,
}

pub(super) fn request_of(extract: &Extract) -> FindRequest {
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

pub(super) fn rows_of(mut matches: Vec<Match>, extract: &Extract) -> anyhow::Result<Vec<Row>> {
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
