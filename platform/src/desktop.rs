//! The user's desktop and its browsers.

use std::io;
use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

use crate::os;

/// Where installers put a Chromium that may not be on the `PATH`, best first.
pub const BROWSER_PATHS: &[&str] = os::BROWSER_PATHS;

pub fn is_present() -> bool {
    os::has_desktop()
}

/// Opens a file in the user's own program for it, which outlives this process and its Ctrl-C.
pub fn open(path: &Path) -> io::Result<()> {
    Command::new(os::OPENER)
        .arg(path)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()?;
    Ok(())
}
