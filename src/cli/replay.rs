//! `wiremirror replay`.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, bail};
use client::Client;
use proto::model::{Exchange, Miss};
use proto::v1::rule::Action;
use proto::v1::{self};
use traffic::redact;

use super::{record, render, transfer};
use crate::report::shortened;

/// The summary lists this many kinds of miss.
const MOST_LISTED: usize = 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A session's id or label, or a HAR file, which is imported as a session
    #[arg(value_name = "SESSION|FILE")]
    source: String,
    /// The page to open [default: the first that was recorded]
    url: Option<String>,
    /// A query parameter that need not match, such as 'ts' or 'utm_*'; may be repeated
    #[arg(long, value_name = "NAME")]
    ignore_param: Vec<String>,
    /// A field of a JSON or form body that need not match, such as 'nonce' or 'items.*.id'; may be repeated
    #[arg(long, value_name = "NAME")]
    ignore_field: Vec<String>,
    /// Let requests that the recording cannot answer go to the network, rather than fail
    #[arg(long)]
    pass: bool,
    /// Exit with an error if the recording could not answer a request
    #[arg(long)]
    fail_on_miss: bool,
    #[command(flatten)]
    options: record::Options,
}

pub(super) async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let session_id = if names_a_file(&args.source) {
        transfer::import(client, Path::new(&args.source)).await?.id
    } else {
        client
            .sessions()
            .get_session(v1::GetSessionRequest {
                session_id: args.source,
            })
            .await?
            .into_inner()
            .id
    };
    let url = match args.url {
        Some(url) => url,
        None => first_page(client, &session_id).await?,
    };
    let replay = v1::Replay {
        session_id,
        ignore_params: args.ignore_param,
        ignore_fields: args.ignore_field,
        pass_misses: args.pass,
    };
    let rule = v1::Rule {
        id: "replay".into(),
        action: Some(Action::Replay(replay)),
        ..Default::default()
    };
    let recorded = record::record(Some(url), args.options, Some(rule), client).await?;

    let missed = list_misses(client, &recorded.session_id).await?;
    for line in summary(&missed) {
        note!("{}", render::escape_for_terminal(&line));
    }
    recorded.outcome?;
    let failures = missed.iter().filter(|exchange| !is_tab_icon(exchange)).count();
    if args.fail_on_miss && failures > 0 {
        bail!(
            "the recording had no answer for {}",
            render::count(failures as u64, "request", "requests")
        );
    }
    Ok(())
}

/// An imported session has its file's name as its label, and must not stand in for a file that is missing.
fn names_a_file(source: &str) -> bool {
    let is_id = source.bytes().all(|byte| byte.is_ascii_hexdigit());
    !is_id && (source == "-" || source.to_ascii_lowercase().ends_with(".har") || Path::new(source).exists())
}

async fn first_page(client: &Client, session_id: &str) -> anyhow::Result<String> {
    // A HAR from a proxy does not say which exchanges are documents.
    for filter in ["type:document", "mime-type:text/html", ""] {
        let request = v1::ListExchangesRequest {
            session_id: session_id.to_owned(),
            filter: format!("{filter} method:GET scheme:http,https"),
            page_size: 1,
            brief: true,
            ..Default::default()
        };
        if let Some(first) = client
            .exchanges()
            .list_exchanges(request)
            .await?
            .get_ref()
            .exchanges
            .first()
        {
            return Ok(first.url().to_owned());
        }
    }
    bail!("the recording has no page to open: give a URL")
}

async fn list_misses(client: &Client, session_id: &str) -> anyhow::Result<Vec<Exchange>> {
    let mut request = v1::ListExchangesRequest {
        session_id: session_id.to_owned(),
        filter: "is:miss".into(),
        page_size: u32::MAX,
        brief: true,
        ..Default::default()
    };
    let mut missed = Vec::new();
    loop {
        let listing = client.exchanges().list_exchanges(request.clone()).await;
        let page = listing.context("cannot list the misses")?.into_inner();
        missed.extend(page.exchanges);
        if page.next_page_token.is_empty() {
            return Ok(missed);
        }
        request.page_token = page.next_page_token;
    }
}

/// The browser asks for a favicon by itself, at a time of its own choosing, and most tools do not record it.
fn is_tab_icon(exchange: &Exchange) -> bool {
    exchange.resource_type == "other" && exchange.url().ends_with("/favicon.ico")
}

/// Lists the first miss of each method and URL up to the query, and how many there were.
fn summary(missed: &[Exchange]) -> Vec<String> {
    let mut kinds: Vec<(&Exchange, u64)> = Vec::new();
    let mut places = HashMap::new();
    for exchange in missed {
        let address = exchange.url().split('?').next();
        let place = *places.entry((exchange.method(), address)).or_insert(kinds.len());
        if place == kinds.len() {
            kinds.push((exchange, 0));
        }
        kinds[place].1 += 1;
    }

    let mut lines = vec![match missed.len() {
        0 => "No misses".to_owned(),
        count => format!("{}:", render::count(count as u64, "miss", "misses")),
    }];
    for (first, count) in kinds.iter().take(MOST_LISTED) {
        let url = redact::url(first.url());
        let more = if *count > 1 {
            format!(" (and {} more like it)", count - 1)
        } else {
            String::new()
        };
        lines.push(format!(
            "  {} {}{more}",
            first.method(),
            shortened(&url, render::LONGEST_MISSED_URL)
        ));
        lines.extend(
            first
                .miss
                .iter()
                .flat_map(render::miss_lines)
                .map(|line| format!("      {line}")),
        );
    }
    if kinds.len() > MOST_LISTED {
        lines.push("  `wiremirror ls is:miss` lists the rest".into());
    }
    if missed.iter().any(differs_only_in_content) {
        lines.push("What varies from run to run can be ignored with --ignore-param and --ignore-field.".into());
    }
    lines
}

/// Whether the nearest recorded request has the same method and URL up to the query.
fn differs_only_in_content(exchange: &Exchange) -> bool {
    let own = format!("{} {}", exchange.method(), exchange.url());
    let is_alike = |miss: &Miss| miss.nearest_request.split('?').next() == own.split('?').next();
    exchange
        .miss
        .as_ref()
        .is_some_and(|miss| is_alike(miss) && !miss.differences.is_empty())
}
