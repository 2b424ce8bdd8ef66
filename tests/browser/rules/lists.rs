//! Whose request it is, for filters such as `$third-party` and `$domain=`.

use serde_json::json;

use crate::support::{Stage, html, page, page_with, script, typed};

const LIST: &str = "/third/*$third-party\n/on-a/*$domain=a.localhost\n/on-b/*$domain=b.localhost\n";

impl Stage {
    async fn set_list(&self, text: &str) {
        self.daemon
            .call("Rule/SetBlocklist", json!({"blocklist": {"lists": [{"text": text}]}}))
            .await;
    }

    fn listed_paths(&self) -> Vec<String> {
        let paths = self.origin.rows().into_iter().map(|row| row.path);
        let mut paths: Vec<_> = paths
            .filter(|path| path.starts_with("/third/") || path.starts_with("/on-"))
            .collect();
        paths.sort();
        paths
    }
}

#[tokio::test]
async fn a_request_belongs_to_its_frame_whatever_its_referer() {
    let private = "<meta name=referrer content=no-referrer>";
    let markup = format!(
        "{private}<img src=/third/own><img src=$B/third/other><img src=$C/on-a/page><img src=$C/on-b/page>
        <link rel=stylesheet href=$B/s.css><iframe src=$B/frame></iframe><iframe src=$C/on-a/frame></iframe>
        <iframe srcdoc='<img src=/third/srcdoc><img src=$C/on-a/srcdoc>'></iframe>"
    );
    let ask = "Promise.allSettled(['/third/' + name, '/on-a/' + name].map((path) => get(path, { referrer: '' })))";
    let start = "await message(new Worker('/worker.js', { name: 'worker' }));
        const { port } = new SharedWorker('/worker.js', 'shared'); port.start(); await message(port); await done()";
    let stage = Stage::new([
        ("/", page("")),
        ("/main", page_with(&markup, start)),
        ("/s.css", typed("text/css", "body { background: url(/third/styled) }")),
        ("/frame", html(&format!("{private}<img src=/third/frame><img src=/on-a/in-frame><img src=/on-b/in-frame>"))),
        ("/worker.js", script(&format!("const asked = {ask}; self.onconnect = (e) => asked.then(() => e.ports[0].postMessage('')); asked.then(() => self.postMessage?.(''))"))),
    ])
    .await;
    stage.navigate("$B/").await;
    stage.set_list(LIST).await;

    stage.navigate("/main").await;
    stage.origin.done().await;
    stage.exchange("/third/styled").await;

    let expected = [
        "/on-a/in-frame",
        "/on-b/page",
        "/third/frame",
        "/third/own",
        "/third/shared",
        "/third/srcdoc",
        "/third/worker",
    ];
    assert_eq!(stage.listed_paths(), expected);
}

#[tokio::test]
async fn a_list_knows_the_frames_that_were_there_before_it_and_a_page_that_is_being_left() {
    let stage = Stage::new([("/", page_with("<iframe srcdoc=a></iframe>", ""))]).await;
    stage.set_list(LIST).await;

    let ask = "for (const from of [self, frames[0]]) for (const path of ['/third/own', '/on-a/own'])
        await from.fetch(path, { referrer: '' }).catch(() => {});
        onpagehide = () => ['/on-a/leaving', '/third/leaving'].forEach((path) => navigator.sendBeacon(path))";
    stage.run(ask).await;
    stage.navigate("$B/").await;
    stage.origin.requested("/third/leaving").await;

    assert_eq!(stage.listed_paths(), ["/third/leaving", "/third/own", "/third/own"]);
}

#[tokio::test]
async fn sockets_are_judged_by_public_suffixes_exceptions_and_domains() {
    let stage = Stage::new([("/", page(""))]).await;
    stage
        .daemon
        .call(
            "Rule/LoadHtml",
            json!({"url": "http://www.shop.co.uk/", "html": "shop"}),
        )
        .await;
    // A stand-in, so that nothing is opened.
    stage
        .run("self.WebSocket = class { constructor(url) { this.url = url } }")
        .await;
    let list = "||tracker.co.uk^$third-party\n||shop.co.uk^$third-party\nads.test\n@@||ok.ads.test^\n\
        ||here.test^$domain=shop.co.uk\n||there.test^$domain=other.co.uk";
    stage.set_list(list).await;

    let hosts = "['tracker.co.uk', 'chat.shop.co.uk', 'x.ads.test', 'x.ok.ads.test', 'here.test', 'there.test']";
    let passed = format!("{hosts}.filter((host) => new WebSocket(`ws://${{host}}/`).url === `ws://${{host}}/`)");
    assert_eq!(
        stage.daemon.evaluate(&passed).await,
        json!(["chat.shop.co.uk", "x.ok.ads.test", "there.test"])
    );
}
