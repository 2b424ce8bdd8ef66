use serde_json::json;
use wiremirror::api::v1::dom_change::{Kind, Reset};
use wiremirror::tree::Tree;

use super::{Stage, by_id, html, reveal, root, sketch, until};
use crate::support::patiently;

fn shows(tree: &Tree, text: &str) -> bool {
    sketch(tree, root(tree)).contains(text)
}

fn resets(changes: Vec<Kind>) -> Vec<Reset> {
    changes
        .into_iter()
        .filter_map(|kind| {
            if let Kind::Reset(reason) = kind {
                reason.try_into().ok()
            } else {
                None
            }
        })
        .collect()
}

#[tokio::test]
async fn a_frame_is_an_element_whose_child_is_replaced_when_it_navigates() {
    let stage = Stage::new([
        ("/", html("<iframe id=f src=$B/middle></iframe>")),
        ("/middle", html("<iframe src=$C/inner></iframe>")),
        (
            "/inner",
            html("<div><template shadowrootmode=closed><b class=goal>far</b></template></div>"),
        ),
        ("/near", html("near")),
    ])
    .await;
    let pages = stage.daemon.call("Page/ListPages", json!({})).await;
    assert_eq!(
        pages["pages"][0]["mainFrame"]["children"][0]["children"][0]["outOfProcess"],
        true
    );
    let mut live = stage.mirror(3).await;
    let frame = by_id(live.tree(), "f").unwrap().node_id;
    assert_eq!(sketch(live.tree(), frame), "iframe…1");

    reveal(&mut live, ".goal").await;
    let opened = "iframe(#document(html(head body(iframe(#document(html(head body(div(#closed(b…1))))))))))";
    assert_eq!(sketch(live.tree(), frame), opened);
    live.expand(frame, -1, true).await.unwrap();
    for (url, text) in [
        ("/near", r#"body("near")"#),
        ("$C/inner", r#"b("far")"#),
        ("/near", r#"body("near")"#),
    ] {
        stage.run(&format!("f.src = '{}'", stage.origin.url(url))).await;
        assert_eq!(resets(until(&mut live, |tree| shows(tree, text)).await), []);
        assert_eq!(live.tree().children(frame).count(), 1);
    }
    live.collapse(frame).await.unwrap();
    assert_eq!(sketch(live.tree(), frame), "iframe…1");
}

#[tokio::test]
async fn a_frame_that_hangs_holds_up_nothing_else() {
    let stage = Stage::new([
        ("/", html("<p id=x></p><iframe id=f src=$B/stuck></iframe>")),
        ("/stuck", crate::support::page("onmessage = () => getBlocking('/held')")),
        ("/held", crate::support::text("").held_until("/go")),
    ])
    .await;
    stage.run("frames[0].postMessage('', '*'); ").await;
    stage.origin.requested("/held").await;
    let mut live = stage.mirror(-1).await;

    stage.run("x.append('goes on')").await;
    until(&mut live, |tree| shows(tree, r#"p("goes on") iframe)"#)).await;
    stage.origin.poke("/go").await;
    until(&mut live, |tree| shows(tree, "iframe(#document(")).await;
}

#[tokio::test]
async fn navigation_restore_and_crash_each_reset_the_same_stream() {
    let cacheable = |markup| html(markup).header("Cache-Control", "max-age=60");
    let stage = Stage::new([("/", cacheable("first")), ("/next", cacheable("second"))]).await;
    let mut live = stage.mirror(-1).await;
    let first = root(live.tree());

    stage.navigate("$B/next").await;
    assert_eq!(
        resets(until(&mut live, |tree| shows(tree, "second")).await),
        [Reset::Navigated]
    );
    assert!(!live.expand(first, 1, false).await.unwrap());
    stage.run("setTimeout(() => history.back())").await;
    assert_eq!(
        resets(until(&mut live, |tree| shows(tree, "first")).await),
        [Reset::Restored]
    );
    stage.run("history.pushState(0, '', '/moved')").await;
    until(&mut live, |tree| tree.root().unwrap().document_url.ends_with("/moved")).await;

    let processes = stage.daemon.descendants();
    processes
        .iter()
        .filter(|process| process.command_line.contains("--type=renderer"))
        .for_each(|renderer| renderer.kill());
    assert_eq!(resets(until(&mut live, |tree| tree.len() == 1).await), [Reset::Crashed]);
    stage.navigate("/next").await;
    assert_eq!(
        resets(until(&mut live, |tree| shows(tree, "second")).await).last(),
        Some(&Reset::Navigated)
    );

    stage.daemon.call("Page/ClosePage", json!({})).await;
    while patiently(live.next()).await.unwrap().unwrap() {}
}
