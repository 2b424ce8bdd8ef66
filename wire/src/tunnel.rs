//! CONNECT tunnels, and when those of an earlier route are closed.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::Body;
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, BufReader, copy_bidirectional_with_sizes};

use super::route::{Address, Route};
use super::{Shared, dial};

const BUFFER: usize = 64 << 10;
/// A request can be on the wire a little before the browser reports it.
const REPORT_LAG: Duration = Duration::from_millis(50);
const TLS_HANDSHAKE: u8 = 0x16;
/// The ALPN extension of a ClientHello that offers HTTP/1.1 alone.
const ONLY_HTTP1: &[u8] = b"\x00\x10\x00\x0b\x00\x09\x08http/1.1";

struct Tunnel {
    shared: Arc<Shared>,
    route: Arc<Route>,
    target: Address,
    /// How often the relay had moved to its next port when this tunnel was opened.
    turn: usize,
}

pub(crate) async fn open(request: Request<Incoming>, turn: usize, shared: &Arc<Shared>) -> io::Result<Response<Body>> {
    let tunnel = Tunnel {
        target: Address::of(request.uri())?,
        turn,
        route: shared.route(),
        shared: shared.clone(),
    };
    shared.tunnels.send_modify(|open| open.push(tunnel.route.clone()));
    let mut response = Response::new(Body::empty());
    let dialled = tokio::select! {
        dialled = dial::tunnel(tunnel.route.upstream_for(&tunnel.target), &tunnel.target) => dialled,
        () = tunnel.retired(|| None) => Err(io::Error::other("the route changed")),
    };
    match dialled {
        Ok(onward) => shared.spawn(tunnel.carry(request, onward)),
        Err(error) => {
            tracing::debug!(%error, "the relay could not open a tunnel");
            // Chromium shows no answer to a CONNECT, and reports ERR_TUNNEL_CONNECTION_FAILED.
            *response.status_mut() = StatusCode::BAD_GATEWAY;
        }
    }
    Ok(response)
}

impl Tunnel {
    async fn carry(self, request: Request<Incoming>, mut onward: dial::Stream) -> io::Result<()> {
        let is_websocket = OnceLock::new();
        let copy = async {
            let upgraded = hyper::upgrade::on(request).await.map_err(io::Error::other)?;
            let mut browser = BufReader::new(TokioIo::new(upgraded));
            let opening = browser.fill_buf().await?;
            is_websocket.get_or_init(|| opens_websocket(opening));
            copy_bidirectional_with_sizes(&mut browser, &mut onward, BUFFER, BUFFER)
                .await
                .map(drop)
        };
        tokio::select! {
            copied = copy => copied,
            () = self.retired(|| is_websocket.get().copied()) => Ok(()),
        }
    }

    /// Resolves when the route has changed and the tunnel can be carrying nothing.
    async fn retired(&self, is_websocket: impl Fn() -> Option<bool>) {
        drop(
            self.shared
                .route
                .subscribe()
                .wait_for(|route| !Arc::ptr_eq(route, &self.route))
                .await,
        );
        tokio::time::sleep(REPORT_LAG).await;
        self.shared
            .in_flight
            .none_to(&self.target, self.turn, is_websocket)
            .await;
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.shared.tunnels.send_modify(|open| {
            if let Some(place) = open.iter().position(|route| Arc::ptr_eq(route, &self.route)) {
                open.swap_remove(place);
            }
        });
    }
}

/// Tells a WebSocket by its first bytes. Chromium sends plain text through a tunnel only for `ws:`,
/// and its TLS handshake offers HTTP/2 for everything but `wss:`.
fn opens_websocket(opening: &[u8]) -> bool {
    opening.first() != Some(&TLS_HANDSHAKE) || memchr::memmem::find(opening, ONLY_HTTP1).is_some()
}
