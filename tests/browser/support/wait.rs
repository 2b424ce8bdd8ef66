//! Waiting on conditions, with a limit that turns a hang into a failure.

use std::time::Duration;

/// Far above what any step takes on a busy two-core machine, so that it never decides a result.
const WAIT_TIMEOUT: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(20);

/// `None` if the future hangs.
pub async fn patiently<T>(future: impl Future<Output = T>) -> Option<T> {
    tokio::time::timeout(WAIT_TIMEOUT, future).await.ok()
}

/// Polls for a condition that raises no event, such as a file appearing.
pub async fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let polling = async {
        loop {
            match probe() {
                Some(found) => return found,
                None => tokio::time::sleep(POLL).await,
            }
        }
    };
    patiently(polling)
        .await
        .unwrap_or_else(|| panic!("gave up waiting until {what}"))
}
