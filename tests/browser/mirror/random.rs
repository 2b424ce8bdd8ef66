//! Random edits in two processes, mixed with what two subscribers do. One of them reads only at the end.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use wiremirror::api::v1::node_query::By;
use wiremirror::tree::{LiveTree, Tree};

use super::{Stage, html, root};
use crate::support::typed;

/// What is shown must equal the truth; what is collapsed must have its count.
fn assert_agrees(tree: &Tree, id: u64, truth: &Value, all_open: bool) {
    let (node, children) = (tree.get(id).unwrap(), truth["children"].as_array().unwrap());
    assert_eq!(
        json!([node.node_name, node.node_value, node.attributes]),
        json!([truth["name"], truth["value"], truth["attributes"]])
    );
    assert_eq!(
        (node.child_node_count as usize, tree.attached(id).is_some()),
        (children.len(), !truth["shadow"].is_null()),
        "{node:?}"
    );
    assert!(
        node.expanded || children.is_empty() || !all_open,
        "{node:?} is not open"
    );
    tree.attached(id)
        .inspect(|root| assert_agrees(tree, root.node_id, &truth["shadow"], all_open));
    tree.children(id)
        .zip(children)
        .for_each(|(child, truth)| assert_agrees(tree, child.node_id, truth, all_open));
}

async fn in_frame(stage: &Stage, inner: bool, expression: &str) -> Value {
    let pages = stage.daemon.call("Page/ListPages", json!({})).await;
    let main = &pages["pages"][0]["mainFrame"];
    let frame = if inner { &main["children"][0] } else { main };
    stage
        .daemon
        .call(
            "Page/Evaluate",
            json!({"frameId": frame["id"], "expression": expression}),
        )
        .await["value"]
        .take()
}

/// Returns how many of the two arenas are shown.
async fn check(stage: &Stage, live: &mut LiveTree, all_open: bool) -> usize {
    live.catch_up().await.unwrap();
    let tree = live.tree();
    let arenas: Vec<_> = tree
        .walk(root(tree))
        .filter(|(_, node)| node.attribute("id") == Some("arena"))
        .collect();
    for (depth, arena) in &arenas {
        let truth = in_frame(stage, *depth > 3, "JSON.stringify(truth())").await;
        assert_agrees(
            tree,
            arena.node_id,
            &serde_json::from_str(truth.as_str().unwrap()).unwrap(),
            all_open,
        );
    }
    arenas.len()
}

#[tokio::test]
async fn mirrors_equal_the_page_whatever_happens() {
    const ARENA: &str = "<div id=arena></div><script src=/editor.js></script>";
    let stage = Stage::new([
        ("/", html(&format!("{ARENA}<iframe id=f src=$B/frame?seed=1></iframe>"))),
        ("/frame", html(ARENA)),
        ("/editor.js", typed("text/javascript", include_str!("editor.js"))),
    ])
    .await;
    for seed in 1..=3 {
        stage.navigate(&format!("/?seed={seed}")).await;
        let (mut random, mut busy, mut slow) = (
            StdRng::seed_from_u64(seed),
            stage.mirror(3).await,
            stage.mirror(-1).await,
        );
        for step in 1..=120 {
            let shown: Vec<u64> = busy
                .tree()
                .walk(root(busy.tree()))
                .filter(|(depth, _)| *depth > 2)
                .map(|(_, node)| node.node_id)
                .collect();
            let node = *shown.choose(&mut random).unwrap();
            match random.random_range(0..20) {
                0..9 => {
                    _ = in_frame(
                        &stage,
                        random.random(),
                        &format!("edit({})", random.random_range(1..30)),
                    )
                    .await
                }
                9..14 => {
                    _ = busy
                        .expand(node, *[1, 2, -1].choose(&mut random).unwrap(), random.random())
                        .await
                        .unwrap()
                }
                14..16 => _ = busy.collapse(node).await.unwrap(),
                16..19 => {
                    _ = busy
                        .reveal(By::Selector(format!("[a^='{}']", random.random_range(1..10))))
                        .await
                        .unwrap()
                }
                _ => {
                    let url = stage.origin.url(&format!(
                        "{}/frame?seed={step}",
                        ["$A", "$B", "$C"].choose(&mut random).unwrap()
                    ));
                    stage
                        .run(&format!(
                            "f.src = '{url}'; await new Promise((resolve) => f.onload = resolve)"
                        ))
                        .await;
                }
            }
            if step % 10 == 0 {
                assert!(check(&stage, &mut busy, false).await > 0);
            }
        }
        assert_eq!(check(&stage, &mut slow, true).await, 2, "seed {seed}");
    }
}
