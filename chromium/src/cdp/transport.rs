//! The two ways to reach a browser: CBOR over its pipes, or JSON over a WebSocket.

use std::path::PathBuf;
use std::time::Duration;

use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use http_body_util::{BodyExt, Empty, Limited};
use platform::pipes as pipe;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self};
use url::Url;

use super::framing::Framer;
use super::{Error, Incoming, cbor, json};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

type Socket = WebSocketStream<TcpStream>;
type Failure = Box<dyn std::error::Error + Send + Sync>;

pub struct Transport {
    pub(super) source: Source,
    pub(super) sink: Sink,
}

pub(super) enum Source {
    Pipe(pipe::Receiver, Framer),
    Socket(SplitStream<Socket>),
}

pub(super) enum Sink {
    Pipe(pipe::Sender),
    Socket(SplitSink<Socket, tungstenite::Message>),
}

impl Transport {
    /// Huge bodies pass through unnamed files in `spill_folder`.
    pub fn pipes(from_browser: pipe::Receiver, to_browser: pipe::Sender, spill_folder: PathBuf) -> Self {
        Self {
            source: Source::Pipe(from_browser, Framer::new(spill_folder)),
            sink: Sink::Pipe(to_browser),
        }
    }

    /// `endpoint` is a port, `HOST:PORT`, or the browser's `http://` or `ws://` address.
    pub async fn attach(endpoint: &str) -> Result<Self, Error> {
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, connect(endpoint)).await;
        let (sink, source) = connected
            .unwrap_or_else(|_| Err("it does not answer".into()))
            .map_err(|cause| Error::Attach {
                endpoint: endpoint.to_owned(),
                cause: cause.to_string(),
            })?
            .split();
        Ok(Self {
            source: Source::Socket(source),
            sink: Sink::Socket(sink),
        })
    }
}

async fn connect(endpoint: &str) -> Result<Socket, Failure> {
    let mut url = util::address::parse(endpoint, "http")?;
    if !matches!(url.scheme(), "http" | "ws") {
        return Err("the address must start with http:// or ws://".into());
    }
    let address = format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(80));
    if url.scheme() == "http" {
        url = browser_socket(&address).await?;
    }
    let stream = TcpStream::connect(&address).await?;
    stream.set_nodelay(true)?;
    // A body comes as one message, and refusing it would end the connection.
    let unlimited = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
    Ok(
        tokio_tungstenite::client_async_with_config(url.as_str(), stream, Some(unlimited))
            .await?
            .0,
    )
}

async fn browser_socket(address: &str) -> Result<Url, Failure> {
    let stream = hyper_util::rt::TokioIo::new(TcpStream::connect(address).await?);
    let (mut client, connection) = hyper::client::conn::http1::handshake(stream).await?;
    tokio::spawn(connection);
    let request = http::Request::get("/json/version")
        .header("host", address)
        .body(Empty::<bytes::Bytes>::new())?;
    let reply = Limited::new(client.send_request(request).await?.into_body(), 1 << 20)
        .collect()
        .await?
        .to_bytes();
    let version: serde_json::Value = serde_json::from_slice(&reply).unwrap_or_default();
    Ok(version["webSocketDebuggerUrl"]
        .as_str()
        .ok_or("it is not a browser's debugging port")?
        .parse()?)
}

impl Source {
    /// A message that has arrived already.
    pub(super) fn ready(&mut self) -> Result<Option<Incoming>, Error> {
        match self {
            Self::Pipe(_, framer) => framer.next_message(),
            Self::Socket(_) => futures::FutureExt::now_or_never(self.next()).transpose(),
        }
    }

    pub(super) fn is_caught_up(&self) -> bool {
        matches!(self, Self::Pipe(_, framer) if framer.is_between_messages())
    }

    /// Safe to cancel.
    pub(super) async fn next(&mut self) -> Result<Incoming, Error> {
        loop {
            match self {
                Self::Pipe(pipe, framer) => match framer.next_message()? {
                    Some(message) => return Ok(message),
                    None if pipe.read_buf(framer.buffer()).await.unwrap_or(0) == 0 => return Err(Error::Closed),
                    None => {}
                },
                Self::Socket(socket) => {
                    if let tungstenite::Message::Text(text) =
                        socket.next().await.and_then(Result::ok).ok_or(Error::Closed)?
                    {
                        let mut frame = Vec::from(bytes::Bytes::from(text));
                        json::replace_lone_surrogates(&mut frame);
                        return Incoming::from_json(&frame.into());
                    }
                }
            }
        }
    }
}

impl Sink {
    pub(super) async fn write(&mut self, commands: &[serde_json::Value]) -> Result<(), Error> {
        match self {
            Self::Pipe(pipe) => {
                let mut bytes = Vec::new();
                commands.iter().for_each(|command| cbor::encode(command, &mut bytes));
                pipe.write_all(&bytes).await.map_err(|_| Error::Closed)
            }
            Self::Socket(socket) => {
                for command in commands {
                    socket
                        .feed(tungstenite::Message::text(command.to_string()))
                        .await
                        .map_err(|_| Error::Closed)?;
                }
                socket.flush().await.map_err(|_| Error::Closed)
            }
        }
    }
}
