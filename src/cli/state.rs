//! Saving a session's state to a file, and loading it from one.

use std::path::Path;

use anyhow::Context;
use proto::{dynamic, v1};

use super::output::Output;
use crate::page_client::PageClient;

pub(super) async fn save(page: &PageClient, file: &Path) -> anyhow::Result<()> {
    let request = v1::StateRequest {
        session_id: page.session_id.clone(),
        ..Default::default()
    };
    let state = page.client.state().get_state(request).await?;
    Output::save(file, proto::json::to_string(state.get_ref()).as_bytes())
}

pub(super) async fn load(page: &PageClient, file: &Path) -> anyhow::Result<()> {
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    let request = v1::SetStateRequest {
        session_id: page.session_id.clone(),
        state: Some(dynamic::parse_as(&text)?),
    };
    page.client.state().set_state(request).await?;
    Ok(())
}
