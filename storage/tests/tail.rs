mod common;

use common::*;
use wiremirror_storage::LogTail;

async fn rest(mut tail: LogTail) -> Vec<u64> {
    let mut sequences = Vec::new();
    while let Some(entry) = tail.next().await.unwrap() {
        sequences.push(entry.event().sequence);
    }
    sequences
}

#[tokio::test]
async fn followers_here_and_elsewhere_get_every_event_once() {
    let (session, mut writer) = Session::start();
    for id in 1..=300 {
        record(&mut writer, id, b"before");
    }
    let own = tokio::spawn(rest(writer.store().tail_after(10)));
    let from_now = tokio::spawn(rest(writer.store().tail_after(u64::MAX)));
    let guest = tokio::spawn(rest(session.open().tail_after(0)));
    for id in 301..=600 {
        record(&mut writer, id, b"after");
        tokio::task::yield_now().await;
    }
    writer.finish("done").unwrap();
    assert_eq!(own.await.unwrap(), Vec::from_iter(11..=600));
    assert_eq!(from_now.await.unwrap(), Vec::from_iter(301..=600));
    assert_eq!(guest.await.unwrap(), Vec::from_iter(1..=600));
}

#[tokio::test]
async fn a_follower_hears_of_a_growing_body_and_of_a_writer_that_dies() {
    let (_session, mut writer) = Session::start();
    begin(&mut writer, 1);
    let mut changes = writer.store().changes();
    writer.grow(1, b"more").unwrap();
    writer.commit().unwrap();
    assert!(changes.wait().await.unwrap());
    let (may_grow, ()) = tokio::join!(biased; changes.wait(), async move { drop(writer) });
    assert!(!may_grow.unwrap());
}

#[tokio::test]
async fn reading_up_to_an_event_does_not_wait_for_the_writer() {
    let (_session, mut writer) = Session::start();
    record(&mut writer, 1, b"one");
    record(&mut writer, 2, b"two");
    let mut tail = writer.store().tail_after(0);
    let mut sequences = Vec::new();
    for last in [1, 1, 9, 9] {
        sequences.push(tail.next_until(last).await.unwrap().map(|entry| entry.event().sequence));
    }
    assert_eq!(sequences, [Some(1), None, Some(2), None]);
}
