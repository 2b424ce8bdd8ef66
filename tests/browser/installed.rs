//! What a new or upgraded installation must be able to do.

use serde_json::Value;

use crate::support::Sandbox;

#[tokio::test]
async fn doctor_passes_names_what_is_missing_and_leaves_no_session() {
    let sandbox = Sandbox::new().await;
    let healthy = sandbox.run(&["doctor"]).await;
    assert!(
        healthy.status.success(),
        "{}{}",
        String::from_utf8_lossy(&healthy.stdout),
        healthy.stderr
    );
    assert_eq!(
        String::from_utf8_lossy(&healthy.stdout)
            .lines()
            .filter(|line| line.starts_with("ok "))
            .count(),
        8
    );
    let lacking = sandbox.run(&["doctor", "--netlog", "off"]).await;
    assert!(!lacking.status.success() && String::from_utf8_lossy(&lacking.stdout).contains("FAILED  headers"));
    assert_eq!(sandbox.catalog().ids().unwrap(), Vec::<String>::new());
}

/// `tests/format-1` is a recording of the sample site. It must never be written again.
#[tokio::test]
async fn a_store_of_format_1_opens_whole() {
    let sandbox = Sandbox::new().await;
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1");
    assert!(
        std::process::Command::new("cp")
            .args(["-R", fixture])
            .arg(sandbox.path("data"))
            .status()
            .unwrap()
            .success()
    );
    let session: Value = serde_json::from_slice(&sandbox.run(&["call", "Session/GetSession"]).await.stdout).unwrap();
    assert_eq!(
        session["totals"],
        serde_json::json!({"exchanges": 19, "messages": 6, "bodyBytes": 7952})
    );
    let store = sandbox.catalog().open(session["id"].as_str().unwrap()).unwrap();
    let mut bodies = ring::digest::Context::new(&ring::digest::SHA256);
    for entry in store.exchanges(0) {
        let body = store.body(&entry.unwrap(), wiremirror::model::Side::Response).unwrap();
        bodies.update(&body.read_range(0, body.size()).unwrap());
    }
    assert_eq!(
        data_encoding::HEXLOWER.encode(bodies.finish().as_ref()),
        "8c5a606eb256364306058e02c940f7d9f75878df09058ba7931ef5dab4f86b46"
    );
}
