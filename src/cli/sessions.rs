//! The commands that act on whole sessions.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Context;

use super::{Which, render};
use crate::api::{Client, v1};

#[derive(clap::Subcommand)]
#[group(skip)]
pub enum Command {
    /// List the sessions, oldest first
    Sessions {
        /// Print JSON lines
        #[arg(long)]
        json: bool,
    },
    /// Stop a session that the daemon is recording [default: the latest]
    Stop { session: Option<String> },
    /// Delete sessions [default: the latest]
    Rm { sessions: Vec<String> },
    /// Print a token that can only read one session, for a short time
    Token {
        #[command(flatten)]
        which: Which,
        #[arg(long, default_value = "15m", value_parser = humantime::parse_duration)]
        lifetime: Duration,
    },
}

pub async fn run(command: Command, client: &Client) -> anyhow::Result<()> {
    let mut service = client.sessions();
    let list =
        async || anyhow::Ok(client.sessions().list_sessions(v1::ListSessionsRequest {}).await?.into_inner().sessions);
    match command {
        Command::Sessions { json } => {
            for session in list().await? {
                writeln!(io::stdout(), "{}", if json { render::json(&session) } else { render::session(&session) })?;
            }
        }
        Command::Stop { session } => {
            let stopped = service
                .stop_session(v1::StopSessionRequest { session_id: session.unwrap_or_default(), now: false })
                .await?;
            eprintln!("{}", render::session(stopped.get_ref()));
        }
        Command::Rm { mut sessions } => {
            if sessions.is_empty() {
                sessions.push(list().await?.pop().context("no session has been recorded yet")?.id);
            }
            for session_id in sessions {
                service.delete_session(v1::DeleteSessionRequest { session_id: session_id.clone() }).await?;
                eprintln!("Deleted session {}", render::plain(&session_id));
            }
        }
        Command::Token { which, lifetime } => {
            let request = v1::IssueTokenRequest { session_id: which.session, lifetime: Some(lifetime.try_into()?) };
            writeln!(io::stdout(), "{}", service.issue_token(request).await?.into_inner().token)?;
        }
    }
    Ok(())
}
