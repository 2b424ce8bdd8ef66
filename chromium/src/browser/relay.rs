//! The browser's part in the relay: telling it what is in flight, and moving to its next port.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use wire::{InFlight, PROBE_DOMAIN, Relay, Route};

use super::Browser;
use crate::cdp::{Cdp, Event, Targets};

const PROBE_PATIENCE: Duration = Duration::from_secs(2);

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

pub(super) fn observe(in_flight: &InFlight, event: &Event) {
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
    let is_socket = match &*event.method {
        "Network.webSocketCreated" | "Network.webSocketClosed" => true,
        "Network.requestWillBeSent" | "Network.loadingFinished" | "Network.loadingFailed" => false,
        _ => return,
    };
    let Ok(Report {
        request_id,
        url,
        request,
    }) = event.params.parse()
    else {
        return;
    };
    match url.or(request.map(|request| request.url)) {
        Some(url) => in_flight.started(request_id, &url, is_socket.then(|| event.session.as_str().to_owned())),
        None => in_flight.ended(&request_id),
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
        let Ok(Ok(Loaded { resource })) = tokio::time::timeout(PROBE_PATIENCE, load).await else {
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
