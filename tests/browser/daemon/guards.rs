use serde_json::json;
use wiremirror::api::Client;
use wiremirror::api::v1::{EvaluateRequest, GetSessionRequest, ListSessionsRequest, SubscribeRequest};

use crate::support::{Daemon, Origin, Sandbox, assert_reason, page, patiently};

const LIST: &str = "POST /SessionService/ListSessions";

#[tokio::test]
async fn calls_need_the_token_a_loopback_host_and_no_foreign_origin() {
    let sandbox = Sandbox::new().await;
    let daemon = Daemon::start(&sandbox, &["--allow-origin", "https://app.test"]).await;
    let bearer = &*format!("Authorization: Bearer {}", daemon.token);
    for (line, headers, body, expected) in [
        (LIST, &[bearer][..], "", "200 OK"),
        (LIST, &[], "", "BAD_TOKEN"),
        (LIST, &["Authorization: Bearer guess"], "", "401 Unauthorized"),
        (LIST, &[bearer, "Origin: https://other.test"], "", "FOREIGN_ORIGIN"),
        (LIST, &[bearer, "Origin: null"], "", "FOREIGN_ORIGIN"),
        (LIST, &[bearer, "Host: rebound.test"], "", "FOREIGN_ORIGIN"),
        (
            LIST,
            &[bearer, "Origin: https://app.test"],
            "",
            "access-control-allow-origin: https://app.test",
        ),
        (LIST, &[bearer], r#"{"typo": 1}"#, "typo"),
        ("POST /SessionService/Nothing", &[bearer], "", "METHOD_NOT_FOUND"),
        ("POST /grpc.health.v1.Health/Check", &[], "", "SERVING"),
        ("GET /metrics", &[], "", "BAD_TOKEN"),
        (
            "GET /metrics",
            &[bearer],
            "",
            r#"ListSessions",code="UNAUTHENTICATED"} 2"#,
        ),
    ] {
        let response = daemon.http(line, headers, body).await;
        assert!(response.contains(expected), "{line} {headers:?}: {response}");
    }
    let mode = std::os::unix::fs::MetadataExt::mode(&std::fs::metadata(sandbox.path("data/token")).unwrap());
    assert_eq!(mode & 0o777, 0o600);
    sandbox
        .run(&["serve", "--listen", "0.0.0.0:0"])
        .await
        .assert_refused("TLS");
}

#[tokio::test]
async fn a_recorded_page_cannot_call_even_with_the_token() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page(""))]).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon.create(json!({"url": origin.url("/")})).await;
    // A form's fields can carry the token without a preflight, so only the daemon's own check can refuse this.
    let attempt = format!(
        "fetch('{}/download/export', {{ method: 'POST', mode: 'no-cors', body: 'token={}' }}).then(() => 'sent')",
        daemon.address, daemon.token
    );

    assert_eq!(daemon.evaluate(&attempt).await, "sent");
    let bearer = format!("Authorization: Bearer {}", daemon.token);
    let metrics = daemon.http("GET /metrics", &[&bearer], "").await;
    assert!(metrics.contains(r#"Export",code="PERMISSION_DENIED"} 1"#), "{metrics}");
}

#[tokio::test]
async fn a_read_only_token_reads_one_session_until_it_runs_out() {
    let sandbox = Sandbox::new().await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    let (own, other) = (
        daemon.create(json!({"launch": {"cdpEndpoint": true}})).await,
        daemon.create(json!({})).await,
    );
    let reader = async |lifetime: &str| {
        let token = daemon
            .call("Session/IssueToken", json!({"sessionId": own, "lifetime": lifetime}))
            .await;
        Client::connect(&daemon.address, token["token"].as_str().unwrap())
            .await
            .unwrap()
    };

    let client = reader("600s").await;
    let listed = client
        .sessions()
        .list_sessions(ListSessionsRequest::default())
        .await
        .unwrap()
        .into_inner()
        .sessions;
    assert_eq!(
        listed
            .iter()
            .map(|session| (&session.id, &*session.cdp_endpoint))
            .collect::<Vec<_>>(),
        [(&own, "")]
    );
    assert_reason(
        client
            .sessions()
            .get_session(GetSessionRequest { session_id: other })
            .await,
        "READ_ONLY",
    );
    assert_reason(client.pages().evaluate(EvaluateRequest::default()).await, "READ_ONLY");
    assert_reason(
        client
            .capture()
            .subscribe(SubscribeRequest {
                stop_session_on_leave: true,
                ..Default::default()
            })
            .await,
        "READ_ONLY",
    );

    let brief = reader("0.5s").await;
    let ending = async {
        let mut stream = brief
            .capture()
            .subscribe(SubscribeRequest::default())
            .await?
            .into_inner();
        while stream.message().await?.is_some() {}
        Ok(())
    };
    assert_reason(patiently(ending).await.unwrap(), "BAD_TOKEN");
}

#[tokio::test]
async fn a_deadline_ends_a_call_that_would_hang() {
    let sandbox = Sandbox::new().await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon.create(json!({"url": "about:blank"})).await;
    let headers = [
        &*format!("Authorization: Bearer {}", daemon.token),
        "grpc-timeout: 100m",
    ];

    assert!(
        daemon
            .http("POST /Capture/Subscribe", &headers, "")
            .await
            .contains("DEADLINE_EXCEEDED")
    );
    // A tonic client would end the call by itself, so this one is written out as gRPC-Web.
    let message = EvaluateRequest {
        expression: "new Promise(() => {})".into(),
        ..Default::default()
    };
    let message = String::from_utf8(prost::Message::encode_to_vec(&message)).unwrap();
    let frame = format!("\0\0\0\0{}{message}", message.len() as u8 as char);
    let grpc_headers = [headers[0], headers[1], "Content-Type: application/grpc-web+proto"];
    let answer = daemon
        .http("POST /wiremirror.v1.PageService/Evaluate", &grpc_headers, &frame)
        .await;
    let deadline_exceeded = format!("grpc-status: {}\r\n", tonic::Code::DeadlineExceeded as i32);
    assert!(answer.contains(&deadline_exceeded), "{answer}");
    let answer = daemon
        .http(
            "POST /Page/Evaluate",
            &headers,
            r#"{"expression": "new Promise(() => {})"}"#,
        )
        .await;
    assert!(answer.contains("DEADLINE_EXCEEDED"), "{answer}");
}

#[tokio::test]
async fn with_tls_remote_clients_use_the_certificate_and_the_local_cli_needs_none() {
    let sandbox = Sandbox::new().await;
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(sandbox.path("cert.pem"), identity.cert.pem()).unwrap();
    std::fs::write(sandbox.path("key.pem"), identity.signing_key.serialize_pem()).unwrap();
    let mut daemon = sandbox
        .wiremirror(&[
            "serve",
            "--listen",
            "0",
            "--tls-cert",
            "cert.pem",
            "--tls-key",
            "key.pem",
        ])
        .spawn()
        .unwrap();
    let line = tokio::io::AsyncBufReadExt::lines(tokio::io::BufReader::new(daemon.stdout.take().unwrap()))
        .next_line()
        .await;
    let address = line.unwrap().unwrap().replace("Listening on ", "");

    sandbox.run(&["token"]).await.assert_refused("no session");
    sandbox
        .run(&["sessions", "--daemon", &address])
        .await
        .assert_refused("certificate");
    let trusting = sandbox
        .wiremirror(&["sessions", "--daemon", &address])
        .env("SSL_CERT_FILE", "cert.pem")
        .output()
        .await;
    assert!(trusting.unwrap().status.success());
}
