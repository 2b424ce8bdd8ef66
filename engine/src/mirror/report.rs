//! Reads what `page/report.js` writes.

use chromium::{Agent, Error, IdMapper, NodeId};
use proto::tree::{DOCUMENT, DOCUMENT_FRAGMENT, DOCUMENT_TYPE, ELEMENT, escape};
use proto::v1::dom_change::{self as change, Kind};
use proto::v1::{FormState, Node};
use serde::{Deserialize, de};

/// A longer list would be copied again and again as it grows, and once more to be cut into messages.
const LONGEST_RUN: usize = 1024;

/// The number that starts each change. These are the values of `Op` in `page/report.js`.
mod opcode {
    pub(super) const NODE: i64 = 1;
    pub(super) const REMOVE: i64 = 2;
    pub(super) const MOVE: i64 = 3;
    pub(super) const CHILDREN: i64 = 4;
    pub(super) const SET: i64 = 5;
    pub(super) const UNSET: i64 = 6;
    pub(super) const TEXT: i64 = 7;
    pub(super) const FORM: i64 = 8;
    pub(super) const URL: i64 = 9;
    pub(super) const OPEN_FRAME: i64 = 10;
    pub(super) const CLOSE_FRAME: i64 = 11;
}

/// The bits of `Flag` in `page/report.js`, and those of `formStateOf` in `page/nodes.js`.
mod flag {
    pub(super) const EXPANDED: i64 = 1;
    pub(super) const SVG: i64 = 2;
    pub(super) const CONTROL: i64 = 4;
    pub(super) const LOCAL_NAME: i64 = 8;

    pub(super) const CHECKED: i64 = 1;
    pub(super) const INDETERMINATE: i64 = 2;
    pub(super) const SELECTED: i64 = 4;
}

#[derive(Debug)]
pub(crate) enum Item {
    Change(Kind),
    /// An iframe has been expanded, and its document is wanted to this depth.
    OpenFrame {
        owner: NodeId,
        depth: i32,
        keep: bool,
    },
    CloseFrame(NodeId),
}

/// A JavaScript string, escaped as `Node.escaped` describes if it has a lone surrogate.
#[derive(Default)]
struct Text {
    text: String,
    escaped: bool,
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Text;

            fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str("a string")
            }

            /// When it is asked for bytes, serde_json gives a lone surrogate as three bytes, in the manner of UTF-8.
            fn visit_bytes<E>(self, mut bytes: &[u8]) -> Result<Text, E> {
                if let Ok(text) = str::from_utf8(bytes) {
                    return Ok(Text {
                        text: text.to_owned(),
                        escaped: false,
                    });
                }
                let mut text = String::new();
                while let Some(valid) = bytes.utf8_chunks().next().map(|chunk| chunk.valid()) {
                    text += &escape(valid);
                    let Some(([_, high, low], rest)) = bytes[valid.len()..].split_first_chunk() else {
                        break;
                    };
                    text += &format!("\\u{:x}", 0xd000 | u16::from(high & 0x3f) << 6 | u16::from(low & 0x3f));
                    bytes = rest;
                }
                Ok(Text { text, escaped: true })
            }
        }
        deserializer.deserialize_bytes(Visitor)
    }
}

struct Reader<'a> {
    agent: &'a Agent,
    ids: IdMapper<'a>,
    numbers: std::vec::IntoIter<i64>,
    strings: std::vec::IntoIter<Text>,
    names: Vec<Text>,
}

pub(crate) fn read(report: &str, agent: &Agent, items: &mut Vec<Item>) -> Result<(), Error> {
    let (numbers, strings, names): (Vec<i64>, Vec<Text>, Vec<Text>) =
        serde_json::from_str(report).map_err(|error| Error::Script(error.to_string()))?;
    let mut reader = Reader {
        agent,
        ids: agent.id_mapper(),
        numbers: numbers.into_iter(),
        strings: strings.into_iter(),
        names,
    };
    while let Some(op) = reader.numbers.next() {
        let node_id = reader.id();
        // Runs of inserts and of removals become one change each.
        let item = match (op, items.last_mut()) {
            (opcode::NODE, Some(Item::Change(Kind::Insert(run)))) if run.nodes.len() < LONGEST_RUN => {
                run.nodes.push(reader.node(node_id));
                continue;
            }
            (opcode::REMOVE, Some(Item::Change(Kind::Remove(run)))) => {
                run.node_ids.push(node_id);
                continue;
            }
            (opcode::OPEN_FRAME, _) => Item::OpenFrame {
                owner: NodeId(node_id),
                depth: reader.number() as i32,
                keep: reader.number() == 1,
            },
            (opcode::CLOSE_FRAME, _) => Item::CloseFrame(NodeId(node_id)),
            _ => Item::Change(
                reader
                    .change(op, node_id)
                    .ok_or_else(|| Error::Script(format!("unknown change {op}")))?,
            ),
        };
        items.push(item);
    }
    Ok(())
}

