//! `wiremirror replay`.

use std::path::Path;

use anyhow::Context;

use super::{record, transfer};
use crate::api::Client;
use crate::api::v1::{self, rule::Action};

#[derive(clap::Args)]
pub struct Args {
    /// A session's id, or a HAR file, which is imported as a session
    #[arg(value_name = "SESSION|FILE")]
    source: String,
    /// The page to open [default: the first that was recorded]
    url: Option<String>,
    /// A query parameter that need not match, such as 'ts' or 'utm_*'; may be repeated
    #[arg(long, value_name = "NAME")]
    ignore_param: Vec<String>,
    /// Let requests that were not recorded go to the network, rather than fail
    #[arg(long)]
    pass: bool,
    #[command(flatten)]
    options: record::Options,
}

pub async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let is_id = args.source.bytes().all(|byte| byte.is_ascii_hexdigit());
    let session_id = match is_id {
        true => client.sessions().get_session(v1::GetSessionRequest { session_id: args.source }).await?.into_inner().id,
        false => transfer::import(client, Path::new(&args.source)).await?.id,
    };
    let mut url = args.url;
    // A HAR from a proxy does not say which exchanges are documents.
    for filter in ["type:document", "mime-type:text/html", ""] {
        let filter = format!("{filter} method:GET scheme:http,https");
        let request = v1::ListExchangesRequest {
            session_id: session_id.clone(),
            filter,
            page_size: 1,
            brief: true,
            ..Default::default()
        };
        if url.is_none() {
            url = client
                .exchanges()
                .list_exchanges(request)
                .await?
                .get_ref()
                .exchanges
                .first()
                .map(|first| first.url().to_owned());
        }
    }
    let url = url.context("the recording has no page to open: give a URL")?;
    let replay = v1::Replay { session_id, ignore_params: args.ignore_param, pass_misses: args.pass };
    record::record(
        Some(url),
        args.options,
        Some(v1::Rule { id: "replay".into(), action: Some(Action::Replay(replay)), ..Default::default() }),
        client,
    )
    .await
}
