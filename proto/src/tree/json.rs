//! A tree as CDP's nested `DOM.Node` JSON, except that a frame's document is its owner's child.

use std::io::{self, Write};

use super::{DOCUMENT, DOCUMENT_FRAGMENT, DOCUMENT_TYPE, ELEMENT, Tree};
use crate::v1::Node;

enum Part<'a> {
    Node(&'a Node),
    Text(&'static str),
}

impl Tree {
    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        let mut left = vec![self.root().map_or(Part::Text("null"), Part::Node)];
        while let Some(part) = left.pop() {
            let node = match part {
                Part::Node(node) => node,
                Part::Text(text) => {
                    out.write_all(text.as_bytes())?;
                    continue;
                }
            };
            write_fields(node, out)?;
            let mut rest = Vec::new();
            match self.attached(node.node_id) {
                Some(content) if content.shadow_root_type.is_empty() => {
                    rest.extend([Part::Text(r#","templateContent":"#), Part::Node(content)])
                }
                Some(root) => rest.extend([Part::Text(r#","shadowRoots":["#), Part::Node(root), Part::Text("]")]),
                None => {}
            }
            if node.expanded {
                rest.push(Part::Text(r#","children":["#));
                rest.extend(
                    self.children(node.node_id)
                        .flat_map(|child| [Part::Text(","), Part::Node(child)])
                        .skip(1),
                );
                rest.push(Part::Text("]"));
            }
            left.push(Part::Text("}"));
            left.extend(rest.into_iter().rev());
        }
        Ok(())
    }
}

fn write_fields(node: &Node, out: &mut impl Write) -> io::Result<()> {
    let plain = |text: &str| serde_json::Value::from(text).to_string();
    // The escapes of `Node.escaped` are JSON's own, so their backslashes are not doubled again.
    let value = |text: &str| {
        if node.escaped {
            plain(text).replace(r"\\", r"\")
        } else {
            plain(text)
        }
    };
    write!(
        out,
        r#"{{"nodeId":{},"nodeType":{},"nodeName":{}"#,
        node.node_id,
        node.node_type,
        plain(&node.node_name)
    )?;
    write!(
        out,
        r#","localName":{},"nodeValue":{}"#,
        plain(&node.local_name),
        value(&node.node_value)
    )?;
    if node.parent_id != 0 {
        write!(out, r#","parentId":{}"#, node.parent_id)?;
    }
    if matches!(node.node_type, ELEMENT | DOCUMENT | DOCUMENT_FRAGMENT) {
        write!(out, r#","childNodeCount":{}"#, node.child_node_count)?;
    }
    match node.node_type {
        ELEMENT => {
            let pairs: Vec<_> = node
                .attributes
                .chunks_exact(2)
                .map(|pair| format!("{},{}", plain(&pair[0]), value(&pair[1])))
                .collect();
            write!(
                out,
                r#","attributes":[{}]{}"#,
                pairs.join(","),
                if node.is_svg { r#","isSVG":true"# } else { "" }
            )?;
        }
        DOCUMENT => write!(
            out,
            r#","frameId":{},"documentURL":{},"baseURL":{}"#,
            plain(&node.frame_id),
            plain(&node.document_url),
            plain(&node.base_url)
        )?,
        DOCUMENT_TYPE => write!(
            out,
            r#","publicId":{},"systemId":{}"#,
            plain(&node.public_id),
            plain(&node.system_id)
        )?,
        _ if !node.shadow_root_type.is_empty() => {
            write!(out, r#","shadowRootType":{}"#, plain(&node.shadow_root_type))?
        }
        _ => {}
    }
    if let Some(form) = &node.form {
        let text = form.password_length.map_or_else(
            || format!(r#""value":{}"#, value(&form.value)),
            |length| format!(r#""passwordLength":{length}"#),
        );
        write!(
            out,
            r#","form":{{{text},"checked":{},"indeterminate":{},"selected":{}}}"#,
            form.checked, form.indeterminate, form.selected
        )?;
    }
    Ok(())
}
