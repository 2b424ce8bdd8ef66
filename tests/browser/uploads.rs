//! Request bodies byte for byte.

use wiremirror::model::{Side, body};

use crate::support::{page, record, record_with, redirect};

fn binary(size: u64) -> String {
    format!("Uint8Array.from({{ length: {size} }}, (_, i) => i * i % 251 + 5)")
}

#[tokio::test]
async fn text_fields_bytes_and_blobs() {
    let posts = "await post('/text', 'é ☕'); await post('/fields', new URLSearchParams({ a: 'b c' }));
        await post('/bytes', data); await post('/blob', new Blob([data, 'tail']));
        await post('/large', new Uint8Array(12 << 20).fill(200));";
    let recording = record([(
        "/",
        page(&format!("const data = {}; {posts} await done()", binary(300_000))),
    )])
    .await;

    recording.assert_exact();
    assert_eq!(recording.one("/").body(Side::Request), None);
}

#[tokio::test]
async fn multipart_with_a_file() {
    let upload = "const form = new FormData(); form.set('note', 'é'); form.set('file', new File([data], 'data.bin'));
        await post('/parts', form);";
    let recording = record([(
        "/",
        page(&format!("const data = {}; {upload} await done()", binary(300_000))),
    )])
    .await;

    recording.assert_exact();
    assert!(recording.one("/parts").body_size(Side::Request) > 300_000);
}

#[tokio::test]
async fn a_streamed_body_is_declared_missing() {
    let upload = "await get('/stream', { method: 'POST', duplex: 'half', body: new Blob(['sent']).stream() });
        await post('/empty'); await done()";
    for netlog in ["headers", "off"] {
        let recording = record_with(
            &["--netlog", netlog],
            [("/", redirect(302, "$TLS/app")), ("/app", page(upload))],
        )
        .await;

        let state = |path| recording.one(path).body(Side::Request).map(|body| body.state());
        assert_eq!(
            [state("$TLS/stream"), state("$TLS/empty")],
            [Some(body::State::Unavailable), None],
            "{netlog}"
        );
    }
}
