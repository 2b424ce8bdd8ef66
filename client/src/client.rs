//! Typed clients for all services, over a network connection or straight into this process.

use std::io;
use std::time::Duration;

use proto::model::Side;
use proto::v1::action_service_client::ActionServiceClient;
use proto::v1::capture_service_client::CaptureServiceClient;
use proto::v1::dom_service_client::DomServiceClient;
use proto::v1::exchange_service_client::ExchangeServiceClient;
use proto::v1::page_service_client::PageServiceClient;
use proto::v1::proxy_service_client::ProxyServiceClient;
use proto::v1::rule_service_client::RuleServiceClient;
use proto::v1::session_service_client::SessionServiceClient;
use proto::v1::state_service_client::StateServiceClient;
use proto::v1::view_service_client::ViewServiceClient;
use proto::{Channel, v1};
use tonic::Status;
use tonic::body::Body;
use tonic::transport::{ClientTlsConfig, Endpoint};
use tower::{BoxError, ServiceExt};

use crate::DaemonUrl;

/// HTTP/2's window is wide enough that a body's chunk is one frame, and is never held up by flow control.
const WINDOW: u32 = 4 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// While a call is open, a silent connection is pinged this often. If the daemon is suspended or out of
/// reach, the ping gets no answer, and every call fails instead of waiting for ever.
const PING_EVERY: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Client {
    channel: Channel,
    is_remote: bool,
}

impl Client {
    /// `address` is a port, `HOST:PORT` or `http://` address on loopback, or an `https://` address
    /// with a certificate that this machine trusts. Any other is refused before connecting.
    pub async fn connect(address: &str, token: &str) -> Result<Self, BoxError> {
        Self::connect_while(&address.parse()?, token, || true).await
    }

    /// A client connects again whenever its connection has broken. This one uses a new connection
    /// only if `is_trusted` holds once it is open.
    pub async fn connect_while(
        url: &DaemonUrl,
        token: &str,
        is_trusted: impl Fn() -> bool + Clone + Send + 'static,
    ) -> Result<Self, BoxError> {
        let address = url.host_and_port();
        let connector = tower::service_fn(move |_: http::Uri| {
            let address = address.clone();
            let is_trusted = is_trusted.clone();
            async move {
                let stream = tokio::net::TcpStream::connect(address).await?;
                if !is_trusted() {
                    return Err(io::Error::other("the daemon has stopped"));
                }
                stream.set_nodelay(true)?;
                Ok(hyper_util::rt::TokioIo::new(stream))
            }
        });
        let mut endpoint = Endpoint::from_shared(url.to_string())?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_EVERY)
            .keep_alive_timeout(PING_TIMEOUT);
        if url.has_tls() {
            endpoint = endpoint.tls_config(ClientTlsConfig::new().with_native_roots())?;
        }
        let endpoint = endpoint
            .initial_stream_window_size(WINDOW)
            .initial_connection_window_size(16 * WINDOW)
            .max_frame_size(WINDOW);
        let mut bearer = http::HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| "the token has characters that none may have")?;
        bearer.set_sensitive(true);
        let authorise = move |mut request: http::Request<Body>| {
            let headers = request.headers_mut();
            headers.insert(http::header::AUTHORIZATION, bearer.clone());
            // The clients below take a message of any size.
            headers.insert(proto::MAX_REPLY_BYTES_KEY, u32::MAX.into());
            request
        };
        let channel = endpoint.connect_with_connector(connector).await?;
        let channel = Channel::new(
            channel
                .map_request(authorise)
                .map_err(|error| Status::from_error(error.into())),
        );
        Ok(Self {
            channel,
            is_remote: true,
        })
    }

    /// A client of services in this process.
    pub fn over(channel: Channel) -> Self {
        Self {
            channel,
            is_remote: false,
        }
    }

    pub fn channel(&self) -> Channel {
        self.channel.clone()
    }

    /// Whether the services are in another process, which then has their log.
    pub fn is_remote(&self) -> bool {
        self.is_remote
    }

    /// Reads what has been recorded of a body so far, up to `limit` bytes if there is a limit.
    pub async fn body(
        &self,
        session_id: &str,
        exchange_id: u64,
        side: Side,
        limit: Option<u64>,
    ) -> Result<Vec<u8>, Status> {
        let request = v1::ReadBodyRequest {
            session_id: session_id.to_owned(),
            exchange_id,
            request: side == Side::Request,
            length: limit.unwrap_or(0),
            ..Default::default()
        };
        self.read_whole(request).await
    }

    /// Reads a range of a body, or of a message's payload, into memory.
    pub async fn read_whole(&self, request: v1::ReadBodyRequest) -> Result<Vec<u8>, Status> {
        let mut chunks = self.exchanges().stream_body(request).await?.into_inner();
        let mut body = Vec::new();
        while let Some(chunk) = chunks.message().await? {
            body.extend_from_slice(&chunk.data);
        }
        Ok(body)
    }

    pub fn sessions(&self) -> SessionServiceClient<Channel> {
        SessionServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    pub fn pages(&self) -> PageServiceClient<Channel> {
        PageServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    pub fn dom(&self) -> DomServiceClient<Channel> {
        DomServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    pub fn rules(&self) -> RuleServiceClient<Channel> {
        RuleServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    pub fn capture(&self) -> CaptureServiceClient<Channel> {
        CaptureServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    pub fn exchanges(&self) -> ExchangeServiceClient<Channel> {
        ExchangeServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    pub fn actions(&self) -> ActionServiceClient<Channel> {
        ActionServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    pub fn proxy(&self) -> ProxyServiceClient<Channel> {
        ProxyServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    pub fn state(&self) -> StateServiceClient<Channel> {
        StateServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    pub fn view(&self) -> ViewServiceClient<Channel> {
        ViewServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }
}
