//! Each hop is an exchange of its own, linked to its neighbours.

use wiremirror::model::{Exchange, Side};

use crate::support::{page, record, redirect, status, text};

#[track_caller]
pub fn assert_chain(hops: &[&Exchange]) {
    let ids: Vec<_> = [0]
        .into_iter()
        .chain(hops.iter().map(|hop| hop.id))
        .chain([0])
        .collect();
    let expected: Vec<_> = ids.windows(3).map(|around| (around[0], around[2])).collect();
    let links: Vec<_> = hops.iter().map(|hop| (hop.previous_hop, hop.next_hop)).collect();
    assert_eq!(links, expected, "the links of {}", hops[0].url());
}

#[tokio::test]
async fn hops_of_documents_and_fetches_keep_their_own_cookies_and_bodies() {
    let recording = record([
        ("/", redirect(301, "$B/away").header("Set-Cookie", "hop=first")),
        ("/away", redirect(302, "$TLS/secure").header("Set-Cookie", "hop=away")),
        ("/secure", redirect(307, "$A/home").header("Set-Cookie", "hop=secure")),
        (
            "/home",
            page("await post('/submit', 'amount=12'); await load('img', { src: '/moved.png' }); await done()"),
        ),
        ("/submit", redirect(308, "/resubmit").header("Set-Cookie", "hop=submit")),
        ("/resubmit", redirect(303, "/receipt")),
        (
            "/moved.png",
            redirect(302, "$C/image.png")
                .then("moved, with a body")
                .body_may_be_withheld(),
        ),
    ])
    .await;

    recording.assert_exact();
    assert_chain(&["/", "$B/away", "$TLS/secure", "/home"].map(|hop| recording.one(hop)));
    assert_chain(&["/moved.png", "$C/image.png"].map(|hop| recording.one(hop)));
    let posts = ["/submit", "/resubmit", "/receipt"].map(|hop| recording.one(hop));
    assert_chain(&posts);
    assert_eq!(posts.map(Exchange::method), ["POST", "POST", "GET"]);
    assert_eq!(
        posts.map(|hop| hop.header(Side::Request, "Cookie").unwrap()),
        ["hop=secure", "hop=submit", "hop=submit"]
    );
}

#[tokio::test]
async fn hops_with_one_url_are_told_apart() {
    let recording = record([
        (
            "/",
            page("await get('/again'); await get('/loop').catch(() => {}); await done()"),
        ),
        (
            "/again",
            redirect(302, "/again")
                .header("Set-Cookie", "seen=1")
                .or_if_sent("Cookie", text("welcome")),
        ),
        ("/loop", redirect(302, "/loop")),
    ])
    .await;

    recording.assert_exact();
    assert_chain(&recording.exactly::<2>("/again"));
    let circle = recording.all("/loop");
    assert_chain(&circle);
    assert_eq!(circle.last().unwrap().error, "net::ERR_TOO_MANY_REDIRECTS");
}

#[tokio::test]
async fn a_login_challenge_is_a_hop() {
    let challenge = status(401)
        .header("WWW-Authenticate", "Basic realm=\"vault\"")
        .then("who is it?");
    let recording = record([
        (
            "/",
            page(
                "const xhr = new XMLHttpRequest(); xhr.open('GET', '/vault', true, 'ada', 'lovelace'); xhr.send();
                await event(xhr, 'loadend'); await done()",
            ),
        ),
        (
            "/vault",
            challenge
                .body_may_be_withheld()
                .or_if_sent("Authorization", text("come in")),
        ),
    ])
    .await;

    recording.assert_exact();
    let mut hops = recording.exactly::<2>("/vault");
    // Only the NetLog shows the challenge, so it may become known after its retry.
    hops.sort_by_key(|hop| hop.previous_hop);
    assert_chain(&hops);
    assert_eq!(hops.map(Exchange::status), [401, 200]);
    assert_eq!(
        hops.map(|hop| hop.header(Side::Request, "Authorization")),
        [None, Some("Basic YWRhOmxvdmVsYWNl")]
    );
}

#[tokio::test]
async fn the_unread_body_of_a_redirect_is_nothing_to_worry_about() {
    let recording = record([
        (
            "/",
            redirect(302, "/home")
                .then("Found. Redirecting to /home")
                .body_may_be_withheld(),
        ),
        ("/home", page("await done()")),
    ])
    .await;

    recording.assert_exact();
    let listed = recording.sandbox.run(&["sessions"]).await;
    assert!(listed.text().contains("nothing incomplete"), "{}", listed.text());
    assert_eq!(
        recording
            .sandbox
            .run(&["ls", "is:incomplete", "--json"])
            .await
            .assert_success()
            .text(),
        ""
    );
    recording
        .sandbox
        .run(&["export", "--har", "a.har"])
        .await
        .assert_success();
    assert_eq!(
        recording.sandbox.read_json("a.har")["log"]["entries"][0]["response"]["content"]["_state"],
        "unread"
    );
}
