//! Locators as people and models write them.

use proto::{Reason, v1};
use tonic::Status;

/// Checks the text as the daemon will, so that a mistake shows before anything runs.
pub fn parse(text: &str, all_frames: bool) -> Result<v1::Locator, Status> {
    util::locator::parse(text).map_err(|error| Reason::BadSelector.with(error))?;
    Ok(v1::Locator {
        by: Some(v1::locator::By::Selector(text.to_owned())),
        all_frames,
        ..Default::default()
    })
}
