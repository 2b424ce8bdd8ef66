//! Listing sessions, a page at a time.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use proto::v1;
use storage::{Listed, short_read};

use super::Registry;
use crate::Error;
use crate::recording::{bad_page_token, describe, page_size, take_page};

impl Registry {
    /// Lists the session with the id `only`, or else all. A request with no page size and no token is not paged.
    pub async fn list(
        &self,
        request: &v1::ListSessionsRequest,
        only: Option<&str>,
    ) -> Result<v1::ListSessionsResponse, Error> {
        let all = self.listed().await?;
        let mut rest = &all[..];
        if !request.page_token.is_empty() {
            // The token is a place in the order, so it still works when its session has been deleted.
            let from = parse_token(&request.page_token).ok_or_else(bad_page_token)?;
            rest = if request.newest_first {
                &all[..all.partition_point(|listed| listed.key() <= from)]
            } else {
                &all[all.partition_point(|listed| listed.key() < from)..]
            };
        }
        let mut wanted: Vec<&Listed> = rest.iter().map(|listed| &**listed).collect();
        wanted.retain(|listed| only.is_none_or(|id| id == listed.id));
        if request.newest_first {
            wanted.reverse();
        }
        let is_paged = request.page_size > 0 || !request.page_token.is_empty();
        let most = if is_paged {
            page_size(request.page_size)
        } else {
            wanted.len()
        };
        let mut sessions = Vec::new();
        for listed in wanted.iter().take(most) {
            sessions.extend(self.describe_listed(listed).await);
        }
        let mut next = wanted.get(most);
        if is_paged {
            let left_over;
            (sessions, left_over) = take_page(sessions.into_iter().map(Ok), request.page_size)?;
            if let Some(left_over) = left_over {
                next = wanted.iter().find(|listed| listed.id == left_over.id);
            }
        }
        Ok(v1::ListSessionsResponse {
            sessions,
            next_page_token: next.map(|listed| token(listed)).unwrap_or_default(),
        })
    }

    /// Deletes the sessions that ended at least `age` ago.
    pub async fn delete_older_than(&self, age: Duration) -> Result<(), Error> {
        for listed in self.listed().await?.iter() {
            let end_time = self.describe_listed(listed).await.and_then(|session| session.end_time);
            let end_time = end_time.and_then(|time| SystemTime::try_from(time).ok());
            if end_time.is_some_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed >= age))
                && let Err(error) = self.delete(&listed.id).await
            {
                tracing::warn!(session = listed.id, %error, "cannot delete an old session");
            }
        }
        Ok(())
    }

    async fn listed(&self) -> storage::Result<Arc<Vec<Arc<Listed>>>> {
        let shared = self.0.clone();
        short_read(move || {
            let all = shared.catalog.list()?;
            let unended: Vec<_> = all.iter().filter(|listed| listed.ended().is_none()).collect();
            shared
                .stores
                .close_outdated(|id| !unended.iter().any(|listed| listed.id == id));
            Ok(all)
        })
        .await
    }

    /// `None` if the session has just been deleted.
    async fn describe_listed(&self, listed: &Listed) -> Option<v1::Session> {
        let problem = match &listed.manifest {
            Ok(manifest) if manifest.end_time.is_some() => return Some(describe(manifest.clone())),
            // Only the log has the counts of a session that has not ended.
            Ok(_) => match self.open(&listed.id).await {
                Ok(recording) => return Some(recording.describe()),
                Err(storage::Error::NoSession(_)) => return None,
                Err(error) => error.to_string(),
            },
            Err(problem) => problem.clone(),
        };
        Some(v1::Session {
            id: listed.id.clone(),
            state: v1::session::State::Unreadable.into(),
            end_reason: problem,
            ..Default::default()
        })
    }
}

fn token(first_of_page: &Listed) -> String {
    let start = first_of_page.start_time.duration_since(UNIX_EPOCH).unwrap_or_default();
    format!("{}.{}.{}", start.as_secs(), start.subsec_nanos(), first_of_page.id)
}

fn parse_token(token: &str) -> Option<(SystemTime, &str)> {
    let (seconds, rest) = token.split_once('.')?;
    let (nanos, id) = rest.split_once('.')?;
    let start = UNIX_EPOCH
        .checked_add(Duration::from_secs(seconds.parse().ok()?))?
        .checked_add(Duration::from_nanos(nanos.parse().ok()?))?;
    Some((start, id))
}
