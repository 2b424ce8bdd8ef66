mod upstreams;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use wiremirror::model::Side;

use self::upstreams::{Mock, PASSWORD, Tinyproxy, USER, basic_login};
use crate::support::{Daemon, Origin, Sandbox, assert_reason, eventually, page, patiently, text};

/// Under a name that tinyproxy can resolve.
fn url(origin: &Origin, target: &str) -> String {
    origin.url(target).replace("a.localhost", "localhost")
}

fn authority(url: &str) -> &str {
    url.split('/').nth(2).unwrap()
}

async fn open(daemon: &Daemon, launch: Value, url: &str) {
    daemon.create(json!({"launch": launch})).await;
    daemon
        .call("Page/Navigate", json!({"url": url, "waitUntil": "WAIT_UNTIL_LOAD"}))
        .await;
}

async fn reaches(daemon: &Daemon, url: &str) -> bool {
    let fetch = format!("fetch('{url}', {{ mode: 'no-cors', credentials: 'include' }}).then(() => true, () => false)");
    daemon.evaluate(&fetch).await == true
}

async fn set(daemon: &Daemon, proxy: Value) -> Value {
    daemon.call("Proxy/SetProxy", json!({"proxy": proxy})).await
}

#[tokio::test]
async fn new_requests_leave_kept_alive_and_http2_connections_for_the_new_route() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page(""))]).await);
    let (daemon, tiny, socks) = (
        Daemon::start(&sandbox, &[]).await,
        Tinyproxy::start(&sandbox).await,
        Mock::socks5().await,
    );
    let (plain, secure) = (
        |path: &str| url(&origin, path),
        |path: &str| url(&origin, &format!("$TLS{path}")),
    );
    let both = async |path| assert!(reaches(&daemon, &plain(path)).await && reaches(&daemon, &secure(path)).await);
    let tunnels = || {
        tiny.log()
            .matches(&format!("CONNECT {}", authority(&secure("/"))))
            .count()
    };

    open(&daemon, json!({"relay": true}), &plain("/")).await;
    both("/direct").await;
    assert!(origin.rows().iter().any(|row| row.http2));

    sandbox.run(&["proxy", &tiny.url]).await.assert_success();
    both("/first").await;
    assert!(tiny.log().contains(&plain("/first")) && tunnels() > 0, "{}", tiny.log());

    let bare = socks.url.replace(&format!("{USER}:{PASSWORD}@"), "");
    let state = set(&daemon, json!({"url": bare, "username": USER, "password": PASSWORD})).await;
    assert_eq!(state, json!({"proxy": {"url": bare}, "hasLogin": true}));
    assert_eq!(sandbox.run(&["proxy"]).await.text(), format!("{bare} with a login\n"));
    let tunnels_before = tunnels();
    both("/second").await;
    let log = socks.log();
    assert!(
        log.contains(authority(&plain("/"))) && log.contains(authority(&secure("/"))),
        "{log}"
    );

    assert_eq!(sandbox.run(&["proxy", "--clear"]).await.text(), "direct\n");
    drop(socks);
    both("/third").await;
    assert_eq!(tunnels(), tunnels_before);
    assert!(
        ["/direct", "/second", "/third"]
            .iter()
            .all(|path| !tiny.log().contains(path))
    );

    assert!(
        origin
            .rows()
            .iter()
            .all(|row| row.header(Side::Request, "proxy-authorization").is_none())
    );
    daemon.call("Session/StopSession", json!({})).await;
    let mut search = std::process::Command::new("grep");
    search
        .args(["-rlF", "-e", PASSWORD, "-e", &basic_login()])
        .args([sandbox.path("data"), sandbox.path("log")]);
    assert_eq!(
        search.status().unwrap().code(),
        Some(1),
        "a login is in the store or the log"
    );
}

#[tokio::test]
async fn what_is_in_flight_finishes_on_the_old_route_even_while_capture_is_stopped() {
    let routes = [
        ("/", page("")),
        (
            "/slow",
            text("begun, ")
                .pause_until("/go")
                .then("ended")
                .header("Access-Control-Allow-Origin", "*"),
        ),
    ];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let (daemon, old, new) = (
        Daemon::start(&sandbox, &[]).await,
        Mock::socks5().await,
        Mock::socks5().await,
    );
    open(&daemon, json!({"proxy": {"url": old.url}}), &origin.url("/")).await;
    daemon.call("Capture/StopCapture", json!({})).await;
    let begin = "Promise.all(['$A/slow', '$TLS/slow'].map((url) => fetch(url))).then((all) => {
        self.bodies = Promise.all(all.map((response) => response.text()));
        return event(self.socket = new WebSocket('$WS/echo'), 'open').then(() => 0) })";
    daemon.evaluate(&origin.url(begin)).await;

    assert_eq!(set(&daemon, json!({"url": new.url})).await["drainingTunnels"], 2);
    let during = origin.url("$TLS/during");
    assert!(reaches(&daemon, &during).await && new.log().contains(authority(&during)));
    origin.poke("/go").await;
    assert_eq!(daemon.evaluate("bodies").await, json!(["begun, ended", "begun, ended"]));
    assert_eq!(daemon.evaluate("socket.readyState === WebSocket.OPEN").await, true);
    let drained = async { while daemon.call("Proxy/GetProxy", json!({})).await["drainingTunnels"] != 1 {} };
    patiently(drained).await.expect("the old tunnel stays open");
}

