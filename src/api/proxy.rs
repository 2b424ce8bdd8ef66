use std::sync::{Arc, OnceLock};

use tonic::{Request, Status};

use super::{Reason, Reply, Services, reply, v1};
use crate::proxy::{Relay, Route, Upstream};
use crate::session::Session;

/// A session's relay, if it was launched with one.
#[derive(Default)]
pub(super) struct Relayed(pub OnceLock<Arc<Relay>>);

#[tonic::async_trait]
impl v1::proxy_service_server::ProxyService for Services {
    async fn set_proxy(&self, request: Request<v1::SetProxyRequest>) -> Reply<v1::ProxyState> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let relay = relay(&session)?;
        relay.switch(route(request.into_inner().proxy)?, session.cdp(), session.targets()).await;
        reply(state(&relay))
    }

    async fn get_proxy(&self, request: Request<v1::GetProxyRequest>) -> Reply<v1::ProxyState> {
        reply(state(&*relay(&self.running(&request, &request.get_ref().session_id).await?)?))
    }
}

fn relay(session: &Session) -> Result<Arc<Relay>, Status> {
    session
        .state::<Relayed>()
        .0
        .get()
        .cloned()
        .ok_or_else(|| Reason::NoRelay.with("this session has no relay: launch one with `launch.relay`, or `--relay`"))
}

/// Starts the relay that a launch asks for, if any.
pub(super) fn start(launch: &v1::Launch) -> Result<Option<Arc<Relay>>, Status> {
    if !launch.relay && launch.proxy.is_none() {
        return Ok(None);
    }
    let relay = Relay::start(route(launch.proxy.clone())?);
    Ok(Some(relay.map_err(|error| Reason::NoRelay.with(format!("cannot start the relay: {error}")))?.into()))
}

fn route(proxy: Option<v1::Proxy>) -> Result<Route, Status> {
    let upstream = proxy.map(|proxy| Upstream::new(&proxy.url, &proxy.username, &proxy.password, proxy.bypass));
    upstream.transpose().map(Route).map_err(|error| Reason::BadArgument.with(error))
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
