//! What happens around every gRPC call: it is authorised, held to its deadline, logged and counted.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::{Arc, LazyLock};

use http::{Request, Response};
use proto::json::POOL;
use tokio::time::{Instant, timeout_at};
use tonic::Status;
use tonic::body::Body;
use tonic::service::Routes;
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

use super::deadline::Deadline;
use super::guard::Guard;
use super::metrics::Metrics;

/// Every method's path.
static METHODS: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let methods = POOL
        .services()
        .flat_map(|service| service.methods().collect::<Vec<_>>());
    methods
        .map(|method| format!("/{}/{}", method.parent_service().full_name(), method.name()))
        .collect()
});

pub(super) fn supervise(
    routes: Routes,
    guard: Arc<Guard>,
    metrics: Arc<Metrics>,
) -> BoxCloneSyncService<Request<Body>, Response<Body>, Infallible> {
    BoxCloneSyncService::new(tower::service_fn(move |request: Request<Body>| {
        // Paths come from outside, so only known ones reach the metrics and the log.
        let method = METHODS.get(request.uri().path()).map_or("other", |path| &path[1..]);
        let call = call(routes.clone(), guard.clone(), request);
        let metrics = metrics.clone();
        async move {
            let started = Instant::now();
            let response = call.await.unwrap_or_else(Status::into_http);
            let code = Status::from_header_map(response.headers()).map_or(tonic::Code::Ok, |status| status.code());
            tracing::debug!(method, ?code, elapsed = ?started.elapsed(), "call");
            metrics.count_call(method, code, started.elapsed());
            Ok(response)
        }
    }))
}

async fn call(routes: Routes, guard: Arc<Guard>, mut request: Request<Body>) -> Result<Response<Body>, Status> {
    let grant = guard.authorise(&request)?;
    let deadlines = [
        Deadline::of_caller(&request),
        grant.as_ref().and_then(Deadline::of_grant),
    ];
    if let Some(grant) = grant {
        request.extensions_mut().insert(grant);
    }
    let Some(deadline) = deadlines.into_iter().flatten().min_by_key(|deadline| deadline.at) else {
        let Ok(response) = routes.oneshot(request).await;
        return Ok(response);
    };
    match timeout_at(deadline.at, routes.oneshot(request)).await {
        Ok(Ok(response)) => Ok(response.map(|body| deadline.cut_off(body))),
        Err(_) => Err(deadline.status),
    }
}
