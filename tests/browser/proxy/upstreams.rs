//! Proxies that want a login, keep a log, and reach nothing but loopback.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::{fs, io};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, Command};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use crate::support::{Sandbox, eventually};

pub const USER: &str = "ada";
pub const PASSWORD: &str = "opensesame";

pub fn basic_login() -> String {
    base64_simd::STANDARD.encode_to_string(format!("{USER}:{PASSWORD}"))
}

pub struct Tinyproxy {
    pub url: String,
    log: PathBuf,
    _child: Child,
}

impl Tinyproxy {
    pub async fn start(sandbox: &Sandbox) -> Self {
        // It cannot pick a port. This address is its own, so other tests' sockets do not take the one found here.
        let port = TcpListener::bind("127.0.0.2:0")
            .await
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let [config, filter, log] = ["conf", "filter", "log"].map(|end| sandbox.path(&format!("tinyproxy.{end}")));
        fs::write(&filter, "^localhost$\n").unwrap();
        let settings = format!(
            "Listen 127.0.0.2\nPort {port}\nTimeout 60\nMaxClients 50\nLogLevel Info\nLogFile {log:?}\n\
             BasicAuth {USER} {PASSWORD}\nFilter {filter:?}\nFilterDefaultDeny Yes\n"
        );
        fs::write(&config, settings).unwrap();
        let child = Command::new("tinyproxy")
            .arg("-dc")
            .arg(config)
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn();
        let _child = child.expect("tinyproxy is not installed: run scripts/ensure-tinyproxy");
        let proxy = Self {
            url: format!("http://{USER}:{PASSWORD}@127.0.0.2:{port}"),
            log,
            _child,
        };
        eventually("tinyproxy listens", || {
            proxy.log().contains("Accepting connections").then_some(())
        })
        .await;
        proxy
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }
}

type Log = Arc<Mutex<String>>;

pub struct Mock {
    pub url: String,
    log: Log,
    _listener: JoinSet<()>,
}

impl Mock {
    pub async fn socks5() -> Self {
        Self::start("socks5", socks5).await
    }

    /// Also gives its certificate.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, which loopback does not need"
    )]
    pub async fn https() -> (Self, String) {
        let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let config = ServerConfig::builder_with_provider(ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![own.cert.der().clone()],
                PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into()),
            );
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
        let serve = move |socket, log| {
            let handshake = acceptor.accept(socket);
            async { connect(handshake.await?, log).await }
        };
        (Self::start("https", serve).await, own.cert.pem())
    }

    async fn start<F>(scheme: &str, serve: impl Fn(TcpStream, Log) -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!(
            "{scheme}://{USER}:{PASSWORD}@localhost:{}",
            listener.local_addr().unwrap().port()
        );
        let mut mock = Self {
            url,
            log: Log::default(),
            _listener: JoinSet::new(),
        };
        let log = mock.log.clone();
        mock._listener.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (socket, _) = listener.accept().await.unwrap();
                connections.spawn(serve(socket, log.clone()));
            }
        });
        mock
    }

    /// A line of `HOST:PORT` for each connection.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }
}

fn require(condition: bool) -> io::Result<()> {
    condition.then_some(()).ok_or(io::ErrorKind::PermissionDenied.into())
}

async fn dial(host: &str, port: u16, log: &Log) -> io::Result<TcpStream> {
    require(host.rsplit('.').next() == Some("localhost"))?;
    log.lock().unwrap().push_str(&format!("{host}:{port}\n"));
    TcpStream::connect(("127.0.0.1", port)).await
}

async fn counted(socket: &mut TcpStream) -> io::Result<String> {
    let mut bytes = vec![0; socket.read_u8().await?.into()];
    socket.read_exact(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

async fn socks5(mut socket: TcpStream, log: Log) -> io::Result<()> {
    require(socket.read_u8().await? == 5 && counted(&mut socket).await?.contains('\x02'))?;
    socket.write_all(&[5, 2]).await?;
    require(socket.read_u8().await? == 1)?;
    require(counted(&mut socket).await? == USER && counted(&mut socket).await? == PASSWORD)?;
    socket.write_all(&[1, 0]).await?;
    // CONNECT to a name: an address would mean that the relay had resolved it.
    require(socket.read_u32().await? == 0x0501_0003)?;
    let mut origin = dial(&counted(&mut socket).await?, socket.read_u16().await?, &log).await?;
    socket.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    copy_bidirectional(&mut socket, &mut origin).await.map(drop)
}

async fn connect(socket: impl AsyncRead + AsyncWrite + Unpin, log: Log) -> io::Result<()> {
    let (mut socket, mut head) = (BufReader::new(socket), String::new());
    while socket.read_line(&mut head).await? > 2 {}
    require(head.starts_with("CONNECT ") && head.contains(&format!("Proxy-Authorization: Basic {}\r", basic_login())))?;
    let (host, port) = head.split(' ').nth(1).unwrap().split_once(':').unwrap();
    let mut origin = dial(host, port.parse().unwrap(), &log).await?;
    socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    copy_bidirectional(&mut socket, &mut origin).await.map(drop)
}
