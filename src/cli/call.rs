//! `wiremirror call`.

use std::io::{self, Write};

use client::Client;
use futures::{StreamExt, TryStreamExt};
use proto::{Reason, dynamic, reason_of};
use tokio_util::codec::{FramedRead, LinesCodec};

use super::render;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Such as SessionService/ListSessions
    #[arg(value_name = "SERVICE/METHOD")]
    method: String,
    /// The request, or - to read it from standard input: a line for each message of a stream
    #[arg(default_value = "{}")]
    json: String,
}

pub(super) async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let method = dynamic::method(&args.method)?;
    let requests = match args.json.as_str() {
        "-" if method.is_client_streaming() => FramedRead::new(tokio::io::stdin(), LinesCodec::new())
            .map_err(|error| Reason::BadArgument.with(error))
            .boxed(),
        "-" => futures::stream::iter([Ok(io::read_to_string(io::stdin())?)]).boxed(),
        _ => futures::stream::iter([Ok(args.json)]).boxed(),
    };
    let with_reason = |status: tonic::Status| anyhow::anyhow!("{}: {}", reason_of(&status), status.message());
    let mut responses = dynamic::call(client.channel(), &method, Default::default(), requests)
        .await
        .map_err(with_reason)?;
    while let Some(response) = responses.try_next().await.map_err(with_reason)? {
        writeln!(io::stdout(), "{}", render::escape_json_for_terminal(response))?;
    }
    Ok(())
}
