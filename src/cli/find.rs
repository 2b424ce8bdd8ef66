//! `wiremirror page find`.

use std::io::{self, Write};
use std::time::Duration;

use proto::v1;
use serde_json::{Value, json};

use super::render;
use crate::page_client::{self, PageClient};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    locator: String,
    /// Print this attribute instead, of each match that has it
    #[arg(long, value_name = "NAME")]
    attribute: Option<String>,
    /// Print the rows of each matched table, as a JSON list of records
    #[arg(long, conflicts_with = "attribute")]
    table: bool,
    /// Print a JSON list, with each match's node id
    #[arg(long, conflicts_with = "table")]
    json: bool,
}

/// Waits for the first match, so that a page which is still loading does not pass for an empty one.
pub(super) async fn run(args: Args, page: &PageClient, all_frames: bool, timeout: Duration) -> anyhow::Result<()> {
    let locator = client::locator::parse(&args.locator, all_frames)?;
    page.wait_for(vec![page_client::present(locator.clone())], timeout)
        .await?;
    let request = v1::FindRequest {
        locator: Some(locator),
        attribute: args.attribute.clone().unwrap_or_default(),
        records: args.table,
        ..Default::default()
    };
    let matches = page.find_all(request).await?;
    let mut out = io::stdout().lock();
    if args.table || args.json {
        let list: Value = if args.table {
            matches.iter().flat_map(page_client::records).collect()
        } else {
            matches.iter().map(|found| as_json(found, &args)).collect()
        };
        return Ok(writeln!(out, "{}", render::escape_json_for_terminal(list.to_string()))?);
    }
    for found in matches {
        let text = match args.attribute {
            Some(_) => found.attribute,
            None => Some(found.text),
        };
        for line in text.iter().flat_map(|text| text.split('\n')) {
            // Tabs part the cells of a row.
            let cells: Vec<_> = line.split('\t').map(render::escape_for_terminal).collect();
            writeln!(out, "{}", cells.join("\t"))?;
        }
    }
    Ok(())
}

fn as_json(found: &v1::find_response::Match, args: &Args) -> Value {
    let mut object = json!({ "nodeId": found.node_id, "text": found.text });
    if args.attribute.is_some() {
        object["attribute"] = found.attribute.as_deref().into();
    }
    object
}
