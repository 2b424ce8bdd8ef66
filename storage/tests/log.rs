mod common;

use common::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use proto::model::event::Kind;
use proto::model::{Body, Header, Headers, Loss, Message, Request};
use wiremirror_storage::{Extents, LogTail};

async fn drain(tail: &mut LogTail) -> Vec<u64> {
    let mut sequences = Vec::new();
    while let Some(entry) = tail.next_until(u64::MAX).await.unwrap() {
        sequences.push(entry.event().sequence);
    }
    sequences
}

#[test]
fn the_latest_record_of_an_exchange_is_the_one_that_counts() {
    let (session, mut writer) = Session::start();
    begin(&mut writer, 1);
    assert_eq!(writer.store().progress().totals.in_flight, 1);
    record(&mut writer, 1, b"body");
    let mut amended = exchange(1, Body::unavailable("gone"));
    let headers = Some(Headers {
        entries: vec![Header::new("A", "b")],
        ..Default::default()
    });
    amended.request = Some(Request {
        headers,
        ..Default::default()
    });
    writer.append(Kind::Amended(amended.clone()), Extents::default());
    writer.finish("done").unwrap();
    let store = session.open();
    let stored: Vec<_> = store
        .exchanges(0)
        .map(|entry| entry.unwrap().into_exchange().unwrap())
        .collect();
    assert_eq!(stored, [amended]);
    let totals = store.progress().totals;
    assert_eq!(
        [
            totals.exchanges,
            totals.in_flight,
            totals.incomplete_bodies,
            totals.body_bytes
        ],
        [1, 0, 1, 0]
    );
}

#[test]
fn messages_are_found_by_exchange_and_sequence() {
    let (_session, mut writer) = Session::start();
    for exchange_id in [1, 2, 1, 2, 1] {
        writer.append(
            Kind::Message(Message {
                exchange_id,
                ..Default::default()
            }),
            Extents::default(),
        );
    }
    writer.commit().unwrap();
    let found: Vec<_> = writer
        .store()
        .messages(1, 2)
        .map(|entry| entry.unwrap().event().sequence)
        .collect();
    assert_eq!(found, [3, 5]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_cursor_gives_each_later_event_once(
        // Some records are larger than a cursor reads ahead.
        events in prop::collection::vec((prop_oneof![60 => 0..900usize, 1 => 60_000..70_000usize], any::<bool>()), 0..200),
    ) {
        let (_session, mut writer) = Session::start();
        let store = writer.store().clone();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let mut follower = store.tail_after(0);
        let mut followed = Vec::new();
        for &(size, commit) in &events {
            writer.append(Kind::Loss(Loss::now("x".repeat(size))), Extents::default());
            if commit {
                writer.commit().unwrap();
            }
            followed.extend(runtime.block_on(drain(&mut follower)));
            prop_assert_eq!(followed.len() as u64, store.progress().last_sequence);
        }
        let last = writer.commit().unwrap().last_sequence;
        followed.extend(runtime.block_on(drain(&mut follower)));
        prop_assert_eq!(followed, Vec::from_iter(1..=events.len() as u64));
        for after in 0..=last + 1 {
            prop_assert_eq!(runtime.block_on(drain(&mut store.tail_after(after))), Vec::from_iter(after + 1..=last));
        }
    }
}
