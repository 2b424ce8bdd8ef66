//! The FIFO that the browser writes its NetLog to.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use tokio::net::unix::pipe;
use tokio::time::Instant;

const READ_SIZE: usize = 256 << 10;
/// Bounds one turn, so that a flood on this tap cannot starve the other.
const READS_PER_TURN: usize = 16;
/// The browser writes every event by itself, and waking a reader for each costs it more than the
/// write does. So a log that is flowing is only looked at this often.
const LOOK_EVERY: Duration = Duration::from_millis(5);
const FLOWING_FOR: Duration = Duration::from_millis(30);

pub struct LogPipe {
    file: File,
    buffer: Vec<u8>,
    /// Present while the log is quiet.
    watch: Option<pipe::Receiver>,
    last_heard: Instant,
    next_look: Instant,
}

impl LogPipe {
    pub(super) fn create(path: &Path) -> io::Result<Self> {
        nix::unistd::mkfifo(path, nix::sys::stat::Mode::S_IRWXU)?;
        // Holding the writing end too means no end of file before the browser opens it, or between
        // a crash of its network service and the next.
        let file = File::options()
            .read(true)
            .write(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)?;
        super::widen(&file);
        let now = Instant::now();
        Ok(Self {
            file,
            buffer: vec![0; READ_SIZE],
            watch: None,
            last_heard: now,
            next_look: now,
        })
    }

    /// Waits until it is worth reading. Safe to cancel.
    pub async fn due(&mut self) {
        if self.watch.is_none() && self.last_heard.elapsed() >= FLOWING_FOR {
            self.watch = self.file.try_clone().and_then(pipe::Receiver::from_file).ok();
        }
        match &self.watch {
            Some(watch) => drop(watch.readable().await),
            None => tokio::time::sleep_until(self.next_look).await,
        }
        self.watch = None;
    }

    /// Gives what has been written, without waiting.
    pub fn read(&mut self, mut take: impl FnMut(&[u8])) {
        let now = Instant::now();
        self.next_look = now + LOOK_EVERY;
        for _ in 0..READS_PER_TURN {
            let Ok(len @ 1..) = self.file.read(&mut self.buffer) else {
                return;
            };
            (self.watch, self.last_heard) = (None, now);
            take(&self.buffer[..len]);
            if len < READ_SIZE {
                return;
            }
            self.next_look = now;
        }
    }
}
