use tonic::Request;

use super::error::status;
use super::{Reply, Services, reply, v1};

#[tonic::async_trait]
impl v1::proxy_service_server::ProxyService for Services {
    async fn set_proxy(&self, request: Request<v1::SetProxyRequest>) -> Reply<v1::ProxyState> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        reply(session.set_proxy(request.into_inner().proxy).await.map_err(status)?)
    }

    async fn get_proxy(&self, request: Request<v1::GetProxyRequest>) -> Reply<v1::ProxyState> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        reply(session.proxy().map_err(status)?)
    }
}
