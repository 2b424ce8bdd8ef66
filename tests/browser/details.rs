//! What an exchange says beyond its bytes: connection, timings, type and initiator.

use url::Url;

use crate::support::{page, page_with, record, redirect, typed};

#[tokio::test]
async fn connection_tls_and_timings() {
    let recording = record([
        ("/", redirect(302, "$TLS/secure")),
        (
            "/secure",
            page("await post('/second', 'x'); await done()")
                .header("Set-Cookie", "a=1")
                .header("Set-Cookie", "b=2"),
        ),
    ])
    .await;

    recording.assert_exact();
    let exchanges = ["/", "$TLS/secure", "$TLS/second"].map(|target| recording.one(target));
    let [plain, first, second] = exchanges.map(|exchange| exchange.connection.clone().unwrap());
    assert_eq!([&plain.protocol, &first.protocol], ["http/1.1", "h2"]);
    for (exchange, connection) in exchanges.into_iter().zip([&plain, &first, &second]) {
        let port = Url::parse(exchange.url()).unwrap().port().unwrap();
        assert_eq!(
            (&*connection.remote_ip, connection.remote_port),
            ("127.0.0.1", port.into())
        );
        assert!(
            exchange.start_time.is_some() && exchange.timings.is_some(),
            "{exchange:?}"
        );
    }
    assert_eq!((second.id, second.reused), (first.id, true));
    assert_ne!(first.id, plain.id);
    assert_eq!(
        exchanges.map(|exchange| exchange.timings.unwrap().tls_ms.is_some()),
        [false, true, false]
    );

    assert_eq!(plain.tls, None);
    let tls = first.tls.unwrap();
    assert_eq!(
        [tls.protocol, tls.subject, tls.issuer],
        ["TLS 1.3", "Test origin", "Test origin"]
    );
    assert!(
        !tls.cipher.is_empty() && !tls.key_exchange.is_empty(),
        "{:?} {:?}",
        tls.cipher,
        tls.key_exchange
    );
    assert_eq!(tls.alternative_names, ["a.localhost", "b.localhost"]);
    let validity = [tls.valid_from, tls.valid_to].map(|time| time.unwrap().to_string());
    assert_eq!(validity, ["2020-01-01T00:00:00Z", "2100-01-01T00:00:00Z"]);
}

#[tokio::test]
async fn resource_types_and_initiators() {
    let recording = record([
        (
            "/",
            page_with(
                "<link rel=stylesheet href=/style.css><script src=/app.js></script><img src=/logo.svg>",
                "const loaded = event(self, 'load'); await outer(); getBlocking('/xhr'); await loaded; await done()",
            ),
        ),
        ("/style.css", typed("text/css; charset=utf-8", "body { margin: 0 }")),
        (
            "/logo.svg",
            typed("image/svg+xml", "<svg xmlns='http://www.w3.org/2000/svg'/>"),
        ),
        (
            "/app.js",
            typed(
                "text/javascript",
                "function inner() { return (\nfetch('/api#fragment')) }\nfunction outer() { return inner() }",
            ),
        ),
    ])
    .await;

    recording.assert_exact();
    let types = ["/", "/style.css", "/app.js", "/logo.svg", "/api", "/xhr"].map(|t| &*recording.one(t).resource_type);
    assert_eq!(types, ["document", "stylesheet", "script", "image", "fetch", "xhr"]);
    assert_eq!(recording.one("/style.css").mime_type(), "text/css");

    let parsed = recording.one("/app.js").initiator.clone().unwrap();
    assert_eq!(
        (&*parsed.r#type, parsed.url, parsed.line),
        ("parser", recording.origin.url("/"), 1)
    );
    let scripted = recording.one("/api").initiator.clone().unwrap();
    assert_eq!(scripted.r#type, "script");
    let calls: Vec<_> = scripted
        .stack
        .iter()
        .take(1)
        .map(|call| (&*call.function, &call.url, call.line, call.column))
        .collect();
    let app = recording.origin.url("/app.js");
    assert_eq!(calls, [("inner", &app, 2, 1)]);
}
