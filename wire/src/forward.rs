//! Plain HTTP, routed request by request.

use std::io;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use http::header::PROXY_AUTHORIZATION;
use http::{Request, Response, StatusCode, Uri};
use hyper::body::Incoming;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use util::sync::Lock;

use super::route::{Address, Route, Scheme};
use super::{Shared, dial};

/// hyper's default of 100 is less than some sites send.
pub(crate) const MOST_HEADERS: usize = 1024;

/// Serves one connection of the browser, and keeps one onward connection alive for it.
#[derive(Default)]
pub(crate) struct Forwarder(Mutex<Option<Onward>>);

struct Onward {
    route: Arc<Route>,
    target: Address,
    sender: SendRequest<Incoming>,
}

impl Forwarder {
    pub(crate) async fn send(&self, mut request: Request<Incoming>, shared: &Shared) -> io::Result<Response<Body>> {
        let route = shared.route();
        let target = Address::of(request.uri())?;
        let upstream = route.upstream_for(&target);
        let http_proxy = upstream.filter(|upstream| upstream.scheme != Scheme::Socks5);
        request.headers_mut().remove("proxy-connection");
        request.headers_mut().remove(PROXY_AUTHORIZATION);
        match http_proxy {
            Some(proxy) => request
                .headers_mut()
                .extend(proxy.authorization().map(|login| (PROXY_AUTHORIZATION, login))),
            None => {
                *request.uri_mut() = request
                    .uri()
                    .path_and_query()
                    .cloned()
                    .map(Uri::from)
                    .unwrap_or_default()
            }
        }

        let kept = self.0.locked().take();
        let kept = kept.filter(|kept| Arc::ptr_eq(&kept.route, &route) && kept.target == target);
        let mut sender = match kept {
            Some(kept) if kept.sender.is_ready() => kept.sender,
            _ => {
                let stream = match http_proxy {
                    Some(proxy) => dial::proxy(proxy, &target).await?,
                    None => dial::tunnel(upstream, &target).await?,
                };
                let mut builder = Builder::new();
                builder
                    .preserve_header_case(true)
                    .title_case_headers(true)
                    .max_headers(MOST_HEADERS);
                // A browser accepts these faults in a response, so the relay must too.
                builder
                    .allow_spaces_after_header_name_in_responses(true)
                    .ignore_invalid_headers_in_responses(true);
                builder.allow_obsolete_multiline_headers_in_responses(true);
                let (sender, connection) = builder
                    .handshake(TokioIo::new(stream))
                    .await
                    .map_err(io::Error::other)?;
                shared.spawn(connection);
                sender
            }
        };
        let response = sender.send_request(request).await.map_err(io::Error::other)?;
        let is_refusal = match (response.status(), http_proxy) {
            (StatusCode::PROXY_AUTHENTICATION_REQUIRED, _) => true,
            // tinyproxy answers a wrong login as an origin would.
            (status @ StatusCode::UNAUTHORIZED, Some(proxy)) => dial::refuses_with(status, proxy, &target).await,
            _ => false,
        };
        if is_refusal {
            return Err(io::Error::other("the proxy refused the login"));
        }
        *self.0.locked() = Some(Onward { route, target, sender });
        Ok(response.map(Body::new))
    }
}
