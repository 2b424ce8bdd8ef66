//! Opens connections, directly or through an upstream proxy.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::body::Body;
use http::header::{HOST, PROXY_AUTHORIZATION};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tokio_socks::tcp::Socks5Stream;
use util::sync::blocking;

use super::route::{Address, Scheme, Upstream};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Each of a name's addresses is tried this much later than the one before, as in RFC 8305.
const STAGGER: Duration = Duration::from_millis(250);

static LOOPBACK_ONLY: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("WIREMIRROR_RELAY_LOOPBACK_ONLY").is_some_and(|value| !value.is_empty()));

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is the provider that tonic is built with"
)]
static TLS: LazyLock<Result<TlsConnector, tokio_rustls::rustls::Error>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let config = ClientConfig::builder_with_provider(ring::default_provider().into());
    Ok(Arc::new(
        config
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth(),
    )
    .into())
});

#[derive(Debug, thiserror::Error)]
#[error("the proxy answered {0}")]
struct Refusal(http::StatusCode);

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub(crate) type Stream = Box<dyn Duplex>;

/// Opens a stream whose other end is `target`.
pub(crate) async fn tunnel(upstream: Option<&Upstream>, target: &Address) -> io::Result<Stream> {
    check_confinement(target)?;
    let open = async {
        match upstream {
            None => Ok(Box::new(tcp(target).await?) as Stream),
            Some(upstream) if upstream.scheme == Scheme::Socks5 => socks(upstream, target).await,
            Some(upstream) => connect(upstream, target).await,
        }
    };
    tokio::time::timeout(CONNECT_TIMEOUT, open).await?
}

/// Opens a stream to an HTTP proxy itself, for plain requests to `target`.
pub(crate) async fn proxy(upstream: &Upstream, target: &Address) -> io::Result<Stream> {
    check_confinement(target)?;
    tokio::time::timeout(CONNECT_TIMEOUT, reach(upstream)).await?
}

/// Whether the proxy answers a CONNECT with `status`. Such an answer cannot be an origin's.
pub(crate) async fn refuses_with(status: http::StatusCode, upstream: &Upstream, target: &Address) -> bool {
    let Err(error) = tunnel(Some(upstream), target).await else {
        return false;
    };
    error.downcast::<Refusal>().is_ok_and(|refusal| refusal.0 == status)
}

async fn reach(upstream: &Upstream) -> io::Result<Stream> {
    let socket = tcp(&upstream.address).await?;
    if upstream.scheme != Scheme::Https {
        return Ok(Box::new(socket));
    }
    let name = ServerName::try_from(upstream.address.bare_host().to_owned()).map_err(io::Error::other)?;
    let connector = blocking(|| TLS.clone()).await.map_err(io::Error::other)?;
    Ok(Box::new(connector.connect(name, socket).await?))
}

async fn socks(upstream: &Upstream, target: &Address) -> io::Result<Stream> {
    let socket = tcp(&upstream.address).await?;
    let target = (target.bare_host(), target.port);
    let stream = match &upstream.login {
        Some((name, password)) => Socks5Stream::connect_with_password_and_socket(socket, target, name, password).await,
        None => Socks5Stream::connect_with_socket(socket, target).await,
    };
    Ok(Box::new(stream.map_err(io::Error::other)?))
}

async fn connect(upstream: &Upstream, target: &Address) -> io::Result<Stream> {
    let mut request = http::Request::connect(target.to_string()).header(HOST, target.to_string());
    if let Some(login) = upstream.authorization() {
        request = request.header(PROXY_AUTHORIZATION, login);
    }
    let request = request.body(Body::empty()).map_err(io::Error::other)?;
    let socket = TokioIo::new(reach(upstream).await?);
    let (mut sender, connection) = http1::Builder::new()
        .title_case_headers(true)
        .handshake(socket)
        .await
        .map_err(io::Error::other)?;
    let upgrade = async {
        let response = sender.send_request(request).await.map_err(io::Error::other)?;
        if !response.status().is_success() {
            return Err(io::Error::other(Refusal(response.status())));
        }
        hyper::upgrade::on(response).await.map_err(io::Error::other)
    };
    let drive = async { connection.with_upgrades().await.map_err(io::Error::other) };
    Ok(Box::new(TokioIo::new(tokio::try_join!(upgrade, drive)?.0)))
}

async fn tcp(address: &Address) -> io::Result<TcpStream> {
    check_confinement(address)?;
    let candidates: Vec<SocketAddr> = if is_localhost(&address.host) {
        vec![
            (Ipv4Addr::LOCALHOST, address.port).into(),
            (Ipv6Addr::LOCALHOST, address.port).into(),
        ]
    } else {
        tokio::net::lookup_host((address.bare_host(), address.port))
            .await?
            .collect()
    };
    if candidates.is_empty() {
        return Err(io::Error::other("the name has no address"));
    }
    let attempts = candidates.into_iter().zip(0..).map(|(candidate, place)| {
        Box::pin(async move {
            if place > 0 {
                tokio::time::sleep(STAGGER * place).await;
            }
            TcpStream::connect(candidate).await
        })
    });
    let (socket, _) = futures::future::select_ok(attempts).await?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

/// Chromium takes `localhost` and the names below it for loopback without asking a resolver.
fn is_localhost(host: &str) -> bool {
    host.strip_suffix('.').unwrap_or(host).rsplit('.').next() == Some("localhost")
}

fn check_confinement(address: &Address) -> io::Result<()> {
    let is_loopback =
        is_localhost(&address.host) || address.bare_host().parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    if *LOOPBACK_ONLY && !is_loopback {
        Err(io::Error::other("the relay is confined to loopback"))
    } else {
        Ok(())
    }
}
