use serde_json::{Value, json};
use url::Url;
use wiremirror::model::Side;

use crate::support::{Daemon, Origin, RunningBrowser, Sandbox, assert_reason, html, page, script};

/// Reads all that it can before its first `await`, and reports it under the name `who`.
fn probe(who: &str) -> String {
    let source = "(async () => {
        const { locale, timeZone } = Intl.DateTimeFormat().resolvedOptions();
        const facts = { locale, timeZone, language: navigator.language, platform: navigator.platform };
        if (self.document) facts.screen = [screen.width, devicePixelRatio, navigator.maxTouchPoints, 'ontouchstart' in self,
            matchMedia('(pointer: coarse)').matches, matchMedia('(prefers-color-scheme: dark)').matches].join();
        const hints = await navigator.userAgentData?.getHighEntropyValues(['model', 'platformVersion']);
        facts.hints = hints ? [hints.platform, hints.platformVersion, hints.model, hints.mobile].join() : 'none';
        facts.geolocation = (await navigator.permissions.query({ name: 'geolocation' })).state;
        await fetch('/facts/WHO?' + new URLSearchParams(facts));
    })();";
    source.replace("WHO", who)
}

/// Opens every kind of document and worker on a device, and checks that all of them say the same.
async fn check_everywhere(device: &str, mut expected: Value, screen: &str) -> Origin {
    let document = |who: &str, rest: &str| {
        let head = "<meta name=viewport content='width=device-width'>";
        html(&format!("{head}<script>{}</script>{rest}", probe(who))).header("Accept-CH", "Sec-CH-UA-Model")
    };
    let others = "<iframe src=$B/frame allow=geolocation></iframe><a href=/link target=_blank></a><script>
        new Worker('/dedicated.js'); new SharedWorker('/shared.js'); navigator.serviceWorker.register('/service.js');
        open('/popup'); document.querySelector('a').click()</script>";
    let routes = [
        ("/", document("top", others)),
        ("/frame", document("frame", "")),
        ("/popup", document("popup", "")),
        ("/link", document("link", "")),
        ("/dedicated.js", script(&probe("dedicated"))),
        ("/shared.js", script(&probe("shared"))),
        ("/service.js", script(&probe("service"))),
    ];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    let emulation = json!({
        "device": device, "locale": "de_DE", "timeZone": "asia/tokyo", "colorScheme": "DARK",
        "geolocation": {"latitude": 1, "longitude": 2},
    });
    daemon
        .create(json!({"url": origin.url("/"), "emulation": emulation}))
        .await;

    let common = [
        ("locale", "de-DE"),
        ("language", "de-DE"),
        ("timeZone", "Asia/Tokyo"),
        ("geolocation", "granted"),
    ];
    for (name, value) in common {
        expected[name] = value.into();
    }
    for who in ["dedicated", "shared", "service", "top", "frame", "popup", "link"] {
        if who == "top" {
            expected["screen"] = screen.into();
        }
        let report = Url::parse(&origin.requested(&format!("/facts/{who}")).await.url).unwrap();
        assert_eq!(Value::from_iter(report.query_pairs()), expected, "{who}");
    }
    origin
}

#[tokio::test]
async fn an_android_phone_is_one_in_every_document_worker_and_request() {
    let expected = json!({"platform": "Linux armv81", "hints": "Android,14.0.0,Pixel 7,true"});
    let origin = check_everywhere("pixel-7", expected, "412,2.625,5,true,true,true").await;
    for row in origin.rows() {
        let header = |name| row.header(Side::Request, name);
        assert!(header("user-agent").unwrap().contains("Android"), "{}", row.url);
        assert!(header("accept-language").unwrap().starts_with("de-DE"), "{}", row.url);
    }
    for path in ["/", "/frame", "/popup", "/link", "/facts/link"] {
        let row = origin.requested(path).await;
        let header = |name| row.header(Side::Request, name);
        assert_eq!(header("sec-ch-ua-platform"), Some("\"Android\""), "{path}");
        assert_eq!(header("sec-ch-ua-mobile"), Some("?1"), "{path}");
        assert!(header("sec-ch-ua").unwrap().contains("Google Chrome"), "{path}");
    }
    let link = origin.requested("/link").await;
    assert_eq!(link.header(Side::Request, "sec-ch-ua-model"), Some("\"Pixel 7\""));
}

#[tokio::test]
async fn each_of_many_popups_waits_for_its_settings() {
    let opener = html("<script>for (let n = 0; n < 12; n++) open(`/popup?${n}`)</script>");
    let popup = html("<script>fetch(`/facts/${location.search.slice(1)}/touch?${navigator.maxTouchPoints}`)</script>");
    let sandbox = Sandbox::new().await;
    let origin = Origin::serve([("/", opener), ("/popup", popup)]).await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    let request = json!({"url": origin.url("/"), "emulation": {"device": "Pixel 7"}});
    daemon.create(request).await;
    for number in 0..12 {
        let report = origin.requested(&format!("/facts/{number}/touch")).await.url;
        assert!(report.ends_with("?5"), "{report}");
    }
}

#[tokio::test]
async fn safari_has_no_client_hints() {
    let expected = json!({"platform": "iPhone", "hints": "none"});
    let origin = check_everywhere("iPhone 15", expected, "393,3,5,true,true,true").await;
    for row in origin.rows() {
        assert!(row.header(Side::Request, "user-agent").unwrap().contains("iPhone"));
        let hints = ["sec-ch-ua", "sec-ch-ua-platform", "sec-ch-ua-mobile", "sec-ch-ua-model"];
        assert_eq!(
            hints.map(|name| row.header(Side::Request, name)),
            [None; 4],
            "{}",
            row.url
        );
    }
}

