//! The named pipe that the browser writes its NetLog to.

use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use platform::pipes::{NamedPipe, Receiver};
use tokio::time::Instant;

const READ_SIZE: usize = 256 << 10;
/// This bounds one turn, so that a flood of log lines cannot hold up the browser's CDP messages.
const READS_PER_TURN: usize = 16;
/// The browser writes every event by itself, and waking a reader for each costs it more than the
/// write does. So a log that is flowing is only looked at this often.
const LOOK_EVERY: Duration = Duration::from_millis(5);
/// A log that has been silent for this long counts as quiet.
const FLOWING_FOR: Duration = Duration::from_millis(30);

pub(crate) struct LogPipe {
    pipe: NamedPipe,
    buffer: Vec<u8>,
    /// This wakes us at the next write. It exists only while the log is quiet.
    watch: Option<Receiver>,
    last_heard: Instant,
    next_look: Instant,
}

impl LogPipe {
    pub(super) fn create(path: &Path) -> io::Result<Self> {
        let now = Instant::now();
        Ok(Self {
            pipe: NamedPipe::create(path)?,
            buffer: vec![0; READ_SIZE],
            watch: None,
            last_heard: now,
            next_look: now,
        })
    }

    /// Waits until it is worth reading. Safe to cancel.
    pub(crate) async fn due(&mut self) {
        if self.watch.is_none() && self.last_heard.elapsed() >= FLOWING_FOR {
            self.watch = self.pipe.watch().ok();
        }
        match &self.watch {
            Some(watch) => drop(watch.readable().await),
            None => tokio::time::sleep_until(self.next_look).await,
        }
        self.watch = None;
    }

    /// Gives what has been written, without waiting.
    pub(crate) fn read(&mut self, mut take: impl FnMut(&[u8])) {
        let now = Instant::now();
        self.next_look = now + LOOK_EVERY;
        for _ in 0..READS_PER_TURN {
            let Ok(len @ 1..) = self.pipe.read(&mut self.buffer) else {
                return;
            };
            self.watch = None;
            self.last_heard = now;
            take(&self.buffer[..len]);
            if len < READ_SIZE {
                return;
            }
            self.next_look = now;
        }
    }
}
