//! A typed client of every service, and [`LiveTree`], which follows a page's DOM through it.

mod client;
mod daemon_url;
mod live_tree;
pub mod locator;

pub use self::client::Client;
pub use self::daemon_url::DaemonUrl;
pub use self::live_tree::LiveTree;
