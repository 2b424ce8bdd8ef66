//! Frames in other processes, and popups.

use std::collections::HashSet;

use wiremirror::model::Requester;

use crate::support::{page, page_with, record, redirect, text};

#[tokio::test]
async fn nested_frames_in_other_processes() {
    // Each frame stalls its thread until the one above it has acted, which that one does only once
    // the stall has begun. Frames that shared a process would never finish.
    let recording = record([
        (
            "/",
            page_with(
                "<iframe src=$B/middle></iframe>",
                "await requested('/middle-stalls'); get('/top-acts'); await message(); await done()",
            ),
        ),
        (
            "/middle",
            page(
                "getBlocking('/middle-stalls'); add('iframe', { src: '$C/inner' });
                await requested('/inner-stalls'); await get('/middle-acts')",
            ),
        ),
        (
            "/inner",
            page("getBlocking('/inner-stalls'); await post('/from-inner', 'deep'); top.postMessage('', '*')"),
        ),
        ("/middle-stalls", text("middle goes on").held_until("/top-acts")),
        ("/inner-stalls", text("inner goes on").held_until("/middle-acts")),
    ])
    .await;

    recording.assert_exact();
    let asker = |target| recording.one(target).requester.clone().unwrap();
    let documents = ["/", "$B/middle", "$C/inner"].map(asker);
    let fetches = ["/top-acts", "$B/middle-acts", "$C/from-inner"].map(asker);
    assert_eq!(documents, fetches);
    assert_eq!(
        fetches
            .iter()
            .map(|asker| &asker.frame_id)
            .collect::<HashSet<_>>()
            .len(),
        3,
        "{fetches:#?}"
    );
    let visit = &recording.store.visits().unwrap().pop().unwrap();
    for Requester { page_id, visit_id, .. } in &fetches {
        assert_eq!((page_id, visit_id), (&visit.page_id, &visit.id));
    }
}

#[tokio::test]
async fn frames_that_are_sandboxed_change_site_or_vanish() {
    let recording = record([
        (
            "/",
            page(
                "add('iframe', { src: '/sandboxed', sandbox: 'allow-scripts' }); await message();
                const frame = add('iframe', { src: '$B/first' }); await message(); frame.remove(); await done()",
            ),
        ),
        ("/sandboxed", page("await get('/open'); top.postMessage('', '*')")),
        (
            "/open",
            text("for any origin").header("Access-Control-Allow-Origin", "*"),
        ),
        ("/first", page("await get('/from-first'); location = '$A/second'")),
        ("/second", page("await get('/from-second'); location = '$C/third'")),
        ("/third", page("await get('/from-third'); top.postMessage('', '*')")),
    ])
    .await;

    recording.assert_exact();
    let frame = |target| recording.one(target).requester.clone().unwrap().frame_id;
    assert_eq!(frame("$B/from-first"), frame("$C/from-third"));
    assert_ne!(frame("$B/from-first"), frame("/"));
}

#[tokio::test]
async fn popups_are_pages_of_their_own_from_their_first_request() {
    let recording = record([
        (
            "/",
            page("open('/brief'); await message(); open('$B/detached', '_blank', 'noopener')"),
        ),
        (
            "/brief",
            page("await post('/from-brief', 'hello'); opener.postMessage(''); close()"),
        ),
        ("/detached", redirect(302, "$C/landing")),
        ("/landing", page("await get('/from-landing'); await done()")),
        // The browser enables capture in a popup without an opener only after its first document has started.
        ("/from-landing", text("early").body_may_be_withheld()),
    ])
    .await;

    recording.assert_exact();
    let tab = |target| recording.one(target).requester.clone().unwrap().page_id;
    assert_eq!(
        ["/brief", "$B/detached"].map(tab),
        ["/from-brief", "$C/landing"].map(tab)
    );
    assert_eq!(HashSet::from(["/", "/brief", "$B/detached"].map(tab)).len(), 3);
}
