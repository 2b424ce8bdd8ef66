//! Searching a body of any size in bounded memory.

use regex::bytes::Regex;
use storage::BodyReader;

pub(super) const WINDOW: u64 = 4 << 20;
/// In a body larger than the window, a longer match than this may be missed.
const OVERLAP: u64 = 64 << 10;

pub(super) fn contains(body: &BodyReader, pattern: &Regex) -> storage::Result<bool> {
    for offset in (0..body.size()).step_by(WINDOW as usize) {
        // A byte of context on each side keeps `^`, `$` and `\b` from matching at a window's edge.
        let before = u64::from(offset > 0);
        let bytes = body.read_range(offset - before, before + WINDOW + OVERLAP)?;
        let is_last = offset + WINDOW + OVERLAP >= body.size();
        if pattern
            .find_at(&bytes, before as usize)
            .is_some_and(|found| is_last || found.start() as u64 <= WINDOW)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
