//! Trying again until a page is ready, or the time is up.

use std::time::Duration;

use chromium::CommandError::{Crashed, Detached, Refused};
use chromium::Error::{Command, DocumentGone};
use tokio::time::Instant;

use super::Error;
use crate::error::{Obstacle, Problem};

const POLL: Duration = Duration::from_millis(25);
/// An attempt that has begun is given this much beyond the timeout.
const LAST_ATTEMPT: Duration = Duration::from_secs(2);

/// Paces the attempts at one thing.
pub(super) struct Attempts {
    start: Instant,
    timeout: Duration,
}

impl Attempts {
    pub(super) fn new(timeout: Duration) -> Self {
        Self {
            start: Instant::now(),
            timeout,
        }
    }

    /// `None` asks for another attempt.
    pub(super) async fn make<T>(&self, attempt: impl Future<Output = Result<T, Error>>) -> Result<Option<T>, Error> {
        let began = Instant::now();
        let limit = self.time_left().saturating_add(LAST_ATTEMPT);
        let obstacle = match tokio::time::timeout(limit, attempt).await {
            Ok(Ok(done)) => return Ok(Some(done)),
            Ok(Err(error)) => obstacle_of(error)?,
            Err(_) => Obstacle::SilentPage,
        };
        // The pause is as long as the attempt was, so that a large page keeps half of its time for itself.
        self.pause_for(POLL.max(began.elapsed()), obstacle).await?;
        Ok(None)
    }

    /// Waits before another attempt, or fails with the obstacle if the time is up.
    pub(super) async fn pause(&self, obstacle: Obstacle) -> Result<(), Error> {
        self.pause_for(POLL, obstacle).await
    }

    async fn pause_for(&self, pause: Duration, obstacle: Obstacle) -> Result<(), Error> {
        if self.time_left().is_zero() {
            return Err(Error::Timeout {
                waited: self.timeout,
                obstacle,
            });
        }
        tokio::time::sleep(pause.min(self.time_left())).await;
        Ok(())
    }

    fn time_left(&self) -> Duration {
        self.timeout.saturating_sub(self.start.elapsed())
    }
}

/// Returns the error itself if trying again cannot help.
pub(super) fn obstacle_of(error: Error) -> Result<Obstacle, Error> {
    match error {
        Error::NotReady(obstacle) => Ok(obstacle),
        // The document was replaced in the middle of a question, or is that of a frame which has crashed.
        Error::Browser(DocumentGone | Command(Refused(_) | Detached | Crashed)) => {
            Ok(Obstacle::Target(Problem::Absent))
        }
        error => Err(error),
    }
}
