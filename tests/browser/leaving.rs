//! Requests of a page that is on its way out.

use wiremirror::model::Side;

use crate::support::{page, record, status};

#[tokio::test]
async fn bodies_outlive_pages_that_leave_at_once() {
    let recording = record([
        ("/", page("await post('/login', 'user=ada'); location = '$B/consent'")),
        ("/consent", page("await get('/token'); location.replace('$C/home')")),
        ("/home", page("await done()")),
    ])
    .await;

    recording.assert_exact();
    let visits = recording.store.visits().unwrap();
    for (document, request) in [("/", "/login"), ("$B/consent", "$B/token")] {
        let visit = visits
            .iter()
            .find(|visit| visit.url == recording.origin.url(document))
            .unwrap();
        assert_eq!(
            recording.one(request).requester.as_ref().unwrap().visit_id,
            visit.id,
            "{request}"
        );
    }
}

#[tokio::test]
async fn beacons_pings_and_keepalive_requests() {
    let recording = record([
        (
            "/",
            page(
                "navigator.sendBeacon('/staying', 'still here'); await requested('/staying');
                onpagehide = () => {
                    navigator.sendBeacon('/beacon', 'goodbye');
                    fetch('/keepalive', { method: 'POST', body: 'farewell', keepalive: true });
                };
                add('a', { href: '$B/next', ping: '/ping' }).click()",
            ),
        ),
        ("/staying", status(204)),
        ("/beacon", status(204).request_body_may_be_withheld()),
        ("/keepalive", status(204).request_body_may_be_withheld()),
        ("/ping", status(204).request_body_may_be_withheld()),
        (
            "/next",
            page("for (const path of ['/beacon', '/keepalive', '/ping']) await requested(path); await done()"),
        ),
    ])
    .await;

    recording.assert_exact();
    assert_eq!(
        recording.one("/beacon").header(Side::Request, "Content-Length"),
        Some("7")
    );
}
