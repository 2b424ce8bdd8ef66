//! Clients that stop reading, stop sending, or vanish.

use futures::TryStreamExt;
use serde_json::{Value, json};
use storage::Extents;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use wiremirror::api::v1;
use wiremirror::model::event::Kind;
use wiremirror::model::{Body, Exchange, Response};

use crate::support::{Daemon, Sandbox, eventually, patiently};

/// How many exports the daemon runs at once.
const MOST_EXPORTS: usize = 32;

/// Stores a session with one body that is larger than all the buffers on its way.
fn store_large_body(sandbox: &Sandbox) {
    let mut writer = sandbox.catalog().create("large").unwrap();
    let extent = writer.put(&vec![b'a'; 16 << 20]).unwrap();
    let exchange = Exchange {
        id: 1,
        response: Some(Response {
            body: Some(Body::complete(extent.len)),
            ..Default::default()
        }),
        ..Default::default()
    };
    let extents = Extents {
        request: None,
        response: Some(extent),
    };
    writer.append(Kind::Completed(exchange), extents);
    writer.finish("").unwrap();
}

/// Sends a request whose body is said to have `length` bytes.
async fn post(daemon: &Daemon, path: &str, length: usize, body: &str) -> TcpStream {
    let host = daemon.address.trim_start_matches("http://");
    let request = format!(
        "POST {path} HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {}\r\nContent-Length: {length}\r\n\r\n{body}",
        daemon.token
    );
    let mut socket = TcpStream::connect(host).await.unwrap();
    socket.write_all(request.as_bytes()).await.unwrap();
    socket
}

/// Starts calls, and reads no more of them than their status.
async fn stall(daemon: &Daemon, count: usize, path: &str, body: &str) -> Vec<TcpStream> {
    let mut sockets = Vec::new();
    for _ in 0..count {
        let mut socket = post(daemon, path, body.len(), body).await;
        let mut status = [0; 12];
        patiently(socket.read_exact(&mut status)).await.unwrap().unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
        sockets.push(socket);
    }
    sockets
}

fn transfer_threads(daemon: &Daemon) -> usize {
    let threads = std::fs::read_dir(format!("/proc/{}/task", daemon.pid())).unwrap();
    let names = threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("comm")).ok());
    names.filter(|name| name.trim() == "transfer").count()
}

fn peak_mib(daemon: &Daemon) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", daemon.pid())).unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    kib.trim_end_matches("kB").trim().parse::<usize>().unwrap() >> 10
}

#[tokio::test]
async fn stalled_streams_take_little_and_give_way_to_a_healthy_client() {
    let sandbox = Sandbox::new().await;
    store_large_body(&sandbox);
    let daemon = Daemon::start(&sandbox, &[]).await;
    let before = peak_mib(&daemon);
    let bodies = stall(&daemon, 10, "/Exchange/StreamBody", r#"{"exchangeId": 1}"#).await;
    let form = format!("token={}&request=", daemon.token);
    let mut exports = stall(&daemon, 2, "/Exchange/Export", "").await;
    exports.extend(stall(&daemon, MOST_EXPORTS - 2, "/download/export", &form).await);
    assert_eq!(transfer_threads(&daemon), MOST_EXPORTS);

    let healthy = async {
        let chunks = daemon.client.exchanges().export(v1::ExportRequest::default()).await?;
        chunks
            .into_inner()
            .map_ok(|chunk| chunk.data.to_vec())
            .try_concat()
            .await
    };
    let har: Value = serde_json::from_slice(&patiently(healthy).await.unwrap().unwrap()).unwrap();
    assert_eq!(har["log"]["entries"][0]["response"]["content"]["size"], 16 << 20);
    assert!(transfer_threads(&daemon) <= MOST_EXPORTS, "no stalled export gave way");
    let grown = peak_mib(&daemon) - before;
    assert!(grown < 4 * (bodies.len() + exports.len()), "they took {grown} MiB");

    drop(exports);
    eventually("the exports have ended", || {
        (transfer_threads(&daemon) == 0).then_some(())
    })
    .await;
}

#[tokio::test]
async fn an_import_whose_client_vanishes_leaves_nothing() {
    let sandbox = Sandbox::new().await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    let line = format!(
        "{}\n",
        json!({"data": base64_simd::STANDARD.encode_to_string(r#"{"log": {"entries": ["#)})
    );
    let socket = post(&daemon, "/Exchange/Import", 1 << 20, &line).await;
    eventually("the import has begun", || sandbox.catalog().ids().unwrap().pop()).await;

    drop(socket);
    let is_gone = || std::fs::read_dir(sandbox.path("data/sessions")).unwrap().count() == 0;
    eventually("the import is gone", || {
        (is_gone() && transfer_threads(&daemon) == 0).then_some(())
    })
    .await;
}
