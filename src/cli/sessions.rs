//! The commands that act on whole sessions.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::bail;
use client::Client;
use futures::{Stream, TryStreamExt};
use proto::v1;
use storage::{Candidate, Candidates};

use super::{SessionArg, render};

const PAGE_SIZE: u32 = 1000;

#[derive(clap::Subcommand)]
#[group(skip)]
pub(super) enum Command {
    /// List the sessions, oldest first
    Sessions {
        /// Print JSON lines
        #[arg(long)]
        json: bool,
    },
    /// Stop a session that the daemon is recording, by id or label [default: the only running one]
    Stop { session: Option<String> },
    /// Delete sessions, by id or label [default: the only session, if it has ended]
    Rm { sessions: Vec<String> },
    /// Print a token that can only read one session, for a short time
    Token {
        #[command(flatten)]
        which: SessionArg,
        #[arg(long, default_value = "15m", value_parser = humantime::parse_duration)]
        lifetime: Duration,
    },
}

pub(super) async fn run(command: Command, client: &Client) -> anyhow::Result<()> {
    let mut service = client.sessions();
    match command {
        Command::Sessions { json } => {
            let mut sessions = std::pin::pin!(list(client));
            while let Some(session) = sessions.try_next().await? {
                let line = if json {
                    render::json(&session)
                } else {
                    render::session(&session)
                };
                writeln!(io::stdout(), "{line}")?;
            }
        }
        Command::Stop { session } => {
            let stopped = service
                .stop_session(v1::StopSessionRequest {
                    session_id: session.unwrap_or_default(),
                    now: false,
                })
                .await?;
            note!("{}", render::session(stopped.get_ref()));
        }
        Command::Rm { mut sessions } => {
            if sessions.is_empty() {
                sessions.push(only_ended(list(client).try_collect().await?)?);
            }
            for session_id in sessions {
                service
                    .delete_session(v1::DeleteSessionRequest {
                        session_id: session_id.clone(),
                    })
                    .await?;
                note!("Deleted session {}", render::escape_for_terminal(&session_id));
            }
        }
        Command::Token { which, lifetime } => {
            let request = v1::IssueTokenRequest {
                session_id: which.session,
                lifetime: Some(lifetime.try_into()?),
            };
            writeln!(
                io::stdout(),
                "{}",
                service.issue_token(request).await?.into_inner().token
            )?;
        }
    }
    Ok(())
}

/// All sessions, oldest first, fetched a page at a time.
fn list(client: &Client) -> impl Stream<Item = Result<v1::Session, tonic::Status>> {
    let pages = futures::stream::try_unfold(Some(String::new()), move |token| async move {
        let Some(page_token) = token else {
            return Ok::<_, tonic::Status>(None);
        };
        let request = v1::ListSessionsRequest {
            page_size: PAGE_SIZE,
            page_token,
            newest_first: false,
        };
        let page = client.sessions().list_sessions(request).await?.into_inner();
        let next = Some(page.next_page_token).filter(|token| !token.is_empty());
        Ok(Some((futures::stream::iter(page.sessions.into_iter().map(Ok)), next)))
    });
    pages.try_flatten()
}

/// What a bare `rm` deletes. A running session may be another client's, and of several sessions
/// the latest may not be the one that the user last saw.
fn only_ended(sessions: Vec<v1::Session>) -> anyhow::Result<String> {
    let candidate = |session: v1::Session| Candidate {
        is_running: session.state() == v1::session::State::Recording,
        id: session.id,
        label: session.label,
    };
    let candidates: Vec<_> = sessions.into_iter().map(candidate).collect();
    match &candidates[..] {
        [] => bail!(storage::Error::NoSessions),
        [only] if only.is_running => bail!("a running session is deleted only if you name it: {only}"),
        [only] => Ok(only.id.clone()),
        _ => bail!(storage::Error::AmbiguousSession(Candidates(candidates))),
    }
}
