//! Starting a browser, and leaving nothing of it behind.

mod janitor;
mod log_pipe;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use chromiumoxide::detection::{DetectionOptions, default_executable};
use command_fds::{CommandFdExt, FdMapping};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use self::janitor::Janitor;
pub use self::log_pipe::LogPipe;
use crate::capture::netlog;
use crate::cdp::Transport;

/// Time for a browser to save its profile and exit by itself.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);
/// Chromium puts a socket 45 bytes below its TMPDIR, and a socket's path may have 107.
const LONGEST_TMPDIR: usize = 62;
const PORT_FILE: &str = "DevToolsActivePort";
const LOG: &str = "stderr";

const HEADLESS_SHELLS: [&str; 2] = ["chromium-headless-shell", "chrome-headless-shell"];

const FLAGS: [&str; 9] = [
    "--remote-debugging-pipe=cbor",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-popup-blocking",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    // The omnibox's pages would take two renderers to start. Bodies decoded by renderers would be logged still coded.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,RendererSideContentDecoding",
];

/// Nobody looks at any frame, so those out of sight have no reason to run their timers once a second.
const HEADLESS_FLAGS: [&str; 2] = ["--headless", "--disable-background-timer-throttling"];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no Chromium or Chrome was found: install one, or name it with --browser or $CHROME")]
    NotFound,
    #[error("cannot start the browser {}: {cause}", path.display())]
    Start { path: PathBuf, cause: io::Error },
    #[error("cannot use {}: {cause}", path.display())]
    Folder { path: PathBuf, cause: io::Error },
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Else `$CHROME`, else whichever is installed.
    pub executable: Option<PathBuf>,
    pub headed: bool,
    /// Else a fresh one, deleted afterwards.
    pub profile: Option<PathBuf>,
    pub netlog: netlog::Mode,
    /// Also open a debugging port on loopback, for other clients.
    pub debugging_port: bool,
    pub flags: Vec<String>,
}

/// A running browser. Dropping it kills it.
pub struct Process {
    child: Child,
    profile: PathBuf,
    janitor: Janitor,
}

pub struct Launched {
    pub process: Process,
    pub transport: Transport,
    pub netlog: Option<LogPipe>,
}

pub fn launch(options: &Options, spill_folder: PathBuf) -> Result<Launched, Error> {
    let executable = find(options.executable.clone())?;
    let folder = |path: &Path| {
        let path = path.to_owned();
        move |cause| Error::Folder { path, cause }
    };
    let owner_only = fs::Permissions::from_mode(0o700);
    let scratch = tempfile::Builder::new()
        .prefix("wiremirror-")
        .permissions(owner_only)
        .tempdir();
    let scratch = scratch.map_err(folder(&std::env::temp_dir()))?;
    let profile = options
        .profile
        .clone()
        .unwrap_or_else(|| scratch.path().join("profile"));
    // Given a profile that it cannot create, Chromium would quietly use the user's everyday one.
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&profile)
        .map_err(folder(&profile))?;
    tempfile::tempfile_in(&profile).map_err(folder(&profile))?;

    let mut command = Command::new(&executable);
    command
        .args(FLAGS)
        .arg(path_flag("--user-data-dir=", &profile))
        .args(&options.flags);
    command.args((!options.headed).then_some(HEADLESS_FLAGS).iter().flatten());
    // A throwaway profile has no use for the desktop's keyring, which may ask for a password.
    command.args(
        options
            .profile
            .is_none()
            .then_some(["--password-store=basic", "--use-mock-keychain"])
            .iter()
            .flatten(),
    );
    // The browser notes its port here, and an earlier run's note would be taken for this one's.
    drop(fs::remove_file(profile.join(PORT_FILE)));
    command.args(options.debugging_port.then_some("--remote-debugging-port=0"));
    command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    if scratch.path().as_os_str().len() <= LONGEST_TMPDIR {
        command.env("TMPDIR", scratch.path());
    }
    let netlog =
        (options.netlog != netlog::Mode::Off).then(|| netlog_fifo(scratch.path(), options.netlog, &mut command));
    let netlog = netlog.transpose().map_err(folder(scratch.path()))?;
    let start = || {
        let (commands_in, commands_out) = io::pipe()?;
        let (messages_in, messages_out) = io::pipe()?;
        widen(&messages_in);
        let ends = [(OwnedFd::from(commands_in), 3), (messages_out.into(), 4)];
        let ends = ends.map(|(parent_fd, child_fd)| FdMapping { parent_fd, child_fd });
        command
            .as_std_mut()
            .fd_mappings(ends.into())
            .map_err(io::Error::other)?;
        // Its own process group keeps Ctrl-C from reaching it before we have drained it.
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(scratch.path().join(LOG))?);
        set_batch_scheduling(!options.headed);
        let child = command.process_group(0).kill_on_drop(true).spawn();
        set_batch_scheduling(false);
        let child = child?;
        let janitor = Janitor::start(child.id().ok_or(io::ErrorKind::NotFound)?, scratch)?;
        let from_browser = pipe::Receiver::from_owned_fd(messages_in.into())?;
        let transport = Transport::pipes(
            from_browser,
            pipe::Sender::from_owned_fd(commands_out.into())?,
            spill_folder,
        );
        Ok(Launched {
            process: Process {
                child,
                profile,
                janitor,
            },
            transport,
            netlog,
        })
    };
    start().map_err(|cause| Error::Start {
        path: executable,
        cause,
    })
}

