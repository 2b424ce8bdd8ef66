//! Pipes to and from a child.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub use tokio::net::unix::pipe::{Receiver, Sender, pipe};

use crate::os;

/// A pipe with a path, which another process opens as if it were a file. Reading it never waits.
pub struct NamedPipe(File);

impl NamedPipe {
    /// Only this user can open the pipe.
    pub fn create(path: &Path) -> io::Result<Self> {
        let c_path = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: The path is a C string that outlives the call.
        if unsafe { libc::mkfifo(c_path.as_ptr(), libc::S_IRUSR | libc::S_IWUSR) } != 0 {
            return Err(io::Error::last_os_error());
        }
        // We hold a writing end too, so the pipe has no end of file before the first writer opens
        // it, or between one writer and the next.
        let file = File::options()
            .read(true)
            .write(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)?;
        os::widen_pipe(&file);
        Ok(Self(file))
    }

    /// Gives a handle that can wait until the pipe is readable. While it exists, each write wakes the runtime.
    pub fn watch(&self) -> io::Result<Receiver> {
        Receiver::from_file(self.0.try_clone()?)
    }
}

impl Read for NamedPipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}
