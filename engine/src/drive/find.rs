//! Reading all that a locator matches.

use proto::v1::FindRequest;
use proto::v1::find_response::{Field, Match};
use serde::{Deserialize, Serialize};
use serde_json::json;
use util::locator::Step;

use super::matches::Query;
use super::records::{Row, lay_out};
use super::{Driver, Error, limits};
use crate::deadline::ask_page;
use crate::lookup::{Scope, ask_finder};

const MOST_FIELDS: usize = 100;

/// What the page script is to read of each match.
#[derive(Serialize)]
struct Wanted<'a> {
    attribute: &'a str,
    records: bool,
    fields: Vec<WantedField<'a>>,
}

#[derive(Serialize)]
struct WantedField<'a> {
    #[serde(skip)]
    name: &'a str,
    steps: Vec<Step>,
    attribute: &'a str,
}

#[derive(Deserialize)]
struct Reading {
    id: u32,
    text: String,
    attribute: Option<String>,
    /// It is there if records are wanted, and the element is a table or holds one.
    rows: Option<Vec<Row>>,
    fields: Vec<Vec<String>>,
}

impl Driver {
    /// All that a locator matches now.
    pub(crate) async fn find(&self, request: &FindRequest) -> Result<Vec<Match>, Error> {
        let locator = request.locator.clone().unwrap_or_default();
        limits::check_locator(&locator)?;
        let query = Query::new(&locator)?;
        let wanted = wanted_by(request)?;
        let find = async {
            let mut scopes = self.matches(&query).await?;
            // A search may have spared itself the look for closed shadow roots, but their text is to be read too.
            let mut has_new_roots = false;
            for scope in &scopes {
                has_new_roots |= scope.agent.find_all_closed_roots().await?;
            }
            if has_new_roots && !query.chain.steps.is_empty() {
                scopes = self.matches(&query).await?;
            }
            let mut matches = Vec::new();
            for scope in &scopes {
                matches.extend(read(scope, &wanted).await?);
            }
            Ok(matches)
        };
        ask_page(&self.tab, self.timeout, find).await
    }
}

fn wanted_by(request: &FindRequest) -> Result<Wanted<'_>, Error> {
    if request.fields.len() > MOST_FIELDS {
        return Err(Error::Invalid(format!("there may be {MOST_FIELDS} fields at most")));
    }
    let mut fields = Vec::new();
    for field in &request.fields {
        let refuse = |cause: String| Error::BadSelector(format!("the field {:?}: {cause}", field.name));
        let chain = match field.selector.trim() {
            "" => Default::default(),
            selector => util::locator::parse(selector).map_err(|error| refuse(error.to_string()))?,
        };
        if chain.start.is_some() {
            return Err(refuse("node=, at= and js= do not search inside a match".into()));
        }
        fields.push(WantedField {
            name: &field.name,
            steps: chain.steps,
            attribute: &field.attribute,
        });
    }
    Ok(Wanted {
        attribute: &request.attribute,
        records: request.records,
        fields,
    })
}

async fn read(scope: &Scope, wanted: &Wanted<'_>) -> Result<Vec<Match>, Error> {
    let needs_roles = wanted
        .fields
        .iter()
        .flat_map(|field| &field.steps)
        .any(Step::needs_roles);
    let arguments = json!([scope.ids(), wanted]);
    let readings: Vec<Reading> = ask_finder(&scope.agent, "finder.read", arguments, needs_roles).await?;
    let mut matches = Vec::new();
    for reading in readings {
        let node_id = scope.agent.id(reading.id).0;
        if wanted.records && reading.rows.is_none() {
            let complaint = format!("node {node_id} is no table or grid, and does not hold exactly one");
            return Err(Error::Invalid(complaint));
        }
        let table = lay_out(&reading.rows.unwrap_or_default())?;
        let named = |(field, values): (&WantedField, _)| Field {
            name: field.name.to_owned(),
            values,
        };
        matches.push(Match {
            node_id,
            text: reading.text,
            attribute: reading.attribute,
            columns: table.columns,
            records: table.records,
            fields: wanted.fields.iter().zip(reading.fields).map(named).collect(),
            continued: false,
        });
    }
    Ok(matches)
}
