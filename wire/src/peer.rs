//! Tells the browser's connections from those of other programs, which must not use its proxy's login.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
pub struct Peers {
    /// 0 until the browser has started.
    group: AtomicU32,
    /// One process makes all of a browser's connections, so it is asked first.
    last_holder: AtomicU32,
}

impl Peers {
    pub fn admit(&self, group: u32) {
        self.group.store(group, Relaxed);
    }

    pub fn is_admitted(&self, from: SocketAddr, to: SocketAddr) -> bool {
        let group = self.group.load(Relaxed);
        let Some(inode) = inode(from, to).filter(|_| group != 0) else {
            return false;
        };
        let socket = format!("socket:[{inode}]");
        let all = fs::read_dir("/proc").into_iter().flatten().flatten();
        let all = all.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut candidates = std::iter::once(self.last_holder.load(Relaxed)).chain(all);
        let holder = candidates.find(|&process| group_of(process) == Some(group) && holds(process, &socket));
        holder
            .inspect(|&process| self.last_holder.store(process, Relaxed))
            .is_some()
    }
}

fn inode(from: SocketAddr, to: SocketAddr) -> Option<u64> {
    let listed = |address: SocketAddr| match address.ip() {
        IpAddr::V4(ip) => Some(format!(
            "{:08X}:{:04X}",
            u32::from_ne_bytes(ip.octets()),
            address.port()
        )),
        IpAddr::V6(_) => None,
    };
    let ends = format!(" {} {} ", listed(from)?, listed(to)?);
    let find = || {
        let lines = BufReader::new(File::open("/proc/net/tcp").ok()?)
            .lines()
            .map_while(Result::ok);
        let matching = lines.filter(|line| line.contains(&ends));
        matching
            .filter_map(|line| line.split_whitespace().nth(9)?.parse().ok())
            .find(|&inode| inode != 0)
    };
    // The table is read in pieces, and a line can be missed while other sockets close.
    (0..3).find_map(|_| find())
}

fn group_of(process: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    stat.rsplit_once(')')?.1.split_whitespace().nth(2)?.parse().ok()
}

fn holds(process: u32, socket: &str) -> bool {
    let mut descriptors = fs::read_dir(format!("/proc/{process}/fd"))
        .into_iter()
        .flatten()
        .flatten();
    descriptors.any(|descriptor| fs::read_link(descriptor.path()).is_ok_and(|link| link == Path::new(socket)))
}
