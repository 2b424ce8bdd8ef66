//! Cuts a batch into messages that any gRPC client accepts.

use prost::Message;
use proto::v1::dom_change::{self as change, Kind};
use proto::v1::{DomBatch, DomChange, FormState, Node};

/// The most text in one node or change. A message is closed once it is this large too.
const PIECE: usize = 512 << 10;
const IDS_A_PIECE: usize = PIECE / 8;

#[derive(Default)]
struct Pieces {
    messages: Vec<DomBatch>,
    last_size: usize,
}

/// There is always at least one message.
pub(super) fn cut(sequence: u64, changes: Vec<Kind>) -> Vec<DomBatch> {
    let mut pieces = Pieces {
        messages: vec![DomBatch::default()],
        last_size: 0,
    };
    for kind in changes {
        match kind {
            Kind::Insert(insert) if insert.encoded_len() > PIECE => {
                insert.nodes.into_iter().for_each(|node| pieces.insert(node))
            }
            Kind::Remove(remove) => {
                remove
                    .node_ids
                    .chunks(IDS_A_PIECE)
                    .for_each(|ids| pieces.push(Kind::Remove(change::Remove { node_ids: ids.into() })));
            }
            other => pieces.set(other),
        }
    }
    let count = pieces.messages.len();
    pieces
        .messages
        .into_iter()
        .zip(1..)
        .map(|(message, at)| DomBatch {
            sequence,
            more: at < count,
            ..message
        })
        .collect()
}

impl Pieces {
    /// The changes of the message that has room for `size` more bytes.
    fn room(&mut self, size: usize) -> &mut Vec<DomChange> {
        if self.last_size > PIECE {
            self.messages.push(DomBatch::default());
            self.last_size = 0;
        }
        self.last_size += size + 8;
        &mut self
            .messages
            .last_mut()
            .expect("there is a message from the start")
            .changes
    }

    fn push(&mut self, kind: Kind) {
        self.room(kind.encoded_len()).push(DomChange { kind: Some(kind) });
    }

    /// A large node comes without its values, which follow as changes.
    fn insert(&mut self, mut node: Node) {
        let node_id = node.node_id;
        let escaped = node.escaped;
        let mut later = Vec::new();
        let mut size = node.encoded_len();
        if size > PIECE {
            let mut attributes = std::mem::take(&mut node.attributes).into_iter();
            while let Some((name, value)) = attributes.next().zip(attributes.next()) {
                later.push(Kind::Attribute(change::Attribute {
                    node_id,
                    name,
                    value: Some(value),
                    append: false,
                    escaped,
                }));
            }
            if !node.node_value.is_empty() {
                later.push(Kind::Text(change::Text {
                    node_id,
                    node_value: std::mem::take(&mut node.node_value),
                    append: false,
                    escaped,
                }));
            }
            if let Some(state) = node.form.take() {
                later.push(Kind::Form(change::Form {
                    node_id,
                    state: Some(state),
                    append: false,
                    escaped,
                }));
            }
            size = node.encoded_len();
        }
        let changes = self.room(size);
        match changes.last_mut() {
            Some(DomChange {
                kind: Some(Kind::Insert(run)),
            }) => run.nodes.push(node),
            _ => changes.push(DomChange {
                kind: Some(Kind::Insert(change::Insert { nodes: vec![node] })),
            }),
        }
        later.into_iter().for_each(|kind| self.set(kind));
    }

    fn set(&mut self, mut kind: Kind) {
        let Some((value, _)) = value_of(&mut kind).filter(|(value, _)| value.len() > PIECE) else {
            return self.push(kind);
        };
        let whole = std::mem::take(value);
        let mut start = 0;
        while start < whole.len() {
            let end = whole.floor_char_boundary(start + PIECE);
            let mut piece = kind.clone();
            if let Some((value, append)) = value_of(&mut piece) {
                *value = whole[start..end].to_owned();
                *append = start > 0;
            }
            self.push(piece);
            start = end;
        }
    }
}

/// A change's text, and its `append` flag.
fn value_of(kind: &mut Kind) -> Option<(&mut String, &mut bool)> {
    match kind {
        Kind::Attribute(change::Attribute {
            value: Some(value),
            append,
            ..
        })
        | Kind::Text(change::Text {
            node_value: value,
            append,
            ..
        })
        | Kind::Form(change::Form {
            state: Some(FormState { value, .. }),
            append,
            ..
        }) => Some((value, append)),
        _ => None,
    }
}
