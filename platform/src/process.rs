//! Starting a child in a process group of its own, and asking about that group.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use tokio::process::{Child, Command};

use crate::{Usage, os, pipes};

/// The descriptors that Chromium's `--remote-debugging-pipe` reads from and writes to.
const CHILD_READS: RawFd = 3;
const CHILD_WRITES: RawFd = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scheduling {
    Usual,
    /// The child has the usual priority, but its threads do not preempt others when they wake.
    Batch,
}

pub struct PipedChild {
    /// Dropping this kills the child, but not the rest of its group.
    pub child: Child,
    pub group_id: u32,
    pub to_child: pipes::Sender,
    pub from_child: pipes::Receiver,
}

/// Starts a child that reads from descriptor 3 and writes to descriptor 4. It leads a new process
/// group, so a Ctrl-C at the terminal does not reach it.
pub fn spawn_piped(mut command: Command, scheduling: Scheduling) -> io::Result<PipedChild> {
    // New descriptors take the lowest free numbers, so 3 and 4 are in use from here on. That keeps
    // `spawn` from choosing them for a descriptor of its own, which the child would overwrite.
    let (child_input, to_child) = io::pipe()?;
    let (from_child, child_output) = io::pipe()?;
    os::widen_pipe(&from_child);
    // These copies lie above 4, so putting one in its place cannot overwrite the other.
    let input = rustix::io::fcntl_dupfd_cloexec(&child_input, CHILD_WRITES + 1)?;
    let output = rustix::io::fcntl_dupfd_cloexec(&child_output, CHILD_WRITES + 1)?;
    let prepare = move || {
        for (ours, theirs) in [(&input, CHILD_READS), (&output, CHILD_WRITES)] {
            // SAFETY: This runs in the child, where nothing uses what `theirs` was before.
            if unsafe { libc::dup2(ours.as_raw_fd(), theirs) } < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        if scheduling == Scheduling::Batch {
            os::use_batch_scheduling();
        }
        Ok(())
    };
    // SAFETY: `prepare` only makes system calls. It neither allocates nor locks, as a forked child must not.
    unsafe { command.pre_exec(prepare) };
    let child = command.process_group(0).kill_on_drop(true).spawn()?;
    Ok(PipedChild {
        group_id: child.id().ok_or(io::ErrorKind::NotFound)?,
        child,
        to_child: pipes::Sender::from_owned_fd(to_child.into())?,
        from_child: pipes::Receiver::from_owned_fd(from_child.into())?,
    })
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// A process group. Its methods block while they ask the kernel about each process.
pub struct Group {
    id: u32,
    /// One process makes all of a browser's connections, so the last one found is asked first.
    last_holder: AtomicU32,
}

impl Group {
    pub fn new(id: u32) -> Self {
        Self {
            id,
            last_holder: AtomicU32::new(id),
        }
    }

    /// A process that cannot be read counts as nothing.
    pub fn usage(&self) -> Usage {
        let mut total = Usage::default();
        for usage in self.members().filter_map(os::usage) {
            total.cpu_seconds += usage.cpu_seconds;
            total.memory_bytes += usage.memory_bytes;
        }
        total
    }

    /// Whether a member holds the `from` end of a TCP connection over IPv4. When in doubt, the answer is no.
    pub fn holds_connection(&self, from: SocketAddr, to: SocketAddr) -> bool {
        let (SocketAddr::V4(from), SocketAddr::V4(to)) = (from, to) else {
            return false;
        };
        let Some(socket) = os::Socket::find(from, to) else {
            return false;
        };
        let last_holder = self.last_holder.load(Relaxed);
        if self.contains(last_holder) && socket.is_held_by(last_holder) {
            return true;
        }
        let Some(holder) = self.members().find(|&process| socket.is_held_by(process)) else {
            return false;
        };
        self.last_holder.store(holder, Relaxed);
        true
    }

    fn members(&self) -> impl Iterator<Item = u32> {
        os::processes().into_iter().filter(|&process| self.contains(process))
    }

    fn contains(&self, process: u32) -> bool {
        os::group_of(process) == Some(self.id)
    }
}
