//! Saving a session's state to a file, and loading it from one.

mod cookies;
mod file;

use std::path::Path;

use anyhow::Context;
use proto::v1;

use super::output::Output;
use super::render::escape_for_terminal;
use crate::page_client::PageClient;

pub(super) async fn save(page: &PageClient, path: &Path) -> anyhow::Result<()> {
    let request = v1::StateRequest {
        session_id: page.session_id.clone(),
        as_text: true,
        ..Default::default()
    };
    let state = page.client.state().get_state(request).await?.into_inner();
    let text = file::write(&state)?;
    Output::save(path, text.as_bytes())?;
    for what in &state.omitted {
        warn(&format!("Not saved: {what}."));
    }
    if text.len() > file::LARGEST {
        warn("The file is over 64 MiB, which is more than can be loaded again.");
    }
    warn_of_bound_sessions(&state);
    Ok(())
}

pub(super) async fn load(page: &PageClient, path: &Path) -> anyhow::Result<()> {
    let request = v1::SetStateRequest {
        session_id: page.session_id.clone(),
        state: Some(read(path)?),
    };
    let loaded = page.client.state().set_state(request).await;
    loaded.with_context(|| format!("cannot use {}", path.display()))?;
    Ok(())
}

/// Reads a file of any of the known formats, and says what of it will not be loaded.
pub(super) fn read(path: &Path) -> anyhow::Result<v1::State> {
    let parsed = file::read(path).with_context(|| format!("cannot use {}", path.display()))?;
    for what in &parsed.left_out {
        warn(&format!("Not loaded: {what}."));
    }
    warn_of_bound_sessions(&parsed.state);
    Ok(parsed.state)
}

fn warn_of_bound_sessions(state: &v1::State) {
    for session in &state.device_bound_sessions {
        let names = session.cookie_names.join(", ");
        warn(&format!(
            "The login at {} is bound to the browser that made it. In any other, these cookies will soon stop working: {names}.",
            session.site
        ));
    }
}

fn warn(words: &str) {
    note!("{}", escape_for_terminal(words));
}
