use serde_json::json;

use crate::support::{
    Daemon, Origin, Reply, RunningBrowser, Sandbox, Stage, assert_reason, html, page, record_with, redirect, script,
    typed,
};

/// Each tries a fetch and a WebSocket whenever it is told to, and says when both have ended.
const TRY: &str = "self.attempt = (name, prefix) => Promise.all([get(prefix + name).catch(() => {}),
    ((socket) => Promise.race([event(socket, 'open'), event(socket, 'close')]))(new WebSocket('$WS' + prefix + 'socket-' + name))]);";

fn everyone() -> Vec<(&'static str, Reply)> {
    let main = format!(
        "{TRY} const worker = new Worker('/worker.js'), {{ port }} = new SharedWorker('/shared.js'); port.start();
        navigator.serviceWorker.register('/service.js'); const {{ active }} = await navigator.serviceWorker.ready;
        navigator.serviceWorker.startMessages(); await load('iframe', {{ src: '$B/frame' }}); const popup = open('/frame'); await event(popup, 'load');
        self.everywhere = async (prefix) => {{
            await attempt('page', prefix);
            for (const [to, from] of [[worker, worker], [port, port], [active, navigator.serviceWorker]]) {{ to.postMessage(prefix); await message(from) }}
            for (const to of [frames[0], popup]) {{ to.postMessage(prefix, '*'); await message() }}
        }}; await done()"
    );
    vec![
        ("/", page(&main)),
        (
            "/frame",
            page(&format!(
                "{TRY} onmessage = (e) => attempt(opener ? 'popup' : 'frame', e.data).then(() => e.source.postMessage('', '*'))"
            )),
        ),
        (
            "/worker.js",
            script(&format!(
                "{TRY} onmessage = (e) => attempt('worker', e.data).then(() => postMessage(''))"
            )),
        ),
        (
            "/shared.js",
            script(&format!(
                "{TRY} onconnect = ({{ ports: [p] }}) => p.onmessage = (e) => attempt('shared', e.data).then(() => p.postMessage(''))"
            )),
        ),
        (
            "/service.js",
            script(&format!(
                "{TRY} onmessage = (e) => e.waitUntil(attempt('service', e.data).then(() => e.source.postMessage('')))"
            )),
        ),
        ("/hop", redirect(302, "/bad/after-redirect")),
    ]
}

fn reached(stage: &Stage, prefix: &str) -> Vec<String> {
    stage
        .origin
        .rows()
        .into_iter()
        .map(|row| row.path)
        .filter(|path| path.starts_with(prefix))
        .collect()
}

#[tokio::test]
async fn a_blocklist_holds_at_once_in_all_that_is_running_and_ends_when_cleared() {
    let stage = Stage::new(everyone()).await;
    stage.origin.done().await;
    stage
        .daemon
        .call("Rule/SetBlocklist", json!({"blocklist": {"patterns": ["*/bad/*"]}}))
        .await;

    stage.run("await everywhere('/bad/'); await everywhere('/good/')").await;
    assert_eq!(reached(&stage, "/bad/"), [""; 0]);
    assert_eq!(stage.hits("/good/"), 12);
    for blocked in ["/bad/page", "/bad/socket-worker"] {
        let exchange = stage.exchange(blocked).await;
        assert!(
            exchange.rules == ["blocklist"] && exchange.error.contains("BLOCKED_BY_CLIENT"),
            "{exchange:?}"
        );
    }
    assert_eq!(
        stage.daemon.call("Rule/ListRules", json!({})).await["blocklist"]["hits"],
        12
    );

    let refused = stage
        .daemon
        .try_call(
            "Rule/SetBlocklist",
            json!({"blocklist": {"patterns": ["*", "bad.test/*"]}}),
        )
        .await;
    assert!(
        refused
            .as_ref()
            .unwrap_err()
            .message()
            .starts_with("blocklist.patterns[1]")
    );
    assert_reason(refused, "BAD_RULE");
    assert_eq!(stage.fetch("'/bad/still'").await, "failed");
    stage.daemon.call("Rule/SetBlocklist", json!({})).await;
    stage.run("await everywhere('/bad/')").await;
    assert_eq!(stage.hits("/bad/"), 12);
}

