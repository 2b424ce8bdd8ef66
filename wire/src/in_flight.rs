//! The hosts to which tunnels are carrying something. The relay cannot see that through TLS, so
//! it goes by the browser's events, which come whatever is being captured.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::watch;
use url::Url;

use super::route::Address;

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
    socket_of: Option<String>,
}

impl InFlight {
    /// Notes the start of a request or a redirect hop. `socket_of` names the holder of a WebSocket.
    pub fn started(&self, request_id: String, url: &str, socket_of: Option<String>) {
        let Some(target) = tunnelled(url) else {
            return self.ended(&request_id);
        };
        let flight = Flight {
            target,
            socket_of,
            turn: self.turn.load(Relaxed),
        };
        self.flights
            .send_if_modified(|flights| flights.insert(request_id, flight).is_some());
    }

    pub fn ended(&self, request_id: &str) {
        self.flights
            .send_if_modified(|flights| flights.remove(request_id).is_some());
    }

    pub(super) fn moved_to(&self, turn: usize) {
        self.turn.store(turn, Relaxed);
    }

    pub fn holder_ended(&self, holder: &str) {
        self.retain(|_, flight| flight.socket_of.as_deref() != Some(holder));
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
        drop(
            self.flights
                .subscribe()
                .wait_for(|flights| !flights.values().any(may_be_carried))
                .await,
        );
    }
}

fn tunnelled(url: &str) -> Option<Address> {
    let is_tunnelled = ["https:", "ws:", "wss:"].iter().any(|scheme| url.starts_with(scheme));
    let url = is_tunnelled.then(|| Url::parse(url))?.ok()?;
    Some(Address {
        host: url.host_str()?.to_owned(),
        port: url.port_or_known_default()?,
    })
}
