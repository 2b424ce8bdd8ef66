//! WebSocket messages and server-sent events.

use wiremirror::model::Side;
use wiremirror::model::message::Kind;

use crate::support::{page, record, script, status, typed};

#[tokio::test]
async fn websocket_messages_in_both_directions() {
    let recording = record([
        (
            "/",
            page(
                "const socket = new WebSocket('$WS/chat'); await event(socket, 'open');
                for (const payload of ['hé ☕', '', new Uint8Array([0, 255, 128]), new Uint8Array(200_000).fill(254)]) {
                    socket.send(payload); await message(socket);
                }
                socket.close(); await event(socket, 'close');
                await message(new Worker('/worker.js')); await done()",
            )
            .header("Set-Cookie", "member=1"),
        ),
        (
            "/worker.js",
            script(
                "const socket = new WebSocket('$WS/left-open');
                socket.onopen = () => socket.send('from a worker'); socket.onmessage = () => postMessage('')",
            ),
        ),
    ])
    .await;

    recording.assert_exact();
    let conversation = |target| -> Vec<_> {
        let messages = recording.messages(recording.one(target)).into_iter();
        messages
            .map(|(message, payload)| (message.kind(), message.sent, payload))
            .collect()
    };
    let echoed = |kind, payload: &[u8]| [(kind, true, payload.to_vec()), (kind, false, payload.to_vec())];
    let chat = conversation("$WS/chat");
    let small = [
        echoed(Kind::Text, "hé ☕".as_bytes()),
        echoed(Kind::Text, b""),
        echoed(Kind::Binary, &[0, 255, 128]),
    ];
    assert_eq!(chat[..6], small.concat());
    assert!(
        chat[6..8] == echoed(Kind::Binary, &vec![254; 200_000]),
        "the large message differs"
    );
    assert_eq!(
        chat[8..].iter().map(|(kind, ..)| *kind).collect::<Vec<_>>(),
        [Kind::Close]
    );
    assert_eq!(conversation("$WS/left-open")[..2], echoed(Kind::Text, b"from a worker"));
    assert_eq!(recording.one("$WS/chat").resource_type, "websocket");
}

#[tokio::test]
async fn a_refused_websocket_keeps_the_status_of_its_handshake() {
    let recording = record([
        (
            "/",
            page("await event(new WebSocket('$WS/refused'), 'close'); await done()"),
        ),
        ("/refused", status(403)),
    ])
    .await;

    let refused = recording.one("$WS/refused");
    assert_eq!((refused.status(), refused.error.is_empty()), (403, false));
    assert!(refused.headers(Side::Request).unwrap().wire_order);
    // The browser shows the headers of a refusal to neither tap.
    assert!(refused.lacks_wire_headers());
}

#[tokio::test]
async fn server_sent_events_are_both_messages_and_a_body() {
    let feed = typed("text/event-stream", "data: one\n\n: a comment\n\n").pause_until("/more");
    let recording = record([
        (
            "/",
            page(
                "const feed = new EventSource('/feed'); await message(feed);
                await Promise.all([event(feed, 'price'), get('/more')]); await done()",
            ),
        ),
        (
            "/feed",
            feed.then("event: price\nid: 7\ndata: 5 €\ndata: net\n\n").endless(),
        ),
    ])
    .await;

    recording.assert_exact();
    let messages = recording.messages(recording.one("/feed"));
    let events: Vec<_> = messages
        .iter()
        .map(|(m, _)| (m.kind(), &*m.event_name, &*m.event_id, &*m.text))
        .collect();
    assert_eq!(
        events,
        [
            (Kind::Event, "message", "", "one"),
            (Kind::Event, "price", "7", "5 €\nnet")
        ]
    );
}
