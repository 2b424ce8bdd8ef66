mod common;

use std::fs;

use common::*;
use proto::model::body::State;
use proto::model::event::Kind;
use proto::model::{Body, Message, Side};
use wiremirror_storage::Extents;

#[test]
fn a_writer_that_never_finished_is_repaired_once() {
    let (session, mut writer) = Session::start();
    record(&mut writer, 1, b"whole");
    begin(&mut writer, 2);
    writer.grow(2, b"half").unwrap();
    begin(&mut writer, 3);
    drop(writer);
    for _ in 0..2 {
        let store = session.open();
        assert_eq!(response(&store, 1), (State::Complete, b"whole".to_vec()));
        assert_eq!(response(&store, 2), (State::Partial, b"half".to_vec()));
        assert_eq!(response(&store, 3), (State::Unavailable, vec![]));
        let totals = store.progress().totals;
        assert_eq!(
            [totals.exchanges, totals.in_flight, totals.failed, totals.losses],
            [3, 0, 2, 1]
        );
        assert!(store.manifest().end_time.is_some());
    }
}

#[test]
fn a_torn_log_keeps_its_whole_records_and_sets_the_rest_aside() {
    let (session, mut writer) = Session::start();
    (1..=3).for_each(|id| record(&mut writer, id, b"body"));
    writer.finish("done").unwrap();
    session.cut_off("events.log", 3);
    let store = session.open();
    assert_eq!(store.exchanges(0).count(), 2);
    assert_eq!(response(&store, 2), (State::Complete, b"body".to_vec()));
    assert_eq!((store.losses().unwrap().len(), store.progress().last_sequence), (1, 3));
    assert!(
        children(&session.folder)
            .iter()
            .any(|path| path.extension().is_some_and(|end| end == "torn"))
    );
}

#[test]
fn a_cut_off_segment_makes_its_bodies_partial() {
    let (session, mut writer) = Session::start();
    (1..)
        .zip(["first", "second", "third"])
        .for_each(|(id, text)| record(&mut writer, id, text.as_bytes()));
    writer.finish("done").unwrap();
    session.cut_off("bodies/0.seg", 8);
    let store = session.open();
    assert_eq!(response(&store, 1), (State::Complete, b"first".to_vec()));
    assert_eq!(response(&store, 2), (State::Partial, b"sec".to_vec()));
    assert_eq!(response(&store, 3), (State::Unavailable, vec![]));
    assert_eq!(store.losses().unwrap().len(), 1);
}

#[test]
fn a_cut_off_message_reads_as_far_as_it_goes() {
    let (session, mut writer) = Session::start();
    let response = Some(writer.put(b"payload").unwrap());
    let message = Message {
        exchange_id: 1,
        body: Some(Body::complete(7)),
        ..Default::default()
    };
    writer.append(
        Kind::Message(message),
        Extents {
            request: None,
            response,
        },
    );
    writer.finish("done").unwrap();
    session.cut_off("bodies/0.seg", 4);
    let store = session.open();
    let entry = store.messages(1, 0).next().unwrap().unwrap();
    assert_eq!(
        store.body(&entry, Side::Response).unwrap().read_range(0, 7).unwrap(),
        b"pay"
    );
    assert_eq!(store.losses().unwrap().len(), 1);
}

#[test]
fn a_lost_index_is_rebuilt_without_loss() {
    let (session, mut writer) = Session::start();
    record(&mut writer, 1, b"body");
    let progress = writer.finish("done").unwrap().progress();
    fs::remove_dir_all(session.folder.join("index")).unwrap();
    let store = session.open();
    assert_eq!(response(&store, 1), (State::Complete, b"body".to_vec()));
    assert_eq!(
        (store.progress(), store.manifest().end_reason.as_str()),
        (progress, "done")
    );
}
