use std::fs;

use futures::{FutureExt, StreamExt};
use proto::model::Exchange;
use proto::model::event::Kind;
use proto::v1::session::State;
use storage::{Extents, Writer};
use tempfile::TempDir;

use super::*;

/// A registry, and a catalog that stands for other processes on its data directory.
fn setup() -> (Registry, Catalog, TempDir) {
    let data = tempfile::tempdir().unwrap();
    (Registry::new(data.path()), Catalog::new(data.path()), data)
}

fn add_exchange(writer: &mut Writer) {
    let exchange = Exchange {
        id: writer.last_sequence() + 1,
        ..Default::default()
    };
    writer.append(Kind::Completed(exchange), Extents::default());
    writer.commit().unwrap();
}

fn ended(catalog: &Catalog, label: &str) -> String {
    catalog.create(label).unwrap().finish("done").unwrap().manifest().id
}

async fn list(registry: &Registry) -> Vec<v1::Session> {
    registry.list(&Default::default(), None).await.unwrap().sessions
}

/// The labels on each page.
async fn pages(registry: &Registry, mut request: v1::ListSessionsRequest) -> Vec<String> {
    let mut pages = Vec::new();
    loop {
        let page = registry.list(&request, None).await.unwrap();
        pages.push(page.sessions.into_iter().map(|session| session.label).collect());
        if page.next_page_token.is_empty() {
            return pages;
        }
        request.page_token = page.next_page_token;
    }
}

fn paged(page_size: u32, newest_first: bool) -> v1::ListSessionsRequest {
    v1::ListSessionsRequest {
        page_size,
        newest_first,
        ..Default::default()
    }
}

#[tokio::test]
async fn pages_cover_every_session_once() {
    let (registry, others, _data) = setup();
    let ids = ["a", "b", "c", "d", "e"].map(|label| ended(&others, label));
    assert_eq!(pages(&registry, paged(0, false)).await, ["abcde"]);
    assert_eq!(pages(&registry, paged(5, false)).await, ["abcde"]);
    assert_eq!(pages(&registry, paged(2, false)).await, ["ab", "cd", "e"]);
    assert_eq!(pages(&registry, paged(2, true)).await, ["ed", "cb", "a"]);

    let mut request = paged(2, false);
    request.page_token = registry.list(&request, None).await.unwrap().next_page_token;
    others.delete(&ids[2]).unwrap();
    assert_eq!(pages(&registry, request.clone()).await, ["de"]);
    for bad in ["2", "1.2", "18446744073709551615.18446744073709551615.a"] {
        request.page_token = bad.into();
        assert!(matches!(registry.list(&request, None).await, Err(Error::Invalid(_))));
    }
    let only = registry.list(&paged(1, false), Some(&ids[3])).await.unwrap();
    assert_eq!((&*only.sessions[0].label, &*only.next_page_token), ("d", ""));
}

#[tokio::test]
async fn the_list_follows_what_other_processes_do() {
    let (registry, others, data) = setup();
    let states = async || -> Vec<_> {
        let sessions = list(&registry).await;
        sessions
            .iter()
            .map(|found| (found.state(), found.last_sequence))
            .collect()
    };
    assert_eq!(states().await, []);
    let mut writer = others.create("").unwrap();
    let id = writer.store().manifest().id;
    assert_eq!(states().await, [(State::Recording, 0)]);
    add_exchange(&mut writer);
    assert_eq!(states().await, [(State::Recording, 1)]);
    writer.finish("done").unwrap();
    assert_eq!(states().await, [(State::Ended, 1)]);
    fs::write(data.path().join(format!("sessions/{id}/session.json")), "{").unwrap();
    assert_eq!(states().await, [(State::Unreadable, 0)]);
    others.delete(&id).unwrap();
    assert_eq!(states().await, []);

    drop(others.create("its recorder dies").unwrap());
    assert_eq!(states().await, [(State::Failed, 1)]);
}

#[tokio::test]
async fn an_open_session_that_another_process_deletes_is_not_found() {
    let (registry, others, _data) = setup();
    let id = ended(&others, "");
    registry.get(Purpose::Read, &id).await.unwrap();
    others.delete(&id).unwrap();
    let found = registry.get(Purpose::Read, &id).await;
    assert!(matches!(found, Err(storage::Error::NoSession(_))));
}

#[tokio::test]
async fn any_number_of_sessions_recorded_elsewhere_stay_indexed() {
    let (registry, others, _data) = setup();
    let mut writers: Vec<_> = (0..6).map(|_| others.create("").unwrap()).collect();
    let mut views = Vec::new();
    for session in list(&registry).await {
        views.push(registry.get(Purpose::Read, &session.id).await.unwrap().store);
    }
    writers.iter_mut().for_each(add_exchange);
    list(&registry).await;
    // A view that had been closed and opened again would not have been brought up to date.
    let seen: Vec<_> = views.iter().map(|view| view.progress().last_sequence).collect();
    assert_eq!(seen, [1; 6]);
}

#[tokio::test]
async fn a_repair_holds_up_only_its_own_session() {
    let (registry, others, _data) = setup();
    let broken = others.create("broken").unwrap().store().manifest().id;
    let healthy = ended(&others, "healthy");
    let repair = registry.0.stores.lock(&broken).await;
    let mut waiting = Box::pin(registry.open(&broken));
    assert!((&mut waiting).now_or_never().is_none());

    assert_eq!(registry.get(Purpose::Read, "").await.unwrap().id(), healthy);
    registry.delete("healthy").await.unwrap();
    drop(repair);
    assert_eq!(waiting.await.unwrap().describe().state(), State::Failed);
}

#[tokio::test]
async fn an_import_whose_client_stalls_can_be_stopped_or_deleted() {
    let (registry, others, _data) = setup();
    for deletes in [false, true] {
        let start = Bytes::from_static(br#"{"log": {"entries": ["#);
        let data = futures::stream::iter([Ok(start)]).chain(futures::stream::pending());
        let end_it = async {
            while registry.0.imports.ids().is_empty() {
                tokio::task::yield_now().await;
            }
            if deletes {
                registry.delete("stalled").await.unwrap();
            } else {
                let recording = registry.get(Purpose::Act, "stalled").await.unwrap();
                assert_eq!(registry.stop(&recording, false).await.unwrap().state(), State::Failed);
            }
        };
        let (imported, ()) = tokio::join!(registry.import("stalled", data), end_it);
        assert!(matches!(imported, Err(Error::EndedFirst)));
        assert!(others.ids().unwrap().is_empty());
    }
}

#[tokio::test]
async fn a_session_that_another_process_records_is_neither_stopped_nor_deleted() {
    let (registry, others, _data) = setup();
    let _writer = others.create("theirs").unwrap();
    let recording = registry.get(Purpose::Act, "").await.unwrap();
    let stopped = registry.stop(&recording, true).await;
    assert!(matches!(
        stopped,
        Err(Error::Recording(RecordingError::RecordedElsewhere))
    ));
    assert!(matches!(
        registry.delete("theirs").await,
        Err(storage::Error::Recording(_))
    ));
    ended(&others, "old");
    registry.delete_older_than(Duration::ZERO).await.unwrap();
    assert_eq!(pages(&registry, paged(0, false)).await, ["theirs"]);
}
