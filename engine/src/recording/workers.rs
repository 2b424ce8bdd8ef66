//! The threads of exports and imports.
//!
//! A HAR is written and parsed by blocking code that goes at its client's pace, so each transfer needs a thread. Only
//! so many run at once. A transfer whose client has stalled gives its turn to one that is waiting.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::oneshot;
use util::sync::Lock;

use super::RecordingError;
use crate::Error;

/// How many exports, and how many imports, run at once.
const MOST_TRANSFERS: usize = 32;
/// A slow client that is alive makes room in its socket's buffers more often than this.
const STALL_TIMEOUT: Duration = Duration::from_secs(5);
/// How often a stalled transfer looks whether another is waiting.
const STALL_CHECK: Duration = Duration::from_millis(250);

pub(super) struct Turns {
    queue: Mutex<Queue>,
    stall_timeout: Duration,
}

struct Queue {
    free: usize,
    /// The newest is served first, so that a crowd of clients that stall delays a later one by just one timeout.
    waiting: Vec<oneshot::Sender<Turn>>,
}

/// The right to run one transfer. It is `None` once it has been passed on.
pub(super) struct Turn(Option<&'static Turns>);

impl Turns {
    pub(super) const fn new() -> Self {
        Self::with_limits(MOST_TRANSFERS, STALL_TIMEOUT)
    }

    const fn with_limits(count: usize, stall_timeout: Duration) -> Self {
        let queue = Queue {
            free: count,
            waiting: Vec::new(),
        };
        Self {
            queue: Mutex::new(queue),
            stall_timeout,
        }
    }

    pub(super) async fn take(&'static self) -> Turn {
        let (sender, turn) = oneshot::channel();
        {
            let mut queue = self.queue.locked();
            if queue.free > 0 {
                queue.free -= 1;
                return Turn(Some(self));
            }
            queue.waiting.retain(|waiter| !waiter.is_closed());
            queue.waiting.push(sender);
        }
        turn.await.expect("a waiter leaves the queue only with a turn")
    }
}

impl Queue {
    fn next_waiter(&mut self) -> Option<oneshot::Sender<Turn>> {
        self.waiting.retain(|waiter| !waiter.is_closed());
        self.waiting.pop()
    }
}

impl Turn {
    /// Waits for a step that is up to the client. It fails if the client stalls while another transfer waits.
    pub(super) async fn wait_for_client<T>(&mut self, step: impl Future<Output = T>) -> Result<T, RecordingError> {
        let mut step = std::pin::pin!(step);
        let mut timeout = self.0.map_or(Duration::ZERO, |turns| turns.stall_timeout);
        while let Some(turns) = self.0 {
            if let Ok(outcome) = tokio::time::timeout(timeout, &mut step).await {
                return Ok(outcome);
            }
            timeout = STALL_CHECK;
            let waiter = turns.queue.locked().next_waiter();
            if let Some(waiter) = waiter {
                drop(waiter.send(Turn(self.0.take())));
            }
        }
        Err(RecordingError::Stalled)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let Some(turns) = self.0 else { return };
        let mut queue = turns.queue.locked();
        let Some(waiter) = queue.next_waiter() else {
            queue.free += 1;
            return;
        };
        // If the waiter has just left, the turn is dropped again, which takes the lock.
        drop(queue);
        drop(waiter.send(Turn(Some(turns))));
    }
}

/// Starts `work` on a thread of its own. If it panics, the outcome is an error.
pub(super) fn spawn<T, W>(work: W) -> impl Future<Output = Result<T, Error>> + use<T, W>
where
    T: Send + 'static,
    W: FnOnce() -> Result<T, Error> + Send + 'static,
{
    let (sender, outcome) = oneshot::channel();
    let thread = std::thread::Builder::new().name("transfer".into());
    let started = thread.spawn(move || drop(sender.send(work())));
    async move {
        started.map_err(|error| RecordingError::TransferFailed(format!("cannot start a thread: {error}")))?;
        outcome
            .await
            .map_err(|_| RecordingError::TransferFailed("its thread panicked".into()))?
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_stalled_client_loses_its_turn_only_to_a_waiting_one() {
        static TURNS: Turns = Turns::with_limits(1, Duration::ZERO);
        let mut first = TURNS.take().await;
        let long_pause = tokio::time::sleep(Duration::from_millis(10));
        assert!(first.wait_for_client(long_pause).await.is_ok());

        let mut older = Box::pin(TURNS.take());
        let mut newer = Box::pin(TURNS.take());
        assert!((&mut older).now_or_never().is_none());
        assert!((&mut newer).now_or_never().is_none());
        assert!(first.wait_for_client(async {}).await.is_ok());
        let stalled = first.wait_for_client(pending::<()>()).await;
        assert!(matches!(stalled, Err(RecordingError::Stalled)));
        drop(first);

        let second = newer.now_or_never().unwrap();
        assert!((&mut older).now_or_never().is_none());
        drop(older);
        drop(second);
        assert!(TURNS.take().now_or_never().is_some());
    }
}
