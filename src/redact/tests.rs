use std::convert::Infallible;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn inspect(format: Format, body: &[u8]) -> Outcome {
    format.inspect(body.len() as u64, || Ok::<_, Infallible>(body)).unwrap()
}

/// In `template`, each `$` is a secret, and nothing else is.
#[track_caller]
fn assert_redacts(template: &str, redact: impl Fn(&str) -> String) {
    assert_eq!(redact(&template.replace('$', "hunter2")), template.replace('$', MARK));
}

#[track_caller]
fn assert_redacts_body(content_type: &str, template: &str) {
    assert_redacts(template, |body| {
        match inspect(Format::of_body(content_type, body.as_bytes()).unwrap(), body.as_bytes()) {
            Outcome::Redacted(bytes) => String::from_utf8(bytes).unwrap(),
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn urls_lose_their_credentials_only() {
    for template in [
        "https://a.test/p?q=a%20b+c&access_token=$&author=me&empty&token=",
        "/callback?code=$&state=1#id_token=$&expires_in=60",
        "https://a.test/#/route?code=$",
        "https://$@a.test/x@y;jsessionid=$?X-Amz-Signature=$&api%5Fkey=$",
        "/login?next=https%3A%2F%2Fa.test%2F%3Ftoken%3D$",
        "data:text/plain;base64,aGk=",
    ] {
        assert_redacts(template, url);
    }
}

#[test]
fn headers_keep_their_shape() {
    for (name, template) in [
        ("Cookie", "a=$; $; b=$"),
        ("set-cookie", "sid=$; Path=/; HttpOnly"),
        ("Authorization", "Bearer $"),
        ("Proxy-Authorization", "$"),
        ("X-Api-Key", "$"),
        ("X-CSRF-Token", "$"),
        ("X-Auth", "$"),
        (":path", "/a?password=$"),
        ("Link", "<https://a.test/?page=2&token=$>; rel=\"next\""),
        ("Access-Control-Allow-Credentials", "true"),
        ("Content-Type", "text/html; charset=utf-8"),
    ] {
        assert_redacts(template, |value| {
            let mut entry = Header::new(name, value);
            header(&mut entry);
            entry.value
        });
    }
}

#[test]
fn bodies_lose_their_credential_fields_only() {
    let json = "application/json";
    assert_redacts_body("application/x-www-form-urlencoded; charset=UTF-8", "user=me&user%5Bpassword%5D=$");
    assert_redacts_body(json, r#"{ "n": 1.50, "a": [{"accessToken" : "$"}], "secret": null, "s": "token" }"#);
    assert_redacts_body(json, r#"{"pass\u0077ord":"$","next":"/a?token=$","inner":"{\"jwt\":\"$\"}"}"#);
    assert_redacts_body("text/plain", r#" [{"api_key":"$"}]"#);
    assert_redacts_body("text/event-stream", "data: 5\" wide\n\ndata: {\"token\":\"$\"}\n\n");
    assert_redacts_body(
        "multipart/form-data",
        "--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\n$\r\n\
         --b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"token\"\r\n\r\nkept\r\n\
         --b\r\nContent-Disposition: form-data; name=meta\r\n\r\n{\"secret\":\"$\"}\r\n--b--\r\n",
    );
}

#[test]
fn a_value_of_any_type_is_replaced_whole() {
    let redacted = inspect(Format::Json, br#"{"credentials":{"a":["}",2]},"pin":1234,"b":1}"#);
    assert_eq!(redacted, Outcome::Redacted(br#"{"credentials":"REDACTED","pin":"REDACTED","b":1}"#.to_vec()));
}

#[test]
fn json_leaks_nothing_wherever_it_is_cut() {
    let body = br#"{"token":"a\"$$","secret":{"a":["$$"]},"s":"{\"jwt\":\"$$\"}","u":"/?a=1\u0026sig=$$"}"#;
    for len in 0..=body.len() {
        assert!(!json::redact(&body[..len], 0).contains(&b'$'), "cut at {len}");
    }
}

#[test]
fn endless_nesting_ends() {
    assert!(!url(&format!("/{}?token=hunter2", "?a=".repeat(10_000))).contains("hunter2"));
}

#[test]
fn a_body_over_the_limit_is_not_loaded() {
    assert_eq!(Format::Json.inspect(INSPECTION_LIMIT + 1, || Err::<&[u8], _>("loaded")), Ok(Outcome::TooLarge));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_body_without_credentials_is_clean(body in prop::collection::vec(prop::sample::select(&b"ab\"\\{}[]:,=&%-\r\n\xff"[..]), 0..60)) {
        for format in [Format::Form, Format::Multipart, Format::Json] {
            prop_assert_eq!(inspect(format, &body), Outcome::Clean);
        }
    }
}
