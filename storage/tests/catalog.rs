mod common;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use common::*;
use proto::model::body::State;
use wiremirror_storage::{Error, FORMAT, Purpose};

#[test]
fn a_session_is_for_its_owner_only() {
    let (session, mut writer) = Session::start();
    writer.grow(1, b"growing").unwrap();
    writer.finish("done").unwrap();
    // sled chooses the modes of its own files; the index folder shields them.
    let mut paths = vec![session.folder.parent().unwrap().to_owned(), session.folder.clone()];
    paths.extend([children(&session.folder), children(&session.folder.join("bodies"))].concat());
    for path in paths {
        let mode = fs::metadata(&path).unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{}", path.display());
    }
}

#[test]
fn a_newer_format_is_refused_but_can_be_listed_and_deleted() {
    let (session, writer) = Session::start();
    writer.finish("done").unwrap();
    fs::write(
        session.folder.join("session.json"),
        format!(r#"{{"format": {}}}"#, FORMAT + 1),
    )
    .unwrap();
    assert!(matches!(session.catalog.open(&session.id), Err(Error::NewerFormat { found, .. }) if found == FORMAT + 1));
    assert_eq!(session.catalog.ids().unwrap(), [session.id.as_str()]);
    session.catalog.delete(&session.id).unwrap();
    assert!(!session.folder.exists());
}

#[test]
fn a_session_is_found_by_prefix_or_as_the_latest() {
    let (first, _writer) = Session::start();
    let catalog = &first.catalog;
    let second = catalog.create("second").unwrap().store().manifest().id;
    assert_eq!(catalog.resolve("").unwrap(), second);
    assert_eq!(catalog.resolve(&first.id[..7].to_uppercase()).unwrap(), first.id);
    assert!(matches!(catalog.resolve("z"), Err(Error::NoSession(_))));
    assert!(matches!(
        catalog.delete(&format!("../sessions/{second}")),
        Err(Error::NoSession(_))
    ));
}

#[test]
fn a_held_session_opens_as_a_snapshot_and_is_not_repaired() {
    let (session, mut writer) = Session::start();
    record(&mut writer, 1, b"done");
    begin(&mut writer, 2);
    writer.grow(2, b"so far").unwrap();
    let snapshot = session.open();
    record(&mut writer, 3, b"later");
    assert!(snapshot.is_snapshot());
    assert_eq!(response(&snapshot, 1), (State::Complete, b"done".to_vec()));
    assert_eq!(response(&snapshot, 2), (State::Growing, b"so far".to_vec()));
    assert!(matches!(snapshot.exchange(3), Err(Error::NoExchange(3))));
    assert_eq!(session.open().exchanges(0).count(), 3);
}

#[test]
fn a_session_can_be_deleted_once_it_has_ended() {
    let (session, writer) = Session::start();
    assert!(matches!(session.catalog.delete(&session.id), Err(Error::Recording(_))));
    let _reader = writer.finish("done").unwrap();
    session.catalog.delete(&session.id).unwrap();
    assert!(!session.folder.exists());
    assert!(matches!(session.catalog.resolve(""), Err(Error::NoSessions)));
}

#[test]
fn a_session_that_is_being_repaired_is_not_taken_for_a_running_one() {
    let (broken, mut writer) = Session::start();
    for id in 1..=1000 {
        begin(&mut writer, id);
    }
    drop(writer);
    let running = broken.catalog.create("running").unwrap();
    let id = running.store().manifest().id;
    std::thread::scope(|scope| {
        let repair = scope.spawn(|| broken.open());
        while !repair.is_finished() {
            assert_eq!(broken.catalog.resolve_for(Purpose::Act, "").unwrap(), id);
        }
        assert!(repair.join().unwrap().manifest().failed);
    });
}
