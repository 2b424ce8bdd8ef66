use futures::StreamExt;
use proto::{dynamic, reason_of};
use serde_json::{Value, json};

use super::*;

async fn refusal(services: &Services, method: &str, request: &Value) -> String {
    let requests = futures::stream::iter([Ok(request.to_string())]).boxed();
    let method = dynamic::method(method).unwrap();
    let outcome = dynamic::call(services.in_process(), &method, Default::default(), requests).await;
    reason_of(&outcome.err().expect("the call is refused"))
}

#[tokio::test]
async fn a_daemon_that_listens_beyond_loopback_takes_no_paths() {
    let data = tempfile::tempdir().unwrap();
    let services = |is_exposed| Services::for_daemon(data.path(), Tokens::new("secret"), is_exposed);
    let path = data.path().join("missing");
    // The viewport is checked after the paths, and keeps a daemon that accepts them from launching anything.
    let launch = |launch: Value| json!({"launch": launch, "emulation": {"viewport": {}}});
    let upload = json!({"actions": [{"files": {"paths": [path]}}]});
    for (method, request, on_loopback) in [
        (
            "Session/CreateSession",
            launch(json!({"executable": path})),
            "BAD_ARGUMENT",
        ),
        (
            "Session/CreateSession",
            launch(json!({"profile": path})),
            "BAD_ARGUMENT",
        ),
        (
            "Session/CreateSession",
            launch(json!({"args": ["--mute-audio"]})),
            "BAD_ARGUMENT",
        ),
        ("Action/Act", upload, "SESSION_NOT_FOUND"),
    ] {
        assert_eq!(
            refusal(&services(true), method, &request).await,
            "LOCAL_ONLY",
            "{request}"
        );
        assert_eq!(
            refusal(&services(false), method, &request).await,
            on_loopback,
            "{request}"
        );
    }
}