#[tokio::test]
async fn a_blocklist_holds_in_all_that_starts_later_and_for_every_kind_of_request() {
    let mut routes = everyone();
    routes.push(("/before", page("")));
    routes.swap(0, 6);
    (routes[0].0, routes[6].0) = ("/", "/main");
    let stage = Stage::new(routes).await;
    stage
        .daemon
        .call("Rule/SetBlocklist", json!({"blocklist": {"patterns": ["*/bad/*"]}}))
        .await;
    stage.navigate("/main").await;
    stage.origin.done().await;

    let kinds = format!(
        "await everywhere('/bad/'); await get('/hop').catch(() => {{}});
        for (const [tag, site] of [['img', ''], ['script', ''], ['iframe', '{}']]) await load(tag, {{ src: site + '/bad/' + tag }});
        await event(new Worker('/bad/worker.js'), 'error'); await event(new SharedWorker('/bad/shared.js'), 'error');
        await navigator.serviceWorker.register('/bad/service.js').catch(() => {{}}); await event(new EventSource('/bad/events'), 'error');
        open('/bad/popup', '_blank', 'noopener');
        onpagehide = () => {{ navigator.sendBeacon('/bad/beacon'); fetch('/bad/keepalive', {{ keepalive: true }}); navigator.sendBeacon('/good/beacon') }}",
        stage.origin.url("$C")
    );
    stage.run(&kinds).await;
    stage.navigate("$C/").await;
    stage.origin.requested("/good/beacon").await;
    stage.daemon.call("Session/StopSession", json!({})).await;
    assert_eq!(reached(&stage, "/bad/"), [""; 0]);
}