#[tokio::test]
async fn each_switch_leaves_busy_http2_connections_of_a_secure_page() {
    let routes = [("/", page("")), ("/endless", text("begun").endless())];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    open(&daemon, json!({"relay": true}), &origin.url("$TLS/")).await;
    let mut proxies = Vec::new();
    for turn in 0..3 {
        daemon
            .evaluate(&format!(
                "fetch('/endless').then((response) => {{ self.kept{turn} = response }})"
            ))
            .await;
        let proxy = Mock::socks5().await;
        set(&daemon, json!({"url": proxy.url})).await;
        let next = origin.url("$TLS/next");
        assert!(
            reaches(&daemon, &next).await && proxy.log().contains(authority(&next)),
            "switch {turn}"
        );
        proxies.push(proxy);
    }
}

#[tokio::test]
async fn a_dead_or_refusing_upstream_fails_all_but_bypassed_hosts() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page(""))]).await);
    let (daemon, tiny, socks) = (
        Daemon::start(&sandbox, &[]).await,
        Tinyproxy::start(&sandbox).await,
        Mock::socks5().await,
    );
    let (untrusted, _) = Mock::https().await;
    open(&daemon, json!({"relay": true}), &origin.url("/")).await;
    let no_login = tiny.url.replace(&format!("{USER}:{PASSWORD}@"), "");
    let wrong = |url: &str| url.replace(PASSWORD, "wrong");
    for proxy in [
        origin.url("$REFUSING"),
        no_login,
        wrong(&socks.url),
        untrusted.url.clone(),
        wrong(&tiny.url),
    ] {
        set(&daemon, json!({"url": proxy, "bypass": ["b.*"]})).await;
        for target in ["/never", "$TLS/never"] {
            assert!(
                !reaches(&daemon, &url(&origin, target)).await,
                "{target} through {proxy}"
            );
        }
        assert!(reaches(&daemon, &origin.url("$B/bypassed")).await);
    }
    assert!(origin.rows().iter().all(|row| row.path != "/never"));
    assert!(!tiny.log().contains("/bypassed"));
}

#[tokio::test]
async fn record_takes_an_https_proxy_from_the_environment() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page("await done()"))]).await);
    let (proxy, certificate) = Mock::https().await;
    std::fs::write(sandbox.path("roots.pem"), certificate).unwrap();
    let mut command = sandbox.wiremirror(&["record", &origin.url("$TLS/")]);
    command
        .env("WIREMIRROR_PROXY", &proxy.url)
        .env("SSL_CERT_FILE", sandbox.path("roots.pem"));
    let child = command.spawn().unwrap();
    origin.done().await;
    assert!(proxy.log().contains(authority(&origin.url("$TLS/"))));

    let id = rustix::process::Pid::from_raw(child.id().unwrap() as i32).unwrap();
    rustix::process::kill_process(id, rustix::process::Signal::INT).unwrap();
    let output = patiently(child.wait_with_output()).await.unwrap().unwrap();
    assert!(
        !String::from_utf8([output.stdout, output.stderr].concat())
            .unwrap()
            .contains(PASSWORD)
    );
}

#[tokio::test]
async fn the_relay_serves_no_stranger() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page(""))]).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    open(&daemon, json!({"relay": true}), &origin.url("/")).await;
    let relay = eventually("the browser shows its relay", || {
        daemon.descendants().iter().find_map(|process| {
            let (_, rest) = process.command_line.split_once("--proxy-server=http://")?;
            Some(rest.split([',']).next()?.to_owned())
        })
    });
    let (mut socket, mut answer) = (tokio::net::TcpStream::connect(relay.await).await.unwrap(), Vec::new());
    let target = origin.url("/stranger");
    let request = format!(
        "GET {target} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\r\n",
        authority(&target)
    );
    socket.write_all(request.as_bytes()).await.unwrap();
    drop(
        patiently(socket.read_to_end(&mut answer))
            .await
            .expect("the connection stays open"),
    );
    assert!(answer.is_empty() && origin.rows().iter().all(|row| row.path != "/stranger"));
}

#[tokio::test]
async fn bad_proxies_and_sessions_without_the_relay_are_refused() {
    let sandbox = Sandbox::new().await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon.create(json!({})).await;
    assert_reason(daemon.try_call("Proxy/GetProxy", json!({})).await, "NO_RELAY");
    sandbox
        .run(&["proxy", "--clear"])
        .await
        .assert_refused("`launch.relay`, or `--relay`");

    for proxy in [
        json!({"url": format!("ftp://{USER}:{PASSWORD}@localhost")}),
        json!({"url": format!("http://{USER}:{PASSWORD}@localhost:99999")}),
        json!({"url": format!("http://{USER}:{PASSWORD}@localhost"), "username": USER}),
        json!({"url": "socks5://localhost", "password": PASSWORD}),
        json!({"url": "http://localhost", "bypass": ["http://a.localhost/"]}),
    ] {
        let refusal = daemon
            .try_call("Session/CreateSession", json!({"launch": {"proxy": proxy}}))
            .await;
        assert!(!refusal.as_ref().unwrap_err().message().contains(PASSWORD));
        assert_reason(refusal, "BAD_ARGUMENT");
    }
}
