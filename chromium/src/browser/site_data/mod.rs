//! What origins store: localStorage, IndexedDB and private files.
//!
//! An origin's contents pass through here as the JSON text of its entry in Playwright's storage-state file. Only
//! the scripts beside this file look inside it.

mod bound_sessions;
mod spare_tab;

use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

pub use self::spare_tab::SpareTab;
use super::{Browser, Error};
use crate::cdp::{Cdp, ContextId, ScriptResult, SessionId, Target};

const SCRIPTS: &str = concat!(
    include_str!("values.js"),
    include_str!("read.js"),
    include_str!("write.js")
);

#[derive(Debug, Deserialize)]
pub struct Stored {
    /// Empty if the origin stores nothing.
    pub json: String,
    /// A line for each thing that could not be copied.
    pub omitted: Vec<String>,
}

#[derive(Deserialize)]
struct Answer<T> {
    done: Option<T>,
    problem: Option<String>,
}

impl Browser {
    /// Reads the origin that a page shows. It fails if that is no longer `origin`.
    pub(crate) async fn read_storage(&self, page: &Arc<Target>, origin: &str, is_exact: bool) -> Result<Stored, Error> {
        let world = self.cdp().isolated_world(page, &page.id, "storage").await?;
        run(self.cdp(), &page.session, Some(world), &reading(origin, is_exact)).await
    }
}

fn reading(origin: &str, is_exact: bool) -> String {
    format!("readOrigin({}, {is_exact})", json!(origin))
}

async fn run<T: DeserializeOwned>(
    cdp: &Cdp,
    session: &SessionId,
    world: Option<ContextId>,
    call: &str,
) -> Result<T, Error> {
    let mut params = json!({
        "expression": format!("(() => {{ 'use strict'; {SCRIPTS}; return settle({call}); }})()"),
        "awaitPromise": true,
        "returnByValue": true,
    });
    if let Some(world) = world {
        params["contextId"] = json!(world);
    }
    let result: ScriptResult<Answer<T>> = cdp.call(session, "Runtime.evaluate", params).await?;
    let answer = result
        .into_result()
        .map_err(Error::Threw)?
        .value
        .ok_or(Error::DocumentGone)?;
    answer
        .done
        .ok_or_else(|| Error::SiteData(answer.problem.unwrap_or_default()))
}
