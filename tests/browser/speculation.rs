//! What the browser loads ahead of need.

use wiremirror::model::{Side, Source};

use crate::support::{page, page_with, record};

fn rules(action: &str, urls: &str) -> String {
    format!(r#"<script type=speculationrules>{{ "{action}": [{{ "urls": {urls} }}] }}</script>"#)
}

#[tokio::test]
async fn link_prefetch_and_preload() {
    let recording = record([(
        "/",
        page(
            "await load('link', { rel: 'prefetch', href: '/later' });
            await load('link', { rel: 'preload', as: 'fetch', href: '/unused' }); await done()",
        ),
    )])
    .await;

    recording.assert_exact();
    assert_eq!(
        recording.one("/later").header(Side::Request, "Sec-Purpose"),
        Some("prefetch")
    );
    assert_eq!(recording.one("/unused").source(), Source::Network);
}

#[tokio::test]
async fn prefetched_documents_used_and_unused() {
    let recording = record([
        (
            "/",
            page_with(
                &rules("prefetch", r#"["/unused", "/used"]"#),
                "await requested('/unused'); await requested('/used'); location = '/used'",
            ),
        ),
        ("/unused", page("").body_may_be_withheld()),
        (
            "/used",
            page("await done(performance.getEntriesByType('navigation')[0].deliveryType)"),
        ),
    ])
    .await;

    assert_eq!(recording.origin.done().await, "navigational-prefetch");
    recording.assert_exact();
    let mut sources = recording.exactly::<2>("/used").map(|exchange| exchange.source());
    sources.sort();
    assert_eq!(sources, [Source::Network, Source::PrefetchCache]);
}

#[tokio::test]
async fn a_prerendered_page_before_and_after_it_is_shown() {
    let recording = record([
        (
            "/",
            page_with(
                &rules("prerender", r#"["/next"]"#),
                "await requested('/ready'); location = '/next'",
            ),
        ),
        (
            "/next",
            page(
                "const hidden = document.prerendering, shown = event(document, 'prerenderingchange');
                await post('/while-hidden', 'early'); await get('/ready'); if (hidden) await shown;
                await get('/once-shown'); await done(hidden)",
            ),
        ),
    ])
    .await;

    assert_eq!(recording.origin.done().await, "true", "the page was not prerendered");
    recording.assert_exact();
    assert_eq!(recording.one("/while-hidden").resource_type, "fetch");
}
