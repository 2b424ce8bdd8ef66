//! Clears up after a child, even if this process is killed outright.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

/// A line on standard input means that we are done with the child. The end of input without a line
/// means that we have died. A browser then sees its pipes close, and gets two seconds to save its profile.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r _ || for _ in 1 2 3 4 5 6 7 8 9 10; do kill -0 "$1" && sleep 0.2; done
kill -9 "-$1"
rm -rf -- "$2" || { sleep 1; rm -rf -- "$2"; }
"#;

/// A shell that sleeps until this is dropped or this process ends. It then kills a process group
/// and deletes its scratch folder.
pub struct Janitor {
    shell: Child,
    scratch: TempDir,
}

impl Janitor {
    pub fn start(process_group: u32, scratch: TempDir) -> io::Result<Self> {
        let shell = Command::new("/bin/sh")
            .args(["-c", SCRIPT, "janitor", &process_group.to_string()])
            .arg(scratch.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { shell, scratch })
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        if let Some(mut stdin) = self.shell.stdin.take() {
            drop(stdin.write_all(b"\n"));
        }
        drop(self.shell.wait());
    }
}
