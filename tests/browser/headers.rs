//! Headers as on the wire, and each request's own.

use wiremirror::model::Side;

use crate::support::{Reply, page, record, record_with, redirect, script, status, text};

fn awkward_headers() -> [(&'static str, Reply); 2] {
    let requests = "const headers = [['x-lower', '1'], ['X-UPPER', '2'], ['x-MiXed', 'caf\\xe9'], ['X-Empty', '']];
        await get('/echo', { headers }); await get('/echo', { headers, method: 'PATCH', body: '' }); await done()";
    [
        (
            "/",
            page(requests)
                .header("Set-Cookie", "secret=1; HttpOnly")
                .header("Set-Cookie", "theme=dark"),
        ),
        (
            "/echo",
            text("echo")
                .header("X-Twice", "b, c")
                .header("X-Twice", "a")
                .header("X-Name", "é")
                .header("X-No", ""),
        ),
    ]
}

#[tokio::test]
async fn order_case_repeats_and_bytes_beyond_ascii() {
    let recording = record(awkward_headers()).await;

    recording.assert_exact();
    let [first, _] = recording.exactly("/echo");
    let sent = first.header_entries(Side::Request);
    assert!(
        sent.iter()
            .any(|header| header.name == "x-MiXed" && header.value == "café"),
        "{sent:?}"
    );
    assert_eq!(first.header(Side::Request, "Cookie"), Some("secret=1; theme=dark"));
    assert_eq!(first.header(Side::Request, "Sec-Fetch-Mode"), Some("cors"));
}

#[tokio::test]
async fn without_netlog_only_order_and_case_are_lost() {
    let recording = record_with(
        &["--netlog", "off"],
        [
            (
                "/",
                redirect(302, "/home")
                    .header("Set-Cookie", "a=1; HttpOnly")
                    .header("Set-Cookie", "b=2"),
            ),
            (
                "/home",
                page(
                    "await post('/submit', new Uint8Array([0, 255, 128])); await message(new Worker('/worker.js'));
                    add('iframe', { src: '$B/frame' }); await message(); location = '$TLS/secure'",
                ),
            ),
            (
                "/submit",
                redirect(307, "/accepted").header("X-Twice", "1").header("X-Twice", "2"),
            ),
            ("/worker.js", script("get('/from-worker').then(() => postMessage(''))")),
            ("/frame", page("await get('/from-frame'); top.postMessage('', '*')")),
            ("/secure", page("await done()")),
        ],
    )
    .await;

    recording.assert_exact_but_for_header_order();
    assert!(!recording.one("/home").headers(Side::Request).unwrap().wire_order);
}

#[tokio::test]
async fn preflights() {
    let allowed = |reply: Reply| reply.header("Access-Control-Allow-Origin", "$A");
    let permission = |code| {
        allowed(status(code))
            .header("Access-Control-Allow-Methods", "PUT")
            .header("Access-Control-Allow-Headers", "*")
    };
    let recording = record([
        (
            "/",
            page(
                "const put = (url) => get(url, { method: 'PUT', headers: { 'X-Token': 't' }, body: '{}' });
                await put('$B/allowed'); await put('$B/wordy'); await put('$B/denied').catch(() => {}); await done()",
            ),
        ),
        ("OPTIONS /allowed", permission(204)),
        (
            "OPTIONS /wordy",
            permission(200).then("go ahead").body_may_be_withheld(),
        ),
        ("OPTIONS /denied", status(403)),
        ("/allowed", allowed(text("saved"))),
        ("/wordy", allowed(text("saved too"))),
    ])
    .await;

    recording.assert_exact();
    let with_method = |target, method| {
        recording
            .exactly::<2>(target)
            .into_iter()
            .find(|x| x.method() == method)
            .unwrap()
    };
    assert_eq!(
        with_method("$B/allowed", "OPTIONS").initiator.as_ref().unwrap().r#type,
        "preflight"
    );
    let denied = with_method("$B/denied", "PUT");
    assert_eq!(denied.response, None);
    assert_ne!(denied.error, "");
}

#[tokio::test]
async fn identical_requests_in_parallel_keep_their_own_replies() {
    // Only the ledger's row number tells the replies apart, so the page reports which one each request got.
    let burst = "const ask = (n) => fetch('/same', { method: 'POST', body: String(n).padStart(2) })
            .then(async (response) => (await response.text(), response.headers.get('X-Ledger-Row')));
        const asked = Array.from({ length: 24 }, (_, n) => ask(n));
        await Promise.all(Array.from({ length: 24 }, () => get('/twin', { cache: 'no-store' })));
        const rows = await Promise.all(asked);";
    let recording = record([
        ("/", page(&format!("{burst} location = '$TLS/secure'"))),
        ("/secure", page(&format!("{burst} await done(rows.join())"))),
    ])
    .await;

    recording.assert_exact();
    for target in ["/same", "/twin", "$TLS/twin"] {
        recording.exactly::<24>(target);
    }
    let mut posts = recording.exactly::<24>("$TLS/same");
    posts.sort_by_key(|post| recording.body(post, Side::Request));
    let rows = posts.map(|post| post.header(Side::Response, "X-Ledger-Row").unwrap());
    assert_eq!(rows.join(","), recording.origin.done().await);
}
