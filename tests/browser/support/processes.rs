//! Finds the processes that a test started, through `/proc`.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

pub struct Process {
    pid: u32,
    parent: u32,
    pub command_line: String,
}

impl Process {
    /// `None` once it has exited, even if nobody has reaped it.
    fn read(pid: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let (state, parent) = (fields.next()?, fields.next()?.parse().ok()?);
        let command_line = String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/cmdline")).ok()?).replace('\0', " ");
        (state != "Z").then_some(Self {
            pid,
            parent,
            command_line,
        })
    }

    pub fn is_running(&self) -> bool {
        Self::read(self.pid).is_some()
    }

    pub fn kill(&self) {
        signal(self.pid, Signal::KILL);
    }
}

/// Parents come before their children.
pub fn descendants(ancestor: u32) -> Vec<Process> {
    let pids = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let mut others: Vec<_> = pids.filter_map(Process::read).collect();
    let mut found: Vec<Process> = Vec::new();
    while let Some(index) = others
        .iter()
        .position(|p| p.parent == ancestor || found.iter().any(|f| f.pid == p.parent))
    {
        found.push(others.swap_remove(index));
    }
    found
}

pub fn signal(pid: u32, signal: Signal) {
    // It may have exited by itself.
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}
