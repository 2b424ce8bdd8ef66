//! The signals that ask a command to stop.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// Ctrl-C, SIGTERM and SIGHUP. Once this is made, none of them ends the process.
pub struct Interrupts {
    interrupt: Signal,
    terminate: Signal,
    /// This is absent under `nohup`, and after the first signal of any kind.
    hangup: Option<Signal>,
}

impl Interrupts {
    pub fn catch() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: if is_hangup_ignored() {
                None
            } else {
                Some(signal(SignalKind::hangup())?)
            },
        })
    }

    pub async fn next(&mut self) {
        let hangup = async { self.hangup.as_mut()?.recv().await };
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            Some(()) = hangup => {}
        }
        // A second signal tells a command to give up its work. A closing terminal does not mean
        // that, but it sends two hangups: one from the shell and one from the kernel.
        self.hangup = None;
    }

    /// Fails if interrupted, and drops `work`, so that what it has half made is cleared up.
    pub async fn abort<T, E: From<io::Error>>(&mut self, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        tokio::select! {
            result = work => result,
            () = self.next() => Err(io::Error::new(io::ErrorKind::Interrupted, "interrupted").into()),
        }
    }
}

/// `nohup` starts a command with SIGHUP ignored, and a handler would undo that.
fn is_hangup_ignored() -> bool {
    // SAFETY: All zeros are a valid `sigaction`. Given no new action, the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
