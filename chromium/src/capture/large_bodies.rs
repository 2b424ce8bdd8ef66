//! Writes large bodies on other threads, so that the session goes on answering calls and paused requests.

use std::io::Read;

use storage::StagedBody;
use tokio::task::JoinSet;

use super::assembler::{Query, Stored};
use super::policy_writer::PolicyWriter;
use super::shortfall;

#[derive(Default)]
pub(super) struct LargeBodies(JoinSet<Written>);

struct Written {
    query: Query,
    /// What was known of the body before it was written.
    facts: Stored,
    body: storage::Result<StagedBody>,
    is_capped: bool,
}

impl LargeBodies {
    /// Starts to store the answer to a query. The extent in `facts` is filled in later.
    pub(super) fn start(
        &mut self,
        query: Query,
        facts: Stored,
        mut source: impl Read + Send + 'static,
        policy_writer: &mut PolicyWriter,
    ) {
        let cap = policy_writer.cap(query.exchange_id);
        let mut body = policy_writer.writer.stage();
        self.0.spawn_blocking(move || {
            let written = body.write_from(source.by_ref().take(cap));
            Written {
                query,
                facts,
                body: written.map(|()| body),
                is_capped: source.read(&mut [0]).is_ok_and(|len| len > 0),
            }
        });
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.0.is_empty()
    }

    /// The next body to be in the store, or `None` if none is being written. Safe to cancel.
    pub(super) async fn next(&mut self, policy_writer: &mut PolicyWriter) -> Option<(Query, Stored)> {
        let written = match self.0.join_next().await? {
            Ok(written) => written,
            // Nothing cancels these jobs, so this one has panicked.
            Err(failure) => std::panic::resume_unwind(failure.into_panic()),
        };
        let extent = written.body.and_then(|body| policy_writer.writer.keep(body));
        let stored = shortfall::stored(extent, written.is_capped);
        Some((written.query, stored.with_facts(written.facts)))
    }
}
