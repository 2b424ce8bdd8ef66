//! Decides who may make a call.

use std::net::IpAddr;
use std::time::SystemTime;

use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::{HeaderMap, Request};
use proto::Reason;
use tonic::Status;

use crate::api::{Grant, Tokens, only_reads};

pub(super) struct Guard {
    pub tokens: Tokens,
    pub has_tls: bool,
    pub allowed_origins: Vec<String>,
}

impl Guard {
    pub(super) fn admit<B>(&self, request: &Request<B>) -> Result<Grant, Status> {
        self.check_origin(request)?;
        let credentials = text(request.headers(), AUTHORIZATION).and_then(|value| value.split_once(' '));
        match credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
            Some((_, token)) => self.tokens.verify(token.trim(), SystemTime::now()),
            None => Err(Reason::BadToken.with("the call needs `authorization: Bearer TOKEN`")),
        }
    }

    /// Keeps web pages out. A page that has pointed its own domain at this machine has the same origin as the
    /// daemon, but it sends that domain as Host. With TLS, the certificate stops such a page instead.
    fn check_origin<B>(&self, request: &Request<B>) -> Result<(), Status> {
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

    /// Checks that the caller may use this method. Health checks need no token, and get no grant.
    pub(super) fn authorise<B>(&self, request: &Request<B>) -> Result<Option<Grant>, Status> {
        let path = request.uri().path();
        if path.starts_with("/grpc.health.") {
            return self.check_origin(request).map(|()| None);
        }
        let grant = self.admit(request)?;
        if !path.starts_with("/grpc.reflection.") && !only_reads(path) {
            grant.require_owner()?;
        }
        Ok(Some(grant))
    }
}

/// The host that a request is for. HTTP/2 has it in the URI, and HTTP/1 in a header.
pub(super) fn host<B>(request: &Request<B>) -> &str {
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
