use std::fs;

use serde_json::json;

use crate::support::{Daemon, Origin, Sandbox, WRAPPER, assert_reason, html};

#[tokio::test]
async fn a_bad_certificate_is_trusted_only_when_asked() {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", html(""))]).await);
    let strict = sandbox.path("strict-browser");
    let wrapper = fs::read_to_string(WRAPPER).unwrap();
    fs::write(&strict, wrapper.replace("--ignore-certificate-errors", "")).unwrap();
    fs::set_permissions(&strict, fs::metadata(WRAPPER).unwrap().permissions()).unwrap();
    let daemon = Daemon::start(&sandbox, &[]).await;

    let request = |ignores: bool| {
        let launch = json!({"executable": strict, "ignoreCertificateErrors": ignores});
        json!({"launch": launch, "url": origin.url("$TLS/")})
    };
    assert_reason(
        daemon.try_call("Session/CreateSession", request(false)).await,
        "LOAD_FAILED",
    );
    daemon.create(request(true)).await;
    origin.requested("/").await;
}
