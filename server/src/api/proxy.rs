use std::sync::Arc;

use engine::{Relay, Route, Upstream};
use tonic::{Request, Status};

use super::error::status;
use super::{Reason, Reply, Services, reply, v1};

#[tonic::async_trait]
impl v1::proxy_service_server::ProxyService for Services {
    async fn set_proxy(&self, request: Request<v1::SetProxyRequest>) -> Reply<v1::ProxyState> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        session
            .switch_route(route(request.into_inner().proxy)?)
            .await
            .map_err(status)?;
        reply(state(session.relay().map_err(status)?))
    }

    async fn get_proxy(&self, request: Request<v1::GetProxyRequest>) -> Reply<v1::ProxyState> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        reply(state(session.relay().map_err(status)?))
    }
}

/// Starts the relay that a launch asks for, if any.
pub(super) fn start(launch: &v1::Launch) -> Result<Option<Arc<Relay>>, Status> {
    if !launch.relay && launch.proxy.is_none() {
        return Ok(None);
    }
    let relay = Relay::start(route(launch.proxy.clone())?);
    Ok(Some(
        relay
            .map_err(|error| Reason::NoRelay.with(format!("cannot start the relay: {error}")))?
            .into(),
    ))
}

fn route(proxy: Option<v1::Proxy>) -> Result<Route, Status> {
    let upstream = proxy.map(|proxy| Upstream::new(&proxy.url, &proxy.username, &proxy.password, proxy.bypass));
    upstream
        .transpose()
        .map(Route)
        .map_err(|error| Reason::BadArgument.with(error))
}

fn state(relay: &Relay) -> v1::ProxyState {
    let route = relay.route();
    let shown = |upstream: &Upstream| v1::Proxy {
        url: upstream.url.clone(),
        bypass: upstream.bypass.clone(),
        ..Default::default()
    };
    v1::ProxyState {
        proxy: route.0.as_ref().map(shown),
        has_login: route.0.as_ref().is_some_and(Upstream::has_login),
        draining_tunnels: relay.draining_tunnels().try_into().unwrap_or(u32::MAX),
    }
}