fn find(named: Option<PathBuf>) -> Result<PathBuf, Error> {
    let named = named.or_else(|| {
        std::env::var_os("CHROME")
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
    });
    let installed = || default_executable(DetectionOptions::default()).ok();
    let shell = || HEADLESS_SHELLS.into_iter().find_map(|name| which::which(name).ok());
    named.or_else(installed).or_else(shell).ok_or(Error::NotFound)
}

fn path_flag(flag: &str, path: &Path) -> OsString {
    OsString::from_iter([flag.as_ref(), path.as_os_str()])
}

fn netlog_fifo(scratch: &Path, mode: netlog::Mode, command: &mut Command) -> io::Result<LogPipe> {
    let path = scratch.join("netlog");
    command.arg(path_flag("--log-net-log=", &path));
    match mode {
        // What is sent over QUIC is logged only encrypted.
        netlog::Mode::Bytes => command.args(["--net-log-capture-mode=Everything", "--disable-quic"]),
        _ => command.arg("--net-log-capture-mode=IncludeSensitive"),
    };
    LogPipe::create(&path)
}

/// Has a browser that this thread starts run at the usual priority, but without
/// preempting others on waking. A request passes through some twenty of the browser's threads,
/// and with few cores that preemption takes as much time as the work. A window would feel the delay.
fn set_batch_scheduling(_on: bool) {
    #[cfg(target_os = "linux")]
    // SAFETY: `sched_param` is plain integers, for which zero is valid, and the call only reads it.
    unsafe {
        libc::sched_setscheduler(
            0,
            if _on { libc::SCHED_BATCH } else { libc::SCHED_OTHER },
            &std::mem::zeroed(),
        );
    }
}

/// A wider pipe means fewer wake-ups on both sides. Where the system refuses, the default works.
fn widen(_pipe: &impl std::os::fd::AsFd) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(_pipe, 1 << 20);
}

impl Process {
    pub fn process_id(&self) -> Option<u32> {
        self.child.id()
    }

    pub fn debugging_endpoint(&self) -> Option<String> {
        let note = fs::read_to_string(self.profile.join(PORT_FILE)).ok()?;
        let (port, path) = note.split_once('\n')?;
        Some(format!("ws://127.0.0.1:{port}{path}"))
    }

    /// A private folder that goes when the browser does.
    pub fn scratch(&self) -> &Path {
        self.janitor.scratch()
    }

    /// Waits for a browser that was told to close or has hung up, and kills it if it lingers.
    pub async fn exit(&mut self) -> Option<ExitStatus> {
        let status = tokio::time::timeout(EXIT_PATIENCE, self.child.wait()).await;
        drop(self.child.kill().await);
        status.ok()?.ok()
    }

    /// The line of its standard error that best says why it did not start.
    pub fn complaint(&self) -> Option<String> {
        let log = fs::read(self.scratch().join(LOG)).ok()?;
        let log = String::from_utf8_lossy(&log);
        let lines = || {
            log.lines()
                .rev()
                .filter(|line| !line.trim().is_empty() && !line.contains("dbus"))
        };
        let telling = ["FATAL", "Missing X server", "ProcessSingleton", "sandbox"];
        let line = lines()
            .rfind(|line| telling.iter().any(|word| line.contains(word)))
            .or_else(|| lines().next())?;
        Some(line.split_once("] ").map_or(line, |(_, words)| words).to_owned())
    }
}
