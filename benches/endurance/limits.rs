//! Input at and past each stated limit, with a cap on the daemon's memory and on the time of each answer.

use std::io::{self, Read};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use futures::{StreamExt, TryStreamExt};
use rustix::process::{Resource, Rlimit, prlimit};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use wiremirror::api::v1::launch::NetLog;
use wiremirror::api::{Client, dynamic};

use crate::support::{Daemon, Site, TOKEN, timed, wiremirror};

const MEMORY_CAP: u64 = 3 << 30;
const TIME_CAP: Duration = Duration::from_secs(20);
const MIB: usize = 1 << 20;

/// `Ok` if it was taken, else the refusal's words.
type Answer = Result<(), String>;

#[derive(Default)]
struct Trials {
    count: usize,
    slowest: (Duration, &'static str),
}

impl Trials {
    /// `refusal` is what the error must say, or empty for input that must be taken.
    async fn run(
        &mut self,
        name: &'static str,
        refusal: &str,
        call: impl Future<Output = anyhow::Result<Answer>>,
    ) -> anyhow::Result<()> {
        let (time, answer) = timed(tokio::time::timeout(TIME_CAP, call)).await;
        match answer.context(name)?.context(name)? {
            Ok(()) if refusal.is_empty() => {}
            Err(words) if !refusal.is_empty() && words.contains(refusal) => {}
            answer => bail!("{name}: wanted {refusal:?}, got {:.300}", format!("{answer:?}")),
        }
        (self.count, self.slowest) = (self.count + 1, self.slowest.max((time, name)));
        Ok(())
    }
}

async fn call_by_name(client: &Client, method: &str, request: Value) -> Result<(), tonic::Status> {
    let requests = futures::stream::iter([Ok(request.to_string())]).boxed();
    let mut replies = dynamic::call(
        client.channel(),
        &dynamic::method(method)?,
        Default::default(),
        requests,
    )
    .await?;
    replies.try_next().await?;
    Ok(())
}

pub async fn run() -> anyhow::Result<String> {
    let (folder, site) = (tempfile::tempdir()?, Site::start().await?);
    let daemon = Daemon::start(wiremirror(folder.path())).await?;
    let session = daemon.open(&site, NetLog::Headers).await?;
    // Set only now, since a browser would inherit it.
    prlimit(
        Some(daemon.pid()?),
        Resource::Data,
        Rlimit {
            current: Some(MEMORY_CAP),
            maximum: Some(MEMORY_CAP),
        },
    )?;
    let mut trials = Trials::default();

    for (name, method, mut request, refusal) in calls() {
        request["sessionId"] = session.id.as_str().into();
        let call = async {
            let answer = call_by_name(&daemon.client, method, request).await;
            Ok(answer.map_err(|status| status.message().to_owned()))
        };
        trials.run(name, refusal, call).await?;
    }
    session.set_rules(json!({})).await?;

    let evaluation = |size: usize| json!({ "expression": " ".repeat(size) + "0" }).to_string();
    for (name, body, refusal) in [
        ("JSON of 3.9 MiB", evaluation(4_000_000), ""),
        ("JSON of 100 MiB", evaluation(100 * MIB), "at most"),
        (
            "JSON a million deep",
            format!(r#"{{"expression":{}"#, "[".repeat(MIB)),
            "BAD_ARGUMENT",
        ),
    ] {
        trials.run(name, refusal, post(&daemon, body)).await?;
    }

    let laughs = (1..30)
        .map(|n| format!("  - &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect::<String>();
    for (name, text, refusal) in [
        (
            "YAML that expands",
            format!("rules:\n  - &a0 {{id: x}}\n{laughs}"),
            "rules.yaml",
        ),
        (
            "YAML 100,000 deep",
            format!("rules: {}", "[".repeat(100_000)),
            "rules.yaml",
        ),
    ] {
        let file = folder.path().join("rules.yaml");
        std::fs::write(&file, text)?;
        let arguments = ["rules", "--rules", file.to_str().context("not UTF-8")?];
        trials
            .run(name, refusal, command(folder.path(), &arguments, io::empty()))
            .await?;
    }
    daemon
        .evaluate("burst(0, 1, 2000)")
        .await
        .context("capture afterwards")?;

    let entry = r#"{"startedDateTime":"2026-01-01T00:00:00Z","request":{"method":"GET","url":"http://a.test/""#;
    let har = |middle: Box<dyn Read>, end: &'static str| {
        io::Cursor::new(format!(r#"{{"log":{{"entries":[{entry}"#))
            .chain(middle)
            .chain(end.as_bytes())
    };
    let text = |text: String| Box::new(io::Cursor::new(text));
    let body = |size| Box::new(br#"},"response":{"status":200,"content":{"text":""#.chain(io::repeat(b'x').take(size)));
    let headers = r#","headers":["#.to_owned() + &r#"{"name":"a","value":"b"},"#.repeat(1_000_000);
    for (name, input, refusal) in [
        (
            "a HAR of 500,000 entries",
            har(text(format!("}}}},{entry}").repeat(500_000)), "}}]}}"),
            "",
        ),
        ("an entry of 900 MiB", har(body(900 << 20), r#""}}}]}}"#), ""),
        ("an endless entry", har(body(u64::MAX), ""), "over the limit"),
        (
            "an entry of a million headers",
            har(text(headers), r#"{"name":"a","value":"b"}]}}]}}"#),
            "",
        ),
        (
            "an entry 100 million deep",
            har(Box::new(br#","x":"#.chain(io::repeat(b'[').take(100 << 20))), ""),
            "invalid HAR",
        ),
    ] {
        trials
            .run(name, refusal, command(folder.path(), &["import", "/dev/stdin"], input))
            .await?;
    }
    let Trials {
        count,
        slowest: (time, name),
    } = trials;
    Ok(format!(
        "{count} inputs taken or refused as stated; slowest {time:.1?} ({name}); daemon {} MiB",
        daemon.peak_mib()?
    ))
}

fn calls() -> Vec<(&'static str, &'static str, Value, &'static str)> {
    let patterns = |count: usize| {
        (0..count)
            .map(|n| format!("*://*.site{n}.test/*/{n}/*"))
            .collect::<Vec<_>>()
    };
    let capture = |patterns: Vec<String>| json!({ "capture": { "excludeUrlPatterns": patterns } });
    let filter = |filter: String| json!({ "filter": filter });
    let mocks = |count| {
        let mock = |url| json!({ "match": { "urls": [url] }, "mock": { "status": 200 } });
        json!({ "rules": { "rules": patterns(count).into_iter().map(mock).collect::<Value>() } })
    };
    let mock_of = |size| json!({ "rules": { "rules": [{ "match": { "urls": ["*/x"] }, "mock": { "body": { "text": "x".repeat(size) } } }] } });
    let list = (0..2_500_000)
        .map(|n| format!("||tracker{n}.test^\n"))
        .collect::<String>();
    let (evaluate, start, ls, set) = (
        "Page/Evaluate",
        "Capture/StartCapture",
        "Exchange/ListExchanges",
        "Rule/SetRules",
    );
    vec![
        (
            "a request of 3.9 MiB",
            evaluate,
            json!({ "expression": " ".repeat(4_000_000) + "0" }),
            "",
        ),
        (
            "a request of 5 MiB",
            evaluate,
            json!({ "expression": " ".repeat(5 * MIB) }),
            "too large",
        ),
        (
            "a result 10,000 deep",
            evaluate,
            json!({ "expression": "Array(1e4).fill().reduce((a) => [a], 0)" }),
            "too",
        ),
        ("10,000 patterns", start, capture(patterns(10_000)), ""),
        ("10,001 patterns", start, capture(patterns(10_001)), "10000"),
        (
            "400 patterns of 8 KiB of stars",
            start,
            capture((0..400).map(|n| format!("*{n:03}").repeat(2048)).collect()),
            "",
        ),
        ("a pattern past 8 KiB", start, capture(vec!["*a".repeat(4097)]), "8192"),
        (
            "a filter of 64 expressions",
            ls,
            filter(r"body:/\w{8}\d+[a-f]*/ ".repeat(64)),
            "",
        ),
        ("a filter of 65 terms", ls, filter("a ".repeat(65)), "64"),
        ("a filter of 1 MiB", ls, filter("a".repeat(MIB)), "4096"),
        (
            "an expression that expands",
            ls,
            filter("/((a{100}){100}){100}/".into()),
            "limit",
        ),
        (
            "an expression 2,000 deep",
            ls,
            filter(format!("/{}a{}/", "(".repeat(2000), ")".repeat(2000))),
            "nest",
        ),
        ("10,000 rules", set, mocks(10_000), ""),
        ("10,001 rules", set, mocks(10_001), "10000"),
        ("a mock of 63 MiB", set, mock_of(63 * MIB), ""),
        ("a mock of 65 MiB", set, mock_of(65 * MIB), "too large"),
        (
            "a list of 2.5 million filters",
            set,
            json!({ "rules": { "blocklist": { "lists": [{ "text": list }] } } }),
            "",
        ),
    ]
}

async fn post(daemon: &Daemon, body: String) -> anyhow::Result<Answer> {
    let host = daemon.address.trim_start_matches("http://");
    let (mut from_daemon, mut to_daemon) = tokio::net::TcpStream::connect(host).await?.into_split();
    let head = format!("POST /Page/Evaluate HTTP/1.0\r\nHost: {host}\r\nAuthorization: Bearer {TOKEN}\r\n");
    let (request, mut response) = (
        format!("{head}Content-Length: {}\r\n\r\n{body}", body.len()),
        String::new(),
    );
    // A refusal comes, and the connection ends, before all has been sent.
    drop(tokio::join!(
        to_daemon.write_all(request.as_bytes()),
        tokio::io::AsyncReadExt::read_to_string(&mut from_daemon, &mut response)
    ));
    ensure!(!response.is_empty(), "no answer");
    Ok(if response.starts_with("HTTP/1.0 200") {
        Ok(())
    } else {
        Err(response)
    })
}

async fn command(data_dir: &std::path::Path, arguments: &[&str], mut input: impl Read) -> anyhow::Result<Answer> {
    let mut command = crate::support::wrapped(&["prlimit", &format!("--data={MEMORY_CAP}")], data_dir);
    let mut child = command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    let (mut stdin, mut buffer) = (child.stdin.take().context("no input")?, vec![0; MIB]);
    while let len @ 1.. = input.read(&mut buffer)?
        && stdin.write_all(&buffer[..len]).await.is_ok()
    {}
    drop(stdin);
    let output = child.wait_with_output().await?;
    ensure!(
        matches!(output.status.code(), Some(0 | 1)),
        "it ended with {}",
        output.status
    );
    Ok(if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    })
}
