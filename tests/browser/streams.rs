//! Bodies that come in pieces, or never end: what arrived is kept.

use crate::support::{bytes, noise, page, record, text};

#[tokio::test]
async fn slow_endless_aborted_and_cut_bodies() {
    let recording = record([
        (
            "/",
            page(
                "const open = async (url, options) => (await fetch(url, options)).body.getReader();
                const slow = await open('/slow'); await readBytes(slow, 5); await get('/resume'); await readBytes(slow, 6);
                await slow.read();
                const endless = await open('/endless'); await readBytes(endless, 3000); await get('/more');
                await readBytes(endless, 4);
                const stop = new AbortController();
                await readBytes(await open('/aborted', { signal: stop.signal }), 7); stop.abort();
                const cut = await open('/cut'); await readBytes(cut, 4); await get('/cut-now');
                await cut.read().catch(() => {}); await done()",
            ),
        ),
        ("/slow", bytes("first").pause_until("/resume").then("second")),
        ("/endless", bytes(noise(3000)).pause_until("/more").then("more").endless()),
        ("/aborted", bytes("so far\n").endless()),
        ("/cut", bytes("half").pause_until("/cut-now").cut()),
    ])
    .await;

    recording.assert_exact();
    let errors = ["/slow", "/aborted", "/cut"].map(|target| &*recording.one(target).error);
    assert_eq!(errors, ["", "net::ERR_ABORTED", "net::ERR_INCOMPLETE_CHUNKED_ENCODING"]);
}

#[tokio::test]
async fn a_document_that_never_ends_and_a_request_that_is_never_answered() {
    let recording = record([
        (
            "/",
            page("fetch('/silent'); await requested('/silent'); await done()").endless(),
        ),
        ("/silent", text("unsent").held_until("/never")),
    ])
    .await;

    recording.assert_exact();
    assert_ne!(recording.one("/silent").error, "");
}
