//! Which visits are stored.

use serde_json::json;

use crate::support::{Recording, Stage, page, record};

#[tokio::test]
async fn going_back_keeps_the_first_visit() {
    let first = "await event(self, 'pageshow'); onpageshow = ({ persisted }) => done(persisted);
        setTimeout(() => location = '/next')";
    let recording = record([
        ("/", page(first).header("Cache-Control", "max-age=60")),
        (
            "/next",
            page("await event(self, 'pageshow'); setTimeout(() => history.back())"),
        ),
    ])
    .await;

    assert_eq!(
        recording.origin.done().await,
        "true",
        "the page was not restored from the back/forward cache"
    );
    let visits = recording.store.visits().unwrap();
    let urls: Vec<_> = visits.iter().map(|visit| visit.url.clone()).collect();
    assert_eq!(urls, ["/", "/next", "/"].map(|path| recording.origin.url(path)));
    let document = recording.one("/");
    assert_eq!(
        (&visits[0].id, visits[0].start_time),
        (&document.requester.as_ref().unwrap().visit_id, document.start_time)
    );
    assert!(visits[0].loaded_ms.is_some());
}

#[tokio::test]
async fn a_page_that_capture_leaves_out_is_no_visit() {
    let slow = page("add('img', { src: '/held' })");
    let stage = Stage::new([
        ("/", page("")),
        ("/slow", slow),
        ("/held", page("").held_until("/release")),
    ])
    .await;
    let capture = json!({"capture": {"excludeUrlPatterns": ["*/private"]}});
    stage.daemon.call("Capture/StartCapture", capture.clone()).await;
    stage.navigate("/private").await;
    stage.daemon.call("Capture/StopCapture", json!({})).await;
    stage
        .daemon
        .call("Page/Navigate", json!({"url": stage.origin.url("/slow")}))
        .await;
    stage.origin.requested("/held").await;
    stage.daemon.call("Capture/StartCapture", capture).await;
    stage.run("get('/release'); await event(self, 'load')").await;
    stage.navigate("/public").await;
    stage.daemon.call("Session/StopSession", json!({})).await;

    let recording = Recording::latest(stage.sandbox, stage.origin);
    let urls: Vec<_> = recording
        .store
        .visits()
        .unwrap()
        .into_iter()
        .map(|visit| visit.url)
        .collect();
    assert_eq!(urls, ["/", "/public"].map(|path| recording.origin.url(path)));
}
