//! A small site on loopback, so that there is something to record without a network.

mod chat;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, SET_COOKIE};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use bytes::Bytes;
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const JSON: &str = "application/json";
const FILES: [(&str, &str, &str); 8] = [
    ("/home", HTML, include_str!("site/home.html")),
    ("/frame", HTML, include_str!("site/frame.html")),
    ("/home.js", SCRIPT, include_str!("site/home.js")),
    ("/frame.js", SCRIPT, include_str!("site/frame.js")),
    ("/worker.js", SCRIPT, include_str!("site/worker.js")),
    ("/style.css", "text/css", include_str!("site/style.css")),
    ("/icon.svg", "image/svg+xml", include_str!("site/icon.svg")),
    ("/api/stock", JSON, include_str!("site/stock.json")),
];

/// The running site. It stops when dropped.
pub(crate) struct Site {
    address: SocketAddr,
    _stop: DropGuard,
}

impl Site {
    pub(crate) async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let stop = CancellationToken::new();
        let server = axum::serve(listener, routes(stop.clone())).with_graceful_shutdown(stop.clone().cancelled_owned());
        tokio::spawn(server.into_future());
        Ok(Self {
            address,
            _stop: stop.drop_guard(),
        })
    }

    /// Where a visit starts.
    pub(crate) fn url(&self) -> String {
        format!("http://{}/", self.address)
    }
}

fn routes(stop: CancellationToken) -> Router {
    let files = FILES
        .into_iter()
        .fold(Router::new(), |router, (path, content_type, text)| {
            router.route(path, get(([(CONTENT_TYPE, content_type)], text)))
        });
    files
        .route("/", get(Redirect::temporary("/sign-in")))
        .route("/sign-in", get(sign_in))
        .route("/api/orders", post(order))
        .route(
            "/api/menu",
            get(([(CONTENT_TYPE, "text/plain; charset=iso-8859-1")], &b"Th\xe9 vert"[..])),
        )
        .route("/api/ticker", get(ticker))
        .route("/chat", get(chat::accept))
        .with_state(stop)
}

async fn sign_in() -> impl IntoResponse {
    let cookie = format!(
        "sample_session={:016x}; Path=/; HttpOnly; SameSite=Lax",
        rand::random::<u64>()
    );
    ([(SET_COOKIE, cookie)], Redirect::to("/home"))
}

/// A response that stays open until the site stops.
async fn ticker(State(stop): State<CancellationToken>) -> impl IntoResponse {
    let ticks = stream::iter([io::Result::Ok("data: open\n\n")]).chain(stream::pending());
    (
        [(CONTENT_TYPE, "text/event-stream")],
        Body::from_stream(ticks.take_until(stop.cancelled_owned())),
    )
}

async fn order(body: Bytes) -> impl IntoResponse {
    let (status, reply) = match serde_json::from_slice::<serde_json::Value>(&body) {
        Ok(order) => (StatusCode::CREATED, json!({ "accepted": order })),
        Err(error) => (StatusCode::BAD_REQUEST, json!({ "error": error.to_string() })),
    };
    (status, [(CONTENT_TYPE, JSON)], reply.to_string())
}

#[cfg(test)]
mod tests {
    use futures::SinkExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    #[tokio::test]
    async fn signing_in_sets_a_cookie_and_redirects() {
        let site = Site::start().await.unwrap();
        let mut stream = TcpStream::connect(site.address).await.unwrap();
        stream.write_all(b"GET /sign-in HTTP/1.0\r\n\r\n").await.unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.unwrap();
        assert!(
            reply.contains("set-cookie: sample_session=") && reply.contains("location: /home"),
            "{reply}"
        );
    }

    #[tokio::test]
    async fn the_chat_answers_until_the_site_is_dropped() {
        let site = Site::start().await.unwrap();
        let (mut socket, _) = tokio_tungstenite::connect_async(format!("ws://{}/chat", site.address))
            .await
            .unwrap();
        socket.send("tea".into()).await.unwrap();
        assert_eq!(socket.next().await.unwrap().unwrap(), "Noted: tea".into());
        drop(site);
        assert!(!matches!(socket.next().await, Some(Ok(_))));
    }
}
