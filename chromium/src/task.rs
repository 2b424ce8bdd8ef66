//! The tasks on a session's thread. A panic in any of them fails the session.
//!
//! Tokio would end only the task. The session would then go on with requests or targets that stay paused for ever.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

thread_local! {
    /// Each session has a thread of its own, and so one of these.
    static PANICKED: CancellationToken = CancellationToken::new();
}

/// Starts a task. It must be called on the session's thread.
pub(crate) fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    tokio::spawn(supervised(task))
}

pub(crate) async fn supervised<T>(task: impl Future<Output = T>) -> T {
    AssertUnwindSafe(task).catch_unwind().await.unwrap_or_else(|panic| {
        PANICKED.with(CancellationToken::cancel);
        std::panic::resume_unwind(panic)
    })
}

/// Returns once a supervised task on this thread has panicked.
pub(crate) async fn panicked() {
    PANICKED.with(CancellationToken::clone).cancelled_owned().await;
}
