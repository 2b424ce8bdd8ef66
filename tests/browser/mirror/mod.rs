//! DOM mirrors, through a real daemon and the library's tree.

mod changes;
mod frames;
mod lookups;
mod random;
mod shapes;

use wiremirror::api::v1::dom_change::Kind;
use wiremirror::api::v1::node_query::By;
use wiremirror::api::v1::{MirrorRequest, Node};
use wiremirror::tree::{LiveTree, Tree};

use crate::support::{Stage, html, patiently};

impl Stage {
    pub async fn mirror(&self, depth: i32) -> LiveTree {
        let request = MirrorRequest {
            depth: Some(depth),
            keep_open: depth == -1,
            ..Default::default()
        };
        patiently(LiveTree::open(&self.daemon.client, request))
            .await
            .expect("no first batch")
            .unwrap()
    }
}

/// Applies batches until the tree meets the condition, and returns their changes.
pub async fn until(live: &mut LiveTree, condition: impl Fn(&Tree) -> bool) -> Vec<Kind> {
    let mut changes = Vec::new();
    while !condition(live.tree()) {
        let next = patiently(live.next_with(|_| {}, |_, kind| changes.push(kind.clone()))).await;
        assert!(
            next.unwrap_or_else(|| panic!("gave up at {}", sketch(live.tree(), root(live.tree()))))
                .unwrap(),
            "the mirror ended"
        );
    }
    changes
}

pub async fn reveal(live: &mut LiveTree, selector: &str) -> u64 {
    *live
        .reveal(By::Selector(selector.into()))
        .await
        .unwrap()
        .last()
        .unwrap_or_else(|| panic!("no {selector}"))
}

pub fn root(tree: &Tree) -> u64 {
    tree.root().unwrap().node_id
}

pub fn by_id<'a>(tree: &'a Tree, id: &str) -> Option<&'a Node> {
    tree.walk(root(tree))
        .map(|(_, node)| node)
        .find(|node| node.attribute("id") == Some(id))
}

/// Such as `ul(li("a") li…2)`, where `…2` is the count of a collapsed node.
pub fn sketch(tree: &Tree, id: u64) -> String {
    let node = tree.get(id).unwrap();
    let name = match node.node_name.as_str() {
        "#text" => format!("{:?}", node.node_value),
        "#document-fragment" => {
            format!(
                "#{}",
                if node.shadow_root_type.is_empty() {
                    "content"
                } else {
                    &node.shadow_root_type
                }
            )
        }
        name => name.to_lowercase(),
    };
    let below: Vec<_> = tree
        .attached(id)
        .into_iter()
        .chain(tree.children(id))
        .map(|child| sketch(tree, child.node_id))
        .collect();
    let hidden = if node.expanded || node.child_node_count == 0 {
        String::new()
    } else {
        format!("…{}", node.child_node_count)
    };
    format!(
        "{name}{hidden}{}",
        if below.is_empty() {
            String::new()
        } else {
            format!("({})", below.join(" "))
        }
    )
}
