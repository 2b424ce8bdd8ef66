use serde_json::json;
use wiremirror::api::v1::MirrorRequest;
use wiremirror::api::v1::dom_change::Kind;
use wiremirror::api::v1::node_query::By;
use wiremirror::tree::LiveTree;

use super::{Stage, by_id, html, reveal, root, sketch, until};
use crate::support::{assert_reason, page_with};

#[tokio::test]
async fn only_what_changes_in_the_expanded_part_is_sent() {
    let stage = Stage::new([(
        "/",
        html(&format!("<ul id=list>{}</ul><p id=other>", "<li><b>x</b>".repeat(1000))),
    )])
    .await;
    let mut live = LiveTree::open(&stage.daemon.client, MirrorRequest::default())
        .await
        .unwrap();
    assert_eq!(sketch(live.tree(), root(live.tree())), "#document(html(head body…2))");
    let list = reveal(&mut live, "#list").await;
    let mut bystander = stage.mirror(3).await;

    stage
        .run("for (let n = 0; n < 50; n++) list.innerHTML = '<li>y'.repeat(2000 + n)")
        .await;
    let churn = until(&mut live, |tree| tree.get(list).unwrap().child_node_count == 2049).await;
    assert!(matches!(churn[..], [Kind::Children(_)]), "{churn:?}");

    assert!(live.expand(list, 1, false).await.unwrap());
    let rows: Vec<u64> = live.tree().children(list).map(|row| row.node_id).collect();
    stage.run("list.children[7].before(document.createElement('hr'))").await;
    let insert = until(&mut live, |tree| tree.children(list).count() == 2050).await;
    assert!(
        matches!(&insert[..], [Kind::Insert(one)] if one.nodes.len() == 1 && one.nodes[0].previous_id == rows[6]),
        "{insert:?}"
    );

    stage.run("list.append(list.firstChild)").await;
    let moved = until(&mut live, |tree| tree.children(list).last().unwrap().node_id == rows[0]).await;
    assert!(matches!(moved[..], [Kind::Move(_)]), "{moved:?}");

    bystander.catch_up().await.unwrap();
    assert_eq!(sketch(bystander.tree(), list), "ul…2050");
    assert!(live.collapse(list).await.unwrap() && live.tree().get(rows[1]).is_none());
    assert_eq!(live.reveal(By::NodeId(rows[1])).await.unwrap().last(), Some(&rows[1]));
    assert!(!live.expand(list + 999_999, 1, false).await.unwrap() && !live.collapse(7 << 40).await.unwrap());
    assert!(live.reveal(By::NodeId(7 << 40)).await.unwrap().is_empty());
    assert_reason(live.reveal(By::Selector("a[".into())).await, "BAD_SELECTOR");
    assert_reason(
        stage.daemon.try_call("Dom/Expand", json!({"mirrorId": "none"})).await,
        "MIRROR_NOT_FOUND",
    );
}

#[tokio::test]
async fn form_state_is_live_and_a_password_is_only_a_length() {
    let form = "<form><input id=name name=firstChild><input id=secret type=password><input id=a type=radio name=r checked>\
        <input id=b type=radio name=r><select id=pick><option>1<option id=two>2</select><textarea id=note></textarea></form>";
    let stage = Stage::new([("/", html(form))]).await;
    let mut live = stage.mirror(-1).await;

    stage
        .run("document.getElementById('name').focus(); document.execCommand('insertText', false, 'typed')")
        .await;
    stage
        .run("secret.setAttribute('value', 'hunter2'); b.checked = true; pick.value = '2'; note.value = 'set'")
        .await;
    until(&mut live, |tree| {
        by_id(tree, "note").unwrap().form.as_ref().unwrap().value == "set"
    })
    .await;
    stage.run("secret.type = 'text'").await;
    live.catch_up().await.unwrap();

    let state = |id| by_id(live.tree(), id).unwrap().form.clone().unwrap();
    assert_eq!(
        (&*state("name").value, state("secret").password_length),
        ("typed", Some(7))
    );
    assert_eq!(
        (
            state("a").checked,
            state("b").checked,
            state("two").selected,
            &*state("pick").value
        ),
        (false, true, true, "2")
    );
    let mut json = Vec::new();
    live.tree().write_json(&mut json).unwrap();
    let inspected = stage
        .daemon
        .call("Dom/Inspect", json!({"node": {"selector": "form"}, "outerHtml": true}))
        .await;
    assert!(inspected["outerHtml"].as_str().unwrap().contains("•••••••"));
    assert!(!(String::from_utf8(json).unwrap() + &inspected.to_string()).contains("hunter2"));
}

