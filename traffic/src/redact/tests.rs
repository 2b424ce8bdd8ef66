use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use proto::model::{Header, Headers, Miss, Request};
use serde_json::{Value, json};

use super::*;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const JWT: &str = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.c2lnbmF0dXJlLTE";

fn hide(redactor: &Redactor, content_type: &str, body: &str) -> String {
    let format = Format::of_body(content_type, body.as_bytes());
    String::from_utf8(redactor.hide_body(format, body.as_bytes()).into_owned()).unwrap()
}

fn having_seen(side: Side, content_type: &str, body: &str) -> Redactor {
    let mut redactor = Redactor::default();
    redactor.learn_body(Format::of_body(content_type, body.as_bytes()), side, body.as_bytes());
    redactor
}

fn request_with(name: &str, value: &str) -> Exchange {
    let headers = Some(Headers {
        entries: vec![Header::new(name, value)],
        ..Default::default()
    });
    Exchange {
        request: Some(Request {
            headers,
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn knowing(secret: &str) -> Redactor {
    let mut redactor = Redactor::default();
    redactor.learn_secret(secret);
    redactor
}

/// In `template`, each `§` is a secret, and nothing else is.
#[track_caller]
fn assert_redacts(template: &str, redact: impl Fn(&str) -> String) {
    assert_eq!(redact(&template.replace('§', "hunter2")), template.replace('§', MARK));
}

/// The value must go by its name alone, and must also be learned.
#[track_caller]
fn assert_redacts_body(content_type: &str, template: &str) {
    assert_redacts(template, |body| hide(&Redactor::default(), content_type, body));
    let redactor = having_seen(Side::Request, content_type, &template.replace('§', "h7nter2x9"));
    assert_eq!(redactor.hide_text("It is h7nter2x9."), "It is REDACTED.", "{template}");
}

#[test]
fn names_are_read_as_words() {
    let credentials = "id_token_hint access refresh user[pass] user[pin] user_pass pass1 pw passCode app_otp \
        user[otp_attempt] otc mfa_code totp_code recovery_code SOFTWARE_TOKEN_MFA_CODE tokens secrets api_keys wresult \
        SAMLart oobCode token_hash _wpnonce fb_dtsg card_number cvc csrfmiddlewaretoken new_password2 APIKey user[key] \
        client_secret code key session_id JSESSIONID _xsrf credentials";
    for name in credentials.split_whitespace() {
        assert!(is_credential(name.as_bytes()), "{name}");
    }
    let ordinary = "author keyword compass bypass passenger shipping spin monkey token_type tokenizer zip_code \
        status_code sort_key keys pass_rate secretary design inside value hint name";
    for name in ordinary.split_whitespace() {
        assert!(!is_credential(name.as_bytes()), "{name}");
    }
    for name in "X-Functions-Key X-Master-Key DD-APPLICATION-KEY X-Amzn-Oidc-Data X-WP-Nonce X-Auth Cookie".split(' ') {
        assert!(is_credential_header(name), "{name}");
    }
    for name in "Sec-WebSocket-Key Idempotency-Key Refresh :authority WWW-Authenticate X-Status-Code".split(' ') {
        assert!(!is_credential_header(name), "{name}");
    }
}

#[test]
fn urls_lose_their_credentials_only() {
    for template in [
        "https://a.test/p?q=a%20b+c&access_token=§&author=me&empty&token=&refresh=1&key=name",
        "/callback?code=§&state=1#id_token=§&expires_in=60",
        "https://a.test/#/route?code=§",
        "https://§@a.test/x@y;jsessionid=§?X-Amz-Signature=§&api%5Fkey=§",
        "/login?next=https%3A%2F%2Fa.test%2F%3Ftoken%3D§",
        "data:text/plain;base64,aGk=",
        "Could not load https://a.test/?token=§ with password=§ in time",
    ] {
        assert_redacts(template, url);
    }
    assert_redacts(
        "failed session=\"e2149177\" url=\"https://a.test/?token=§\" to=/?sig=§",
        urls_in,
    );
}

#[test]
fn headers_keep_their_shape() {
    for (name, template) in [
        ("Cookie", "a=§; §; b=§"),
        ("set-cookie", "sid=§; Path=/; HttpOnly"),
        ("Authorization", "Bearer §"),
        ("Proxy-Authorization", "§"),
        ("X-Api-Key", "§"),
        ("X-CSRF-Token", "§"),
        (":path", "/a?password=§"),
        ("Link", "<https://a.test/?page=2&token=§>; rel=\"next\""),
        ("Refresh", "0; url=/next?token=§"),
        ("Sec-WebSocket-Protocol", "access_token, §"),
        ("Access-Control-Allow-Credentials", "true"),
        ("Content-Type", "text/html; charset=utf-8"),
    ] {
        assert_redacts(template, |value| {
            let mut exchange = request_with(name, value);
            Redactor::default().hide_exchange(&mut exchange);
            exchange.header(Side::Request, name).unwrap().to_owned()
        });
    }
}

#[test]
fn bodies_lose_their_credential_fields_only() {
    for (content_type, template) in [
        (
            "application/x-www-form-urlencoded; charset=UTF-8",
            "user=me&user%5Bpassword%5D=§",
        ),
        ("text/plain", "user=a&password=§&next=/"),
        ("text/plain", "user=a&b\r\npassword=§\r\n"),
        ("text/plain", "theme=dark; token=§; a=b"),
        (FORM, r#"{"password":"§"}"#),
        (
            JSON,
            r#"{ "n": 1.50, "a": [{"accessToken" : "§"}], "secret": null, "s": "token", "max_tokens": 4096 }"#,
        ),
        (
            JSON,
            r#"{"pass\u0077ord":"§","next":"/a?token=§","inner":"{\"jwt\":\"§\"}","form":"a=1&pw=§"}"#,
        ),
        (
            JSON,
            r#"{"access":"§","refresh":"§","code":404,"key":"name","role":{"access":"public"}}"#,
        ),
        (
            JSON,
            r#"[{"name":"user","value":"ann"},{"name":"password","value":"§"},{"value":"kept"}]"#,
        ),
        (
            JSON,
            r#"[{"value":"§","more":{"name":"x"},"key":"password"},{"key":"api_key","value":"§"}]"#,
        ),
        (
            JSON,
            r#"{"entries":[["token","§"]],"required":["password","username"]}"#,
        ),
        (
            JSON,
            r#"{"query":"mutation { login(user: \"ann\", password:\"§\") { token } }"}"#,
        ),
        (
            JSON,
            r#"{"variables":{"u":"ann","p":"§"},"query":"mutation($p: String) { login(user: $u, password: $p) }"}"#,
        ),
        ("application/graphql", "# In\n{ login(input: {pin: \"§\"}) }"),
        ("text/plain", r#" [{"api_key":"§"}]"#),
        ("text/event-stream", "data: 5\" wide\n\ndata: {\"token\":\"§\"}\n\n"),
        (
            "text/html",
            "<input value='§' type=hidden name=csrf_token><input type=submit name=password value=Change>",
        ),
        (
            "text/html",
            r#"<meta name="csrf-token" content="§"><a accesskey=k href="/?a=1&amp;token=§">It's here</a>"#,
        ),
        (
            "text/html",
            r#"<body data-api-key="§"><code>kept</code><script>a = '<input name="pw" value="' + b</script>"#,
        ),
        (
            "text/html",
            r#"<script type="application/json">{"token": "§"}</script>"#,
        ),
        (
            "text/html",
            "<b>See</b> /a?token=§ <!-- password=§ --><i title=dGVhPw==>dGVhPw==</i>",
        ),
        (
            FORM,
            "f%5B0%5D%5Bname%5D=password&f%5B0%5D%5Bvalue%5D=§&name=user&value=ann",
        ),
        ("application/graphql", "mutation In @live { login(tokens: [\"§\"]) }"),
        ("text/plain", "prénom=a&password=§"),
        (
            "text/xml",
            "<?xml version='1.0'?><s:Username>ann</s:Username><s:Password>§</s:Password>",
        ),
        (
            "multipart/form-data",
            "--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\n§\r\n\
             --b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"token\"\r\n\r\nkept\r\n\
             --b\r\nContent-Disposition: form-data; name=meta\r\n\r\n{\"secret\":\"§\"}\r\n--b--\r\n",
        ),
    ] {
        assert_redacts_body(content_type, template);
    }
}

#[test]
fn a_value_of_any_type_is_replaced_whole() {
    let body = r#"{"credentials":{"a":["}",2]},"pin":1234,"tokens":["first-token"],"b":1}"#;
    let redactor = having_seen(Side::Response, JSON, body);
    assert_eq!(
        hide(&redactor, JSON, body),
        r#"{"credentials":"REDACTED","pin":"REDACTED","tokens":"REDACTED","b":1}"#
    );
    assert_eq!(redactor.hide_text("/first-token/1234"), "/REDACTED/1234");
}

#[test]
fn scripts_lose_tokens_and_still_run() {
    let template = r#"const apiKey = '§'; init({token: "keyword", password: "Password", key: "h1"}, "\"csrf\":\"§\"", "§");
        this.token=e.base64Value1234; get('/a?token=' + t + '&sig=§'); localStorage.setItem("token", "§")"#;
    let mut script = template.to_owned();
    for secret in ["k3y9f8a7b6", "c5rf0a1b2c3", JWT, "s1g2n3a4t5", "t0k1e2n3x4"] {
        script = script.replacen('§', secret, 1);
    }
    let redactor = having_seen(Side::Response, "text/javascript", &script);
    assert_eq!(hide(&redactor, "text/javascript", &script), template.replace('§', MARK));
}

#[test]
fn a_secret_goes_in_every_encoding() {
    let secret = "p@ss wörd&\"1+%41\\🦀";
    let redactor = knowing(secret);
    let percent = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let json = |text: &str| json!(text).to_string()[1..].strip_suffix('"').unwrap().to_owned();
    for written in [
        secret.to_owned(),
        percent(secret),
        percent(&percent(secret)),
        percent(&json(secret)),
        json(&json(secret)),
        ::url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        secret.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect(),
        secret
            .chars()
            .map(|character| format!("&#{};", u32::from(character)))
            .collect(),
        secret
            .replace('&', "&amp;")
            .replace('"', "&quot;")
            .replace('ö', "&ouml;"),
        secret.bytes().map(char::from).collect(),
    ] {
        assert_eq!(
            redactor.hide_text(&format!("a%20({written})\\n")),
            "a%20(REDACTED)\\n",
            "{written}"
        );
    }
    let utf16: Vec<u8> = "a hunter2 b".encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert_eq!(
        *knowing("hunter2").hide_body(Format::Binary, &utf16),
        *b"\0a\0 \0REDACTED\0 \0b"
    );
}

#[test]
fn basic_credentials_and_cookies_are_learned_decoded() {
    let mut redactor = Redactor::default();
    redactor.learn_exchange(&request_with(
        "Authorization",
        &format!("Basic {}", base64_simd::STANDARD.encode_to_string("ann:letmein")),
    ));
    redactor.learn_exchange(&request_with(
        "Cookie",
        "sid=s%3Aa1b2c3d4e5.f6g7h8i9; prefs={\"token\":\"inner-token\"}",
    ));
    redactor.learn_exchange(&request_with("X-Api-Key", "swordfish"));
    let hidden = redactor.hide_text("ann letmein a1b2c3d4e5 inner-token swordfish");
    assert_eq!(hidden, "ann REDACTED REDACTED REDACTED REDACTED");
}

#[test]
fn a_replays_miss_keeps_no_secret() {
    let miss = |text: &str| {
        Some(Miss {
            nearest_request: text.into(),
            differences: vec![text.into()],
            ..Default::default()
        })
    };
    let mut exchange = Exchange {
        miss: miss("GET /hunter2"),
        ..Default::default()
    };
    knowing("hunter2").hide_exchange(&mut exchange);
    assert_eq!(exchange.miss, miss("GET /REDACTED"));
}

#[test]
fn ordinary_values_do_not_spread() {
    let body = r#"{"code":"NOT_FOUND","key":"content-font-size1","password":"Mot de passe","token":"required",
        "session":{"since":"2024-01-02T03:04:05Z","role":"administrator"},"secret":"https://a.test/x1"}"#;
    let mut redactor = having_seen(Side::Response, JSON, body);
    redactor.learn_exchange(&request_with(
        "Cookie",
        "theme=high-contrast; a=dark; t=1700000000; z=Europe/London",
    ));
    redactor.learn_exchange(&request_with("Authorization", "Bearer undefined"));
    redactor.learn_body(Format::Form, Side::Request, b"password=admin&pin=1234&otp=493817");
    let text = "NOT_FOUND content-font-size1 Mot de passe required 2024-01-02T03:04:05Z administrator https://a.test/x1 \
        high-contrast dark 1700000000 Europe/London undefined /admin/ 14938170 0.493817";
    assert_eq!(redactor.hide_text(text), text);
    assert_eq!(
        hide(&redactor, JSON, r#"{"n":[493817],"s":"is 493817"}"#),
        r#"{"n":["REDACTED"],"s":"is REDACTED"}"#
    );
}

#[test]
fn a_short_password_goes_where_it_stands_alone() {
    let redactor = having_seen(Side::Request, FORM, "password=admin&pin=4821&pw=a!b%23c");
    assert_eq!(
        redactor.hide_text("<b>admin</b> is 4821. (a!b#c)"),
        "<b>REDACTED</b> is REDACTED. (REDACTED)"
    );
    assert_eq!(hide(&redactor, JSON, r#"{"admin":"admin"}"#), r#"{"admin":"REDACTED"}"#);
    assert_eq!(
        hide(&redactor, "text/javascript", "f(admin, 4821, 'admin')"),
        "f(admin, 4821, 'REDACTED')"
    );
    let kept = "http://a.test:4821 /admin ?next=%2Fadmin%2F admin.css is_admin admin-page administrator";
    assert_eq!(redactor.hide_text(kept), kept);
    let mut exchange = request_with("Content-Length", "4821");
    redactor.hide_exchange(&mut exchange);
    assert_eq!(exchange.header(Side::Request, "content-length"), Some("4821"));
}

#[test]
fn a_token_need_not_look_random() {
    for (content_type, template, token) in [
        (JSON, r#"{"access_token":"§"}"#, "opaquetext"),
        (JSON, r#"[["user","ann"],["token","§"]]"#, "opaquetext"),
        (
            "text/html",
            "<script>start({csrfToken: '§', xsrfToken: 'X-XSRF-Token'})</script>",
            "QWERTYUIOP",
        ),
        (
            "text/javascript",
            r#"done({"access_token":"§", token: "heading1"})"#,
            "granted42",
        ),
        ("text/plain", "token = §", "granted42"),
    ] {
        let body = template.replace('§', token);
        let redactor = having_seen(Side::Response, content_type, &body);
        assert_eq!(hide(&redactor, content_type, &body), template.replace('§', MARK));
        assert_eq!(redactor.hide_text(token), MARK, "{template}");
    }
    assert!(!Redactor::default().hide_text("{'password': 'tea'}").contains("tea"));
}

#[test]
fn settings_under_a_credentials_name_stay() {
    let body = r#"{"credentials":"same-origin","auth":"oauth2","currency":{"code":"USD"}}"#;
    let redactor = having_seen(Side::Request, JSON, body);
    assert_eq!(hide(&redactor, JSON, body), body);
}

#[test]
fn a_secret_that_is_cut_short_goes_too() {
    let mut redactor = knowing("a1b2c3d4e5f6a7b8c9d0e1f2");
    redactor.learn_secret("correct horse battery");
    assert_eq!(
        redactor.hide_text("(a1b2c3d4e5f6a7b8c9) correct ho…"),
        "(REDACTED) REDACTED…"
    );
    assert_eq!(redactor.hide_text("the correct horse"), "the correct horse");
}

#[test]
fn json_leaks_nothing_wherever_it_is_cut() {
    let body = br#"{"token":"a\"$$","secret":{"a":["$$"]},"s":"{\"jwt\":\"$$\"}","u":"/?a=1\u0026sig=$$"}"#;
    for len in 0..=body.len() {
        assert!(
            !Redactor::default()
                .hide_body(Format::Json, &body[..len])
                .contains(&b'$'),
            "cut at {len}"
        );
    }
}

#[test]
fn endless_nesting_ends() {
    assert!(!urls_in(&format!("/{}?token=hunter2", "?a=".repeat(10_000))).contains("hunter2"));
}

#[test]
fn many_secrets_with_one_start_are_told_apart() {
    let tokens: Vec<String> = (0..3000).map(|number| format!("shared-beginning-{number}")).collect();
    let redactor = having_seen(Side::Response, JSON, &json!({ "tokens": tokens }).to_string());
    assert_eq!(redactor.hide_text(&tokens.join(" ")), [MARK; 3000].join(" "));
}

const FORMATS: [Format; 7] = [
    Format::Form,
    Format::Multipart,
    Format::Json,
    Format::Markup,
    Format::Code,
    Format::Text,
    Format::Binary,
];

fn text_of(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..24).prop_map(|pieces| pieces.concat())
}

const AWKWARD: &[&str] = &[
    "\"",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ":",
    ",",
    "=",
    "&",
    "%",
    "%41",
    "\\u00e9",
    "&amp;",
    "\0",
    "\n",
    " ",
    "é",
    "<a ",
    ">",
    "'",
    "?",
    "//",
    "@",
    "password",
    "name",
    "value",
    "n0t4s3cr3t",
    "493817",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_body_without_credentials_is_unchanged(body in prop::collection::vec(prop::sample::select(&b"ab\"\\{}[]<>:,=&%-\r\n\xff"[..]), 0..60)) {
        for format in FORMATS {
            let mut redactor = knowing("hunter2");
            redactor.learn_body(format, Side::Request, &body);
            prop_assert_eq!(&*redactor.hide_body(format, &body), &body[..]);
        }
    }

    #[test]
    fn a_secret_goes_whatever_is_around_it(before in text_of(AWKWARD), after in text_of(AWKWARD)) {
        let body = format!("{before} hu%6Eter\\u0032{after}");
        for format in FORMATS {
            let mut redactor = knowing("hunter2");
            redactor.learn_body(format, Side::Request, body.as_bytes());
            let hidden = String::from_utf8(redactor.hide_body(format, body.as_bytes()).into_owned()).unwrap();
            prop_assert!(!hidden.contains("hu") && !hidden.contains("ter"), "{hidden}");
        }
    }

    #[test]
    fn json_stays_json(key in text_of(AWKWARD), text in text_of(AWKWARD)) {
        let body = json!({ "otp": 493817, "token": "n0t4s3cr3t", "list": [493817, { key: text }, "\n0t4s3cr3t"] }).to_string();
        let hidden = hide(&having_seen(Side::Request, JSON, &body), JSON, &body);
        prop_assert!(serde_json::from_str::<Value>(&hidden).is_ok(), "{hidden}");
    }

    #[test]
    fn base64_keeps_no_character_of_a_secret(secret in "[!-~]{7,60}", before in "[a-z:]{0,8}", after in "[a-z]{0,4}") {
        for alphabet in [base64_simd::STANDARD, base64_simd::URL_SAFE_NO_PAD] {
            let encoded = alphabet.encode_to_string(format!("{before}{secret}{after}"));
            let hidden = knowing(&secret).hide_text(&encoded);
            let (start, end) = hidden.split_once(MARK).unwrap();
            prop_assert!(start.len() * 6 <= before.len() * 8, "{hidden}");
            prop_assert!((encoded.len() - end.len()) * 6 >= (before.len() + secret.len()) * 8, "{hidden}");
        }
    }
}
