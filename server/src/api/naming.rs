//! Finds the session that a call names.

use std::collections::HashSet;
use std::sync::LazyLock;

use engine::{Page, Recording, Session};
use prost_types::method_options::IdempotencyLevel;
use proto::json::POOL;
use storage::Purpose;
use tonic::{Request, Status};

use super::error::status;
use super::{Grant, Reason, Services};

/// The paths of the methods that the contract marks as having no side effects.
static READING: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let mut paths = HashSet::new();
    for service in POOL.services() {
        for method in service.methods() {
            let options = method.method_descriptor_proto().options.as_ref();
            if options.is_some_and(|options| options.idempotency_level() == IdempotencyLevel::NoSideEffects) {
                paths.insert(format!("/{}/{}", service.full_name(), method.name()));
            }
        }
    }
    paths
});

/// Whether the method at this path has no side effects.
pub(crate) fn only_reads(path: &str) -> bool {
    READING.contains(path)
}

/// Marks a call that has no side effects. Any other is taken to act.
#[derive(Clone)]
struct OnlyReads;

/// A handler does not see its method's path, so the mark goes with the request.
pub(super) fn mark_reading<B>(mut request: http::Request<B>) -> http::Request<B> {
    if only_reads(request.uri().path()) {
        request.extensions_mut().insert(OnlyReads);
    }
    request
}

impl Services {
    /// The session that a call names, whether or not it is running.
    pub(super) async fn recording<T>(&self, request: &Request<T>, name: &str) -> Result<Recording, Status> {
        self.find_session(request, purpose(request, Purpose::Read), name).await
    }

    /// The running session that a call names.
    pub(super) async fn running<T>(&self, request: &Request<T>, name: &str) -> Result<Session, Status> {
        Ok(self
            .find_session(request, purpose(request, Purpose::Watch), name)
            .await?
            .running()
            .map_err(status)?
            .clone())
    }

    /// The page that a call names, in a running session.
    pub(super) async fn page<T>(&self, request: &Request<T>, name: &str, page_id: &str) -> Result<Page, Status> {
        self.running(request, name).await?.page(page_id).map_err(status)
    }

    pub(super) async fn find_session<T>(
        &self,
        request: &Request<T>,
        purpose: Purpose,
        name: &str,
    ) -> Result<Recording, Status> {
        let Grant::Reader { session_id, .. } = Grant::of(request)? else {
            return self.registry.get(purpose, name).await.map_err(status);
        };
        let own = self.registry.get_if_named(session_id, name).await.map_err(status)?;
        own.ok_or_else(|| Reason::ReadOnly.with("this token is for another session"))
    }
}

fn purpose<T>(request: &Request<T>, if_reading: Purpose) -> Purpose {
    if request.extensions().get::<OnlyReads>().is_some() {
        if_reading
    } else {
        Purpose::Act
    }
}
