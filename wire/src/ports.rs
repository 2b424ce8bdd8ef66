//! Moves the browser off HTTP/2 connections that cannot be closed yet.
//!
//! Chromium is given several ports as fallback proxies, of which one listens. It pools connections
//! by proxy, and skips for five minutes one that refused where a later one answered. So listening
//! on the next port, and causing one request, gives new requests a new pool while old streams go on.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use tokio::net::{TcpListener, TcpSocket};

/// The relay itself answers requests for the names in this domain.
pub const PROBE_DOMAIN: &str = ".wiremirror.invalid";
const COUNT: usize = 16;
const BACKLOG: u32 = 1024;

/// Each port is bound but not listening, so that it refuses connections and no other user can take it.
pub(crate) struct Ports(Vec<TcpSocket>);

impl Ports {
    pub(crate) fn reserve() -> io::Result<Self> {
        let reserve = |_| {
            let socket = TcpSocket::new_v4()?;
            socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
            // If this were set before binding, the socket could be given a port that another relay holds.
            socket.set_reuseport(true)?;
            Ok(socket)
        };
        (0..COUNT).map(reserve).collect::<io::Result<_>>().map(Self)
    }

    pub(crate) fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        self.0.iter().map(TcpSocket::local_addr).collect()
    }

    pub(crate) fn listen(&self, turn: usize) -> io::Result<TcpListener> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseport(true)?;
        socket.bind(self.0[turn % COUNT].local_addr()?)?;
        socket.listen(BACKLOG)
    }
}
