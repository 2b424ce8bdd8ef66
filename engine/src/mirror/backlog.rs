//! The messages that a subscriber has not read yet.

use std::collections::VecDeque;

use prost::Message;
use proto::v1::DomBatch;

/// A subscriber may await a few commands before it reads their batches. Past either limit its commands wait.
pub(super) const MOST_MESSAGES: usize = 1024;
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Backlog(VecDeque<DomBatch>);

impl Backlog {
    pub(super) fn extend(&mut self, messages: Vec<DomBatch>) {
        self.0.extend(messages);
    }

    pub(super) fn pop(&mut self) -> Option<DomBatch> {
        self.0.pop_front()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// It measures every message, so it is asked only when a command is waiting.
    pub(super) fn is_full(&self) -> bool {
        self.0.len() >= MOST_MESSAGES || self.0.iter().map(Message::encoded_len).sum::<usize>() >= MOST_BYTES
    }
}
