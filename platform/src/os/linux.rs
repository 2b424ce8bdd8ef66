//! The Linux side. What it knows of other processes comes from `/proc`, as `proc(5)` describes it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::net::SocketAddrV4;
use std::os::fd::AsFd;
use std::path::PathBuf;

use crate::Usage;

pub(crate) const OPENER: &str = "xdg-open";
pub(crate) const BROWSER_PATHS: &[&str] = &["/opt/google/chrome/chrome", "/opt/chromium.org/chromium/chrome"];

/// The most that Linux grants an ordinary user by default.
const PIPE_SIZE: usize = 1 << 20;
/// The table of sockets is read in pieces, and a line can be missed while other sockets close.
const TABLE_READS: usize = 3;

pub(crate) fn has_desktop() -> bool {
    std::env::var_os("DISPLAY").is_some() || std::env::var_os("WAYLAND_DISPLAY").is_some()
}

pub(crate) fn allocate(file: &File, offset: u64, len: u64) -> io::Result<()> {
    let flags = rustix::fs::FallocateFlags::KEEP_SIZE;
    Ok(rustix::fs::fallocate(file, flags, offset, len)?)
}

/// A wider pipe means fewer wake-ups on both sides. Where the system refuses, the default size works.
pub(crate) fn widen_pipe(pipe: &impl AsFd) {
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, PIPE_SIZE);
}

/// This applies to the calling thread and to all that it starts. Where the system refuses, nothing changes.
pub(crate) fn use_batch_scheduling() {
    // SAFETY: `sched_param` is plain integers, for which zero is valid, and the call only reads it.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed()) };
}

pub(crate) fn processes() -> Vec<u32> {
    let Ok(entries) = fs::read_dir("/proc") else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

pub(crate) fn group_of(process: u32) -> Option<u32> {
    Some(Stat::read(process)?.group)
}

pub(crate) fn usage(process: u32) -> Option<Usage> {
    let ticks = Stat::read(process)?.cpu_ticks;
    Some(Usage {
        cpu_seconds: ticks as f64 / rustix::param::clock_ticks_per_second() as f64,
        memory_bytes: proportional_memory(process).unwrap_or(0),
    })
}

fn proportional_memory(process: u32) -> Option<u64> {
    let summary = fs::read_to_string(format!("/proc/{process}/smaps_rollup")).ok()?;
    let size = summary.lines().find_map(|line| line.strip_prefix("Pss:"))?;
    let kibibytes: u64 = size.trim_end_matches("kB").trim().parse().ok()?;
    Some(kibibytes * 1024)
}

/// What we need of `/proc/PID/stat`.
#[derive(Debug, PartialEq)]
struct Stat {
    group: u32,
    /// User and system time, of the process and of the children that it has waited for.
    cpu_ticks: u64,
}

impl Stat {
    fn read(process: u32) -> Option<Self> {
        let line = fs::read(format!("/proc/{process}/stat")).ok()?;
        Self::parse(&String::from_utf8_lossy(&line))
    }

    fn parse(line: &str) -> Option<Self> {
        // A process chooses its name, which may hold spaces and brackets. The fields follow the last bracket.
        let (_, fields) = line.rsplit_once(')')?;
        let fields: Vec<&str> = fields.split_whitespace().collect();
        let times = fields.get(11..=14)?;
        Some(Self {
            group: fields[2].parse().ok()?,
            cpu_ticks: times.iter().filter_map(|ticks| ticks.parse::<u64>().ok()).sum(),
        })
    }
}

/// One end of a TCP connection.
pub(crate) struct Socket {
    /// What a descriptor of this socket links to in `/proc/PID/fd`.
    link: PathBuf,
}

impl Socket {
    pub(crate) fn find(local: SocketAddrV4, remote: SocketAddrV4) -> Option<Self> {
        let ends = format!(" {} {} ", as_in_table(local), as_in_table(remote));
        let inode = (0..TABLE_READS).find_map(|_| find_inode(&ends))?;
        Some(Self {
            link: format!("socket:[{inode}]").into(),
        })
    }

    pub(crate) fn is_held_by(&self, process: u32) -> bool {
        let Ok(descriptors) = fs::read_dir(format!("/proc/{process}/fd")) else {
            return false;
        };
        descriptors
            .flatten()
            .any(|descriptor| fs::read_link(descriptor.path()).is_ok_and(|link| link == self.link))
    }
}

fn as_in_table(address: SocketAddrV4) -> String {
    let ip = u32::from_ne_bytes(address.ip().octets());
    format!("{ip:08X}:{:04X}", address.port())
}

/// A closed connection stays in the table for a while, with an inode of 0.
fn find_inode(ends: &str) -> Option<u64> {
    BufReader::new(File::open("/proc/net/tcp").ok()?)
        .lines()
        .map_while(Result::ok)
        .filter(|line| line.contains(ends))
        .filter_map(|line| line.split_whitespace().nth(9)?.parse().ok())
        .find(|&inode| inode != 0)
}

#[cfg(test)]
mod tests {
    use super::Stat;

    #[test]
    fn a_name_cannot_pose_as_a_group() {
        let line = "70 (a) S 1 999 (b) S 1 42 42 0 -1 4194304 9 0 0 0 1 20 300 4000 20 0 1 0";
        let expected = Stat {
            group: 42,
            cpu_ticks: 4321,
        };
        assert_eq!(Stat::parse(line), Some(expected));
        assert_eq!(Stat::parse("70 (cut) S 1 42"), None);
    }
}
