//! The exchanges whose requests have one meaning, and whose turn it is to answer.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::meaning;
use super::response::{Flaw, Recorded};
use crate::model::{Exchange, Header, Side, Source};

/// A resource has few forms. Any beyond this many get no queue of their own.
const MOST_VARIANTS: usize = 16;

pub enum Found {
    Answer(Recorded),
    /// The request is recorded, as the exchange with this id, but its response is of no use.
    Unusable(u64, Flaw),
}

#[derive(Default)]
pub struct Repeats {
    all: Queue,
    /// The same answers, by the variant that their requests asked for.
    by_variant: Vec<(u64, Queue)>,
    latest_variant: Option<u64>,
    /// Responses from the memory cache or a service worker. The browser will mostly answer such repeats by
    /// itself again, so they take no turn among the others. They serve if there are no others.
    stand_ins: Queue,
    unusable: Option<(u64, Flaw)>,
}

#[derive(Default)]
struct Queue {
    answers: Vec<Recorded>,
    turn: AtomicUsize,
}

impl Repeats {
    pub fn add(&mut self, exchange: &Exchange, judged: Result<Recorded, Flaw>) {
        let is_local = matches!(exchange.source(), Source::MemoryCache | Source::ServiceWorker | Source::Browser);
        match judged {
            Ok(recorded) if is_local => self.stand_ins.answers.push(recorded),
            Ok(recorded) => {
                self.all.answers.push(recorded);
                // An entry from the disk cache does not tell, and repeats the response before it.
                self.latest_variant = meaning::variant(exchange.header_entries(Side::Request)).or(self.latest_variant);
                if let Some(queue) = self.latest_variant.and_then(|variant| self.queue_for(variant)) {
                    queue.answers.push(recorded);
                }
            }
            Err(flaw) => _ = self.unusable.get_or_insert((exchange.id, flaw)),
        }
    }

    fn queue_for(&mut self, variant: u64) -> Option<&mut Queue> {
        let is_new = self.by_variant.iter().all(|(known, _)| *known != variant);
        if is_new && self.by_variant.len() < MOST_VARIANTS {
            // The answers so far that told no variant are taken to be of the first that is told.
            let untold = if self.by_variant.is_empty() { self.all.answers.len() - 1 } else { 0 };
            let answers = self.all.answers[..untold].to_vec();
            self.by_variant.push((variant, Queue { answers, ..Queue::default() }));
        }
        self.by_variant.iter_mut().find(|(known, _)| *known == variant).map(|(_, queue)| queue)
    }

    /// The answer for a request with these headers. The variant that it asks for comes first.
    pub fn take_next(&self, headers: &[Header]) -> Option<Found> {
        let variant = meaning::variant(headers);
        let own = self.by_variant.iter().find(|(known, _)| Some(*known) == variant);
        let queue = own.map_or(&self.all, |(_, queue)| queue);
        match queue.take_next().or_else(|| self.stand_ins.take_next()) {
            Some(recorded) => Some(Found::Answer(recorded)),
            None => self.unusable.map(|(exchange_id, flaw)| Found::Unusable(exchange_id, flaw)),
        }
    }
}

impl Queue {
    /// Repeats get their answers in order, and then the last again.
    fn take_next(&self) -> Option<Recorded> {
        let turn = self.turn.fetch_add(1, Ordering::Relaxed);
        self.answers.get(turn).or(self.answers.last()).copied()
    }
}
