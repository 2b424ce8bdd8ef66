//! The hosts to which tunnels are carrying something.
//!
//! The relay cannot see that through TLS, so the recorder tells it, whatever is being captured. Only the recorder
//! decides when a request has ended. This module adds each request's host, and the port that it may have used.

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
    /// Notes the start of a request or of a redirect's next hop. It counts until `keep_requests` drops it.
    pub fn request_started(&self, request_id: &str, url: &str) {
        // Of all requests only these use a tunnel. The handshake of a WebSocket counts with its socket.
        if url.starts_with("https:") {
            self.add(request_id, url, None);
        } else if url.starts_with("http:") {
            self.remove(request_id);
        }
    }

    /// Notes a WebSocket, which counts until it closes or its `holder`, a page or worker, ends.
    pub fn socket_opened(&self, request_id: &str, url: &str, holder: &str) {
        self.add(request_id, url, Some(holder.to_owned()));
    }

    pub fn socket_closed(&self, request_id: &str) {
        self.remove(request_id);
    }

    fn add(&self, request_id: &str, url: &str, socket_of: Option<String>) {
        let Some(target) = address_of(url) else { return };
        let flight = Flight {
            target,
            socket_of,
            turn: self.turn.load(Relaxed),
        };
        self.flights
            .send_if_modified(|flights| flights.insert(request_id.to_owned(), flight).is_some());
    }

    fn remove(&self, request_id: &str) {
        self.flights
            .send_if_modified(|flights| flights.remove(request_id).is_some());
    }

    pub(super) fn moved_to(&self, turn: usize) {
        self.turn.store(turn, Relaxed);
    }

    pub fn holder_ended(&self, holder: &str) {
        self.retain(|_, flight| flight.socket_of.as_deref() != Some(holder));
    }

    /// Drops the requests that have ended.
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

fn address_of(url: &str) -> Option<Address> {
    let url = Url::parse(url).ok()?;
    Some(Address {
        host: url.host_str()?.to_owned(),
        port: url.port_or_known_default()?,
    })
}
