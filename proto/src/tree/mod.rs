//! The client's side of a DOM mirror: a tree that batches are applied to.

mod json;

use rustc_hash::FxHashMap;

use crate::v1::dom_change::{self as change, Kind};
use crate::v1::{DomBatch, FormState, Node};

pub const ELEMENT: u32 = 1;
pub const TEXT: u32 = 3;
pub const COMMENT: u32 = 8;
pub const DOCUMENT: u32 = 9;
pub const DOCUMENT_TYPE: u32 = 10;
pub const DOCUMENT_FRAGMENT: u32 = 11;

/// A batch does not fit the tree: one was skipped, or applied twice.
#[derive(Debug, thiserror::Error)]
#[error("a change does not fit node {0}")]
pub struct Mismatch(pub u64);

/// No operation on it recurses, so any depth is fine.
#[derive(Debug, Default)]
pub struct Tree {
    /// The nodes are boxed, since a table of whole nodes is slow to grow.
    slots: FxHashMap<u64, Box<Slot>>,
    root: u64,
}

/// Siblings are a linked list, so that a change in a wide node takes constant time. 0 is none.
#[derive(Debug)]
struct Slot {
    node: Node,
    first: u64,
    next: u64,
    attached: u64,
}

impl Tree {
    pub fn root(&self) -> Option<&Node> {
        self.get(self.root)
    }

