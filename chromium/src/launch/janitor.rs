//! Clears up after a browser, even if this process is killed outright.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

/// A line on standard input means that we are done with the browser. Without one we have died;
/// the browser sees its pipes close too, and gets two seconds to save its profile.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r _ || for _ in 1 2 3 4 5 6 7 8 9 10; do kill -0 "$1" && sleep 0.2; done
kill -9 "-$1"
rm -rf -- "$2" || { sleep 1; rm -rf -- "$2"; }
"#;

/// A shell that sleeps until this is dropped or this process ends. It then kills the browser's
/// process group and deletes its scratch folder.
pub struct Janitor {
    shell: Child,
    scratch: TempDir,
}

impl Janitor {
    pub fn start(process_group: u32, scratch: TempDir) -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", SCRIPT, "janitor", &process_group.to_string()])
            .arg(scratch.path());
        let shell = command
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
        drop(
            self.shell
                .stdin
                .take()
                .map(|mut stdin| io::Write::write_all(&mut stdin, b"\n")),
        );
        drop(self.shell.wait());
    }
}
