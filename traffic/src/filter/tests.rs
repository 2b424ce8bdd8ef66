use proptest::prelude::*;
use proto::model::event::Kind;
use proto::model::{Body, Header, Headers, Request, Response, Timings};
use storage::{Catalog, Extents};

use super::*;

fn store(folder: &std::path::Path) -> Store {
    let mut writer = Catalog::new(folder).create("").unwrap();
    let mut straddling = vec![b' '; search::WINDOW as usize - 3];
    straddling.extend(b"needle ".repeat(20_000));
    straddling[search::WINDOW as usize + 3..].fill(b' ');
    let rows = [
        (
            "GET",
            "https://cdn.test/app.js",
            200,
            ("Set-Cookie", "sid=7; Domain=.cdn.test"),
            &b"Hello World"[..],
        ),
        (
            "POST",
            "http://img.cdn.test:8080/a?q=b c",
            404,
            ("Cache-Control", "no-store"),
            &straddling,
        ),
        ("GET", "http://localhost:3000/cdn.test", 503, ("X-Id", "1"), b""),
        ("GET", "https://update.test/", 0, ("X-Id", "2"), b""),
    ];
    for (id, (method, url, status, (name, value), body)) in (1..).zip(rows) {
        let headers = Some(Headers {
            entries: vec![Header::new(name, value)],
            ..Headers::default()
        });
        let exchange = Exchange {
            id,
            request: Some(Request {
                method: method.into(),
                url: url.into(),
                ..Request::default()
            }),
            response: Some(Response {
                status,
                headers,
                body: Some(Body::complete(body.len() as u64)),
                ..Response::default()
            }),
            timings: Some(Timings {
                wait_ms: 500.0 * id as f64,
                ..Timings::default()
            }),
            error: if status == 503 { "cut".into() } else { String::new() },
            browser_internal: status == 0,
            ..Exchange::default()
        };
        let extents = Extents {
            request: None,
            response: Some(writer.put(body).unwrap()),
        };
        writer.append(Kind::Completed(exchange), extents);
    }
    writer.finish("").unwrap()
}

#[test]
fn each_kind_of_term_selects_its_exchanges() {
    let folder = tempfile::tempdir().unwrap();
    let store = store(folder.path());
    let cases: &[(&str, &[u64])] = &[
        ("", &[1, 2, 3]),
        ("is:internal", &[4]),
        ("is:web,internal", &[1, 2, 3, 4]),
        ("APP.js", &[1]),
        ("localhost:3000", &[3]),
        ("https://cdn", &[1]),
        (r#""b c""#, &[2]),
        (r"/\.js$/", &[1]),
        ("domain:cdn.test", &[1]),
        ("domain:*.cdn.test", &[1, 2]),
        ("status-code:>=400 -domain:*.cdn.test", &[3]),
        ("status-code:2xx,500-504", &[1, 3]),
        ("method:post,put scheme:http", &[2]),
        ("larger-than:1M", &[2]),
        ("larger-than:11 smaller-than:1KiB", &[]),
        ("slower-than:0.5s faster-than:1500ms", &[2]),
        ("is:failed", &[3]),
        ("has-response-header:cache-control", &[2]),
        ("header:x-id=1", &[3]),
        ("request-header:x-id", &[]),
        (
            "set-cookie-name:sid set-cookie-value:7 set-cookie-domain:cdn.test",
            &[1],
        ),
        (r#"body:"hello world""#, &[1]),
        ("response-body:needle", &[2]),
        ("body:/^dle/", &[]),
    ];
    for (text, expected) in cases {
        let filter: Filter = text.parse().unwrap();
        let mut entries: Vec<_> = store.exchanges(0).map(Result::unwrap).collect();
        entries.retain_mut(|entry| filter.matches(entry, &store).unwrap());
        assert_eq!(
            entries
                .iter()
                .map(|entry| entry.exchange().unwrap().id)
                .collect::<Vec<_>>(),
            *expected,
            "{text}"
        );
    }
}

#[test]
fn a_mistake_is_pointed_at() {
    for (text, column, cause) in [
        ("é staus-code:404", 3, "no key `staus-code`"),
        ("a -status-code:4x", 3, "such as 404"),
        (r#"a body:"open"#, 8, "not closed"),
        ("/(/", 1, "unclosed group"),
        ("is:", 1, "missing"),
        ("larger-than:big", 1, "a size"),
    ] {
        let error = text.parse::<Filter>().unwrap_err();
        assert_eq!(error.column, column, "{text}");
        assert!(error.cause.contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(util::seeded())]

    #[test]
    fn an_error_is_within_the_text(text in r#"(is:|status:|body:|larger-than:|[-"/\\:,*é <=x4])*"#) {
        if let Err(error) = text.parse::<Filter>() {
            prop_assert!(text.chars().skip(error.column - 1).collect::<String>().starts_with(&error.term));
        }
    }
}
