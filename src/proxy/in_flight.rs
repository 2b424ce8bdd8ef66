//! The hosts to which tunnels are carrying something. The relay cannot see that through TLS, so
//! it goes by the browser's events, which come whatever is being captured.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde::Deserialize;
use tokio::sync::watch;
use url::Url;

use super::route::Address;
use crate::cdp::{Event, SessionId};

#[derive(Default)]
pub struct InFlight {
    /// By request id.
    flights: watch::Sender<HashMap<String, Flight>>,
    /// The turn of the port to which the browser is known to have moved.
    turn: AtomicUsize,
}

struct Flight {
    target: Address,
    /// It is in no tunnel of a port before this turn.
    turn: usize,
    /// For a WebSocket, the target that holds it.
    socket_of: Option<SessionId>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    request_id: String,
    url: Option<String>,
    request: Option<Located>,
}

#[derive(Deserialize)]
struct Located {
    url: String,
}

impl InFlight {
    pub fn observe(&self, event: &Event) {
        let is_socket = match &*event.method {
            "Network.webSocketCreated" | "Network.webSocketClosed" => true,
            "Network.requestWillBeSent" | "Network.loadingFinished" | "Network.loadingFailed" => false,
            _ => return,
        };
        let Ok(Report { request_id, url, request }) = event.params.parse() else { return };
        let target = url.or(request.map(|request| request.url)).as_deref().and_then(tunnelled);
        self.flights.send_if_modified(|flights| match target {
            Some(target) => {
                let socket_of = is_socket.then(|| event.session.clone());
                flights.insert(request_id, Flight { target, socket_of, turn: self.turn.load(Relaxed) }).is_some()
            }
            None => flights.remove(&request_id).is_some(),
        });
    }

    pub(super) fn moved_to(&self, turn: usize) {
        self.turn.store(turn, Relaxed);
    }

    pub fn target_ended(&self, session: &SessionId) {
        self.retain(|_, flight| flight.socket_of.as_ref() != Some(session));
    }

    /// The browser reports no end for some requests, such as those of a page that was left.
    pub fn keep_requests(&self, is_in_flight: impl Fn(&str) -> bool) {
        self.retain(|id, flight| flight.socket_of.is_some() || is_in_flight(id));
    }

    fn retain(&self, keep: impl Fn(&str, &Flight) -> bool) {
        self.flights.send_if_modified(|flights| {
            let before = flights.len();
            flights.retain(|id, flight| keep(id, flight));
            flights.len() < before
        });
    }

    /// Waits until nothing of a tunnel's kind, or of any while that is unknown, is in flight to `target`.
    pub(super) async fn none_to(&self, target: &Address, turn: usize, is_websocket: impl Fn() -> Option<bool>) {
        let may_be_carried = |flight: &Flight| {
            flight.target == *target
                && flight.turn <= turn
                && is_websocket().is_none_or(|is_socket| is_socket == flight.socket_of.is_some())
        };
        drop(self.flights.subscribe().wait_for(|flights| !flights.values().any(may_be_carried)).await);
    }
}

fn tunnelled(url: &str) -> Option<Address> {
    let is_tunnelled = ["https:", "ws:", "wss:"].iter().any(|scheme| url.starts_with(scheme));
    let url = is_tunnelled.then(|| Url::parse(url))?.ok()?;
    Some(Address { host: url.host_str()?.to_owned(), port: url.port_or_known_default()? })
}
