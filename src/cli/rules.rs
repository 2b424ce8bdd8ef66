//! The options that give rules, and `wiremirror rules`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use client::Client;
use proto::v1::blocklist::{FilterList, filter_list};
use proto::v1::content::Source;
use proto::v1::rule::Action;
use proto::v1::{self};

use super::{SessionArg, render};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Rules")]
pub(super) struct Options {
    /// Block URLs that match, such as '*://*.ads.test/*'; may be repeated
    #[arg(long, value_name = "PATTERN")]
    block: Vec<String>,
    /// Block what an EasyList-style or hosts file lists; may be repeated
    #[arg(long, value_name = "FILE")]
    block_list: Vec<PathBuf>,
    /// Rules in JSON or YAML
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    which: SessionArg,
    /// Remove the rule with this id; may be repeated
    #[arg(long, value_name = "ID")]
    remove: Vec<String>,
    /// Remove all rules first
    #[arg(long)]
    clear: bool,
    /// Print the rules in force as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

impl Options {
    pub(super) fn load(self) -> anyhow::Result<v1::Rules> {
        let read = |path: &Path| read_rules(path).with_context(|| format!("cannot use {}", path.display()));
        let mut rules = self.rules.as_deref().map(read).transpose()?.unwrap_or_default();
        let in_blocklist = |path: &PathBuf| {
            anyhow::Ok(FilterList {
                content: Some(filter_list::Content::File(absolute(Path::new(""), path)?)),
                filters: 0,
            })
        };
        if !self.block.is_empty() || !self.block_list.is_empty() {
            let blocklist = rules.blocklist.get_or_insert_default();
            blocklist.patterns.extend(self.block);
            blocklist.lists.extend(
                self.block_list
                    .iter()
                    .map(in_blocklist)
                    .collect::<Result<Vec<_>, _>>()?,
            );
        }
        Ok(rules)
    }
}

fn read_rules(path: &Path) -> anyhow::Result<v1::Rules> {
    resolve_paths(super::files::read(path)?, path)
}

/// Takes the rules' paths as relative to the file that they were written in.
pub(super) fn resolve_paths(mut rules: v1::Rules, path: &Path) -> anyhow::Result<v1::Rules> {
    let folder = path.parent().unwrap_or(path);
    if let Some(blocklist) = &mut rules.blocklist {
        for list in &mut blocklist.lists {
            if let Some(filter_list::Content::File(file)) = &mut list.content {
                *file = absolute(folder, Path::new(file))?;
            }
        }
    }
    for rule in &mut rules.rules {
        if let Some(Action::Mock(v1::Mock { body, .. }) | Action::Modify(v1::Modify { body, .. })) = &mut rule.action
            && let Some(body) = body
            && let Some(Source::File(file)) = &mut body.source
        {
            *file = absolute(folder, Path::new(file))?;
        }
    }
    Ok(rules)
}

/// Paths are sent as absolute ones, since a daemon has a working directory of its own.
fn absolute(folder: &Path, file: &Path) -> anyhow::Result<String> {
    std::path::absolute(folder.join(file))?
        .into_os_string()
        .into_string()
        .ok()
        .context("a path is not UTF-8")
}

pub(super) async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let mut service = client.rules();
    let session_id = args.which.session;
    let rules = args.options.load()?;
    for rule_id in args.remove {
        service
            .remove_rule(v1::RemoveRuleRequest {
                session_id: session_id.clone(),
                rule_id,
            })
            .await?;
    }
    let request = v1::SetRulesRequest {
        session_id: session_id.clone(),
        rules: Some(rules.clone()),
    };
    let listing = match args.clear {
        true => service.set_rules(request).await?,
        false if rules != v1::Rules::default() => service.add_rules(request).await?,
        false => service.list_rules(v1::ListRulesRequest { session_id }).await?,
    };
    if rules != v1::Rules::default() {
        warn_of_hidden(listing.get_ref());
    }
    let text = if args.json {
        render::json(listing.get_ref()) + "\n"
    } else {
        table(listing.get_ref())
    };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

pub(super) fn warn_of_hidden(listing: &v1::Rules) {
    for rule in listing.rules.iter().filter(|rule| !rule.hidden_by.is_empty()) {
        let warning = format!(
            "Rule {} is hidden by {}, which takes all of its requests first.",
            rule.id, rule.hidden_by
        );
        note!("{}", render::escape_for_terminal(&warning));
    }
}

fn table(listing: &v1::Rules) -> String {
    let row = |hits: u64, id: &str, what: String| {
        format!(
            "{}\n",
            render::escape_for_terminal(&format!("{hits:>7}  {id:<12} {what}"))
        )
    };
    let blocklist = listing.blocklist.iter().map(|blocklist| {
        let lists = blocklist
            .lists
            .iter()
            .map(|list| render::count(list.filters.into(), "filter", "filters"));
        row(
            blocklist.hits,
            "blocklist",
            blocklist
                .patterns
                .iter()
                .cloned()
                .chain(lists)
                .collect::<Vec<_>>()
                .join(", "),
        )
    });
    let rules = listing.rules.iter().map(|rule| {
        let v1::Match { urls, method, .. } = rule.r#match.clone().unwrap_or_default();
        let action = match &rule.action {
            Some(Action::Mock(_)) => "mock",
            Some(Action::Modify(_)) => "modify",
            Some(Action::Replay(_)) => "replay",
            Some(Action::Cache(_)) => "cache",
            None => "",
        };
        let urls = if urls.is_empty() { "*".into() } else { urls.join(", ") };
        let hidden = if rule.hidden_by.is_empty() {
            String::new()
        } else {
            format!(" (hidden by {})", rule.hidden_by)
        };
        row(
            rule.hits,
            &rule.id,
            format!("{action} {}{hidden}", format!("{method} {urls}").trim_start()),
        )
    });
    let throttle = listing
        .throttle
        .iter()
        .map(|throttle| format!("{:>7}  {:<12} {}\n", "", "throttle", render::json(throttle)));
    blocklist.chain(rules).chain(throttle).collect()
}
