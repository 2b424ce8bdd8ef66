//! Which exchanges and bodies to keep.

use proto::model::Side;
use util::pattern::Patterns;

#[derive(Debug, Default)]
pub struct Policy {
    /// Empty for all.
    pub included: Patterns,
    pub excluded: Patterns,
    pub without_bodies: Vec<Side>,
    pub max_body_bytes: Option<u64>,
}

impl Policy {
    pub fn cap(&self) -> u64 {
        self.max_body_bytes.unwrap_or(u64::MAX)
    }

    pub fn admits(&self, url: &str) -> bool {
        (self.included.is_empty() || self.included.matches(url))
            && (self.excluded.is_empty() || !self.excluded.matches(url))
    }
}
