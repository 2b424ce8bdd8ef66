//! Reading the target that a model has written.

use client::locator;
use proto::v1::Locator;
use tonic::Status;

pub(super) fn in_any_frame(text: &str) -> Result<Locator, Status> {
    locator::parse(&selector(text), true)
}

/// This is for text and files, which must not end up in whichever frame happens to have such a field.
/// An id or a chain can still name a frame's element on purpose.
pub(super) fn in_main_frame(text: &str) -> Result<Locator, Status> {
    locator::parse(&selector(text), false)
}

pub(super) fn visible_in_main_frame(text: &str) -> Result<Locator, Status> {
    locator::parse(&format!("{} >> visible=true", selector(text)), false)
}

/// Models copy an id as `12` or `[12]`, and neither could be a CSS selector.
fn selector(text: &str) -> String {
    match text.trim().trim_matches(['[', ']']).parse::<u64>() {
        Ok(id) => format!("node={id}"),
        Err(_) => text.to_owned(),
    }
}
