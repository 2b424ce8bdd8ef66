use serde_json::json;

use super::{inspect, stage};
use crate::support::{html, text};

pub const FIELD: &str =
    "<input id=field style='position:fixed;inset:0;width:200px;height:100px' oninput=\"fetch('/typed-' + value)\">";

#[tokio::test]
async fn sessions_are_launched_stopped_imported_and_deleted() {
    let stage = stage([("/", html("first")), ("/second", html("second"))]).await;
    let har = json!({"log": {"version": "1.2", "entries": [{
        "startedDateTime": "2026-01-01T00:00:00Z",
        "request": {"method": "GET", "url": "http://example.test/imported"}, "response": {"status": 200},
    }]}});
    inspect(&stage, "")
        .await
        .run(&format!(
            "await enter('[name=url]', '{}'); await see('[role=option]', '/second');
            await click('nav a', 'Sessions'); await until('two sessions', () => all('button', 'Stop').length === 2);
            await click('button', 'Stop'); await see('td', 'ended');
            self.confirm = () => true; await click('button', 'Delete'); await gone('td', 'ended');
            await enter('[name=endpoint]', 'not an address'); await see('#notice.error', 'not an address');
            const files = new DataTransfer(); files.items.add(new File([JSON.stringify({har})], 'a.har'));
            Object.assign(await see('[type=file]'), {{ files: files.files }}).dispatchEvent(new Event('change'));
            await see('[role=option]', '/imported')",
            stage.origin.url("/second")
        ))
        .await;
    assert_eq!(
        stage.daemon.call("Session/ListSessions", json!({})).await["sessions"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[tokio::test]
async fn tree_crosses_frames_and_shadow_roots_and_follows_changes() {
    let stage = stage([
        ("/", html(&format!("{FIELD}<iframe src=$B/inner></iframe>"))),
        (
            "/inner",
            html("<div><template shadowrootmode=closed><b id=deep>text</b></template></div>"),
        ),
    ])
    .await;
    let viewer = inspect(&stage, "dom").await;
    viewer
        .run(
            "await see('.node', '<iframe'); await enter('[name=selector]', '#deep');
            await see('.node[aria-selected=true]', 'deep'); await see('.node', '#shadow-root (closed)');
            mouse((await see('.node', '<iframe')).firstChild, 'mousedown'); await gone('.node', 'deep');
            await click('button', 'Pick a node'); await point(50, 50); await see('.node[aria-selected=true]', 'field')",
        )
        .await;
    stage
        .run("setInterval(() => field.title = 'count ' + Date.now(), 100)")
        .await;
    viewer.run("await see('.node[style*=flash]', 'count')").await;
}

#[tokio::test]
async fn live_view_passes_mouse_and_keys() {
    let stage = stage([("/", html(FIELD))]).await;
    let viewer = inspect(&stage, "live").await;
    viewer
        .run("const picture = await point(50, 50); key(picture, 'h'); key(picture, 'i')")
        .await;
    stage.origin.requested("/typed-hi").await;
}

#[tokio::test]
async fn rules_are_made_from_rows_counted_and_removed() {
    let stage = stage([("/", html("")), ("/ad", text("buy")), ("/user", text("real"))]).await;
    let fetch_both =
        "Promise.all(['/ad', '/user'].map((url) => fetch(url).then((reply) => reply.text(), () => 'failed')))";
    stage.daemon.evaluate(fetch_both).await;
    let viewer = inspect(&stage, "network").await;
    viewer
        .run(
            "await click('[role=option]', '/ad'); await click('button', 'Block this'); await see('#notice', 'Blocked');
            await click('[role=option]', '/user'); await see('aside strong', '/user'); await click('button', 'Mock this');
            await until('the body', () => all('textarea')[0]?.value === 'real'); await enter('textarea', 'mocked'); await see('td', 'mock 200')",
        )
        .await;
    assert_eq!(stage.daemon.evaluate(fetch_both).await, json!(["failed", "mocked"]));
    viewer
        .run(
            "await until('hits', () => all('td.end', '1').length === 2);
            await click('button', 'Remove'); await gone('td', '/ad'); await see('p', 'without the relay')",
        )
        .await;
    assert_eq!(stage.daemon.evaluate(fetch_both).await, json!(["buy", "mocked"]));
}

#[tokio::test]
async fn proxy_is_set_and_cleared() {
    let stage = stage([("/", html(""))]).await;
    stage.daemon.create(json!({"launch": {"relay": true}})).await;
    let (viewer, proxy) = (inspect(&stage, "rules").await, stage.origin.url("/"));
    viewer
        .run(&format!(
            "await enter('[aria-label=\"Proxy URL\"]', '{proxy}'); await see('p', 'Through')"
        ))
        .await;
    assert!(stage.daemon.call("Proxy/GetProxy", json!({})).await["proxy"].is_object());
    viewer
        .run("await click('button', 'Go direct'); await see('p', 'Direct')")
        .await;
    assert!(stage.daemon.call("Proxy/GetProxy", json!({})).await["proxy"].is_null());
}

#[tokio::test]
async fn older_sessions_are_on_further_pages() {
    let stage = stage([("/", html(""))]).await;
    let mut manifest = stage
        .sandbox
        .catalog()
        .create("")
        .unwrap()
        .finish("")
        .unwrap()
        .manifest();
    for age in 1..=200 {
        manifest.label = format!("aged {age}.");
        manifest.start_time -= std::time::Duration::from_secs(3600);
        let folder = stage.sandbox.path(&format!("data/sessions/old{age}"));
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join("session.json"), serde_json::to_vec(&manifest).unwrap()).unwrap();
    }
    let rows = inspect(&stage, "")
        .await
        .run(
            "const rows = () => document.querySelectorAll('td.wide').length;
            await see('td', 'aged 198.'); const first = rows();
            await click('button', 'Older'); await see('td', 'aged 200.'); const second = rows();
            await click('button', 'Newer'); await see('td', 'aged 1.');
            return [first, second];",
        )
        .await;
    assert_eq!(rows, json!([200.0, 2.0]));
}
