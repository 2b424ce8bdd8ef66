//! Why the store holds less of a body than the browser gave.

use storage::Extent;

use super::assembler::Stored;

pub(super) const OVER_CAP: &str = "it is larger than the capture's size cap";
pub(super) const LEFT_OUT: &str = "the capture leaves these bodies out";

pub(super) fn not_stored(error: &storage::Error) -> String {
    format!("it could not be stored: {error}")
}

/// Describes the outcome of a write. `is_capped` says that the body went on beyond the size cap.
pub(super) fn stored(written: storage::Result<Extent>, is_capped: bool) -> Stored {
    let shortfall = match &written {
        Err(error) => Some(not_stored(error)),
        Ok(_) => is_capped.then(|| OVER_CAP.to_owned()),
    };
    Stored {
        extent: written.unwrap_or_default(),
        shortfall,
        is_text: false,
    }
}

impl Stored {
    /// Adds what was known of a body before it was stored.
    pub(super) fn with_facts(self, facts: Self) -> Self {
        Self {
            extent: self.extent,
            shortfall: self.shortfall.or(facts.shortfall),
            is_text: facts.is_text,
        }
    }
}
