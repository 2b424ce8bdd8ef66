//! A relay on loopback between one browser and its proxy, which Chromium cannot change while it runs.

mod dial;
mod forward;
mod in_flight;
mod ports;
mod route;
mod tunnel;

use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, io};

use axum::body::Body;
use http::Method;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use platform::process::Group;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use util::sync::blocking;

use self::forward::Forwarder;
pub use self::in_flight::InFlight;
pub use self::ports::PROBE_DOMAIN;
use self::ports::Ports;
pub use self::route::{Error, Route, Upstream};

/// A switch waits this long for old tunnels to close, since the browser reports the end of a request
/// a little after its page has seen it.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(500);
/// We pause after a failed accept, since it fails at once for as long as the process is out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Dropping a relay closes its port and every connection.
pub struct Relay {
    ports: Ports,
    /// The ports' addresses, in the form that `--proxy-server` takes.
    servers: String,
    listening: Mutex<Listening>,
    shared: Arc<Shared>,
    _closer: DropGuard,
}

struct Listening {
    /// How often the relay has moved to its next port.
    turn: usize,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

struct Shared {
    route: watch::Sender<Arc<Route>>,
    /// The route of each open tunnel.
    tunnels: watch::Sender<Vec<Arc<Route>>>,
    in_flight: InFlight,
    /// Only the browser may connect, since other programs must not use the login of its proxy.
    browser: OnceLock<Group>,
    closed: CancellationToken,
}

impl Relay {
    pub fn start(route: Route) -> io::Result<Self> {
        let ports = Ports::reserve()?;
        let servers = ports
            .addresses()?
            .iter()
            .map(|address| format!("http://{address}"))
            .collect::<Vec<_>>()
            .join(",");
        let shared = Arc::new(Shared {
            route: watch::Sender::new(route.into()),
            tunnels: watch::Sender::default(),
            in_flight: InFlight::default(),
            browser: OnceLock::new(),
            closed: CancellationToken::new(),
        });
        let listening = Listening::start(&ports, 0, &shared)?.into();
        Ok(Self {
            ports,
            servers,
            listening,
            _closer: shared.closed.clone().drop_guard(),
            shared,
        })
    }

    pub fn browser_flags(&self) -> Vec<String> {
        vec![
            format!("--proxy-server={}", self.servers),
            "--proxy-bypass-list=<-loopback>".into(),
            // UDP would go around the relay. Chrome and its headless shell name the WebRTC flag differently.
            "--disable-quic".into(),
            "--webrtc-ip-handling-policy=disable_non_proxied_udp".into(),
            "--force-webrtc-ip-handling-policy=disable_non_proxied_udp".into(),
        ]
    }

    /// Names the only processes that may connect.
    pub fn admit(&self, process_group: u32) {
        self.shared.browser.get_or_init(|| Group::new(process_group));
    }

    pub fn in_flight(&self) -> &InFlight {
        &self.shared.in_flight
    }

    pub fn route(&self) -> Arc<Route> {
        self.shared.route()
    }

    /// Returns once the idle tunnels of earlier routes are closed, and the browser has left the others.
    /// `probe` has the browser ask for a host under [`PROBE_DOMAIN`], and tells whether it did.
    pub async fn switch(&self, route: Route, probe: impl Future<Output = bool>) {
        let mut listening = self.listening.lock().await;
        self.shared.route.send_replace(route.into());
        let mut tunnels = self.shared.tunnels.subscribe();
        drop(tokio::time::timeout(DRAIN_TIMEOUT, tunnels.wait_for(|open| self.count_stale(open) == 0)).await);
        if self.draining_tunnels() == 0 {
            return;
        }
        match Listening::start(&self.ports, listening.turn + 1, &self.shared) {
            Ok(next) => {
                let old = std::mem::replace(&mut *listening, next);
                old.stop.cancel();
                drop(old.task.await);
                if probe.await {
                    self.shared.in_flight.moved_to(listening.turn);
                }
            }
            Err(error) => tracing::warn!(%error, "the relay cannot move to its next port"),
        }
    }

    pub fn draining_tunnels(&self) -> usize {
        self.count_stale(&self.shared.tunnels.borrow())
    }

    fn count_stale(&self, tunnels: &[Arc<Route>]) -> usize {
        let current = self.route();
        tunnels.iter().filter(|route| !Arc::ptr_eq(route, &current)).count()
    }
}

impl fmt::Debug for Relay {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Relay")
            .field("servers", &self.servers)
            .finish_non_exhaustive()
    }
}

impl Listening {
    fn start(ports: &Ports, turn: usize, shared: &Arc<Shared>) -> io::Result<Self> {
        let stop = shared.closed.child_token();
        Ok(Self {
            turn,
            task: tokio::spawn(accept(ports.listen(turn)?, turn, shared.clone(), stop.clone())),
            stop,
        })
    }
}

impl Shared {
    fn route(&self) -> Arc<Route> {
        self.route.borrow().clone()
    }

    fn spawn<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(task));
    }
}

async fn accept(listener: TcpListener, turn: usize, shared: Arc<Shared>, stop: CancellationToken) {
    loop {
        // Connections that are waiting come first: closing the listener would reset them.
        let accepted = tokio::select! {
            biased;
            accepted = listener.accept() => accepted,
            () = stop.cancelled() => return,
        };
        match accepted {
            Ok((socket, _)) => shared.spawn(serve(socket, turn, shared.clone())),
            Err(_) if stop.is_cancelled() => return,
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}

async fn serve(socket: TcpStream, turn: usize, shared: Arc<Shared>) -> io::Result<()> {
    let from = socket.peer_addr()?;
    let to = socket.local_addr()?;
    let relay = shared.clone();
    let is_from_browser = move || {
        relay
            .browser
            .get()
            .is_some_and(|browser| browser.holds_connection(from, to))
    };
    if !blocking(is_from_browser).await {
        tracing::debug!(%from, "the relay refused a connection that is not its browser's");
        return Ok(());
    }
    socket.set_nodelay(true)?;
    let forwarder = Forwarder::default();
    // An error closes the connection unanswered, so the browser reports a network error.
    let service = service_fn(|request: http::Request<_>| async {
        let response = match *request.method() {
            Method::CONNECT => tunnel::open(request, turn, &shared).await,
            _ if request.uri().host().is_some_and(|host| host.ends_with(PROBE_DOMAIN)) => {
                Ok(http::Response::new(Body::empty()))
            }
            _ => forwarder.send(request, &shared).await,
        };
        response.inspect_err(|error| tracing::debug!(%error, "the relay failed a request"))
    });
    let mut builder = http1::Builder::new();
    builder
        .preserve_header_case(true)
        .auto_date_header(false)
        .max_headers(forward::MOST_HEADERS);
    builder
        .serve_connection(TokioIo::new(socket), service)
        .with_upgrades()
        .await
        .map_err(io::Error::other)
}
