//! Cutting a list into pages.

use crate::Error;

const DEFAULT_PAGE: u32 = 100;
const LARGEST_PAGE: u32 = 10_000;
/// Half of what gRPC clients accept by default.
const PAGE_BYTES: usize = 2 << 20;

/// How many items a page may have, given what the caller asked for.
pub(crate) fn page_size(asked: u32) -> usize {
    let size = if asked == 0 { DEFAULT_PAGE } else { asked };
    size.min(LARGEST_PAGE) as usize
}

/// Gives one page, and the first item of the next one.
pub(crate) fn take_page<T: prost::Message>(
    items: impl Iterator<Item = storage::Result<T>>,
    asked_size: u32,
) -> storage::Result<(Vec<T>, Option<T>)> {
    let size = page_size(asked_size);
    let mut page = Vec::new();
    let mut bytes = 0;
    for item in items {
        let item = item?;
        bytes += item.encoded_len();
        if page.len() == size || bytes > PAGE_BYTES && !page.is_empty() {
            return Ok((page, Some(item)));
        }
        page.push(item);
    }
    Ok((page, None))
}

pub(crate) fn bad_page_token() -> Error {
    Error::Invalid("page_token is not one that a page gave".into())
}