    pub fn get(&self, id: u64) -> Option<&Node> {
        self.slots.get(&id).map(|slot| &slot.node)
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn children(&self, id: u64) -> impl Iterator<Item = &Node> {
        let first = self.slots.get(&id).and_then(|parent| self.slots.get(&parent.first));
        std::iter::successors(first, |slot| self.slots.get(&slot.next)).map(|slot| &slot.node)
    }

    /// An element's shadow root, or a template's content.
    pub fn attached(&self, id: u64) -> Option<&Node> {
        self.get(self.slots.get(&id)?.attached)
    }

    /// A node and all below it, in tree order, each with its depth. What is attached comes before the children.
    pub fn walk(&self, top: u64) -> impl Iterator<Item = (usize, &Node)> {
        let mut left = vec![(0, top)];
        std::iter::from_fn(move || {
            let (depth, id) = left.pop()?;
            let slot = self.slots.get(&id)?;
            let later = [
                (depth, if depth == 0 { 0 } else { slot.next }),
                (depth + 1, slot.first),
                (depth + 1, slot.attached),
            ];
            left.extend(later.into_iter().filter(|&(_, id)| id != 0));
            Some((depth, &slot.node))
        })
    }

    /// Two trees have the same hash if they differ only in ids and in the URLs of documents.
    pub fn hash(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for (depth, node) in self.walk(self.root) {
            let (frame_id, document_url, base_url) = Default::default();
            let content = Node {
                node_id: depth as u64,
                parent_id: 0,
                previous_id: 0,
                frame_id,
                document_url,
                base_url,
                ..node.clone()
            };
            hasher.update(&prost::Message::encode_length_delimited_to_vec(&content));
        }
        hasher.finalize().to_string()
    }

    pub fn apply(&mut self, batch: DomBatch) -> Result<(), Mismatch> {
        batch
            .changes
            .into_iter()
            .filter_map(|change| change.kind)
            .try_for_each(|kind| self.apply_change(kind))
    }

    pub fn apply_change(&mut self, kind: Kind) -> Result<(), Mismatch> {
        match kind {
            Kind::Reset(_) => *self = Self::default(),
            Kind::Insert(insert) => insert.nodes.into_iter().try_for_each(|node| self.insert(node))?,
            Kind::Remove(remove) => remove.node_ids.into_iter().try_for_each(|id| self.remove(id))?,
            Kind::Move(change::Move {
                node_id,
                parent_id,
                previous_id,
            }) => {
                self.unlink(node_id)?;
                self.link(node_id, parent_id, previous_id)?;
            }
            Kind::Children(change::Children {
                node_id,
                expanded,
                child_node_count,
            }) => {
                while let first @ 1.. = self.slot(node_id)?.first {
                    self.remove(first)?;
                }
                let node = &mut self.slot(node_id)?.node;
                (node.expanded, node.child_node_count) = (expanded, if expanded { 0 } else { child_node_count });
            }
            Kind::Attribute(change::Attribute {
                node_id,
                name,
                value,
                append,
                escaped,
            }) => {
                let node = &mut self.slot(node_id)?.node;
                let at = node
                    .attributes
                    .iter()
                    .step_by(2)
                    .position(|known| *known == name)
                    .map(|pair| 2 * pair);
                match (value.map(|value| node.adopt_text(value, escaped)), at) {
                    (Some(value), Some(at)) => set(&mut node.attributes[at + 1], value, append),
                    (Some(value), None) => node.attributes.extend([name, value]),
                    (None, at) => _ = node.attributes.drain(at.map(|at| at..at + 2).ok_or(Mismatch(node_id))?),
                }
            }
            Kind::Text(change::Text {
                node_id,
                node_value,
                append,
                escaped,
            }) => {
                let node = &mut self.slot(node_id)?.node;
                node.escaped &= append;
                let value = node.adopt_text(node_value, escaped);
                set(&mut node.node_value, value, append);
            }
            Kind::Form(change::Form {
                node_id,
                state,
                append,
                escaped,
            }) => {
                let node = &mut self.slot(node_id)?.node;
                let state = state.unwrap_or_default();
                let piece = node.adopt_text(state.value, escaped);
                let mut value = node.form.take().unwrap_or_default().value;
                set(&mut value, piece, append);
                node.form = Some(FormState { value, ..state });
            }
            Kind::Url(change::Url {
                node_id,
                document_url,
                base_url,
            }) => {
                let node = &mut self.slot(node_id)?.node;
                (node.document_url, node.base_url) = (document_url, base_url);
            }
        }
        Ok(())
    }

    fn slot(&mut self, id: u64) -> Result<&mut Slot, Mismatch> {
        self.slots.get_mut(&id).map(Box::as_mut).ok_or(Mismatch(id))
    }

    fn insert(&mut self, mut node: Node) -> Result<(), Mismatch> {
        let Node {
            node_id,
            parent_id,
            previous_id,
            node_type,
            ..
        } = node;
        if node.expanded {
            node.child_node_count = 0;
        }
        if self
            .slots
            .insert(
                node_id,
                Box::new(Slot {
                    node,
                    first: 0,
                    next: 0,
                    attached: 0,
                }),
            )
            .is_some()
        {
            return Err(Mismatch(node_id));
        }
        match parent_id {
            0 => self.root = node_id,
            host if node_type == DOCUMENT_FRAGMENT => self.slot(host)?.attached = node_id,
            _ => self.link(node_id, parent_id, previous_id)?,
        }
        Ok(())
    }

    fn remove(&mut self, id: u64) -> Result<(), Mismatch> {
        self.unlink(id)?;
        for id in self.walk(id).map(|(_, node)| node.node_id).collect::<Vec<_>>() {
            self.slots.remove(&id);
        }
        Ok(())
    }

    /// The link that points at the child after `previous_id`.
    fn link_after(&mut self, parent_id: u64, previous_id: u64) -> Result<&mut u64, Mismatch> {
        if previous_id == 0 {
            return Ok(&mut self.slot(parent_id)?.first);
        }
        let previous = self.slot(previous_id)?;
        if previous.node.parent_id == parent_id {
            Ok(&mut previous.next)
        } else {
            Err(Mismatch(previous_id))
        }
    }

    fn link(&mut self, id: u64, parent_id: u64, previous_id: u64) -> Result<(), Mismatch> {
        let next = std::mem::replace(self.link_after(parent_id, previous_id)?, id);
        self.slot(next).into_iter().for_each(|next| next.node.previous_id = id);
        self.slot(parent_id)?.node.child_node_count += 1;
        let slot = self.slot(id)?;
        (slot.node.parent_id, slot.node.previous_id, slot.next) = (parent_id, previous_id, next);
        Ok(())
    }

    fn unlink(&mut self, id: u64) -> Result<(), Mismatch> {
        let &mut Slot {
            node: Node {
                parent_id, previous_id, ..
            },
            next,
            ..
        } = self.slot(id)?;
        *self.link_after(parent_id, previous_id)? = next;
        self.slot(next)
            .into_iter()
            .for_each(|next| next.node.previous_id = previous_id);
        let count = &mut self.slot(parent_id)?.node.child_node_count;
        *count = count.saturating_sub(1);
        Ok(())
    }
}

fn set(value: &mut String, piece: String, append: bool) {
    if append { value.push_str(&piece) } else { *value = piece }
}

/// Plain text in the form that `Node.escaped` describes.
pub fn escape(text: &str) -> String {
    text.replace('\\', r"\\")
}

impl Node {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes
            .chunks_exact(2)
            .find(|pair| pair[0] == name)
            .map(|pair| pair[1].as_str())
    }

    /// Brings a value that is to be put in this node, and the node's other values, into the same form.
    pub fn adopt_text(&mut self, value: String, is_escaped: bool) -> String {
        if is_escaped && !std::mem::replace(&mut self.escaped, true) {
            let form = self.form.as_mut().map(|form| &mut form.value);
            let values = self
                .attributes
                .iter_mut()
                .skip(1)
                .step_by(2)
                .chain([&mut self.node_value])
                .chain(form);
            values.for_each(|value| *value = escape(value));
        }
        if self.escaped && !is_escaped {
            escape(&value)
        } else {
            value
        }
    }
}
