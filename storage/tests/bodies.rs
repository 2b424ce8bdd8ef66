mod common;

use std::io::{Read, Seek, SeekFrom};

use common::*;
use proto::model::body::State;
use proto::model::event::Kind;
use proto::model::{Exchange, Request, Side};
use wiremirror_storage::Extents;

#[test]
fn a_range_never_reaches_into_a_neighbour() {
    let (_session, mut writer) = Session::start();
    let [_, middle, _] = ["before", "0123456789", "after"].map(|text| writer.put(text.as_bytes()).unwrap());
    let mut reader = writer.store().read_extent(middle).unwrap();
    for (offset, len, expected) in [
        (0, 3, "012"),
        (8, u64::MAX, "89"),
        (10, 1, ""),
        (u64::MAX, 1, ""),
        (4, 0, ""),
    ] {
        assert_eq!(reader.read_range(offset, len).unwrap(), expected.as_bytes());
    }
    let mut tail = String::new();
    reader.seek(SeekFrom::End(-4)).unwrap();
    reader.read_to_string(&mut tail).unwrap();
    assert_eq!(tail, "6789");
    assert!(reader.seek(SeekFrom::Current(-11)).is_err());
}

#[test]
fn equal_bodies_are_stored_once_however_they_arrive() {
    let (session, mut writer) = Session::start();
    let bytes = pattern(600_000);
    let whole = writer.put(&bytes).unwrap();
    assert_eq!(writer.put(&bytes).unwrap(), whole);
    assert_eq!(writer.put_from(&bytes[..]).unwrap(), whole);
    bytes.chunks(70_000).for_each(|piece| writer.grow(1, piece).unwrap());
    assert_eq!(writer.seal(1).unwrap(), whole);
    complete(&mut writer, 1, whole);
    assert_eq!(session.segment_bytes(), whole.len);
    assert_eq!(response(writer.store(), 1), (State::Complete, bytes));
}

#[test]
fn a_growing_body_is_readable_at_each_step() {
    for len in [10, 400_000] {
        let (session, mut writer) = Session::start();
        let (store, bytes) = (writer.store().clone(), pattern(len));
        begin(&mut writer, 1);
        let stale = store.exchange(1).unwrap();
        assert_eq!(response(&store, 1), (State::Growing, vec![]));
        writer.grow(1, &bytes[..4]).unwrap();
        assert_eq!(response(&store, 1), (State::Growing, bytes[..4].to_vec()));
        writer.grow(1, &bytes[4..]).unwrap();
        let extent = writer.seal(1).unwrap();
        complete(&mut writer, 1, extent);
        assert_eq!(store.body(&stale, Side::Response).unwrap().size(), len as u64);
        assert_eq!(session.segment_bytes(), len as u64);
        assert_eq!(response(&store, 1), (State::Complete, bytes));
    }
}

#[test]
fn a_discarded_body_frees_its_bytes_and_can_start_again() {
    let (session, mut writer) = Session::start();
    begin(&mut writer, 1);
    for id in [1, 2] {
        writer.grow(id, b"first attempt").unwrap();
        writer.discard(id);
    }
    writer.grow(1, b"second").unwrap();
    writer.commit().unwrap();
    assert_eq!(response(writer.store(), 1), (State::Growing, b"second".to_vec()));
    assert_eq!(session.segment_bytes(), 6);
}

#[test]
fn a_growing_request_does_not_show_the_response() {
    let (_session, mut writer) = Session::start();
    let request = Some(Request {
        body: Some(growing()),
        ..Default::default()
    });
    writer.append(
        Kind::Pending(Exchange {
            request,
            ..exchange(1, growing())
        }),
        Extents::default(),
    );
    writer.grow(1, b"response").unwrap();
    writer.commit().unwrap();
    let store = writer.store();
    assert_eq!(
        store.body(&store.exchange(1).unwrap(), Side::Request).unwrap().size(),
        0
    );
}

#[test]
fn a_small_body_that_stays_in_use_is_stored_once() {
    let (_session, mut writer) = Session::start();
    let (favourite, forgotten) = (writer.put(b"favourite").unwrap(), writer.put(b"forgotten").unwrap());
    for number in 0..30_000u32 {
        writer.put(&number.to_le_bytes()).unwrap();
        if number % 5000 == 0 {
            assert_eq!(writer.put(b"favourite").unwrap(), favourite);
        }
    }
    assert_ne!(writer.put(b"forgotten").unwrap(), forgotten);
}
