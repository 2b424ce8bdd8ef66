//! A page of 100,000 nodes through a mirror, against the protocol's own `DOM.getDocument`.

use std::time::Duration;

use anyhow::Context;
use chromium::internals::{Cdp, SessionId, Transport};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use wiremirror::api::v1::create_session_request::Browser;
use wiremirror::api::v1::dom_change::Kind;
use wiremirror::api::v1::node_query::By;
use wiremirror::api::v1::{self};
use wiremirror::tree::LiveTree;

use crate::support::{Daemon, median, timed, wiremirror};

/// 10,000 rows of 10 nodes each.
const BUILD: &str = r#"document.body.innerHTML = '<ul id=list hidden>' + Array.from({ length: 10000 }, (_, n) =>
    `<li class=row data-n=${n}><div class=name><a href=/item/${n}>Item ${n}</a></div><span>in stock</span> <p>About <b>it</b></p></li>`
).join(''); 0"#;
const ROUNDS: usize = 5;

struct Page {
    cdp: Cdp,
    session: SessionId,
}

impl Page {
    /// Loads the page afresh, so that nothing is left from an earlier round.
    async fn load(daemon: &Daemon, cdp: &Cdp) -> anyhow::Result<Self> {
        let blank = v1::NavigateRequest {
            url: "data:text/html,".into(),
            wait_until: v1::WaitUntil::Load.into(),
            ..Default::default()
        };
        let frame = daemon
            .client
            .pages()
            .navigate(blank)
            .await?
            .into_inner()
            .main_frame
            .context("no frame")?;
        daemon.evaluate(BUILD).await?;
        let attach = json!({"targetId": frame.id, "flatten": true});
        let attached: Value = cdp.call(&SessionId::browser(), "Target.attachToTarget", attach).await?;
        let page = Self {
            cdp: cdp.clone(),
            session: attached["sessionId"].as_str().context("no session")?.into(),
        };
        page.heap_kib().await?;
        Ok(page)
    }

    async fn heap_kib(&self) -> anyhow::Result<u64> {
        self.cdp
            .call::<IgnoredAny>(&self.session, "HeapProfiler.collectGarbage", json!({}))
            .await?;
        let heap: Value = self.cdp.call(&self.session, "Runtime.getHeapUsage", json!({})).await?;
        Ok(["usedSize", "embedderHeapUsedSize"]
            .iter()
            .filter_map(|part| heap[part].as_f64())
            .sum::<f64>() as u64
            / 1024)
    }

    /// Until the reply has been parsed into a tree, as the mirror's is.
    async fn get_document(&self) -> anyhow::Result<Duration> {
        let ask = || {
            self.cdp
                .call::<Value>(&self.session, "DOM.getDocument", json!({"depth": -1, "pierce": true}))
        };
        let (time, reply) = timed(async { ask().await }).await;
        self.cdp
            .call::<IgnoredAny>(&self.session, "DOM.disable", json!({}))
            .await?;
        Ok(reply.map(|_| time)?)
    }
}

pub async fn run() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let daemon = Daemon::start(wiremirror(folder.path())).await?;
    let browser = Some(Browser::Launch(v1::Launch {
        cdp_endpoint: true,
        ..Default::default()
    }));
    let conduct = Some(v1::Conduct {
        allow_schemes: vec!["data".into()],
        ..Default::default()
    });
    let session = daemon
        .client
        .sessions()
        .create_session(v1::CreateSessionRequest {
            browser,
            conduct,
            ..Default::default()
        })
        .await?;
    let (cdp, mut reader) = Cdp::new(Transport::attach(&session.get_ref().cdp_endpoint).await?);
    tokio::spawn(async move { while reader.next().await.is_ok() {} });
    let open = async |depth| {
        LiveTree::open(
            &daemon.client,
            v1::MirrorRequest {
                depth: Some(depth),
                keep_open: true,
                ..Default::default()
            },
        )
        .await
    };

    let (mut protocol, mut top, mut whole) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        protocol.push(Page::load(&daemon, &cdp).await?.get_document().await?);
        for (depth, times, least) in [(2, &mut top, 4), (-1, &mut whole, 100_000)] {
            Page::load(&daemon, &cdp).await?;
            let (time, live) = timed(open(depth)).await;
            anyhow::ensure!(live?.tree().len() >= least, "the tree is too small");
            times.push(time);
        }
    }
    let protocol = median(protocol);
    for (name, time) in [("first tree", median(top)), ("whole tree", median(whole))] {
        println!(
            "mirror: {name} {time:.1?}, DOM.getDocument {protocol:.0?}: {:.2} times",
            time.div_duration_f64(protocol)
        );
    }

    let page = Page::load(&daemon, &cdp).await?;
    let mut live = open(0).await?;
    let list = *live
        .reveal(By::Selector("#list".into()))
        .await?
        .last()
        .context("no list")?;
    live.expand(list, 1, false).await?;
    let (mut bytes, mut nodes) = (0, 0);
    let insert = daemon.evaluate("list.children[5000].before(document.createElement('li')); 0");
    let on_change = |_: &_, kind: &Kind| {
        nodes += if let Kind::Insert(insert) = kind {
            insert.nodes.len()
        } else {
            1
        }
    };
    let (time, sent) = timed(async {
        tokio::join!(
            insert,
            live.next_with(|batch| bytes += prost::Message::encoded_len(batch), on_change)
        )
    })
    .await;
    sent.0.and(sent.1.map_err(Into::into))?;
    println!("mirror: one insert among 10,000 rows: {nodes} node, {bytes} bytes, {time:.1?}");

    daemon
        .evaluate("while (list.children.length > 200) list.lastChild.remove()")
        .await?;
    for round in 1..=1000 {
        live.expand(list, -1, false).await?;
        live.collapse(list).await?;
        if [100, 1000].contains(&round) {
            let (in_page, in_daemon) = (page.heap_kib().await?, daemon.memory_kib("VmRSS:")?);
            println!(
                "mirror: after {round} rounds of opening and closing 2,000 nodes: page {in_page} KiB, daemon {in_daemon} KiB"
            );
        }
    }
    daemon.stop_session().await.map(drop)
}
