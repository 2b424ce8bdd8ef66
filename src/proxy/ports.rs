//! Moves the browser off HTTP/2 connections that cannot be closed yet.
//!
//! Chromium is given several ports as fallback proxies, of which one listens. It pools connections
//! by proxy, and skips for five minutes one that refused where a later one answered. So listening
//! on the next port, and causing one request, gives new requests a new pool while old streams go on.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket};

use crate::cdp::{Cdp, Targets};

/// The relay answers for the names below this itself.
pub const PROBE_DOMAIN: &str = ".wiremirror.invalid";
const COUNT: usize = 16;
const BACKLOG: u32 = 1024;
const PROBE_PATIENCE: Duration = Duration::from_secs(2);

/// Bound but not listening, so that each refuses connections and no other user can take it.
pub struct Ports(Vec<TcpSocket>);

impl Ports {
    pub fn reserve() -> io::Result<Self> {
        let reserve = |_| {
            let socket = TcpSocket::new_v4()?;
            socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
            // Set earlier, it could be given a port that another relay holds.
            socket.set_reuseport(true)?;
            Ok(socket)
        };
        (0..COUNT).map(reserve).collect::<io::Result<_>>().map(Self)
    }

    pub fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        self.0.iter().map(TcpSocket::local_addr).collect()
    }

    pub fn listen(&self, turn: usize) -> io::Result<TcpListener> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseport(true)?;
        socket.bind(self.0[turn % COUNT].local_addr()?)?;
        socket.listen(BACKLOG)
    }
}

/// Has the browser open a connection that no page sees. Returns whether it did: a content security
/// policy can forbid it.
pub async fn probe(cdp: &Cdp, targets: &Targets) -> bool {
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
        let load = cdp.call_raw(&page.session, "Network.loadNetworkResource", params);
        let Ok(Ok(Loaded { resource })) = tokio::time::timeout(PROBE_PATIENCE, load).await else { continue };
        if let Some(handle) = resource.stream {
            cdp.send_raw(&page.session, "IO.close", json!({"handle": handle}));
        }
        if resource.http_status_code.is_some() {
            return true;
        }
    }
    false
}
