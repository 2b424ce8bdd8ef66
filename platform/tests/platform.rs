//! Each test uses only files, sockets and children of its own.

use std::fs;
use std::io::{ErrorKind, Read};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use wiremirror_platform::files;
use wiremirror_platform::janitor::Janitor;
use wiremirror_platform::pipes::NamedPipe;
use wiremirror_platform::process::{Group, PipedChild, Scheduling, spawn_piped};

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]);
    command
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

/// This returns once every process that holds descriptor 4 has closed it or ended.
async fn output(child: &mut PipedChild) -> String {
    let mut text = String::new();
    child.from_child.read_to_string(&mut text).await.unwrap();
    text
}

#[test]
fn only_the_owner_can_read_private_files() {
    let root = files::private_temp_folder("platform-").unwrap();
    let folder = root.path().join("a/b");
    files::private_folder().recursive(true).create(&folder).unwrap();
    let file = folder.join("file");
    files::private_file().write(true).create(true).open(&file).unwrap();

    assert_eq!(mode(root.path()), 0o700);
    assert_eq!(mode(&root.path().join("a")), 0o700);
    assert_eq!(mode(&folder), 0o700);
    assert_eq!(mode(&file), 0o600);
}

#[test]
fn reserving_space_leaves_the_length_alone() {
    let file = tempfile::tempfile().unwrap();
    files::reserve(&file, 0, 1 << 20).unwrap();
    assert_eq!(file.metadata().unwrap().len(), 0);
    assert!(files::free_space(&file).unwrap() > 0);
}

#[tokio::test]
async fn a_named_pipe_outlasts_its_writers() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pipe");
    let mut pipe = NamedPipe::create(&path).unwrap();
    assert_eq!(mode(&path), 0o600);
    for word in ["one", "two"] {
        let mut buffer = [0; 8];
        assert_eq!(pipe.read(&mut buffer).unwrap_err().kind(), ErrorKind::WouldBlock);
        fs::write(&path, word).unwrap();
        pipe.watch().unwrap().readable().await.unwrap();
        let len = pipe.read(&mut buffer).unwrap();
        assert_eq!(&buffer[..len], word.as_bytes());
    }
}

#[tokio::test]
async fn a_child_talks_over_descriptors_3_and_4() {
    let mut child = spawn_piped(shell("read -r word <&3; echo \"got $word\" >&4"), Scheduling::Usual).unwrap();
    child.to_child.write_all(b"hello\n").await.unwrap();
    assert_eq!(output(&mut child).await, "got hello\n");
}

#[tokio::test]
async fn a_missing_program_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let spawned = spawn_piped(Command::new(folder.path().join("absent")), Scheduling::Usual);
    assert_eq!(spawned.err().unwrap().kind(), ErrorKind::NotFound);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn batch_scheduling_reaches_the_child() {
    let print_policy = shell("cut -d ' ' -f 41 /proc/self/stat >&4");
    let mut child = spawn_piped(print_policy, Scheduling::Batch).unwrap();
    assert_eq!(output(&mut child).await.trim(), libc::SCHED_BATCH.to_string());
}

#[tokio::test]
async fn the_janitor_ends_the_whole_group_and_deletes_its_folder() {
    let mut child = spawn_piped(shell("cat <&3 & printf x >&4; wait"), Scheduling::Usual).unwrap();
    child.from_child.read_u8().await.unwrap();
    let janitor = Janitor::start(child.group_id, tempfile::tempdir().unwrap()).unwrap();
    let scratch = janitor.scratch().to_owned();
    fs::write(scratch.join("file"), "text").unwrap();

    drop(janitor);
    assert_eq!(output(&mut child).await, "");
    assert!(!scratch.exists());
}

#[tokio::test]
async fn a_group_has_a_usage_until_it_ends() {
    let count = "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; printf x >&4; read -r _ <&3";
    let mut child = spawn_piped(shell(count), Scheduling::Usual).unwrap();
    child.from_child.read_u8().await.unwrap();
    let group = Group::new(child.group_id);
    let usage = group.usage();
    assert!(usage.cpu_seconds > 0.0 && usage.memory_bytes > 0, "{usage:?}");

    child.child.kill().await.unwrap();
    assert_eq!(group.usage().memory_bytes, 0);
}

#[tokio::test]
async fn a_group_holds_only_its_own_end_of_its_own_connection() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = listener.local_addr().unwrap();
    let ours = TcpStream::connect(server).unwrap();
    let theirs = TcpStream::connect(server).unwrap();
    let their_address = theirs.local_addr().unwrap();
    let _accepted = [listener.accept().unwrap(), listener.accept().unwrap()];
    // The leader gives up the socket, so only its child has it, as with a browser's network service.
    let mut command = shell("cat <&3 & exec >&-; printf x >&4; wait");
    command.stdout(OwnedFd::from(theirs));
    let mut child = spawn_piped(command, Scheduling::Usual).unwrap();
    child.from_child.read_u8().await.unwrap();

    let group = Group::new(child.group_id);
    assert!(group.holds_connection(their_address, server));
    assert!(!group.holds_connection(server, their_address));
    assert!(!group.holds_connection(ours.local_addr().unwrap(), server));
}
