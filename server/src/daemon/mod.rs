//! Serves the API on a socket: as gRPC, as gRPC-Web, and as JSON over HTTP.

mod calls;
mod deadline;
pub mod discovery;
mod downloads;
mod gateway;
mod guard;
mod metrics;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::response::IntoResponse;
use engine::Registry;
use proto::Channel;
use proto::json::POOL;
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use tower::{Layer, ServiceExt};
use tower_http::cors::{AllowHeaders, AllowOrigin, Any, CorsLayer};

use self::guard::Guard;
use self::metrics::Metrics;
use crate::api::{ReplyLimit, Services, Tokens};

/// Time for streams to send their last messages, after the sessions have ended.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);
const RETENTION_CHECK: Duration = Duration::from_secs(60);
/// Finds clients that vanished without closing their connection.
const KEEPALIVE: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("listening on {0} needs TLS, since it is not a loopback address: pass --tls-cert and --tls-key")]
    NeedsTls(SocketAddr),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: std::io::Error },
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("a daemon is already running for {}", .0.display())]
    AlreadyRunning(PathBuf),
    #[error("the token must be at least 8 visible ASCII characters")]
    WeakToken,
    #[error("the server failed")]
    Server(#[from] tonic::transport::Error),
}

pub struct Options {
    pub data_dir: PathBuf,
    pub listen: SocketAddr,
    /// The files of the certificate chain and its key, in PEM.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// Web origins that may call, given a token.
    pub allowed_origins: Vec<String>,
    /// How long a session is kept after it has ended; for ever if `None`.
    pub retention: Option<Duration>,
}

pub struct Daemon {
    pub address: String,
    /// This field comes before the servers, so that it is dropped while they still hold their ports.
    claim: discovery::Claim,
    services: Services,
    retention: Option<Duration>,
    servers: tokio::task::JoinSet<Result<(), tonic::transport::Error>>,
    closing: CancellationToken,
}

impl Daemon {
    pub async fn start(options: Options) -> Result<Self, Error> {
        let is_exposed = !options.listen.ip().is_loopback();
        if is_exposed && options.tls.is_none() {
            return Err(Error::NeedsTls(options.listen));
        }
        let read = |path: &PathBuf| {
            std::fs::read(path).map_err(|cause| Error::File {
                path: path.clone(),
                cause,
            })
        };
        let identity = options
            .tls
            .as_ref()
            .map(|(cert, key)| Ok::<_, Error>(Identity::from_pem(read(cert)?, read(key)?)))
            .transpose()?;
        let mut claim = discovery::Claim::take(&options.data_dir)?;
        let tokens = Tokens::new(&discovery::ensure_token(&options.data_dir)?);
        let services = Services::for_daemon(&options.data_dir, tokens.clone(), is_exposed);
        let metrics = Arc::new(Metrics::new(services.registry().clone()));
        let mut servers = tokio::task::JoinSet::new();
        let closing = CancellationToken::new();
        let mut serve = |address: SocketAddr, identity: Option<Identity>| {
            let listen = |cause| Error::Listen { address, cause };
            let incoming = TcpIncoming::bind(address)
                .map_err(listen)?
                .with_nodelay(Some(true))
                .with_keepalive(Some(KEEPALIVE));
            let guard = Guard {
                tokens: tokens.clone(),
                has_tls: identity.is_some(),
                allowed_origins: options.allowed_origins.clone(),
            };
            let address = format!(
                "{}://{}",
                if guard.has_tls { "https" } else { "http" },
                incoming.local_addr().map_err(listen)?
            );
            let mut server = Server::builder()
                .accept_http1(true)
                .layer(tower::util::MapRequestLayer::new(deadline::note_arrival::<Body>));
            if let Some(identity) = identity {
                server = server.tls_config(ServerTlsConfig::new().identity(identity))?;
            }
            let routes = Routes::from(router(&services, Arc::new(guard), metrics.clone()));
            servers.spawn(
                server
                    .add_routes(routes)
                    .serve_with_incoming_shutdown(incoming, closing.clone().cancelled_owned()),
            );
            Ok::<_, Error>(address)
        };
        let address = serve(options.listen, identity)?;
        let mut addresses = vec![address.clone()];
        if options.tls.is_some() {
            // The CLI on this machine should not need a certificate that is valid for a loopback address.
            addresses.insert(0, serve((Ipv4Addr::LOCALHOST, 0).into(), None)?);
        }
        claim.publish(&addresses)?;
        Ok(Self {
            address,
            services,
            retention: options.retention,
            servers,
            closing,
            claim,
        })
    }

