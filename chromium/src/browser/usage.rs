//! What a launched browser's processes cost.

pub use platform::Usage as BrowserUsage;
use platform::process::Group;

use super::Browser;

impl Browser {
    /// This blocks while it reads every process. An attached browser's usage is zero.
    pub fn browser_usage(&self) -> BrowserUsage {
        match self.0.process_id {
            Some(leader) => Group::new(leader).usage(),
            None => BrowserUsage::default(),
        }
    }
}
