use serde_json::json;

use super::{inspect, stage};
use crate::support::{Daemon, generated, html, page, redirect, text, typed};

#[tokio::test]
async fn table_is_live_and_can_be_filtered_sorted_and_restored() {
    let stage = stage([
        ("/", html("<link rel=icon href=data:,>")),
        ("/old", redirect(302, "/new")),
        (
            "/new",
            typed("application/json", r#"{"n":12345678901234567890}"#).header("Set-Cookie", "tea=green"),
        ),
    ])
    .await;
    let viewer = inspect(&stage, "network").await;
    viewer.run("await see('footer', '1 exchange')").await;
    stage.run("await (await fetch('/old')).text()").await;
    let place = viewer
        .run(
            r#"await see('footer', '3 exchanges'); await see('[role=option]', '26 B');
            await click('[role=columnheader]', 'Status'); await click('[role=columnheader]', 'Status');
            await see('[role=option]:first-child', '/old');
            await enter('[type=search]', 'nonsense:1'); await see('.complaint', 'nonsense');
            await enter('[type=search]', 'body:"12345"'); await see('footer', '1 exchange'); await gone('[role=option]', '/old');
            key(await see('[role=listbox]'), 'ArrowDown'); await see('aside h3', 'as on the wire');
            await click('[role=tab]', 'Cookies'); await see('dd', 'green');
            await click('[role=tab]', 'Timing'); await see('dt', 'total');
            await click('[role=tab]', 'Initiator'); await see('ol', '/old');
            await click('[role=tab]', 'Response'); await see('pre', '  "n": 12345678901234567890');
            return location.href"#,
        )
        .await;
    assert!(!place.as_str().unwrap().contains(&stage.daemon.token));
    for url in [json!("about:blank"), place] {
        viewer
            .daemon
            .call("Page/Navigate", json!({"url": url, "waitUntil": "WAIT_UNTIL_LOAD"}))
            .await;
    }
    let restored = viewer
        .run("await see('pre', '\"n\"'); return (await see('[type=search]')).value")
        .await;
    assert_eq!(restored, r#"body:"12345""#);
}

#[tokio::test]
async fn large_and_cut_bodies_and_messages() {
    let source = "await get('/large'); await get('/cut').catch(() => {});
        self.socket = new WebSocket('$WS/chat'); socket.onopen = () => socket.send('first'); await message(socket); await done()";
    let stage = stage([
        ("/", page(source)),
        ("/large", generated(8 << 20)),
        ("/cut", text("start").cut()),
    ])
    .await;
    stage.origin.done().await;
    let viewer = inspect(&stage, "network").await;
    let read = viewer
        .run(
            "await see('[role=option]', '8.0 MiB'); await click('[role=option]', '/large'); await click('[role=tab]', 'Response');
            await click('[role=tab]', 'Hex'); await enter('[name=offset]', 0x7ff000); await see('pre', '007ffff0');
            await until('a mark', () => all('[role=option]', '/cut')[0]?.querySelector('.badge.warn'));
            await click('[role=option]', '/chat'); await click('[role=tab]', 'Messages'); await see('td', 'first');
            return performance.getEntriesByType('resource').reduce((sum, entry) => sum + entry.decodedBodySize, 0)",
        )
        .await;
    assert!(read.as_f64().unwrap() < 1e6, "read {read} bytes");
    stage.run("socket.send('second')").await;
    viewer.run("await see('td', 'second')").await;
}

#[tokio::test]
async fn captured_markup_stays_text() {
    const MARKUP: &str = "<img src=x onerror=self.ran=1 class=planted><script class=planted>self.ran=1</script>";
    let source = format!(
        "const markup = {}; document.title = markup; add('p', {{ id: 'victim', title: markup, textContent: markup }});
        await get('/data?' + markup, {{ method: 'POST', body: markup, headers: {{ 'x-sent': markup }} }}); await done()",
        json!(MARKUP).to_string().replace("</", "<\\/")
    );
    let data = html(MARKUP)
        .header("X-Got", MARKUP)
        .header("Set-Cookie", &format!("a={MARKUP}"));
    let stage = stage([("/", page(&source)), ("/data", data)]).await;
    stage.origin.done().await;
    let shown = inspect(&stage, "network")
        .await
        .run(&format!(
            "const markup = {}, counts = [];
            const check = async (selector) => {{ await see(selector, markup); counts.push(all('.planted').length) }};
            await click('[role=option]', '/data'); await until('both headers', () => all('dd', markup).length === 3);
            for (const [tab, selector] of [['Headers', 'dd'], ['Payload', 'pre'], ['Cookies', 'dd'], ['Response', 'pre']]) {{
                await click('[role=tab]', tab); await check(selector);
            }}
            await click('nav a', 'DOM'); await see('.node', '<body'); await enter('[name=selector]', '#victim'); await check('.node .value');
            const assigns = (() => {{ try {{ return document.body.innerHTML = markup }} catch {{ return 'refused' }} }})();
            return [counts, self.ran ?? 'never', assigns]",
            json!(MARKUP)
        ))
        .await;
    assert_eq!(
        shown.to_string().replace(".0", ""),
        r#"[[0,0,0,0,0],"never","refused"]"#
    );
}

#[tokio::test]
async fn reconnects_and_keeps_its_rows() {
    let stage = stage([("/", html("<link rel=icon href=data:,>"))]).await;
    let viewer = inspect(&stage, "network").await;
    viewer.run("await see('footer', '1 exchange')").await;
    let address = stage.daemon.address.replace("http://", "");
    stage.daemon.stop_with(rustix::process::Signal::KILL).await;
    viewer.run("await see('#notice', 'Reconnecting')").await;
    let _daemon = Daemon::start(&stage.sandbox, &["--listen", &address]).await;
    let rows = viewer
        .run("await gone('#notice', 'Reconnecting'); return all('[role=option]').length === 1")
        .await;
    assert_eq!(rows, true);
}
