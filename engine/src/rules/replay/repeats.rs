//! The exchanges whose requests have one meaning, and whose turn it is to answer.

use std::collections::HashMap;
use std::sync::Mutex;

use proto::model::{Exchange, Header, Side, Source};
use util::sync::Lock;

use super::meaning;
use super::response::{Flaw, Recorded};
use super::vary::{Choice, Varied};

/// A resource has few variants. Any beyond this many get no queue of their own.
const MOST_VARIANTS: usize = 16;

pub(super) enum Found<'a> {
    Answer(Recorded),
    /// The request is recorded, as the exchange with this id, but its response is of no use.
    Unusable(u64, Flaw),
    /// The response of the exchange with this id varies by the named header, in which the request differs.
    OtherHeader(u64, &'a str),
}

#[derive(Default)]
pub(super) struct Repeats {
    all: Queue,
    /// The same answers, by the variant that their requests asked for.
    by_variant: Vec<(u64, Queue)>,
    /// Responses from the memory cache or a service worker. The browser will mostly answer such repeats by
    /// itself again, so they take no turn among the others. They serve if there are no others.
    stand_ins: Queue,
    /// The first unusable exchange of each variant.
    unusable: Vec<Unusable>,
    varied: Varied,
    /// What the latest request with known headers asked for. An entry from a cache lacks its request's
    /// headers, and is taken to repeat that request.
    latest_variant: Option<u64>,
    latest_choice: Choice,
}

struct Unusable {
    variant: Option<u64>,
    exchange_id: u64,
    flaw: Flaw,
}

#[derive(Default)]
struct Queue {
    answers: Vec<(Recorded, Choice)>,
    /// For the requests of each choice, the place after the answer that they got last.
    places: Mutex<HashMap<Choice, usize>>,
}

impl Repeats {
    pub(super) fn add(&mut self, exchange: &Exchange, judged: Result<Recorded, Flaw>) {
        let headers = exchange.header_entries(Side::Request);
        let variant = meaning::variant(headers);
        let recorded = match judged {
            Ok(recorded) => recorded,
            Err(flaw) => {
                return self.add_unusable(Unusable {
                    variant,
                    exchange_id: exchange.id,
                    flaw,
                });
            }
        };
        self.varied.learn(exchange.header_entries(Side::Response));
        if variant.is_some() {
            self.latest_choice = self.varied.choice_of(headers);
        }
        let answer = (recorded, self.latest_choice.clone());
        if matches!(
            exchange.source(),
            Source::MemoryCache | Source::ServiceWorker | Source::Browser
        ) {
            self.stand_ins.answers.push(answer);
            return;
        }
        self.latest_variant = variant.or(self.latest_variant);
        if let Some(queue) = self.latest_variant.and_then(|variant| self.queue_for(variant)) {
            queue.answers.push(answer.clone());
        }
        self.all.answers.push(answer);
    }

    fn add_unusable(&mut self, unusable: Unusable) {
        let is_new = self.unusable.iter().all(|known| known.variant != unusable.variant);
        if is_new && self.unusable.len() < MOST_VARIANTS {
            self.unusable.push(unusable);
        }
    }

    fn queue_for(&mut self, variant: u64) -> Option<&mut Queue> {
        let is_new = self.by_variant.iter().all(|(known, _)| *known != variant);
        if is_new && self.by_variant.len() < MOST_VARIANTS {
            // Earlier answers whose variant is unknown are taken to be of the first known one.
            let answers = if self.by_variant.is_empty() {
                self.all.answers.clone()
            } else {
                Vec::new()
            };
            self.by_variant.push((
                variant,
                Queue {
                    answers,
                    ..Queue::default()
                },
            ));
        }
        self.by_variant
            .iter_mut()
            .find(|(known, _)| *known == variant)
            .map(|(_, queue)| queue)
    }

    /// The answer for a request with these headers. The variant that it asks for comes first.
    pub(super) fn take_next(&self, headers: &[Header]) -> Option<Found<'_>> {
        let variant = meaning::variant(headers);
        let own_queue = self
            .by_variant
            .iter()
            .find(|(known, _)| Some(*known) == variant)
            .map(|(_, queue)| queue);
        let own_unusable = self
            .unusable
            .iter()
            .find(|unusable| variant.is_some() && unusable.variant == variant);
        let queue = match (own_queue, own_unusable) {
            (Some(queue), _) => Some(queue),
            // A page that was recorded in part must not get the JSON of the same URL in its place.
            (None, Some(_)) if !self.by_variant.is_empty() => None,
            (None, _) => Some(&self.all),
        };
        let choice = self.varied.choice_of(headers);
        let queues = || queue.into_iter().chain([&self.stand_ins]);
        if let Some(recorded) = queues().find_map(|queue| queue.take_next(&self.varied, &choice)) {
            return Some(Found::Answer(recorded));
        }
        if let Some((recorded, other_choice)) = queues().find_map(|queue| queue.answers.first()) {
            return Some(Found::OtherHeader(
                recorded.exchange_id,
                self.varied.difference(other_choice, &choice)?,
            ));
        }
        let unusable = own_unusable.or(self.unusable.first())?;
        Some(Found::Unusable(unusable.exchange_id, unusable.flaw))
    }
}

impl Queue {
    /// Repeats get the answers that fit them in order, and then the last again.
    fn take_next(&self, varied: &Varied, choice: &Choice) -> Option<Recorded> {
        let fits = |at: &usize| varied.difference(&self.answers[*at].1, choice).is_none();
        let mut places = self.places.locked();
        let place = places.get(choice).copied().unwrap_or(0);
        let at = (place..self.answers.len()).find(fits).or(place.checked_sub(1))?;
        places.insert(choice.clone(), at + 1);
        Some(self.answers[at].0)
    }
}
