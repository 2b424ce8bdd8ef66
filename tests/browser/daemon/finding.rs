use serde_json::{Value, json};

use crate::support::{Daemon, assert_reason, page, record, status, text};

#[tokio::test]
async fn one_filter_serves_lists_streams_exports_and_imports() {
    let script = "for (const n of [1, 2, 3]) await get('/gone?' + n); await post('$B/find', 'needle').catch(() => {}); await done()";
    let recording = record([("/", page(script)), ("/gone", status(404)), ("/find", text(""))]).await;
    let (sandbox, origin) = (&recording.sandbox, &recording.origin);
    let daemon = Daemon::start(sandbox, &[]).await;
    let urls = |exchanges: &[Value]| {
        exchanges
            .iter()
            .map(|x| x["request"]["url"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let gone = [1, 2, 3].map(|n| origin.url(&format!("/gone?{n}")));

    let mut request = json!({"filter": "status-code:4xx", "pageSize": 2, "newestFirst": true});
    let first = daemon.call("Exchange/ListExchanges", request.clone()).await;
    request["pageToken"] = first["nextPageToken"].clone();
    let second = daemon.call("Exchange/ListExchanges", request).await;
    assert_eq!(urls(first["exchanges"].as_array().unwrap()), [&*gone[2], &*gone[1]]);
    assert_eq!(
        (
            urls(second["exchanges"].as_array().unwrap()),
            second.get("nextPageToken")
        ),
        (vec![gone[0].clone()], None)
    );
    assert_eq!(
        urls(
            &sandbox
                .run(&["ls", "--json", "-domain:a.localhost request-body:needle"])
                .await
                .json_lines()
        ),
        [origin.url("$B/find")]
    );
    assert_eq!(
        urls(
            &sandbox
                .run(&["export", "--jsonl", "-", "status:404"])
                .await
                .json_lines()
        ),
        gone
    );
    assert_eq!(
        sandbox
            .run(&["tail", "--after", "0", "status:404"])
            .await
            .text()
            .lines()
            .count(),
        3
    );
    assert_reason(
        daemon
            .try_call("Capture/Subscribe", json!({"filter": "a size:1"}))
            .await,
        "BAD_FILTER",
    );
    sandbox.run(&["ls", "a size:1"]).await.assert_refused("column 3");

    sandbox
        .run(&["export", "--har", "some.har", "status:404"])
        .await
        .assert_success();
    sandbox.run(&["import", "some.har"]).await.assert_success();
    assert_eq!(urls(&sandbox.run(&["ls", "--json"]).await.json_lines()), gone);
    assert!(
        sandbox
            .run(&["show", "1", "--curl"])
            .await
            .text()
            .contains(&format!("'{}'", gone[0]))
    );
    std::fs::write(sandbox.path("bad.har"), r#"{"log": {"entries": ["#).unwrap();
    sandbox.run(&["import", "bad.har"]).await.assert_refused("bad.har");
    assert_eq!(sandbox.catalog().ids().unwrap().len(), 2);
}
