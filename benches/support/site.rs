//! A site on loopback whose every item can be told from its URL, and which notes what it served.

use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use futures::{StreamExt, stream};

const PAGE: &str = "<!doctype html><link rel=icon href=data:,><script src=/site.js></script><body>";
const CHUNK: u64 = 256 << 10;

#[derive(Clone)]
pub struct Site {
    port: u16,
    served: Arc<Mutex<Vec<Served>>>,
}

#[derive(Clone)]
pub struct Served {
    pub item: Item,
    pub cookie: String,
}

/// `/item?n=N&size=SIZE`. With `&stall`, its second half never comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Item {
    pub number: u64,
    pub size: u64,
}

impl Item {
    pub fn at(url: &str) -> Option<Self> {
        let (number, rest) = url.split_once("/item?n=")?.1.split_once("&size=")?;
        Some(Self {
            number: number.parse().ok()?,
            size: rest.split('&').next()?.parse().ok()?,
        })
    }

    /// Even items are text, and odd ones are not.
    pub fn bytes(self, offset: u64, len: u64) -> Vec<u8> {
        let mut noise = blake3::Hasher::new().update(&self.number.to_le_bytes()).finalize_xof();
        let mut bytes = vec![0; len.min(self.size.saturating_sub(offset)) as usize];
        noise.set_position(offset);
        noise.fill(&mut bytes);
        if self.number.is_multiple_of(2) {
            bytes.iter_mut().for_each(|byte| *byte = b'a' + (*byte & 15));
        }
        bytes
    }
}

impl Site {
    pub async fn start() -> anyhow::Result<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let site = Self {
            port: listener.local_addr()?.port(),
            served: Arc::default(),
        };
        let routes = axum::Router::new()
            .route("/item", get(item))
            .route(
                "/site.js",
                get(([("content-type", "text/javascript")], include_str!("site.js"))),
            )
            .fallback(Html(PAGE))
            .with_state(site.clone());
        let listener = axum::serve::ListenerExt::tap_io(listener, |socket| drop(socket.set_nodelay(true)));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(site)
    }

    /// Each name is a site of its own to the browser.
    pub fn url(&self, name: &str) -> String {
        format!("http://{name}.localhost:{}/", self.port)
    }

    pub fn served(&self) -> Vec<Served> {
        self.served.lock().expect("no holder panics").clone()
    }
}

async fn item(State(site): State<Site>, request: Request) -> Response {
    let url = request.uri().to_string();
    let Some(item) = Item::at(&url) else {
        return http::StatusCode::NOT_FOUND.into_response();
    };
    let cookie = request
        .headers()
        .get("cookie")
        .and_then(|cookie| cookie.to_str().ok())
        .unwrap_or_default()
        .to_owned();
    site.served
        .lock()
        .expect("no holder panics")
        .push(Served { item, cookie });
    let stalls = url.ends_with("&stall");
    let sent = if stalls { item.size / 2 } else { item.size };
    let chunks = (0..sent)
        .step_by(CHUNK as usize)
        .map(move |offset| item.bytes(offset, CHUNK.min(sent - offset)));
    let chunks = stream::iter(chunks)
        .map(std::io::Result::Ok)
        .chain(stream::pending().take(stalls.into()));
    let kind = if item.number.is_multiple_of(2) {
        "text/plain"
    } else {
        "application/octet-stream"
    };
    let headers = [
        ("content-type", kind),
        ("cache-control", "no-store"),
        ("content-length", &item.size.to_string()),
    ];
    (headers, Body::from_stream(chunks)).into_response()
}
