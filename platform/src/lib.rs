//! Everything that depends on the operating system: processes, pipes, signals and private files.
//!
//! The public modules hold what Linux and macOS have in common, and `os` holds what differs.
//! The macOS side is compiled by `.ci/check-macos`, but it has never been run.

pub mod desktop;
pub mod files;
pub mod janitor;
pub mod pipes;
pub mod process;
pub mod signals;

#[cfg_attr(target_os = "linux", path = "os/linux.rs")]
#[cfg_attr(target_os = "macos", path = "os/macos.rs")]
mod os;

/// What some processes have cost so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// This includes the children that they have waited for.
    pub cpu_seconds: f64,
    /// Linux divides shared pages among the processes that map them. macOS gives each one's footprint.
    pub memory_bytes: u64,
}