    /// Serves until `stop` is ready, then stops every session.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        let outcome = tokio::select! {
            () = stop => Ok(()),
            () = delete_old(self.services.registry(), self.retention) => Ok(()),
            Some(Ok(ended)) = self.servers.join_next() => ended,
        };
        self.claim.withdraw();
        self.closing.cancel();
        self.services.registry().stop_all().await;
        drop(
            tokio::time::timeout(SHUTDOWN_TIMEOUT, async {
                while self.servers.join_next().await.is_some() {}
            })
            .await,
        );
        Ok(outcome?)
    }
}

fn router(services: &Services, guard: Arc<Guard>, metrics: Arc<Metrics>) -> axum::Router {
    let origins: Vec<_> = guard
        .allowed_origins
        .iter()
        .filter_map(|origin| origin.parse().ok())
        .collect();
    let cors = (!origins.is_empty()).then(|| {
        CorsLayer::new()
            .allow_origin(AllowOrigin::list(origins))
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers(Any)
    });
    let grpc = calls::supervise(
        with_standard_services(services.routes()),
        guard.clone(),
        metrics.clone(),
    );
    let grpc_web = tonic_web::GrpcWebLayer::new().layer(grpc.clone());
    let channel = Channel::new(grpc.clone().map_err(|never| match never {}));
    let download = axum::routing::post(downloads::handle).with_state(channel.clone());
    let dispatch = async move |mut request: Request| {
        let content_type = request
            .headers()
            .get(http::header::CONTENT_TYPE)
            .map_or(&[][..], |value| value.as_bytes());
        if content_type.starts_with(b"application/grpc-web") {
            grpc_web.oneshot(request.map(Body::new)).await.into_response()
        } else if content_type.starts_with(b"application/grpc") {
            let limit = ReplyLimit::of_grpc_call(request.headers());
            request.extensions_mut().insert(limit);
            grpc.oneshot(request.map(Body::new)).await.into_response()
        } else {
            gateway::handle(channel, request).await
        }
    };
    let scrape = async move |request: Request| match guard.admit(&request).and_then(|grant| grant.require_owner()) {
        Ok(()) => metrics.render().into_response(),
        Err(status) => gateway::failure(&status),
    };
    let router = crate::inspector::router()
        .route("/download/body", download.clone())
        .route("/download/export", download)
        .route("/metrics", axum::routing::get(scrape))
        .fallback(dispatch);
    if let Some(cors) = cors {
        router.layer(cors)
    } else {
        router
    }
}

fn with_standard_services(routes: Routes) -> Routes {
    let (reporter, health) = tonic_health::server::health_reporter();
    for service in POOL.services() {
        futures::executor::block_on(
            reporter.set_service_status(service.full_name(), tonic_health::ServingStatus::Serving),
        );
    }
    let reflection = || {
        let builder = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(proto::json::DESCRIPTORS);
        // With these, grpcurl can show an error's details.
        [
            tonic_health::pb::FILE_DESCRIPTOR_SET,
            tonic_types::pb::FILE_DESCRIPTOR_SET,
        ]
        .into_iter()
        .fold(builder, |builder, set| {
            builder.register_encoded_file_descriptor_set(set)
        })
    };
    const BUILT_IN: &str = "the descriptors are built in";
    routes
        .add_service(health)
        .add_service(reflection().build_v1().expect(BUILT_IN))
        .add_service(reflection().build_v1alpha().expect(BUILT_IN))
        .prepare()
}

async fn delete_old(registry: &Registry, retention: Option<Duration>) {
    let Some(retention) = retention else {
        return std::future::pending().await;
    };
    loop {
        if let Err(error) = registry.delete_older_than(retention).await {
            tracing::warn!(%error, "cannot look for old sessions");
        }
        tokio::time::sleep(retention.clamp(Duration::from_secs(1), RETENTION_CHECK)).await;
    }
}
