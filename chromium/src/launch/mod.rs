//! Starting a browser, and leaving nothing of it behind.

mod flags;
mod log_pipe;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use platform::files::{private_folder, private_temp_folder};
use platform::janitor::Janitor;
use platform::process::{self, Scheduling};
use tempfile::TempDir;
use tokio::process::{Child, Command};

pub(crate) use self::log_pipe::LogPipe;
use crate::capture::netlog;
use crate::cdp::Transport;

/// A browser has this long to save its profile and exit by itself.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
/// Chromium makes a socket whose path is 45 bytes longer than its TMPDIR, and Linux allows 107 in all.
const LONGEST_TMPDIR: usize = 62;
const PORT_FILE: &str = "DevToolsActivePort";
const LOG: &str = "stderr";

/// The commands that start a full browser, best first.
const BROWSERS: [&str; 8] = [
    "chrome",
    "chrome-browser",
    "google-chrome-stable",
    "chromium",
    "chromium-browser",
    "msedge",
    "microsoft-edge",
    "microsoft-edge-stable",
];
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
    // The address bar's pop-ups are web pages, for which the browser would start two renderers.
    // If renderers decoded compressed bodies, the NetLog would have only their compressed bytes.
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
    #[error("cannot pass {name:?} to the browser: {why}")]
    BadFlag { name: String, why: &'static str },
    #[error("cannot use {}: {cause}", path.display())]
    Folder { path: PathBuf, cause: io::Error },
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The default is `$CHROME`, or else a browser that is installed.
    pub executable: Option<PathBuf>,
    pub headed: bool,
    /// The default is a fresh profile, which is deleted afterwards.
    pub profile: Option<PathBuf>,
    pub netlog: netlog::Mode,
    /// Also open a debugging port on loopback, for other clients.
    pub debugging_port: bool,
    /// Those that the session's settings need.
    pub flags: Vec<String>,
    /// The user's own, which are checked.
    pub extra_flags: Vec<String>,
}

/// A running browser. Dropping it kills it.
pub(crate) struct Process {
    child: Child,
    profile: PathBuf,
    janitor: Janitor,
}

pub(crate) struct Launched {
    pub process: Process,
    pub transport: Transport,
    pub netlog: Option<LogPipe>,
}

pub(crate) fn launch(options: &Options, spill_folder: PathBuf) -> Result<Launched, Error> {
    let flags = flags::join(own_flags(options), &options.extra_flags)?;
    let executable = options
        .executable
        .clone()
        .or_else(find_browser)
        .ok_or(Error::NotFound)?;
    let scratch = private_temp_folder("wiremirror-").map_err(unusable(&std::env::temp_dir()))?;
    let profile = match &options.profile {
        Some(profile) => profile.clone(),
        None => scratch.path().join("profile"),
    };
    prepare_profile(&profile).map_err(unusable(&profile))?;
    let mut command = command(&executable, &flags, options, &profile, scratch.path());
    let netlog = add_netlog(&mut command, options.netlog, scratch.path()).map_err(unusable(scratch.path()))?;
    // A request passes through some twenty of the browser's threads. With few cores, their preempting
    // each other takes as much time as the work. In a window, the user would feel the delay of batching.
    let scheduling = if options.headed {
        Scheduling::Usual
    } else {
        Scheduling::Batch
    };
    let (process, transport) =
        start(command, scheduling, profile, scratch, spill_folder).map_err(|cause| Error::Start {
            path: executable,
            cause,
        })?;
    Ok(Launched {
        process,
        transport,
        netlog,
    })
}

fn unusable(folder: &Path) -> impl FnOnce(io::Error) -> Error {
    let path = folder.to_owned();
    move |cause| Error::Folder { path, cause }
}

pub fn find_browser() -> Option<PathBuf> {
    if let Some(named) = std::env::var_os("CHROME").filter(|path| !path.is_empty()) {
        return Some(named.into());
    }
    BROWSERS
        .iter()
        .chain(platform::desktop::BROWSER_PATHS)
        .chain(&HEADLESS_SHELLS)
        .find_map(|name| which::which(name).ok())
}