impl Reader<'_> {
    fn number(&mut self) -> i64 {
        self.numbers.next().unwrap_or_default()
    }

    fn id(&mut self) -> u64 {
        let local = self.number() as u32;
        self.ids.id(local).0
    }

    fn text(&mut self) -> Text {
        self.strings.next().unwrap_or_default()
    }

    fn name(&mut self) -> String {
        self.text().text
    }

    fn change(&mut self, op: i64, node_id: u64) -> Option<Kind> {
        Some(match op {
            opcode::NODE => Kind::Insert(change::Insert {
                nodes: vec![self.node(node_id)],
            }),
            opcode::REMOVE => Kind::Remove(change::Remove {
                node_ids: vec![node_id],
            }),
            opcode::MOVE => Kind::Move(change::Move {
                node_id,
                parent_id: self.id(),
                previous_id: self.id(),
            }),
            opcode::CHILDREN => Kind::Children(change::Children {
                node_id,
                expanded: self.number() == 1,
                child_node_count: self.number() as u32,
            }),
            opcode::SET => {
                let name = self.name();
                let Text { text, escaped } = self.text();
                Kind::Attribute(change::Attribute {
                    node_id,
                    name,
                    value: Some(text),
                    append: false,
                    escaped,
                })
            }
            opcode::UNSET => Kind::Attribute(change::Attribute {
                node_id,
                name: self.name(),
                ..Default::default()
            }),
            opcode::TEXT => {
                let Text { text, escaped } = self.text();
                Kind::Text(change::Text {
                    node_id,
                    node_value: text,
                    append: false,
                    escaped,
                })
            }
            opcode::FORM => {
                let (state, escaped) = self.form();
                Kind::Form(change::Form {
                    node_id,
                    state: Some(state),
                    append: false,
                    escaped,
                })
            }
            opcode::URL => Kind::Url(change::Url {
                node_id,
                document_url: self.name(),
                base_url: self.name(),
            }),
            _ => return None,
        })
    }

    fn form(&mut self) -> (FormState, bool) {
        let flags = self.number();
        // The length is -1 for a control that is no password.
        let password_length = self.number().try_into().ok();
        let Text { text: value, escaped } = self.text();
        let state = FormState {
            value,
            password_length,
            checked: flags & flag::CHECKED != 0,
            indeterminate: flags & flag::INDETERMINATE != 0,
            selected: flags & flag::SELECTED != 0,
        };
        (state, escaped)
    }

    fn node(&mut self, node_id: u64) -> Node {
        let parent_id = self.id();
        let previous_id = self.id();
        let node_type = self.number() as u32;
        let flags = self.number();
        let child_node_count = self.number() as u32;
        let attributes = self.number();
        let name = self.number() as usize;
        let node_name = self.names.get(name).map(|name| name.text.clone()).unwrap_or_default();
        let mut node = Node {
            node_id,
            parent_id,
            previous_id,
            node_type,
            node_name,
            child_node_count,
            expanded: flags & flag::EXPANDED != 0,
            is_svg: flags & flag::SVG != 0,
            ..Node::default()
        };
        match node_type {
            ELEMENT => {
                node.local_name = if flags & flag::LOCAL_NAME != 0 {
                    self.name()
                } else {
                    node.node_name.to_ascii_lowercase()
                };
                node.attributes.reserve_exact(2 * attributes as usize);
                for _ in 0..attributes {
                    let name = self.name();
                    let Text { text, escaped } = self.text();
                    let value = node.adopt_text(text, escaped);
                    node.attributes.extend([name, value]);
                }
            }
            DOCUMENT => {
                node.frame_id = self.agent.frame_id.clone();
                node.document_url = self.name();
                node.base_url = self.name();
            }
            DOCUMENT_TYPE => {
                node.public_id = self.name();
                node.system_id = self.name();
            }
            DOCUMENT_FRAGMENT => node.shadow_root_type = self.name(),
            _ => {
                let Text { text, escaped } = self.text();
                node.node_value = text;
                node.escaped = escaped;
            }
        }
        if flags & flag::CONTROL != 0 {
            let (state, escaped) = self.form();
            node.form = Some(FormState {
                value: node.adopt_text(state.value, escaped),
                ..state
            });
        }
        node
    }
}
