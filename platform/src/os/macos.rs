//! The macOS side. What it knows of other processes comes from libproc.
//!
//! The structures that the `libc` crate lacks follow `bsd/sys/proc_info.h` in Apple's XNU.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::mem::{offset_of, zeroed};
use std::net::SocketAddrV4;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::ptr::null_mut;

use crate::Usage;

pub(crate) const OPENER: &str = "open";
pub(crate) const BROWSER_PATHS: &[&str] = &[
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
];

const PROC_ALL_PIDS: u32 = 1;
const PROC_PIDFDSOCKETINFO: c_int = 3;
const SOCKINFO_TCP: c_int = 2;
const INI_IPV4: u8 = 1;
/// A list may grow between the call that gives its size and the call that fills it.
const SPARE_ITEMS: usize = 64;
/// The unit of `st_blocks`.
const BLOCK_SIZE: u64 = 512;

pub(crate) fn has_desktop() -> bool {
    true
}

/// macOS allocates from the end of what a file has already, not from an offset.
pub(crate) fn allocate(file: &File, offset: u64, len: u64) -> io::Result<()> {
    let allocated = file.metadata()?.blocks() * BLOCK_SIZE;
    let missing = (offset + len).saturating_sub(allocated);
    if missing == 0 {
        return Ok(());
    }
    let mut request = libc::fstore_t {
        fst_flags: libc::F_ALLOCATEALL,
        fst_posmode: libc::F_PEOFPOSMODE,
        fst_offset: 0,
        fst_length: missing.try_into().map_err(io::Error::other)?,
        fst_bytesalloc: 0,
    };
    // SAFETY: `F_PREALLOCATE` takes a pointer to an `fstore_t`, and this one outlives the call.
    if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_PREALLOCATE, &raw mut request) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// macOS has no call that sets the size of a pipe.
pub(crate) fn widen_pipe(_pipe: &impl AsFd) {}

/// macOS has no counterpart of `SCHED_BATCH`. Its background classes would lower the priority too.
pub(crate) fn use_batch_scheduling() {}

pub(crate) fn processes() -> Vec<u32> {
    // SAFETY: The call writes at most `size` bytes of process ids.
    read_list(0, |buffer, size| unsafe {
        libc::proc_listpids(PROC_ALL_PIDS, 0, buffer, size)
    })
}

pub(crate) fn group_of(process: u32) -> Option<u32> {
    // The list of processes has the kernel as 0, which `getpgid` would take to mean this process.
    let process = rustix::process::Pid::from_raw(process.try_into().ok()?)?;
    // SAFETY: The call takes no pointer. It gives -1 if it fails.
    unsafe { libc::getpgid(process.as_raw_pid()) }.try_into().ok()
}

pub(crate) fn usage(process: u32) -> Option<Usage> {
    // SAFETY: The structure is plain integers, for which zero is valid.
    let mut info: libc::rusage_info_v2 = unsafe { zeroed() };
    // SAFETY: The flavour names the structure that the call fills in.
    if unsafe { libc::proc_pid_rusage(process as c_int, libc::RUSAGE_INFO_V2, (&raw mut info).cast()) } != 0 {
        return None;
    }
    let ticks = info.ri_user_time + info.ri_system_time + info.ri_child_user_time + info.ri_child_system_time;
    Some(Usage {
        cpu_seconds: ticks as f64 * seconds_per_tick()?,
        memory_bytes: info.ri_phys_footprint,
    })
}

/// CPU times are in Mach's ticks, which are nanoseconds only on Intel.
#[allow(deprecated, reason = "`libc` points to another crate for this one call")]
fn seconds_per_tick() -> Option<f64> {
    let mut nanoseconds = libc::mach_timebase_info { numer: 0, denom: 0 };
    // SAFETY: The call fills in the structure, which outlives it.
    if unsafe { libc::mach_timebase_info(&raw mut nanoseconds) } != 0 {
        return None;
    }
    Some(f64::from(nanoseconds.numer) / f64::from(nanoseconds.denom) / 1e9)
}

