//! A DOM tree and its changes as text for a terminal.

use proto::tree::{COMMENT, DOCUMENT, DOCUMENT_FRAGMENT, DOCUMENT_TYPE, ELEMENT, Tree};
use proto::v1::dom_change::{Kind, Reset};
use proto::v1::{FormState, Node};

use super::render::{count, escape_for_terminal};
use crate::report::shortened;

const LONGEST_VALUE: usize = 80;
/// Deeper nodes are indented no further.
const DEEPEST_INDENT: usize = 40;
/// An insert shows this many nodes at most. `--json` has them all.
const MOST_NODES: usize = 20;

pub(super) fn tree(tree: &Tree, out: &mut String) {
    for (depth, node) in tree.root().into_iter().flat_map(|root| tree.walk(root.node_id)) {
        if !(node.node_name == "#text" && node.node_value.trim().is_empty()) {
            line(
                out,
                &format!("{}{}", "  ".repeat(depth.min(DEEPEST_INDENT)), describe(node)),
            );
        }
    }
}

/// `tree` is as it was before the change.
pub(super) fn change(tree: &Tree, kind: &Kind, out: &mut String) {
    let name = |id: u64| {
        tree.get(id).map_or_else(
            || format!("[{id}]"),
            |node| format!("{} [{id}]", node.node_name.to_lowercase()),
        )
    };
    let text = match kind {
        Kind::Reset(reason) if *reason == Reset::Subscribed as i32 => return,
        Kind::Reset(reason) => {
            format!(
                "= {}",
                Reset::try_from(*reason)
                    .unwrap_or_default()
                    .as_str_name()
                    .to_lowercase()
            )
        }
        Kind::Insert(insert) => {
            insert
                .nodes
                .iter()
                .take(MOST_NODES)
                .for_each(|node| line(out, &format!("+ in {}: {}", name(node.parent_id), describe(node))));
            let Some(more @ 1..) = insert.nodes.len().checked_sub(MOST_NODES) else {
                return;
            };
            format!("+ and {more} more")
        }
        Kind::Remove(remove) if remove.node_ids.len() > 3 => format!("- {} nodes", remove.node_ids.len()),
        Kind::Remove(remove) => {
            format!(
                "- {}",
                remove
                    .node_ids
                    .iter()
                    .map(|&id| name(id))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        Kind::Move(moved) => format!("> {} moved in {}", name(moved.node_id), name(moved.parent_id)),
        Kind::Children(children) if children.expanded => return,
        Kind::Children(children) => {
            format!(
                "~ {} has {}",
                name(children.node_id),
                count(children.child_node_count.into(), "child", "children")
            )
        }
        Kind::Attribute(attribute) => match &attribute.value {
            Some(value) => format!("~ {} {}={}", name(attribute.node_id), attribute.name, quoted(value)),
            None => format!("~ {} no {}", name(attribute.node_id), attribute.name),
        },
        Kind::Text(text) => format!("~ {} {}", name(text.node_id), quoted(&text.node_value)),
        Kind::Form(form) => {
            format!(
                "~ {}{}",
                name(form.node_id),
                form.state.as_ref().map(form_state).unwrap_or_default()
            )
        }
        Kind::Url(url) => format!("~ {} {}", name(url.node_id), url.document_url),
    };
    line(out, &text);
}

fn line(out: &mut String, text: &str) {
    out.extend([&*escape_for_terminal(text), "\n"]);
}

fn quoted(value: &str) -> String {
    format!("\"{}\"", shortened(value, LONGEST_VALUE))
}

fn describe(node: &Node) -> String {
    let what = match node.node_type {
        ELEMENT => {
            let attributes: String = node
                .attributes
                .chunks_exact(2)
                .map(|pair| format!(" {}={}", pair[0], quoted(&pair[1])))
                .collect();
            format!(
                "<{}{attributes}>{}",
                node.local_name,
                node.form.as_ref().map(form_state).unwrap_or_default()
            )
        }
        DOCUMENT => format!("#document {}", shortened(&node.document_url, LONGEST_VALUE)),
        DOCUMENT_TYPE => format!("<!doctype {}>", node.node_name),
        DOCUMENT_FRAGMENT if node.shadow_root_type.is_empty() => "#content".into(),
        DOCUMENT_FRAGMENT => format!("#shadow-root ({})", node.shadow_root_type),
        COMMENT => format!("<!--{}-->", shortened(&node.node_value, LONGEST_VALUE)),
        _ => quoted(node.node_value.trim()),
    };
    let hidden = if node.expanded || node.child_node_count == 0 {
        String::new()
    } else {
        format!(" …{}", node.child_node_count)
    };
    format!("{what}{hidden} [{}]", node.node_id)
}

fn form_state(state: &FormState) -> String {
    let value = state.password_length.map_or_else(
        || quoted(&state.value),
        |length| count(length.into(), "hidden character", "hidden characters"),
    );
    let flags = [
        (state.checked, " checked"),
        (state.indeterminate, " indeterminate"),
        (state.selected, " selected"),
    ];
    format!(
        " = {value}{}",
        flags
            .iter()
            .filter(|(on, _)| *on)
            .map(|(_, word)| *word)
            .collect::<String>()
    )
}
