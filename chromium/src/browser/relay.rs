//! The browser's part in the relay: telling it what is in flight, and moving to its next port.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use wire::{InFlight, PROBE_DOMAIN, Relay, Route};

use super::Browser;
use crate::capture::protocol::SocketEvent;
use crate::cdp::{Cdp, Event, Targets};

const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

impl Browser {
    /// Present if the browser was launched with one.
    pub fn relay(&self) -> Option<&Relay> {
        self.0.relay.as_deref()
    }

    /// Gives the relay another route. It does nothing without a relay.
    pub async fn switch_route(&self, route: Route) {
        if let Some(relay) = self.relay() {
            relay.switch(route, probe(self.cdp(), self.targets())).await;
        }
    }
}

/// Tells the relay of WebSockets, which outlive their exchanges. The recorder tells it of requests.
pub(super) fn observe_sockets(in_flight: &InFlight, event: &Event) {
    let parsed = || event.params.parse::<SocketEvent>();
    if event.method == "Network.webSocketCreated"
        && let Ok(socket) = parsed()
    {
        in_flight.socket_opened(&socket.request_id, &socket.url, event.session.as_str());
    } else if event.method == "Network.webSocketClosed"
        && let Ok(socket) = parsed()
    {
        in_flight.socket_closed(&socket.request_id);
    }
}

/// Has the browser open a connection that no page sees. Returns whether it did: a content security
/// policy can forbid it.
async fn probe(cdp: &Cdp, targets: &Targets) -> bool {
    #[derive(Deserialize)]
    struct Loaded {
        resource: Resource,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Resource {
        http_status_code: Option<f64>,
        stream: Option<String>,
    }
    for page in targets.pages() {
        // A new name, since a kept-alive connection would be used without trying the ports.
        let url = format!("http://p{:x}{PROBE_DOMAIN}/", rand::random::<u64>());
        let options = json!({"disableCache": true, "includeCredentials": false});
        let params = json!({"frameId": page.id, "url": url, "options": options});
        let load = cdp.call(&page.session, "Network.loadNetworkResource", params);
        let Ok(Ok(Loaded { resource })) = tokio::time::timeout(PROBE_TIMEOUT, load).await else {
            continue;
        };
        if let Some(handle) = resource.stream {
            cdp.send(&page.session, "IO.close", json!({"handle": handle}));
        }
        if resource.http_status_code.is_some() {
            return true;
        }
    }
    false
}
