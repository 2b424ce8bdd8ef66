use serde_json::{Value, json};
use wiremirror::api::v1::MirrorRequest;
use wiremirror::api::v1::dom_service_client::DomServiceClient;
use wiremirror::tree::Tree;

use super::{Stage, by_id, html, sketch, until};

#[tokio::test]
async fn shadow_roots_templates_svg_and_whitespace() {
    let markup = "<main id=top><div><template shadowrootmode=closed><span><template shadowrootmode=closed>in</template></span></template></div> \
        <template><b>t</b></template><svg id=s><linearGradient id=g></svg><p id=late></p><p id=shut></p></main>";
    let stage = Stage::new([("/", html(markup))]).await;
    let mut live = stage.mirror(-1).await;
    let top = by_id(live.tree(), "top").unwrap().node_id;

    let start = r#"main(div(#closed(span(#closed("in")))) " " template(#content(b("t"))) svg(lineargradient)"#;
    assert_eq!(sketch(live.tree(), top), format!("{start} p p)"));
    let gradient = by_id(live.tree(), "g").unwrap();
    assert!(gradient.is_svg && gradient.local_name == "linearGradient");
    stage.run("late.attachShadow({ mode: 'open' }).append('o'); (self.kept = shut.attachShadow({ mode: 'closed' })).append('c')").await;
    until(&mut live, |tree| {
        sketch(tree, top) == format!(r#"{start} p(#open("o")) p(#closed("c")))"#)
    })
    .await;
    stage
        .run("kept.firstChild.data = 'd'; document.querySelector('template').content.append('u')")
        .await;
    until(&mut live, |tree| {
        sketch(tree, top).contains(r#"#closed("d")"#) && sketch(tree, top).contains(r#"b("t") "u""#)
    })
    .await;
}

#[tokio::test]
async fn a_closed_root_is_found_among_thousands_of_elements() {
    let markup = format!(
        "{}<div id=host><template shadowrootmode=closed>x</template></div>",
        "<span></span>".repeat(3000)
    );
    let stage = Stage::new([("/", html(&markup))]).await;
    let live = stage.mirror(-1).await;

    assert_eq!(
        sketch(live.tree(), by_id(live.tree(), "host").unwrap().node_id),
        r#"div(#closed("x"))"#
    );
}

#[tokio::test]
async fn huge_nodes_come_whole_in_messages_of_ordinary_size() {
    let stage = Stage::new([(
        "/",
        html("<div id=wide hidden></div><p id=long hidden></p><div id=deep hidden></div>"),
    )])
    .await;
    stage
        .run(
            "wide.innerHTML = '<i class=some-class-or-other></i>'.repeat(60000); long.textContent = long.title = 'é☕'.repeat(1e6);
            for (let n = 0, at = deep; n < 2000; n++) at = at.appendChild(document.createElement('b'))",
        )
        .await;
    // This client has gRPC's default limit of 4 MiB a message.
    let request = MirrorRequest {
        depth: Some(-1),
        ..Default::default()
    };
    let mut parts = DomServiceClient::new(stage.daemon.client.channel())
        .mirror(request)
        .await
        .unwrap()
        .into_inner();
    let (mut tree, mut more) = (Tree::default(), true);
    while more {
        let part = parts.message().await.unwrap().unwrap();
        more = part.more;
        tree.apply(part).unwrap();
    }

    let node = |id| by_id(&tree, id).unwrap();
    assert_eq!(tree.children(node("wide").node_id).count(), 60_000);
    let text = "é☕".repeat(1_000_000);
    assert!(
        node("long").attribute("title") == Some(&text)
            && tree.children(node("long").node_id).next().unwrap().node_value == text
    );
    assert_eq!(tree.walk(node("deep").node_id).last().unwrap().0, 2000);
    assert_eq!(
        stage.daemon.call("Dom/GetDomHash", json!({})).await["hash"],
        tree.hash()
    );
}

#[tokio::test]
async fn lone_surrogates_reach_the_json_as_they_are() {
    let stage = Stage::new([("/", html(r#"<p id=x lang="a\b">old</p>"#))]).await;
    let mut live = stage.mirror(-1).await;
    stage
        .run(r#"x.title = '\ud800"\\'; x.firstChild.data = 'é\udc00\\u'"#)
        .await;
    live.catch_up().await.unwrap();

    for tree in [live.tree(), stage.mirror(-1).await.tree()] {
        let mut json = Vec::new();
        tree.write_json(&mut json).unwrap();
        let json = String::from_utf8(json).unwrap();
        assert!(
            json.contains(r#"["id","x","lang","a\\b","title","\ud800\"\\"]"#) && json.contains(r#""é\udc00\\u""#),
            "{json}"
        );
    }
}

#[tokio::test]
async fn the_command_writes_the_tree_that_it_followed() {
    let routes = [(
        "/",
        crate::support::page("await requested('/go'); document.body.title = '\\x1b[2J'; await done()"),
    )];
    let (sandbox, origin) = (
        crate::support::Sandbox::new().await,
        crate::support::Origin::serve(routes).await,
    );
    let mut command = crate::support::Recorder::run(
        &sandbox,
        &["mirror", &origin.url("/"), "--depth", "-1", "--out", "tree.json"],
    );
    command.printed("body").await;
    origin.poke("/go").await;
    command.printed(r#"title="\u{1b}[2J""#).await;
    command.interrupt().await.assert_success();

    let tree: Value = sandbox.read_json("tree.json");
    let html = tree["children"].as_array().unwrap().last().unwrap();
    assert_eq!(html["children"][1]["attributes"], json!(["title", "\x1b[2J"]));
}
