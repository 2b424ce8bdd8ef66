//! `wiremirror run`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use client::Client;
use platform::signals::Interrupts;
use proto::v1;
use proto::v1::node_query::By;
use serde_json::{Value, json};

use super::output::Output;
use super::{files, launch, render, rules};
use crate::flow::{self, Hidden, Run, Withheld};
use crate::page_client::PageClient;

/// The result needs the page's title and picture, but a page that hangs may be why the flow failed.
const LAST_LOOK_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// A YAML or JSON file
    #[arg(required_unless_present = "schema")]
    flow: Option<PathBuf>,
    /// Only check the file, and print it as it was understood
    #[arg(long)]
    check: bool,
    /// Print the JSON Schema of a flow
    #[arg(long, conflicts_with = "flow")]
    schema: bool,
    /// Set a plain variable, which is no secret
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = variable)]
    variables: Vec<(String, String)>,
    /// Where a failure's screenshot goes [default: failure-SESSION.png]
    #[arg(long, value_name = "FILE")]
    screenshot: Option<PathBuf>,
    #[command(flatten)]
    launch: launch::Args,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    let name = name.trim();
    if name.is_empty()
        || !name
            .chars()
            .all(|character| character.is_alphanumeric() || character == '_')
    {
        return Err("a name has only letters, digits and underscores");
    }
    Ok((name.to_owned(), value.to_owned()))
}

pub(super) async fn run(args: Args, client: &Client) -> anyhow::Result<()> {
    let mut hidden = Hidden::default();
    let outcome = run_hiding(args, client, &mut hidden).await;
    outcome.map_err(|error| anyhow!(hidden.in_errors.hide_text(&super::causes(&error))))
}

async fn run_hiding(args: Args, client: &Client, hidden: &mut Hidden) -> anyhow::Result<()> {
    let Some(path) = args.flow else {
        return Ok(io::stdout().write_all(flow::schema().as_bytes())?);
    };
    let unusable = || format!("cannot use {}", path.display());
    let written: v1::Flow = files::read(&path).with_context(unusable)?;
    let folder = std::path::absolute(&path)?
        .parent()
        .context("it is no file")?
        .to_owned();
    let mut plan = flow::check(written.clone(), &args.variables, folder, hidden).with_context(unusable)?;
    if args.check {
        // A `Value` sorts the keys of maps, which would otherwise come in another order each time.
        let sorted = serde_json::from_str::<Value>(&proto::json::to_string(&written))?.to_string();
        return Ok(writeln!(io::stdout(), "{}", render::escape_json_for_terminal(sorted))?);
    }
    let rules = plan.flow.rules.take();
    plan.flow.rules = rules.map(|rules| rules::resolve_paths(rules, &path)).transpose()?;
    let flow = &plan.flow;
    let mut interrupts = Interrupts::catch()?;
    let start = Instant::now();
    let mut request = v1::CreateSessionRequest {
        label: format!("run {}", path.display()),
        ..args.launch.request(None)?
    };
    super::logins::refuse_others_if_unseen(&mut request);
    for login in &request.http_logins {
        hidden.in_errors.add(login.password.as_bytes());
        hidden.in_data.add(login.password.as_bytes());
    }
    request.http_logins.extend(flow.http_logins.iter().cloned());
    let (id, _tie) = launch::start(client, request).await?;
    let page = PageClient::oldest(client, id);
    let mut run = Run::new(&plan, &page, hidden);
    let mut outcome = interrupts.abort(run.run()).await;
    if let Err(error) = &outcome
        && let Some(refusal) = run.refused_http_login().await
    {
        outcome = Err(anyhow!("{} (before that, {refusal})", super::causes(error)));
    }
    let mut run = run.finish();

    let mut redacted = Vec::new();
    for (name, value) in &mut run.values {
        let withheld = hidden.withhold(value);
        if withheld != Withheld::Nothing {
            redacted.push(format!("values.{name}"));
        }
        if withheld == Withheld::Data && outcome.is_ok() {
            run.step = format!("values.{name}");
            outcome = Err(anyhow!(
                "the data holds a credential; if it is none, list its variable under `variables`"
            ));
        }
    }
    let mut result =
        json!({ "ok": outcome.is_ok(), "startUrl": flow.url, "values": run.values, "timings": run.timings });
    if let Err(error) = &outcome {
        result["error"] = json!({ "step": run.step, "cause": hidden.in_errors.hide_text(&super::causes(error)) });
        if !run.iteration.is_empty() {
            result["error"]["iteration"] = run.iteration.as_str().into();
        }
    }
    let screenshot = args
        .screenshot
        .unwrap_or_else(|| format!("failure-{}.png", page.session_id).into());
    let look = last_look(&page, flow.html, outcome.is_err().then_some(&screenshot), &mut result);
    let looked = tokio::time::timeout(LAST_LOOK_TIMEOUT, look)
        .await
        .unwrap_or_else(|_| Err(anyhow!("the page does not answer")));
    result["ok"] = (outcome.is_ok() && looked.is_ok()).into();
    let stopped = page.stop_session().await;
    for key in ["startUrl", "finalUrl", "title", "html"] {
        if let Some(Value::String(text)) = result.get_mut(key)
            && hidden.in_data.appear_in(text.as_bytes())
        {
            *text = hidden.in_data.hide_text(text);
            redacted.push(key.to_owned());
        }
    }
    if !redacted.is_empty() {
        note!(
            "A credential was replaced by REDACTED in: {}",
            render::escape_for_terminal(&redacted.join(", "))
        );
        result["redacted"] = redacted.into();
    }
    result["sessionId"] = page.session_id.as_str().into();
    result["totalMs"] = (start.elapsed().as_millis() as u64).into();
    writeln!(io::stdout(), "{}", render::escape_json_for_terminal(result.to_string()))?;
    outcome.with_context(|| match run.iteration.as_str() {
        "" => format!("{} failed", run.step),
        iteration => format!("{} failed at {iteration}", run.step),
    })?;
    looked?;
    stopped?;
    Ok(())
}

async fn last_look(
    page: &PageClient,
    with_html: bool,
    screenshot: Option<&Path>,
    result: &mut Value,
) -> anyhow::Result<()> {
    let oldest = page.list_pages().await?.into_iter().next().unwrap_or_default();
    for (key, text) in [("finalUrl", oldest.url), ("title", oldest.title)] {
        result[key] = if text.is_empty() { Value::Null } else { text.into() };
    }
    if let Some(file) = screenshot {
        Output::save(file, &page.screenshot(None, LAST_LOOK_TIMEOUT).await?)?;
        result["error"]["screenshot"] = file.to_string_lossy().into();
    }
    if with_html {
        result["html"] = page
            .inspect(By::Selector(":root".into()), true)
            .await?
            .outer_html
            .into();
    }
    Ok(())
}
