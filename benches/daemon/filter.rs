//! Filters over 100,000 exchanges through `wiremirror ls`, against jq on the same session's HAR.

use std::process::Stdio;

use anyhow::Context;
use storage::{Catalog, Extents};
use tokio::process::Command;
use wiremirror::model::event::Kind;
use wiremirror::model::{Body, Header, Side};

use crate::support::{Daemon, median, timed, wiremirror};

const EXCHANGES: u64 = 100_000;
const FILTERS: [(&str, &str); 3] = [
    (
        "status-code:404 -domain:*.cdn.test",
        r#".response.status == 404 and (.request.url | contains(".cdn.test/") | not)"#,
    ),
    (
        "header:x-shard=s77",
        r#"any(.response.headers[]; .name == "X-Shard" and .value == "s77")"#,
    ),
    ("response-body:needle", r#".response.content.text | contains("needle")"#),
];

async fn lines(command: &mut Command) -> anyhow::Result<usize> {
    let output = command.stderr(Stdio::inherit()).output().await?;
    anyhow::ensure!(output.status.success(), "{command:?} failed");
    Ok(output.stdout.iter().filter(|&&byte| byte == b'\n').count())
}

pub async fn run() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let catalog = Catalog::new(folder.path());
    lines(wiremirror(folder.path()).args(["record", "--sample", "--until", "idle"])).await?;
    let recorded = catalog
        .open(&catalog.resolve("")?)?
        .exchanges(0)
        .map(|entry| entry?.into_exchange())
        .collect::<Result<Vec<_>, _>>()?;
    let template = recorded
        .into_iter()
        .find(|exchange| exchange.resource_type == "fetch")
        .context("the sample made no fetch")?;
    let mut writer = catalog.create("filter")?;
    for id in 1..=EXCHANGES {
        let mut exchange = wiremirror::model::Exchange { id, ..template.clone() };
        let body = format!(
            r#"{{"id":{id},"text":"{}{}"}}"#,
            "lorem ipsum ".repeat(40),
            if id % 997 == 0 { "needle" } else { "" }
        );
        let (request, response) = exchange
            .request
            .as_mut()
            .zip(exchange.response.as_mut())
            .context("no response")?;
        request.url = format!(
            "https://{}/api/items/{id}",
            ["app.test", "img.cdn.test", "api.test"][id as usize % 3]
        );
        (response.status, response.body) = (
            if id % 101 == 0 { 404 } else { 200 },
            Some(Body::complete(body.len() as u64)),
        );
        exchange
            .headers_mut(Side::Response)
            .context("no headers")?
            .entries
            .push(Header::new("X-Shard", format!("s{}", id % 100)));
        let extents = Extents {
            request: None,
            response: Some(writer.put(body.as_bytes())?),
        };
        writer.append(Kind::Completed(exchange), extents);
        writer.commit()?;
    }
    drop(writer.finish("")?);

    let daemon = Daemon::start(wiremirror(folder.path())).await?;
    let har = folder.path().join("all.har");
    let (export, exported) = timed(lines(wiremirror(folder.path()).arg("export").arg("--har").arg(&har))).await;
    exported?;
    println!("export: {} MiB of HAR in {export:.1?}", har.metadata()?.len() >> 20);
    for (filter, condition) in FILTERS {
        let program = format!(".log.entries[] | select({condition}) | .request.url");
        let (jq, expected) = timed(lines(Command::new("jq").arg(program).arg(&har))).await;
        let (expected, mut times) = (expected?, Vec::new());
        for _ in 0..5 {
            let (time, found) = timed(lines(wiremirror(folder.path()).args(["ls", filter]))).await;
            anyhow::ensure!(found? == expected, "`{filter}` differs from jq");
            times.push(time);
        }
        let ours = median(times);
        println!(
            "filter `{filter}`: {expected} found in {ours:.0?}, jq {jq:.1?}: {:.0} times",
            jq.div_duration_f64(ours)
        );
    }
    println!("filter: daemon {} MiB", daemon.peak_mib()?);
    Ok(())
}