#[tokio::test]
async fn a_phone_takes_clicks_in_frames_and_passes_itself_on_to_a_new_tab() {
    let top = "<!doctype html><meta name=viewport content='width=device-width'>
        <div style=height:900px></div><iframe src=$B/frame></iframe>";
    let routes = [
        ("/", html(top)),
        (
            "/frame",
            html("<!doctype html><div style=height:60px></div><a href=/tab>Open</a>"),
        ),
        ("/tab", html(&format!("<script>{}</script>", probe("tab")))),
    ];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    daemon
        .create(json!({"url": origin.url("/"), "emulation": {"device": "Pixel 7"}}))
        .await;
    let click = json!({"target": {"css": "a", "allFrames": true}, "click": {"button": "MIDDLE"}});
    daemon.call("Action/Act", json!({"actions": [click]})).await;

    let facts = origin.requested("/facts/tab").await.url;
    assert!(facts.contains("armv81") && facts.contains("Pixel"), "{facts}");
}

#[tokio::test]
async fn an_attached_browser_takes_settings_and_a_state() {
    let report = "await done([navigator.platform, navigator.language, innerWidth, localStorage.tea].join())";
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve([("/", page(report))]).await);
    let browser = RunningBrowser::launch(&sandbox).await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    let state = json!({
        "cookies": [{"name": "id", "value": "7", "domain": "a.localhost"}],
        "origins": [{"origin": origin.url("$A"), "localStorage": [{"name": "tea", "value": "Assam"}]}],
    });
    let request = json!({
        "attach": {"endpoint": browser.ws_endpoint}, "url": origin.url("/"), "state": state,
        "emulation": {"device": "Desktop Chrome", "locale": "fr"},
    });
    daemon.create(request).await;
    assert_eq!(origin.done().await, "Win32,fr,1280,Assam");
    assert_eq!(
        origin.requested("/").await.header(Side::Request, "cookie"),
        Some("id=7")
    );
}

#[tokio::test]
async fn the_locale_outlasts_the_tab_that_shared_its_process() {
    let routes = [("/", page("open('/popup')")), ("/popup", page("await done()"))];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let daemon = Daemon::start(&sandbox, &[]).await;
    let emulation = json!({"locale": "de-DE", "timeZone": "Asia/Tokyo"});
    daemon
        .create(json!({"url": origin.url("/"), "emulation": emulation}))
        .await;
    origin.done().await;
    let first = origin.requested("/").await;
    assert!(first.header(Side::Request, "sec-ch-ua").is_some());

    daemon.call("Page/ClosePage", json!({})).await;
    let facts = "[(1234.5).toLocaleString(), new Date(0).getHours()].join(' ')";
    for _ in 0..2 {
        let reload = json!({"history": "RELOAD", "waitUntil": "WAIT_UNTIL_LOAD"});
        daemon.call("Page/Navigate", reload).await;
        assert_eq!(daemon.evaluate(facts).await, "1.234,5 9");
    }
}

#[tokio::test]
async fn the_command_line_takes_the_settings() {
    let report = "const { coords } = await new Promise((found) => navigator.geolocation.getCurrentPosition(found));
        await done([innerWidth, devicePixelRatio, navigator.platform, coords.latitude, coords.longitude,
            (await navigator.permissions.query({ name: 'notifications' })).state, typeof gc].join())";
    let routes = [("/", page(report))];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let url = origin.url("/");
    let mut record = sandbox.wiremirror(&["record", &url]);
    record.args(["--viewport", "500x400@2", "--geolocation", "-33.9,18.4"]);
    record.args([
        "--user-agent",
        "Mozilla/5.0 (Windows NT 10.0; rv:133.0) Gecko/20100101 Firefox/133.0",
    ]);
    record.args([
        "--permission",
        "Notifications,camera",
        "--browser-arg",
        "--js-flags=--expose-gc",
    ]);
    let _running = record.spawn().unwrap();
    assert_eq!(origin.done().await, "500,2,Win32,-33.9,18.4,granted,function");
}

#[tokio::test]
async fn the_smallest_viewports_start() {
    let sandbox = Sandbox::new().await;
    let daemon = Daemon::start(&sandbox, &[]).await;
    for scale in [0.1, 0.5] {
        let viewport = json!({"width": 10, "height": 1, "deviceScaleFactor": scale});
        daemon
            .create(json!({"url": "about:blank", "emulation": {"viewport": viewport}}))
            .await;
        assert_eq!(daemon.evaluate("innerWidth").await, 10.0);
        daemon.call("Session/StopSession", json!({})).await;
    }
}

#[tokio::test]
async fn bad_settings_are_refused_by_name() {
    let sandbox = Sandbox::new().await;
    for (option, value, culprit) in [
        ("--device", "Nokia 3310", "iPhone 15"),
        ("--locale", "german", "\"german\" is not a valid locale"),
        ("--time-zone", "Mars/Base", "Mars/Base"),
        ("--permission", "telepathy", "clipboard-read"),
        ("--geolocation", "91,0", "latitude"),
        ("--viewport", "0x5", "viewport"),
        ("--browser-arg", "--user-data-dir=other", "--user-data-dir"),
        ("--state", "absent.json", "absent.json"),
    ] {
        // A browser that cannot start shows that none was needed.
        let args = [
            "record",
            "http://a.localhost/",
            "--browser",
            "/bin/false",
            option,
            value,
        ];
        sandbox.run(&args).await.assert_refused(culprit);
    }
    let daemon = Daemon::start(&sandbox, &[]).await;
    let request = json!({"launch": {"args": ["--remote-debugging-port=0"]}});
    assert_reason(daemon.try_call("Session/CreateSession", request).await, "BAD_ARGUMENT");
}