/// Makes a call that gives a list's size in bytes when it has no buffer, and otherwise fills the
/// buffer and gives the bytes written. A call that fails gives an empty list.
fn read_list<T: Clone>(blank: T, call: impl Fn(*mut c_void, c_int) -> c_int) -> Vec<T> {
    let count = |bytes: c_int| usize::try_from(bytes).unwrap_or(0) / size_of::<T>();
    let mut items = vec![blank; count(call(null_mut(), 0)) + SPARE_ITEMS];
    let size = size_of_val(items.as_slice()) as c_int;
    let written = call(items.as_mut_ptr().cast(), size);
    items.truncate(count(written));
    items
}

/// One end of a TCP connection.
pub(crate) struct Socket {
    local: SocketAddrV4,
    remote: SocketAddrV4,
}

impl Socket {
    /// There is nothing to look up, since libproc gives the addresses of each descriptor.
    pub(crate) fn find(local: SocketAddrV4, remote: SocketAddrV4) -> Option<Self> {
        Some(Self { local, remote })
    }

    pub(crate) fn is_held_by(&self, process: u32) -> bool {
        let process = process as c_int;
        let blank = libc::proc_fdinfo {
            proc_fd: 0,
            proc_fdtype: 0,
        };
        // SAFETY: The call writes at most `size` bytes of `proc_fdinfo`.
        let descriptors = read_list(blank, |buffer, size| unsafe {
            libc::proc_pidinfo(process, libc::PROC_PIDLISTFDS, 0, buffer, size)
        });
        descriptors
            .iter()
            .filter(|descriptor| descriptor.proc_fdtype == libc::PROX_FDTYPE_SOCKET as u32)
            .any(|descriptor| tcp_ends(process, descriptor.proc_fd) == Some((self.local, self.remote)))
    }
}

/// The local and the remote address of a descriptor, if it is a TCP socket over IPv4.
fn tcp_ends(process: c_int, descriptor: c_int) -> Option<(SocketAddrV4, SocketAddrV4)> {
    // SAFETY: The structure is plain integers, for which zero is valid.
    let mut info: SocketInfo = unsafe { zeroed() };
    let size = size_of::<SocketInfo>() as c_int;
    let buffer = (&raw mut info).cast();
    // SAFETY: The call writes at most `size` bytes.
    let written = unsafe { libc::proc_pidfdinfo(process, descriptor, PROC_PIDFDSOCKETINFO, buffer, size) };
    // Another size would mean another layout, whose addresses we cannot trust.
    if written != size || info.kind != SOCKINFO_TCP || info.ip_versions & INI_IPV4 == 0 {
        return None;
    }
    let local = SocketAddrV4::new(info.local_ip.into(), u16::from_be(info.local_port as u16));
    let remote = SocketAddrV4::new(info.remote_ip.into(), u16::from_be(info.remote_port as u16));
    Some((local, remote))
}

/// XNU's `socket_fdinfo` for a TCP socket, flattened. Ports are in network byte order.
#[repr(C)]
struct SocketInfo {
    /// `proc_fileinfo`.
    _file: [u64; 3],
    _stat: libc::vinfo_stat,
    /// From `soi_so` to `soi_snd`.
    _socket: [u64; 12],
    kind: c_int,
    _reserved: u32,
    // `in_sockinfo` starts here.
    remote_port: c_int,
    local_port: c_int,
    _generation_flags_and_flow: [u64; 2],
    ip_versions: u8,
    _time_to_live: u8,
    _also_reserved: u32,
    /// An IPv4 address is the last four bytes of the room for an IPv6 address.
    _remote_padding: [u32; 3],
    remote_ip: [u8; 4],
    _local_padding: [u32; 3],
    local_ip: [u8; 4],
    /// The rest of a union whose largest member, `un_sockinfo`, has 528 bytes.
    _rest: [u8; 464],
}

const _: () = assert!(offset_of!(SocketInfo, kind) == 256 && size_of::<SocketInfo>() == 792);
