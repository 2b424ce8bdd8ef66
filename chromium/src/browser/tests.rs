//! What a panic on the session's thread does, shown with a browser that says yes to every command.

use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_tungstenite::tungstenite::Message;

use super::*;

/// Returns once its client has gone.
async fn agree_to_everything(listener: TcpListener) {
    let (stream, _) = listener.accept().await.unwrap();
    let mut socket = tokio_tungstenite::accept_async(stream).await.unwrap();
    while let Some(Ok(Message::Text(text))) = socket.next().await {
        let command: Value = serde_json::from_str(&text).unwrap();
        let reply = json!({ "id": command["id"], "result": { "product": "Fake/1" } });
        drop(socket.send(Message::text(reply.to_string())).await);
    }
}

async fn assert_fails_cleanly(cause_panic: impl FnOnce(&Browser)) {
    let folder = tempfile::tempdir().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("ws://{}/", listener.local_addr().unwrap());
    let fake = tokio::spawn(agree_to_everything(listener));
    let config = Config {
        browser: BrowserSource::Attach { endpoint },
        label: String::new(),
        data_dir: folder.path().to_owned(),
        policy: None,
        emulation: Emulation::default(),
        conduct: Conduct::default(),
        relay: None,
    };
    let browser = Browser::start(config).await.unwrap();

    cause_panic(&browser);
    assert!(browser.ended().await.is_failure);
    let manifest = browser.store().manifest();
    assert!(manifest.failed && manifest.is_finished());
    assert_eq!(manifest.end_reason, pump::PANICKED);
    assert_eq!(manifest.progress.totals.losses, 1);
    assert!(matches!(browser.commit().await, Err(Error::NotRunning(_))));
    assert!(matches!(
        browser.cookies().await,
        Err(Error::Command(cdp::Error::Closed))
    ));

    drop(browser);
    fake.await.unwrap();
    // A store that is still held cannot be deleted.
    Catalog::new(folder.path()).delete(&manifest.id).unwrap();
}

#[tokio::test]
async fn a_panic_in_the_recorder_fails_the_session() {
    assert_fails_cleanly(|browser| drop(browser.with_recorder::<(), _>(|_| panic!("on purpose")))).await;
}

#[tokio::test]
async fn a_panic_in_a_task_fails_the_session() {
    assert_fails_cleanly(|browser| drop(browser.spawn::<()>(async { panic!("on purpose") }))).await;
}
