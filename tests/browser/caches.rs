//! Caches stay on, and each exchange says who answered it.

use wiremirror::model::{Exchange, Side, Source};

use crate::redirects::assert_chain;
use crate::support::{Reply, bytes, noise, page, page_with, record, redirect, status, typed};

fn cacheable(reply: Reply) -> Reply {
    reply.header("Cache-Control", "max-age=3600")
}

#[tokio::test]
async fn disk_cache_revalidation_and_cached_redirects() {
    let tagged = |reply: Reply| reply.header("ETag", "\"v1\"").header("Cache-Control", "no-cache");
    let recording = record([
        (
            "/",
            page("for (const url of ['/fresh', '/stale', '/moved']) { await get(url); await get(url) } await done()"),
        ),
        ("/fresh", cacheable(bytes(noise(1000)))),
        (
            "/stale",
            tagged(bytes(noise(2000))).or_if_sent("If-None-Match", tagged(status(304))),
        ),
        ("/moved", cacheable(redirect(301, "/target"))),
    ])
    .await;

    recording.assert_exact();
    let [fresh, stale, moved, target] = ["/fresh", "/stale", "/moved", "/target"].map(|t| recording.exactly::<2>(t));
    assert_eq!(fresh.map(Exchange::source), [Source::Network, Source::DiskCache]);
    assert_eq!(recording.body(fresh[1], Side::Response), noise(1000));
    assert_eq!(
        stale.map(|x| (x.source(), x.status())),
        [(Source::Network, 200), (Source::Revalidated, 304)]
    );
    assert_eq!(recording.body(stale[1], Side::Response), noise(2000));
    assert_eq!(moved.map(Exchange::source), [Source::Network, Source::DiskCache]);
    assert_chain(&[moved[1], target[1]]);
}

#[tokio::test]
async fn memory_cache_and_urls_that_the_browser_answers() {
    let recording = record([
        (
            "/",
            page_with("<script src=/app.js></script>", "add('iframe', { src: '/frame' })"),
        ),
        (
            "/frame",
            page_with(
                "<script src=/app.js></script>",
                "await get('data:text/plain,inline'); const url = URL.createObjectURL(new Blob(['local']));
                await get(url); await done(url)",
            ),
        ),
        ("/app.js", cacheable(typed("text/javascript", "// app"))),
    ])
    .await;

    recording.assert_exact();
    let app = recording.exactly::<2>("/app.js");
    assert_eq!(app.map(Exchange::source), [Source::Network, Source::MemoryCache]);
    assert_eq!(recording.body(app[1], Side::Response), b"// app");
    for (url, content) in [
        ("data:text/plain,inline", "inline"),
        (&recording.origin.done().await, "local"),
    ] {
        let exchange = recording.one(url);
        assert_eq!(
            (exchange.source(), recording.body(exchange, Side::Response)),
            (Source::Browser, content.into()),
            "{url}"
        );
    }
}
