//! Decides who may make a call, and until when.

use std::collections::HashSet;
use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::{HeaderMap, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use proto::Reason;
use proto::json::POOL;
use tokio::time::{Instant, timeout_at};
use tonic::Status;
use tonic::body::Body;
use tonic::service::Routes;
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

use super::metrics::Metrics;
use crate::api::{Grant, Tokens, only_reads};

/// Every method's path.
static METHODS: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let methods = POOL
        .services()
        .flat_map(|service| service.methods().collect::<Vec<_>>());
    methods
        .map(|method| format!("/{}/{}", method.parent_service().full_name(), method.name()))
        .collect()
});

pub struct Guard {
    pub tokens: Tokens,
    pub has_tls: bool,
    pub allowed_origins: Vec<String>,
}

impl Guard {
    pub fn admit<B>(&self, request: &Request<B>) -> Result<Grant, Status> {
        self.check_origin(request)?;
        let credentials = text(request.headers(), AUTHORIZATION).and_then(|value| value.split_once(' '));
        match credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
            Some((_, token)) => self.tokens.verify(token.trim(), SystemTime::now()),
            None => Err(Reason::BadToken.with("the call needs `authorization: Bearer TOKEN`")),
        }
    }

    /// Keeps web pages out. One that has pointed its own name at this machine still sends that name
    /// as Host; with TLS, the certificate stops it.
    pub fn check_origin<B>(&self, request: &Request<B>) -> Result<(), Status> {
        let host = host(request);
        let name = host
            .parse::<http::uri::Authority>()
            .map(|authority| authority.host().trim_matches(['[', ']']).to_lowercase());
        let is_loopback = |name: String| name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        if !self.has_tls && !name.is_ok_and(is_loopback) {
            return Err(Reason::ForeignOrigin.with("the Host must be localhost or a loopback address"));
        }
        let own = format!("{}://{host}", if self.has_tls { "https" } else { "http" });
        match request.headers().get(ORIGIN) {
            Some(origin)
                if !self
                    .allowed_origins
                    .iter()
                    .chain([&own])
                    .any(|allowed| origin == allowed) =>
            {
                Err(Reason::ForeignOrigin.with("web pages may not call the daemon, unless --allow-origin names them"))
            }
            _ => Ok(()),
        }
    }

    /// Gives the request its grant, and returns when the call must end, and with what.
    fn authorise(&self, request: &mut Request<Body>) -> Result<Option<(Instant, Status)>, Status> {
        let after = |wait: Duration, status: Status| Some((Instant::now().checked_add(wait)?, status));
        let deadline = deadline(request);
        let path = request.uri().path();
        if path.starts_with("/grpc.health.") {
            return self.check_origin(request).map(|()| deadline);
        }
        let grant = self.admit(request)?;
        let mut expiry = None;
        if let Grant::Reader { expires, .. } = &grant {
            if !path.starts_with("/grpc.reflection.") && !only_reads(path) {
                grant.require_owner()?;
            }
            expiry = after(
                expires.duration_since(SystemTime::now()).unwrap_or_default(),
                Reason::BadToken.with("the token has run out"),
            );
        }
        request.extensions_mut().insert(grant);
        Ok(deadline.into_iter().chain(expiry).min_by_key(|(at, _)| *at))
    }
}

pub fn around(
    routes: Routes,
    guard: Arc<Guard>,
    metrics: Arc<Metrics>,
) -> BoxCloneSyncService<Request<Body>, Response<Body>, Infallible> {
    BoxCloneSyncService::new(tower::service_fn(move |mut request: Request<Body>| {
        let (routes, limit, metrics) = (routes.clone(), guard.authorise(&mut request), metrics.clone());
        // Paths come from outside, so only known ones reach the metrics and the log.
        let method = METHODS.get(request.uri().path()).map_or("other", |path| &path[1..]);
        async move {
            let started = Instant::now();
            let response = match limit {
                Err(refusal) => refusal.into_http(),
                Ok(None) => routes.oneshot(request).await?,
                Ok(Some((at, status))) => match timeout_at(at, routes.oneshot(request)).await {
                    Ok(response) => response?.map(|body| ending_at(body, at, status)),
                    Err(_) => status.into_http(),
                },
            };
            let code = Status::from_header_map(response.headers()).map_or(tonic::Code::Ok, |status| status.code());
            tracing::debug!(method, ?code, elapsed = ?started.elapsed(), "call");
            metrics.count_call(method, code, started.elapsed());
            Ok(response)
        }
    }))
}

fn ending_at(mut body: Body, at: Instant, status: Status) -> Body {
    if http_body::Body::is_end_stream(&body) {
        return body;
    }
    Body::new(StreamBody::new(async_stream::stream! {
        // The time is checked first, since a stream that is always ready never times out.
        while let (true, Ok(frame)) = (Instant::now() < at, timeout_at(at, body.frame()).await) {
            let Some(frame) = frame else { return };
            let is_last = frame.as_ref().is_ok_and(Frame::is_trailers);
            yield frame;
            if is_last {
                return;
            }
        }
        let mut trailers = HeaderMap::new();
        yield status.add_header(&mut trailers).map(|()| Frame::trailers(trailers));
    }))
}

/// HTTP/2 has it in the URI, HTTP/1 in a header.
pub fn host<B>(request: &Request<B>) -> &str {
    request
        .uri()
        .authority()
        .map(|authority| authority.as_str())
        .or(text(request.headers(), HOST))
        .unwrap_or_default()
}

fn text(headers: &HeaderMap, name: impl http::header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

#[derive(Clone)]
struct Arrival(Instant);

/// tonic times each call too, and would end it as cancelled, in gRPC even for a client of JSON. So ours
/// counts from a tick of the clock before tonic's does.
pub fn note_arrival<B>(mut request: Request<B>) -> Request<B> {
    request
        .extensions_mut()
        .insert(Arrival(Instant::now() - Duration::from_millis(2)));
    request
}

/// When the caller wants the call ended, and with what.
pub fn deadline<B>(request: &Request<B>) -> Option<(Instant, Status)> {
    let start = request
        .extensions()
        .get::<Arrival>()
        .map_or_else(Instant::now, |arrival| arrival.0);
    let at = start.checked_add(text(request.headers(), "grpc-timeout").and_then(parse_timeout)?)?;
    Some((at, Reason::DeadlineExceeded.with("the call's deadline has passed")))
}

fn parse_timeout(text: &str) -> Option<Duration> {
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let nanoseconds = [
        ("H", 3_600_000_000_000),
        ("M", 60_000_000_000),
        ("S", 1_000_000_000),
        ("m", 1_000_000),
        ("u", 1000),
        ("n", 1),
    ];
    Duration::from_nanos(nanoseconds.iter().find(|(name, _)| *name == unit)?.1).checked_mul(count.parse().ok()?)
}