#[tokio::test]
async fn record_blocks_by_pattern_and_by_lists() {
    let folder = tempfile::tempdir().unwrap();
    let [hosts, filters] = ["hosts", "easy.txt"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    std::fs::write(&hosts, "\u{feff}# ads\r\n0.0.0.0 b.localhost\r\n").unwrap();
    std::fs::write(&filters, "[Adblock Plus 2.0]\n/track/*$image\n@@/track/fine\n").unwrap();
    let script =
        "for (const src of ['$B/a', '/track/b', '/track/fine', '/q?a[1]', '/qxa1']) await load('img', { src });
        await get('/track/fetched'); await event(new WebSocket('$B/socket'), 'close'); await done()";
    let recording = record_with(
        &["--block", "*/q?a[1]", "--block-list", &hosts, "--block-list", &filters],
        [("/", page(script))],
    )
    .await;

    let paths: Vec<_> = recording.origin.rows().into_iter().map(|row| row.path).collect();
    assert_eq!(paths, ["/", "/track/fine", "/qxa1", "/track/fetched", "/done"]);
    assert_eq!(
        recording
            .exchanges
            .iter()
            .filter(|exchange| exchange.rules == ["blocklist"])
            .count(),
        4
    );
    recording.assert_exact();
}

#[tokio::test]
async fn offline_nothing_leaves_but_mocks_answer() {
    let stage = Stage::new(everyone()).await;
    stage.origin.done().await;
    stage
        .add_rules(json!([{"match": {"urls": ["*/mocked"]}, "mock": {"body": {"text": "here"}}}]))
        .await;
    stage
        .daemon
        .call("Rule/SetThrottle", json!({"throttle": {"offline": true}}))
        .await;

    stage.run("await everywhere('/out/')").await;
    assert_eq!(
        (reached(&stage, "/out/"), &*stage.fetch("'/mocked'").await),
        (vec![], "200 here")
    );
    assert_eq!(stage.daemon.evaluate("navigator.onLine").await, false);

    stage
        .daemon
        .call("Rule/SetThrottle", json!({"throttle": {"latency": "0.3s"}}))
        .await;
    assert!(stage.fetch("'/slow'").await.starts_with("200"));
    // A throttle can only make it take longer, so this holds on any machine.
    assert!(stage.exchange("/slow").await.duration_ms() >= 290.0);
}

#[tokio::test]
async fn a_rule_holds_for_what_is_in_the_memory_cache() {
    let kept = |content_type, body| typed(content_type, body).header("Cache-Control", "max-age=3600");
    let stage = Stage::new([
        (
            "/",
            html("<link rel=stylesheet href=/a.css><script src=/a.js></script><body>"),
        ),
        ("/a.js", kept("text/javascript", "self.ran = 'real'")),
        ("/a.css", kept("text/css", "body { order: 7 }")),
    ])
    .await;
    let load = async || {
        stage.navigate("/").await;
        stage
            .daemon
            .evaluate("`${self.ran} ${getComputedStyle(document.body).order}`")
            .await
    };
    assert_eq!(load().await, "real 7");

    stage
        .daemon
        .call("Rule/SetBlocklist", json!({"blocklist": {"patterns": ["*/a.css"]}}))
        .await;
    assert_eq!(load().await, "real 0");
    let headers = json!([{"name": "Cache-Control", "value": "max-age=3600"}]);
    let mock = json!({"headers": headers, "body": {"text": "self.ran = 'mock'"}});
    stage
        .add_rules(json!([{"match": {"urls": ["*/a.js"]}, "mock": mock}]))
        .await;
    assert_eq!(load().await, "mock 0");
    stage.daemon.call("Rule/SetRules", json!({})).await;
    assert_eq!(load().await, "real 7");
    let once = json!({"body": {"text": "self.ran = 'once'"}});
    stage
        .add_rules(json!([{"match": {"urls": ["*/a.js"]}, "times": 1, "modify": once}]))
        .await;
    assert_eq!([load().await, load().await], ["once 7", "real 7"]);
    assert_eq!(stage.hits("/a."), 2, "the HTTP cache was emptied too");
}

#[tokio::test]
async fn a_shared_worker_that_no_interceptor_can_reach_does_not_escape() {
    let start = "const source = `onconnect = ({ ports: [p] }) => p.onmessage = (e) =>
            fetch('$A' + e.data).then(() => 'loaded', () => 'failed').then((outcome) => p.postMessage(outcome))`;
        const ports = [1, 2, 3].map(() => new SharedWorker(URL.createObjectURL(new Blob([source]))).port);
        self.ask = (path) => Promise.all(ports.map((port) => {
            port.start(); port.postMessage(path); return message(port).then((answer) => answer.data)
        })).then(String);
        await ask('/first'); await done()";
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page(start))]).await);
    let mut browser = RunningBrowser::launch(&sandbox).await;
    browser.devtools.open(&origin.url("/")).await;
    origin.done().await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon
        .create(json!({"attach": {"endpoint": browser.http_endpoint}}))
        .await;
    let stage = Stage {
        daemon,
        origin,
        sandbox,
    };
    let pages = stage.daemon.call("Page/ListPages", json!({})).await["pages"].take();
    for blank in pages
        .as_array()
        .unwrap()
        .iter()
        .filter(|page| page["url"] == "about:blank")
    {
        stage
            .daemon
            .call("Page/ClosePage", json!({"pageId": blank["id"]}))
            .await;
    }

    stage
        .daemon
        .call("Rule/SetBlocklist", json!({"blocklist": {"patterns": ["*/bad/*"]}}))
        .await;
    stage
        .add_rules(json!([{"match": {"urls": ["*/mocked"]}, "mock": {}}]))
        .await;
    assert_eq!(stage.daemon.evaluate("ask('/bad/a')").await, "failed,failed,failed");
    assert_eq!(stage.daemon.evaluate("ask('/good/a')").await, "loaded,loaded,loaded");
    stage.run("await ask('/mocked')").await;
    assert_eq!(
        (stage.hits("/bad/"), stage.hits("/mocked"), stage.hits("/.wiremirror")),
        (0, 0, 0)
    );
    assert_eq!(stage.exchange("/bad/a").await.rules, ["blocklist"]);
    assert_eq!(
        stage.daemon.call("Rule/ListRules", json!({})).await["blocklist"]["hits"],
        3
    );
    assert_eq!(
        stage
            .daemon
            .call("Exchange/ListExchanges", json!({"filter": "probe"}))
            .await["exchanges"],
        json!(null)
    );

    stage.daemon.call("Rule/SetRules", json!({})).await;
    assert_eq!(stage.daemon.evaluate("ask('/bad/b')").await, "loaded,loaded,loaded");
}
