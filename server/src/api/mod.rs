//! The services of `proto/wiremirror/v1`.

mod actions;
mod capture;
mod devices;
mod dom;
mod emulation;
mod error;
mod exchanges;
mod grant;
mod naming;
mod pages;
mod proxy;
mod replies;
mod rules;
mod sessions;
mod state;
#[cfg(test)]
mod tests;
mod time_limit;
mod view;

use std::path::Path;
use std::pin::Pin;

use engine::Registry;
use proto::{Channel, Reason, v1};
use tonic::Status;
use tonic::service::Routes;
use tower::ServiceExt;

pub(crate) use self::grant::{Grant, Tokens};
pub(crate) use self::naming::only_reads;
use self::replies::KeptReplies;
pub(crate) use self::replies::ReplyLimit;
pub(crate) use self::time_limit::parse_grpc_timeout;

/// Rules carry filter lists and bodies, and a state all that sites have stored.
pub(crate) const LARGEST_RULES: usize = 64 << 20;

type Reply<T> = Result<tonic::Response<T>, Status>;
type Stream<T> = Pin<Box<dyn futures::Stream<Item = Result<T, Status>> + Send>>;

/// Implements every service.
#[derive(Clone)]
pub struct Services {
    registry: Registry,
    /// Only a daemon has tokens.
    tokens: Option<Tokens>,
    /// Whether callers may be on other machines, and so must not name this one's files.
    is_exposed: bool,
    replies: KeptReplies,
}

impl Services {
    pub fn new(data_dir: &Path) -> Self {
        Self {
            registry: Registry::new(data_dir),
            tokens: None,
            is_exposed: false,
            replies: KeptReplies::default(),
        }
    }

    pub(crate) fn for_daemon(data_dir: &Path, tokens: Tokens, is_exposed: bool) -> Self {
        Self {
            tokens: Some(tokens),
            is_exposed,
            ..Self::new(data_dir)
        }
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// For a client in this process, which may do all that the owner may.
    pub fn in_process(&self) -> Channel {
        let authorise = |mut request: http::Request<tonic::body::Body>| {
            request.extensions_mut().insert(Grant::Owner);
            request
        };
        let routes = ServiceExt::<http::Request<tonic::body::Body>>::map_request(self.routes().prepare(), authorise);
        Channel::new(routes.map_err(|never| match never {}))
    }

    /// Each request must carry a [`Grant`] in its extensions.
    pub(crate) fn routes(&self) -> Routes {
        let routes = Routes::new(
            v1::session_service_server::SessionServiceServer::new(self.clone())
                .max_decoding_message_size(LARGEST_RULES),
        )
        .add_service(v1::reply_service_server::ReplyServiceServer::new(self.clone()))
        .add_service(v1::page_service_server::PageServiceServer::new(self.clone()))
        .add_service(v1::proxy_service_server::ProxyServiceServer::new(self.clone()))
        .add_service(v1::dom_service_server::DomServiceServer::new(self.clone()))
        .add_service(v1::view_service_server::ViewServiceServer::new(self.clone()))
        .add_service(v1::action_service_server::ActionServiceServer::new(self.clone()))
        .add_service(
            v1::state_service_server::StateServiceServer::new(self.clone()).max_decoding_message_size(LARGEST_RULES),
        )
        .add_service(
            v1::rule_service_server::RuleServiceServer::new(self.clone()).max_decoding_message_size(LARGEST_RULES),
        )
        .add_service(v1::capture_service_server::CaptureServiceServer::new(self.clone()))
        .add_service(v1::exchange_service_server::ExchangeServiceServer::new(self.clone()));
        routes
            .into_axum_router()
            .layer(axum::middleware::from_fn_with_state(
                self.replies.clone(),
                replies::hold_to_limit,
            ))
            .layer(tower::util::MapRequestLayer::new(naming::mark_reading))
            .into()
    }
}

fn reply<T>(message: T) -> Reply<T> {
    Ok(tonic::Response::new(message))
}
