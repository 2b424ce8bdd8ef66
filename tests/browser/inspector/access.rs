use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{Viewer, stage};
use crate::support::{Origin, Sandbox, assert_reason, html, patiently};

#[tokio::test]
async fn open_shows_the_sample_site() {
    let sandbox = Sandbox::new().await;
    let mut child = sandbox.wiremirror(&["open", "--sample", "--print"]).spawn().unwrap();
    let url = patiently(BufReader::new(child.stdout.take().unwrap()).lines().next_line()).await;
    let viewer = Viewer::at(&url.unwrap().unwrap().expect("no address")).await;
    viewer.run("for (const row of ['/sign-in', 'b.localhost', 'from=worker', 'websocket']) await see('[role=option]', row)").await;
    crate::support::signal(child.id().unwrap(), rustix::process::Signal::INT);
    assert!(patiently(child.wait()).await.unwrap().unwrap().success());
}

#[tokio::test]
async fn a_read_only_token_watches_and_cannot_act() {
    let stage = stage([("/", html(super::views::FIELD))]).await;
    let issued = stage.daemon.call("Session/IssueToken", json!({})).await;
    let (address, token) = (&stage.daemon.address, issued["token"].as_str().unwrap());
    let viewer = Viewer::at(&format!("{address}/#view=live")).await;
    let buttons = viewer
        .run(&format!(
            "await enter('[name=token]', 'wrong'); await gone('.empty', 'is needed'); await enter('[name=token]', '{token}');
            await see('.badge', 'read-only'); await see('.screen img'); await click('nav a', 'Rules'); await see('.empty', 'No rules');
            return all('main button').map((button) => button.textContent)"
        ))
        .await;
    assert_eq!(buttons, json!([]));
    let reader = wiremirror::api::Client::connect(address, token).await.unwrap();
    let mut view = wiremirror::api::v1::view_service_client::ViewServiceClient::new(reader.channel());
    assert_reason(
        view.send_input(wiremirror::api::v1::SendInputRequest::default()).await,
        "READ_ONLY",
    );

    let frames = format!("<iframe src='{address}/embed#token={token}'></iframe><iframe src='{address}/'></iframe>");
    let host = Origin::serve([("/", html(&frames))]).await;
    viewer
        .daemon
        .call(
            "Page/Navigate",
            json!({"url": host.url("/"), "waitUntil": "WAIT_UNTIL_LOAD"}),
        )
        .await;
    let pages = viewer.daemon.call("Page/ListPages", json!({})).await;
    let frames = &pages["pages"][0]["mainFrame"]["children"];
    let is_shown = format!(
        "(async () => {{ {} return Boolean(await see('.screen img')) }})()",
        include_str!("user.js")
    );
    let embedded = frames
        .as_array()
        .unwrap()
        .iter()
        .filter(|frame| frame["url"].as_str().unwrap().starts_with(address));
    let [embedded] = embedded.collect::<Vec<_>>()[..] else {
        panic!("only the embed may be framed: {frames}")
    };
    let shown = viewer
        .daemon
        .call(
            "Page/Evaluate",
            json!({"frameId": embedded["id"], "expression": is_shown}),
        )
        .await;
    assert_eq!(shown["value"], true);
}

#[tokio::test]
async fn raw_bodies_are_downloads_that_need_the_token() {
    let stage = stage([("/", html("<script>self.ran = 1</script>"))]).await;
    stage.daemon.call("Page/WaitForIdle", json!({})).await;
    let form = |token: &str| format!(r#"token={token}&request={{"exchangeId":1}}"#);
    let body = stage
        .daemon
        .http("POST /download/body", &[], &form(&stage.daemon.token))
        .await;
    for part in [
        "application/octet-stream",
        "attachment; filename=body-1.bin",
        "nosniff",
        "self.ran = 1",
    ] {
        assert!(body.contains(part), "{body}");
    }
    assert!(
        stage
            .daemon
            .http("POST /download/body", &[], &form("wrong"))
            .await
            .starts_with("HTTP/1.1 401")
    );
    let foreign = stage
        .daemon
        .http(
            "POST /download/body",
            &["Origin: http://a.test"],
            &form(&stage.daemon.token),
        )
        .await;
    assert!(foreign.starts_with("HTTP/1.1 403"));
    let har = stage
        .daemon
        .http("POST /download/export", &[], &format!("token={}", stage.daemon.token))
        .await;
    assert!(har.contains("session.har") && har.contains("\"entries\""), "{har}");
}
