//! A loopback origin that plays several sites.

use std::sync::Arc;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use url::Url;

use super::ledger::{Ledger, Row};
use super::reply::Reply;
use super::responder::Responder;
use super::tap::{Heads, Tap};
use super::tls;
use super::wait::patiently;

pub struct Origin {
    responder: Arc<Responder>,
    _listeners: JoinSet<()>,
    /// Bound but not listening, so that nothing else can take the port.
    _refusing: TcpSocket,
}

impl Origin {
    /// A route is a path, or a method and a path, on every site. Other paths get a short text, and
    /// any path accepts a WebSocket unless it has a route.
    pub async fn serve(routes: impl IntoIterator<Item = (&str, Reply)>) -> Self {
        let plain = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let secure = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let refusing = TcpSocket::new_v4().unwrap();
        refusing.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let port = plain.local_addr().unwrap().port();
        let responder = Arc::new(Responder {
            routes: routes
                .into_iter()
                .map(|(route, reply)| (route.to_owned(), reply))
                .collect(),
            sites: vec![
                ("$A", format!("http://a.localhost:{port}")),
                ("$B", format!("http://b.localhost:{port}")),
                ("$C", format!("http://c.localhost:{port}")),
                ("$WS", format!("ws://a.localhost:{port}")),
                (
                    "$TLS",
                    format!("https://a.localhost:{}", secure.local_addr().unwrap().port()),
                ),
                (
                    "$REFUSING",
                    format!("http://a.localhost:{}", refusing.local_addr().unwrap().port()),
                ),
            ],
            ledger: Ledger::default(),
        });
        let mut listeners = JoinSet::new();
        let (for_plain, for_secure, acceptor) = (responder.clone(), responder.clone(), tls::acceptor());
        listeners.spawn(listen(plain, move |socket| serve_http1(socket, for_plain.clone())));
        listeners.spawn(listen(secure, move |socket| {
            serve_http2(socket, acceptor.clone(), for_secure.clone())
        }));
        Self {
            responder,
            _listeners: listeners,
            _refusing: refusing,
        }
    }

    /// Fills in the site, as in `$B/frame`. A bare path is on site A.
    pub fn url(&self, target: &str) -> String {
        let site = if target.starts_with('/') { "$A" } else { "" };
        self.responder.fill_in_sites(&format!("{site}{target}"))
    }

    pub fn rows(&self) -> Vec<Row> {
        self.responder.ledger.rows()
    }

    /// The first row that meets the condition, as soon as there is one.
    pub async fn wait_for(&self, what: &str, condition: impl Fn(&Row) -> bool) -> Row {
        patiently(self.responder.ledger.first(condition))
            .await
            .unwrap_or_else(|| {
                let urls: Vec<_> = self.rows().into_iter().map(|row| row.url).collect();
                panic!("gave up waiting for {what}; the origin saw {urls:#?}")
            })
    }

    /// Requests a path from outside the browser, to release whatever waits for it.
    pub async fn poke(&self, path: &str) {
        let port = Url::parse(&self.url("/")).unwrap().port().unwrap();
        let mut socket = tokio::net::TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        let request = format!("GET {path} HTTP/1.1\r\nHost: a.localhost:{port}\r\n\r\n");
        tokio::io::AsyncWriteExt::write_all(&mut socket, request.as_bytes())
            .await
            .unwrap();
        self.requested(path).await;
    }

    pub async fn requested(&self, path: &str) -> Row {
        self.wait_for(path, |row| row.path == path).await
    }

    /// Waits for a page to call `done(report)`, and gives the report. Fails if a script did.
    pub async fn done(&self) -> String {
        let url = Url::parse(&self.requested("/done").await.url).unwrap();
        let (outcome, text) = url.query_pairs().next().unwrap();
        assert_eq!(outcome, "report", "a script failed: {text}");
        text.into_owned()
    }
}

async fn listen<F: Future<Output = ()> + Send + 'static>(listener: TcpListener, serve: impl Fn(TcpStream) -> F) {
    let mut connections = JoinSet::new();
    loop {
        let (socket, _) = listener.accept().await.unwrap();
        socket.set_nodelay(true).unwrap();
        connections.spawn(serve(socket));
    }
}

// A connection's errors are ignored, since browsers and cases both drop connections at will.
async fn serve_http1(socket: TcpStream, responder: Arc<Responder>) {
    let heads = Heads::default();
    let tap = Tap {
        socket,
        heads: heads.clone(),
        ledger: responder.ledger.clone(),
    };
    let service = service_fn(|request| responder.clone().respond(request, Some(heads.clone())));
    let mut builder = http1::Builder::new();
    let _ = builder
        .title_case_headers(true)
        .serve_connection(TokioIo::new(tap), service)
        .with_upgrades()
        .await;
}

async fn serve_http2(socket: TcpStream, acceptor: TlsAcceptor, responder: Arc<Responder>) {
    let Ok(socket) = acceptor.accept(socket).await else {
        return;
    };
    let service = service_fn(|request| responder.clone().respond(request, None));
    let mut builder = http2::Builder::new(TokioExecutor::new());
    // There is no tap here, so hyper must add no header that the ledger does not know of.
    let _ = builder
        .auto_date_header(false)
        .serve_connection(TokioIo::new(socket), service)
        .await;
}
