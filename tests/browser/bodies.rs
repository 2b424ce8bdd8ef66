//! Bodies byte for byte, whatever the page makes of them.

use wiremirror::model::Side;

use crate::support::{bytes, generated, noise, page, page_with, record, status, text, typed};

// Each is "déjà vu ☕ " 2,000 times.
const GZIP: &str = "H4sIAAAAAAAAA+3HIREAIBAAsCof7hUemnCHxJLjm5CEGJjNLeu02jF63DUjzczMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMvu0B71Jp32BtAAA=";
const DEFLATE: &str = "eJztxyERACAQALAqH+4VHppwh8SS45uQhBiYzS3rtNoxetw1I83MzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzMzL7tAaWbbNs=";
const BROTLI: &str = "G19t+J0JNk7oxvJ2liBkalWJ2XagqeKqbjgejAdgKANoFxw=";
const ZSTD: &str = "KLUv/WRgbLUAAHBkw6lqw6AgdnUg4piVIAEAT23sUwmQVwnq";

#[tokio::test]
async fn content_codings_are_removed() {
    let plain = "déjà vu ☕ ".repeat(2000);
    let coded =
        |coding, wire| typed("text/plain", base64_simd::STANDARD.decode_to_vec(wire).unwrap()).coded(coding, &plain);
    let recording = record([
        (
            "/",
            page("for (const url of ['/gzip', '/deflate', '/br', '/zstd']) await get(url); await done()"),
        ),
        ("/gzip", coded("gzip", GZIP)),
        ("/deflate", coded("deflate", DEFLATE)),
        ("/br", coded("br", BROTLI)),
        ("/zstd", coded("zstd", ZSTD)),
    ])
    .await;

    recording.assert_exact();
    for target in ["/gzip", "/deflate", "/br", "/zstd"] {
        let transferred = recording.one(target).response.as_ref().unwrap().transfer_size;
        assert!(
            (1..1000).contains(&transferred),
            "{target} is said to have taken {transferred} bytes"
        );
    }
}

#[tokio::test]
async fn text_is_not_transcoded() {
    let recording = record([
        (
            "/",
            page_with(
                "<link rel=stylesheet href=/koi8.css><script src=/latin1.js></script>",
                "for (const url of ['/euc-kr', '/utf-16', '/bom', '/invalid', '/unlabelled']) await get(url);
                getBlocking('/euc-kr?xhr'); await load('iframe', { src: '/legacy.html' }); await done()",
            ),
        ),
        ("/koi8.css", typed("text/css; charset=koi8-r", b"/* \xcd\xc9\xd2 */")),
        (
            "/latin1.js",
            typed("text/javascript; charset=iso-8859-1", b"// gar\xe7on"),
        ),
        ("/legacy.html", typed("text/html; charset=windows-1252", b"<p>\x80 5")),
        ("/euc-kr", typed("text/plain; charset=euc-kr", b"\xc7\xd1\xb1\xdb")),
        (
            "/utf-16",
            typed("text/plain; charset=utf-16le", b"\xff\xfeh\0i\0\x00\xd8"),
        ),
        ("/bom", typed("application/json", "\u{feff}[1]")),
        ("/invalid", typed("text/plain; charset=utf-8", noise(5000))),
        ("/unlabelled", typed("text/plain", "żółć\0\r\n")),
    ])
    .await;

    recording.assert_exact();
}

#[tokio::test]
async fn bodies_that_the_page_ignores() {
    let recording = record([
        (
            "/",
            page(
                "await fetch('/unread'); await fetch('$B/opaque.js', { mode: 'no-cors' }); await get('/empty');
                await load('script', { src: '/missing.js' }); await load('img', { src: '/broken.png' });
                await get('/bodiless', { method: 'HEAD' }); await get('$B/no-cors').catch(() => {}); await done()",
            ),
        ),
        ("/unread", bytes(noise(20_000))),
        ("/opaque.js", typed("text/javascript", "// opaque")),
        ("/empty", status(200)),
        ("/bodiless", status(200)),
        ("/missing.js", text("no such script").status(404)),
        ("/broken.png", text("no image today").status(503)),
        ("/no-cors", text("not for site A").body_may_be_withheld()),
    ])
    .await;

    recording.assert_exact();
}

#[tokio::test]
async fn downloads() {
    let attachment = |name| format!("attachment; filename={name}");
    let recording = record([
        (
            "/",
            page(
                "location = '/report'; await requested('/report');
                add('a', { href: '/archive', download: 'archive.bin' }).click(); await requested('/archive');
                await done()",
            ),
        ),
        (
            "/report",
            typed("text/csv", "year,total\n2024,7\n").header("Content-Disposition", &attachment("report.csv")),
        ),
        ("/archive", bytes(noise(100_000))),
    ])
    .await;

    recording.assert_exact();
}

#[tokio::test]
async fn a_body_larger_than_any_browser_buffer() {
    const SIZE: u64 = 300 << 20;
    let recording = record([
        (
            "/",
            page("await (await fetch('/huge')).body.pipeTo(new WritableStream()); await done()"),
        ),
        ("/huge", generated(SIZE)),
    ])
    .await;

    recording.assert_exact();
    assert_eq!(recording.one("/huge").body_size(Side::Response), SIZE);
}
