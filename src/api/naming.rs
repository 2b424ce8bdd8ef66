//! Finds the session that a call names.

use std::collections::HashSet;
use std::sync::LazyLock;

use prost_types::method_options::IdempotencyLevel;
use tonic::{Request, Status};

use super::error::stored;
use super::{Grant, Reason, Services};
use crate::session::{Recording, Session};
use proto::json::POOL;
use storage::{Candidate, Purpose};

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
pub fn only_reads(path: &str) -> bool {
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
        Ok(self.find_session(request, purpose(request, Purpose::Watch), name).await?.running()?.clone())
    }

    pub(super) async fn find_session<T>(
        &self,
        request: &Request<T>,
        purpose: Purpose,
        name: &str,
    ) -> Result<Recording, Status> {
        let Grant::Reader { session_id, .. } = Grant::of(request)? else {
            return self.registry.get(purpose, name).await.map_err(stored);
        };
        // Only the token's own session is looked at, so that no error tells of any other.
        let recording = self.registry.get(purpose, session_id).await.map_err(stored)?;
        let manifest = recording.store.manifest();
        let own = Candidate { is_running: manifest.end_time.is_none(), id: manifest.id, label: manifest.label };
        if !own.answers_to(name) {
            return Err(Reason::ReadOnly.with("this token is for another session"));
        }
        Ok(recording)
    }
}

fn purpose<T>(request: &Request<T>, if_reading: Purpose) -> Purpose {
    if request.extensions().get::<OnlyReads>().is_some() { if_reading } else { Purpose::Act }
}
