//! Responses that the browser shows through a viewer, or whose end the page does not report.

use serde_json::json;
use wiremirror::model::Side;
use wiremirror::model::body::State;

use crate::support::{Origin, Recorder, Recording, Reply, Sandbox, Stage, noise, page, patiently, typed};

/// The second half comes only once the browser has shown something else for the first.
fn in_halves(content_type: &str, body: &[u8]) -> Reply {
    let (first, second) = body.split_at(body.len() / 2);
    typed(content_type, first).pause_until("/shown").then(second)
}

fn pdf(size: usize) -> Vec<u8> {
    [b"%PDF-1.4\n%", &noise(size)[..], b"\n%%EOF\n"].concat()
}

/// Records a page until the exchange for each of `paths` has completed.
async fn record_until(options: &[&str], paths: &[&str], routes: Vec<(&str, Reply)>) -> Recording {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let mut recorder = Recorder::start(&sandbox, &[&[origin.url("/").as_str()], options].concat());
    for path in paths {
        recorder.printed(&origin.url(path)).await;
    }
    recorder.interrupt().await.assert_success();
    Recording::latest(sandbox, origin)
}

#[tokio::test]
async fn a_document_is_what_the_server_sent_whatever_shows_it() {
    let style = "<xsl:stylesheet version='1.0' xmlns:xsl='http://www.w3.org/1999/XSL/Transform'>\
        <xsl:template match='/'><html><body>changed</body></html></xsl:template></xsl:stylesheet>";
    let documents = [
        ("/large.pdf", "application/pdf", pdf(3 << 20)),
        ("/small.pdf", "application/pdf", pdf(5000)),
        ("/text.pdf", "text/pdf", pdf(5000)),
        ("/sound", "audio/wav", noise(5000)),
        ("/image", "image/png", noise(5000)),
        ("/latin", "text/plain; charset=iso-8859-1", b"caf\xe9 ".repeat(1000)),
        ("/json", "application/json", br#"{"tea": "oolong"}"#.to_vec()),
        ("/xml", "application/xml", b"<tea>oolong</tea>".to_vec()),
        (
            "/styled",
            "text/xml",
            b"<?xml-stylesheet type='text/xsl' href='/style'?><tea/>".to_vec(),
        ),
    ];
    let paths: Vec<_> = documents.iter().map(|(path, ..)| *path).collect();
    // Only six connections are open at once, so only the first few documents are held back.
    let script = format!(
        "const paths = {paths:?}; await Promise.all(paths.slice(0, 3).map((src) => load('iframe', {{ src }})));
        await get('/shown'); for (const src of paths.slice(3)) add('iframe', {{ src }})"
    );
    let mut routes = vec![("/", page(&script)), ("/style", typed("text/xsl", style))];
    routes.extend(
        documents
            .iter()
            .map(|(path, content_type, body)| (*path, in_halves(content_type, body))),
    );
    let recording = record_until(&[], &paths, routes).await;

    for (path, _, sent) in &documents {
        let exchange = recording
            .all(path)
            .into_iter()
            .find(|x| x.resource_type == "document")
            .unwrap();
        let body = exchange.body(Side::Response).unwrap();
        assert_eq!(body.state(), State::Complete, "{path}: {body:?}");
        assert!(recording.body(exchange, Side::Response) == *sent, "{path} differs");
    }
}

#[tokio::test]
async fn a_pdf_that_is_cut_off_is_not_complete() {
    for netlog in ["headers", "off"] {
        let routes = vec![
            (
                "/",
                page("await load('iframe', { src: '/cut.pdf' }); await get('/shown')"),
            ),
            (
                "/cut.pdf",
                typed("application/pdf", pdf(5000)).pause_until("/shown").cut(),
            ),
        ];
        let recording = record_until(&["--netlog", netlog], &["/cut.pdf"], routes).await;

        let exchange = recording.one("/cut.pdf");
        assert!(exchange.body(Side::Response).unwrap().is_incomplete(), "{netlog}");
        assert!(
            pdf(5000).starts_with(&recording.body(exchange, Side::Response)),
            "{netlog}"
        );
    }
}

#[tokio::test]
async fn an_image_in_several_parts_is_kept_with_all_of_them() {
    let part = "Content-Type: image/svg+xml\r\n\r\n<svg xmlns='http://www.w3.org/2000/svg'/>\r\n--part\r\n";
    let first = format!("--part\r\n{part}{part}");
    let stream = typed("multipart/x-mixed-replace; boundary=part", &first)
        .pause_until("/shown")
        .then(part);
    let routes = vec![
        ("/", page("await load('img', { src: '/camera' }); await get('/shown')")),
        ("/camera", stream),
    ];
    let recording = record_until(&[], &["/camera"], routes).await;

    let exchange = recording.one("/camera");
    assert_eq!(exchange.body(Side::Response).unwrap().state(), State::Complete);
    assert_eq!(
        String::from_utf8(recording.body(exchange, Side::Response)).unwrap(),
        first + part
    );
}

#[tokio::test]
async fn the_viewer_of_a_pdf_adds_no_exchange() {
    let stage = Stage::new([("/", typed("application/pdf", pdf(100)))]).await;
    // The viewer's innermost frame is the last thing that it loads.
    let is_shown = async || {
        let pages = stage.daemon.call("Page/ListPages", json!({})).await;
        pages["pages"][0]["mainFrame"]
            .to_string()
            .matches(&stage.origin.url("/"))
            .count()
            == 2
    };
    patiently(async { while !is_shown().await {} })
        .await
        .expect("the viewer did not start");
    stage.daemon.call("Session/StopSession", json!({})).await;

    Recording::latest(stage.sandbox, stage.origin).assert_exact();
}
