//! A session's relay, and the proxy that it sends traffic through.

use std::sync::Arc;

use proto::v1;
use wire::{Relay, Route, Upstream};

use crate::Error;
use crate::session::Session;

/// Starts the relay that a launch asks for, if any.
pub fn start_relay(launch: &v1::Launch) -> Result<Option<Arc<Relay>>, Error> {
    if !launch.relay && launch.proxy.is_none() {
        return Ok(None);
    }
    let relay = Relay::start(route(launch.proxy.clone())?);
    Ok(Some(
        relay.map_err(|error| Error::RelayFailed(error.to_string()))?.into(),
    ))
}

impl Session {
    /// `None` sends traffic straight to its servers.
    pub async fn set_proxy(&self, proxy: Option<v1::Proxy>) -> Result<v1::ProxyState, Error> {
        self.switch_route(route(proxy)?).await?;
        self.proxy()
    }

    /// The login is left out.
    pub fn proxy(&self) -> Result<v1::ProxyState, Error> {
        let relay = self.relay()?;
        let route = relay.route();
        let shown = |upstream: &Upstream| v1::Proxy {
            url: upstream.url.clone(),
            bypass: upstream.bypass.clone(),
            ..Default::default()
        };
        Ok(v1::ProxyState {
            proxy: route.0.as_ref().map(shown),
            has_login: route.0.as_ref().is_some_and(Upstream::has_login),
            draining_tunnels: relay.draining_tunnels().try_into().unwrap_or(u32::MAX),
        })
    }
}

fn route(proxy: Option<v1::Proxy>) -> Result<Route, Error> {
    let Some(proxy) = proxy else { return Ok(Route(None)) };
    let upstream = Upstream::new(&proxy.url, &proxy.username, &proxy.password, proxy.bypass);
    Ok(Route(Some(
        upstream.map_err(|error| Error::Invalid(error.to_string()))?,
    )))
}
