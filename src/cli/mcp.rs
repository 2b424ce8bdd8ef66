//! `wiremirror mcp`.

use std::path::PathBuf;

use anyhow::Context;
use client::Client;
use platform::signals::Interrupts;
use proto::v1;
use rmcp::ServiceExt;

use super::launch;
use crate::mcp::{Access, Server, SharedFolder};
use crate::page_client::PageClient;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Show cookies, credential headers and typed passwords to the model
    #[arg(long)]
    show_secrets: bool,
    /// Refuse the evaluate tool and js= locators
    #[arg(long)]
    no_evaluate: bool,
    /// Let the model read only its own session, not the stored ones
    #[arg(long)]
    no_sessions: bool,
    /// Let the model upload the files of this folder, and save downloads in it
    #[arg(long, value_name = "DIR")]
    files: Option<PathBuf>,
    #[command(flatten)]
    launch: launch::Args,
}

pub(super) async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let mut interrupts = Interrupts::catch()?;
    let share = |path: PathBuf| SharedFolder::open(&path).with_context(|| format!("cannot share {}", path.display()));
    let access = Access {
        shows_secrets: args.show_secrets,
        reads_other_sessions: !args.no_sessions,
        shared_folder: args.files.map(share).transpose()?,
    };
    let conduct = Some(v1::Conduct {
        forbid_evaluation: args.no_evaluate,
        console: true,
        ..Default::default()
    });
    let mut request = v1::CreateSessionRequest {
        label: "An agent's session".into(),
        conduct,
        ..args.launch.request(None)?
    };
    super::logins::refuse_others_if_unseen(&mut request);
    let (id, _tie) = launch::start(client, request).await?;
    let server = Server::new(PageClient::oldest(client, id), access);
    let serve = async {
        let running = server.serve((tokio::io::stdin(), tokio::io::stdout())).await?;
        running.waiting().await?;
        Ok(())
    };
    tokio::select! {
        served = serve => served,
        () = interrupts.next() => Ok(()),
    }
}
