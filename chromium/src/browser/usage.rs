//! What a launched browser's processes cost, from Linux's `/proc`.

use std::fs;

use super::Browser;

#[derive(Clone, Copy, Debug, Default)]
pub struct BrowserUsage {
    pub cpu_seconds: f64,
    /// Shared pages are divided among the processes that map them.
    pub memory_bytes: u64,
}

impl Browser {
    pub fn browser_usage(&self) -> BrowserUsage {
        let mut usage = BrowserUsage::default();
        let Some(group) = self.0.process_id else { return usage };
        for process in fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
        {
            let stat = fs::read_to_string(process.join("stat")).unwrap_or_default();
            // The fields after the command's name: 2 is the group, and 11 to 14 are CPU times.
            let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
            let fields: Vec<u64> = fields.map(|field| field.parse().unwrap_or(0)).collect();
            let Some(times) = fields.get(11..=14).filter(|_| fields[2] == u64::from(group)) else {
                continue;
            };
            usage.cpu_seconds += times.iter().sum::<u64>() as f64 / rustix::param::clock_ticks_per_second() as f64;
            let memory = fs::read_to_string(process.join("smaps_rollup")).unwrap_or_default();
            let kib = memory.lines().find_map(|line| {
                line.strip_prefix("Pss:")?
                    .trim_end_matches("kB")
                    .trim()
                    .parse::<u64>()
                    .ok()
            });
            usage.memory_bytes += kib.unwrap_or(0) * 1024;
        }
        usage
    }
}
