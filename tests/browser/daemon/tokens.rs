//! Where the data directory's token goes.

use rustix::process::Signal;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::support::{Daemon, Sandbox, patiently};

#[tokio::test]
async fn another_daemon_gets_only_the_token_in_the_environment() {
    let (sandbox, elsewhere) = (Sandbox::new().await, Sandbox::second());
    let own = Daemon::start(&sandbox, &[]).await;
    let other = Daemon::start(&elsewhere, &[]).await;

    for command in [&["sessions"][..], &["mcp"], &["open", "--print"]] {
        let outcome = sandbox.run(&[command, &["--daemon", &other.address]].concat()).await;
        outcome.assert_refused("not this data directory's running daemon: set $WIREMIRROR_TOKEN");
    }
    let mut given = sandbox.wiremirror(&["sessions", "--daemon", &other.address]);
    assert!(
        given
            .env("WIREMIRROR_TOKEN", &other.token)
            .status()
            .await
            .unwrap()
            .success()
    );

    let port = own.address.rsplit(':').next().unwrap().to_owned();
    for typed in [format!("{port} "), format!(" localhost:{port}/\r")] {
        sandbox.run(&["sessions", "--daemon", &typed]).await.assert_success();
    }
    own.stop_with(Signal::KILL).await;
    sandbox
        .run(&["sessions", "--daemon", &port])
        .await
        .assert_refused("set $WIREMIRROR_TOKEN");
}

#[tokio::test]
async fn a_client_that_outlives_its_daemon_sends_nothing_to_the_ports_next_owner() {
    let sandbox = Sandbox::new().await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    let address = daemon.address.replace("http://", "");
    let mut mcp = sandbox
        .wiremirror(&["mcp"])
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut replies = BufReader::new(mcp.stdout.take().unwrap()).lines();
    let mut ask = async |method: &str, params| {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        mcp.stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{request}\n").as_bytes())
            .await
            .unwrap();
        patiently(replies.next_line()).await.unwrap().unwrap().unwrap()
    };
    let client = json!({"name": "test", "version": "1"});
    ask(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
    )
    .await;
    daemon.stop_with(Signal::KILL).await;

    let listener = TcpListener::bind(address).await.unwrap();
    let first_connection =
        tokio::spawn(async move { listener.accept().await.unwrap().0.read(&mut [0]).await.unwrap() });
    // The first call may only find that the old connection has broken.
    for _ in 0..2 {
        let reply = ask("tools/call", json!({"name": "observe", "arguments": {}})).await;
        assert!(reply.contains(r#""isError":true"#), "{reply}");
    }
    assert_eq!(
        patiently(first_connection).await.unwrap().unwrap(),
        0,
        "it was sent bytes"
    );
}
