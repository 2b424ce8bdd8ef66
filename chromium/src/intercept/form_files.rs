//! Getting the files of a form that navigates, which its paused request leaves out if they come from disk
//! (content/browser/devtools/protocol/network_handler.cc).
//!
//! Capture rebuilds the body of such a form from what the page reports. The request stays paused until it has.

use std::time::Duration;

use util::sync::blocking;

use super::Rules;
use super::request::Paused;
use crate::browser::Browser;
use crate::capture::protocol::PostDataEntry;
use crate::cdp::Binary;

/// How long to wait for the rebuilt body. Capture gives up sooner, so this matters only if it never sees the form.
const REBUILD_TIMEOUT: Duration = Duration::from_secs(25);

/// Whether a replay will have to compare files that the request does not show.
pub(super) fn are_needed(paused: &Paused, rules: &dyn Rules) -> bool {
    paused.resource_type == "Document"
        && !paused.is_response()
        && paused
            .request
            .post_data_entries
            .iter()
            .any(|entry| entry.bytes.is_none())
        && rules.compares_files(paused)
}

/// Returns the request with its whole body, or as it was if that cannot be had.
pub(super) async fn add(browser: Browser, mut paused: Paused) -> Paused {
    if let Some(body) = rebuilt_body(&browser, &paused).await
        && agrees(&paused.request.post_data_entries, &body)
    {
        paused.request.post_data_entries = vec![PostDataEntry {
            bytes: Some(Binary(body)),
        }];
    }
    paused
}

async fn rebuilt_body(browser: &Browser, paused: &Paused) -> Option<Vec<u8>> {
    let boundary = multer::parse_boundary(paused.header("content-type")?).ok()?;
    let extent = tokio::time::timeout(REBUILD_TIMEOUT, browser.rule_outcomes().forms.body(&boundary))
        .await
        .ok()??;
    let store = browser.store().clone();
    blocking(move || store.read_extent(extent)?.read_range(0, extent.len))
        .await
        .ok()
}

/// Whether the rebuilt body is what the request shows, with something in each of its gaps.
fn agrees(entries: &[PostDataEntry], mut rebuilt: &[u8]) -> bool {
    let mut follows_gap = false;
    for entry in entries {
        let Some(Binary(shown)) = &entry.bytes else {
            follows_gap = true;
            continue;
        };
        match memchr::memmem::find(rebuilt, shown) {
            Some(at) if at == 0 || follows_gap => rebuilt = &rebuilt[at + shown.len()..],
            _ => return false,
        }
        follows_gap = false;
    }
    rebuilt.is_empty()
}