#[tokio::test]
async fn the_page_sees_nothing_and_cannot_get_in_the_way() {
    let spies = "self.noticed = []; new MutationObserver(() => noticed.push('mutation')).observe(document, { subtree: true, childList: true, attributes: true });
        self.before = Reflect.ownKeys(self).length + 1; self.MutationObserver = JSON.stringify = () => noticed.push('call');
        Object.defineProperty(Node.prototype, 'firstChild', { get: () => noticed.push('getter') }); self.ready = true";
    let page = page_with("<p id=x>text</p>", &format!("await event(self, 'load'); {spies}"));
    let strict = html("<p id=x>no scripts").header(
        "Content-Security-Policy",
        "default-src 'none'; sandbox; require-trusted-types-for 'script'",
    );
    let stage = Stage::new([("/", page), ("/strict", strict)]).await;
    let mut live = stage.mirror(-1).await;
    stage
        .daemon
        .call("Dom/Highlight", json!({"node": {"selector": "#x"}}))
        .await;
    let id = reveal(&mut live, "#x").await;

    assert_eq!(sketch(live.tree(), id), r#"p("text")"#);
    let seen = "[...noticed, Reflect.ownKeys(self).length - before - 1, Reflect.ownKeys(x).length].join()";
    assert_eq!(stage.daemon.evaluate(seen).await, "0,0");

    stage.navigate("/strict").await;
    until(&mut live, |tree| {
        by_id(tree, "x").is_some_and(|x| sketch(tree, x.node_id) == r#"p("no scripts")"#)
    })
    .await;
    stage.daemon.evaluate("x.title = 'changed'").await;
    until(&mut live, |tree| {
        by_id(tree, "x").unwrap().attribute("title") == Some("changed")
    })
    .await;
}

#[tokio::test]
async fn it_works_in_a_background_tab_and_while_paused_in_a_debugger() {
    let stage = Stage::new([("/", html("<p id=x><b>deep</b>"))]).await;
    let mut live = stage.mirror(3).await;
    let x = by_id(live.tree(), "x").unwrap().node_id;
    stage.daemon.call("Page/OpenPage", json!({})).await;
    stage.run("if (!document.hidden) await new Promise((resolve) => document.onvisibilitychange = resolve); x.title = 'hidden'").await;
    until(&mut live, |tree| tree.get(x).unwrap().attribute("title").is_some()).await;

    let endpoint = stage.daemon.call("Session/GetSession", json!({})).await["cdpEndpoint"].take();
    let (cdp, mut reader) = chromium::internals::Cdp::new(
        chromium::internals::Transport::attach(endpoint.as_str().unwrap())
            .await
            .unwrap(),
    );
    let frame_id = live.tree().root().unwrap().frame_id.clone();
    let pause = async {
        let attach = json!({"targetId": frame_id, "flatten": true});
        let attached: serde_json::Value = cdp
            .call(&Default::default(), "Target.attachToTarget", attach)
            .await
            .unwrap();
        let session = attached["sessionId"].as_str().unwrap().into();
        cdp.send(&session, "Debugger.enable", json!({}));
        cdp.send(
            &session,
            "Runtime.evaluate",
            json!({"expression": "x.append('!'); debugger"}),
        );
    };
    let paused = async {
        while !matches!(reader.next().await.unwrap(), chromium::internals::Incoming::Event(e) if e.method == "Debugger.paused")
        {
        }
    };
    tokio::join!(pause, paused);

    assert!(
        crate::support::patiently(live.expand(x, -1, false))
            .await
            .unwrap()
            .unwrap()
    );
    assert_eq!(sketch(live.tree(), x), r#"p(b("deep") "!")"#);
}
