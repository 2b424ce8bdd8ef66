//! Requests that get no response say why.

use crate::redirects::assert_chain;
use crate::support::{Reply, page, record, redirect, text};

#[tokio::test]
async fn each_failure_keeps_its_request_and_names_its_error() {
    let recording = record([
        (
            "/",
            page(
                "const urls = ['$REFUSING/', 'http://nowhere.invalid/', '$C/hang-up', '/dead-end'];
                for (const url of urls) await get(url, { mode: 'no-cors' }).catch(() => {});
                const stop = new AbortController();
                fetch('/abandoned', { method: 'POST', body: 'in vain', signal: stop.signal }).catch(() => {});
                await requested('/abandoned'); stop.abort();
                await load('iframe', { src: '$REFUSING/frame' }); await done()",
            ),
        ),
        ("/hang-up", Reply::hang_up()),
        ("/dead-end", redirect(302, "$REFUSING/after-redirect")),
        ("/abandoned", text("unsent").held_until("/never")),
    ])
    .await;

    recording.assert_exact();
    for (target, error) in [
        ("$REFUSING/", "net::ERR_CONNECTION_REFUSED"),
        ("$REFUSING/frame", "net::ERR_CONNECTION_REFUSED"),
        ("$REFUSING/after-redirect", "net::ERR_CONNECTION_REFUSED"),
        ("http://nowhere.invalid/", "net::ERR_NAME_NOT_RESOLVED"),
        ("$C/hang-up", "net::ERR_EMPTY_RESPONSE"),
        ("/abandoned", "net::ERR_ABORTED"),
    ] {
        let exchange = recording.one(target);
        assert_eq!((&*exchange.error, &exchange.response), (error, &None), "{target}");
    }
    assert_chain(&["/dead-end", "$REFUSING/after-redirect"].map(|hop| recording.one(hop)));
    // Although the browser reports a 204 as aborted.
    assert_eq!(recording.one("/done?report=").error, "");
}
