//! Typed clients for all services, over a network connection or straight into this process.

use tonic::Status;
use tonic::body::Body;
use tonic::transport::{ClientTlsConfig, Endpoint};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use super::v1::capture_service_client::CaptureServiceClient;
use super::v1::dom_service_client::DomServiceClient;
use super::v1::exchange_service_client::ExchangeServiceClient;
use super::v1::page_service_client::PageServiceClient;
use super::v1::rule_service_client::RuleServiceClient;
use super::v1::session_service_client::SessionServiceClient;
use super::{Grant, Services};

pub type Channel = BoxCloneSyncService<http::Request<Body>, http::Response<Body>, Status>;

/// Wide enough that a body's chunk is one frame, and is never held up by flow control.
const WINDOW: u32 = 4 << 20;

#[derive(Clone)]
pub struct Client(Channel);

impl Client {
    /// `address` is `http://HOST:PORT`, or `https://` for a certificate that this machine trusts.
    pub async fn connect(address: &str, token: &str) -> Result<Self, BoxError> {
        let mut endpoint =
            Endpoint::from_shared(address.to_owned())?.connect_timeout(std::time::Duration::from_secs(10));
        if address.starts_with("https:") {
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
            request.headers_mut().insert(http::header::AUTHORIZATION, bearer.clone());
            request
        };
        Ok(Self(Channel::new(
            endpoint.connect().await?.map_request(authorise).map_err(|error| Status::from_error(error.into())),
        )))
    }

    pub fn in_process(services: &Services) -> Self {
        let authorise = |mut request: http::Request<Body>| {
            request.extensions_mut().insert(Grant::Owner);
            request
        };
        Self(Channel::new(
            ServiceExt::<http::Request<Body>>::map_request(services.routes().prepare(), authorise)
                .map_err(|never| match never {}),
        ))
    }

    pub fn over(channel: Channel) -> Self {
        Self(channel)
    }

    pub fn channel(&self) -> Channel {
        self.0.clone()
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
}
