//! `--netlog bytes`: the bodies that CDP never sees.

use serde_json::json;
use wiremirror::model::{Side, body};

use crate::support::{
    Daemon, Origin, Recording, Reply, Sandbox, bytes, noise, page, page_with, record_with, redirect, text,
};

const DATA: &str = "const data = Uint8Array.from({ length: 700000 }, (_, i) => i * i % 251);";

async fn record(routes: impl IntoIterator<Item = (&str, Reply)>) -> Recording {
    record_with(&["--netlog", "bytes"], routes).await
}

#[tokio::test]
async fn equal_beacons_sent_on_leaving_keep_their_own_bodies() {
    for site in ["$A", "$TLS"] {
        let leave = "onpagehide = () => {
                for (let n = 0; n < 8; n++) navigator.sendBeacon('/beacon', `goodbye ${n}`.repeat(500));
                fetch('/moved', { method: 'POST', body: 'farewell', keepalive: true });
            };
            location = '$B/next'";
        let recording = record([
            ("/", redirect(302, &format!("{site}/leaving"))),
            ("/leaving", page(leave)),
            ("/beacon", text("noted")),
            ("/moved", redirect(307, "/last")),
            ("/next", page("await requested('/last'); await done()")),
        ])
        .await;

        recording.assert_exact();
        let [.., last] = recording.exactly::<8>(&format!("{site}/beacon"));
        assert_eq!(last.body_size(Side::Request), 4500);
    }
}

#[tokio::test]
async fn files_of_submitted_forms() {
    for site in ["$A", "$TLS"] {
        let form =
            format!("<form method=post enctype=multipart/form-data action={site}/moved><input type=file name=f>");
        let submit = "const chosen = new DataTransfer(); chosen.items.add(new File([data], 'data.bin'));
            document.forms[0].f.files = chosen.files; document.forms[0].submit()";
        let recording = record([
            ("/", page_with(&form, &format!("{DATA} {submit}"))),
            ("/moved", redirect(308, "/submitted")),
            ("/submitted", page("await done()")),
        ])
        .await;

        recording.assert_exact();
        assert!(recording.one(&format!("{site}/submitted")).body_size(Side::Request) > 700_000);
    }
}

#[tokio::test]
async fn uploads_streamed_side_by_side() {
    let upload = "await Promise.all([1, 2, 3].map((n) =>
        fetch('/stream', { method: 'POST', duplex: 'half', body: new Blob([data.subarray(n)]).stream() }).then((r) => r.text())));";
    let recording = record([
        ("/", redirect(302, "$TLS/app")),
        ("/app", page(&format!("{DATA} {upload} await done()"))),
    ])
    .await;

    recording.assert_exact();
    recording.exactly::<3>("$TLS/stream");
}

#[tokio::test]
async fn the_first_requests_of_a_popup_without_an_opener() {
    let recording = record([
        ("/", page("open('$B/popup', '_blank', 'noopener')")),
        (
            "/popup",
            page("await Promise.all([get('/large'), post('/posted', 'early')]); await done()"),
        ),
        ("/large", bytes(noise(3 << 20))),
    ])
    .await;

    recording.assert_exact();
}

#[tokio::test]
async fn the_policy_holds_for_logged_bodies() {
    let leave = "onpagehide = () => navigator.sendBeacon('/beacon', 'x'.repeat(5000)); location = '$B/next'";
    let routes = [("/", page(leave)), ("/beacon", text("noted")), ("/next", page(""))];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    let capture = json!({"maxBodyBytes": 100, "bodies": "REQUESTS"});
    daemon
        .create(json!({"launch": {"netlog": "BYTES"}, "capture": capture}))
        .await;
    let mut events = daemon.subscribe(Default::default()).await;
    daemon.call("Page/Navigate", json!({"url": origin.url("/")})).await;

    let beacon = events.completed("/beacon").await;
    let bodies = Side::BOTH.map(|side| (beacon.body(side).unwrap().state(), beacon.body_size(side)));
    assert_eq!(bodies, [(body::State::Partial, 100), (body::State::Unavailable, 0)]);
}