fn prepare_profile(profile: &Path) -> io::Result<()> {
    // Given a profile that it cannot create or write to, Chromium would quietly use the user's everyday one.
    private_folder().recursive(true).create(profile)?;
    tempfile::tempfile_in(profile)?;
    // The browser notes its port here, and an earlier run's note would be taken for this one's.
    drop(fs::remove_file(profile.join(PORT_FILE)));
    Ok(())
}

fn own_flags(options: &Options) -> Vec<String> {
    let mut flags = FLAGS.map(String::from).to_vec();
    flags.extend_from_slice(&options.flags);
    if !options.headed {
        flags.extend(HEADLESS_FLAGS.map(String::from));
    }
    flags
}

fn command(executable: &Path, flags: &[String], options: &Options, profile: &Path, scratch: &Path) -> Command {
    let mut command = Command::new(executable);
    command.arg(path_flag("--user-data-dir=", profile));
    if options.profile.is_none() {
        // A throwaway profile has no use for the desktop's keyring, which may ask for a password.
        command.args(["--password-store=basic", "--use-mock-keychain"]);
    }
    if options.debugging_port {
        command.arg("--remote-debugging-port=0");
    }
    if process::is_root() {
        // Chromium refuses to start its sandbox as root.
        command.arg("--no-sandbox");
    }
    if scratch.as_os_str().len() <= LONGEST_TMPDIR {
        command.env("TMPDIR", scratch);
    }
    // Of a repeated flag, the last counts.
    command.args(flags);
    command
}

/// The browser gets a process group of its own, so Ctrl-C does not end it before we have drained it.
fn start(
    mut command: Command,
    scheduling: Scheduling,
    profile: PathBuf,
    scratch: TempDir,
    spill_folder: PathBuf,
) -> io::Result<(Process, Transport)> {
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(scratch.path().join(LOG))?);
    let browser = process::spawn_piped(command, scheduling)?;
    let process = Process {
        janitor: Janitor::start(browser.group_id, scratch)?,
        child: browser.child,
        profile,
    };
    Ok((
        process,
        Transport::pipes(browser.from_child, browser.to_child, spill_folder),
    ))
}

fn path_flag(flag: &str, path: &Path) -> OsString {
    OsString::from_iter([flag.as_ref(), path.as_os_str()])
}

fn add_netlog(command: &mut Command, mode: netlog::Mode, scratch: &Path) -> io::Result<Option<LogPipe>> {
    match mode {
        netlog::Mode::Off => return Ok(None),
        netlog::Mode::Headers => command.arg("--net-log-capture-mode=IncludeSensitive"),
        // The browser logs what it sends over QUIC only after encrypting it.
        netlog::Mode::Bytes => command.args(["--net-log-capture-mode=Everything", "--disable-quic"]),
    };
    let path = scratch.join("netlog");
    command.arg(path_flag("--log-net-log=", &path));
    LogPipe::create(&path).map(Some)
}

impl Process {
    pub(crate) fn process_id(&self) -> Option<u32> {
        self.child.id()
    }

    pub(crate) fn debugging_endpoint(&self) -> Option<String> {
        let note = fs::read_to_string(self.profile.join(PORT_FILE)).ok()?;
        let (port, path) = note.split_once('\n')?;
        Some(format!("ws://127.0.0.1:{port}{path}"))
    }

    /// A private folder that goes when the browser does.
    pub(crate) fn scratch(&self) -> &Path {
        self.janitor.scratch()
    }

    /// Waits for a browser that was told to close or has hung up, and kills it if it lingers.
    pub(crate) async fn exit(&mut self) -> Option<ExitStatus> {
        let status = tokio::time::timeout(EXIT_TIMEOUT, self.child.wait()).await;
        drop(self.child.kill().await);
        status.ok()?.ok()
    }

    /// The line of its standard error that best says why it did not start.
    pub(crate) fn complaint(&self) -> Option<String> {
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
