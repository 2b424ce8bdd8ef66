//! Finding the source's exchanges by what their requests mean.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound;

use proto::model::{Exchange, Side};
use storage::Store;

use super::meaning::{Ignored, Meaning};
use super::repeats::Repeats;
use super::response;
use super::value::quick_hash;

#[derive(Default)]
pub(super) struct Index {
    by_meaning: HashMap<blake3::Hash, Repeats>,
    /// One request of each meaning, by its URL up to the query.
    by_address: BTreeMap<String, Vec<Sketched>>,
    /// The hashes of each method and URL, which is all that a preflight can be matched by.
    targets: HashSet<u64>,
}

/// What is kept of a request to find the nearest one to a miss. See `Meaning::sketch`.
struct Sketched {
    exchange_id: u64,
    method: u64,
    sketch: Box<[u32]>,
}

/// The responses that the browser had stored, to which a 304 may refer. It is needed only while indexing.
#[derive(Default)]
struct Stored {
    /// The latest for each meaning. `None` means that the latest is unusable, so no older one may stand for it.
    latest: HashMap<blake3::Hash, Option<Version>>,
    by_tag: HashMap<(blake3::Hash, u64), u64>,
}

#[derive(Clone, Copy)]
struct Version {
    exchange_id: u64,
    /// The hash of its ETag.
    tag: Option<u64>,
}

impl Index {
    pub(super) fn of(source: &Store, ignored: &Ignored) -> storage::Result<Self> {
        let mut index = Self::default();
        let mut stored = Stored::default();
        for entry in source.exchanges(0) {
            let mut entry = entry?;
            entry.load_details()?;
            let Some(exchange) = entry.exchange().filter(|exchange| is_recorded_request(exchange)) else {
                continue;
            };
            let meaning = Meaning::of_recorded(source, &entry, ignored)?;
            index.add(exchange, meaning, &mut stored);
        }
        Ok(index)
    }

    fn add(&mut self, exchange: &Exchange, meaning: Meaning, stored: &mut Stored) {
        self.targets.insert(meaning.target_key());
        let key = meaning.key();
        if key.is_none_or(|key| !self.by_meaning.contains_key(&key)) {
            let method = quick_hash(&meaning.method);
            let sketched = Sketched {
                exchange_id: exchange.id,
                method,
                sketch: meaning.sketch(),
            };
            self.by_address.entry(meaning.address).or_default().push(sketched);
        }
        let Some(key) = key else { return };
        let judged = response::judge(exchange, stored.confirmed_by(key, exchange));
        stored.note(key, exchange, judged.is_ok());

        self.by_meaning.entry(key).or_default().add(exchange, judged);
    }

    pub(super) fn has_target(&self, target: &Meaning) -> bool {
        self.targets.contains(&target.target_key())
    }

    pub(super) fn repeats_of(&self, meaning: &Meaning) -> Option<&Repeats> {
        self.by_meaning.get(&meaning.key()?)
    }

    /// The id of the most similar request to the same origin.
    pub(super) fn nearest(&self, meaning: &Meaning) -> Option<u64> {
        let method = quick_hash(&meaning.method);
        let sketch = meaning.sketch();
        let candidates = self.at_nearest_address(&meaning.address)?;
        let nearest = candidates
            .iter()
            .min_by_key(|other| (other.method != method, distance(&other.sketch, &sketch)));
        nearest.map(|nearest| nearest.exchange_id)
    }

    /// The address that shares the longest start with this one is next to it in alphabetical order.
    fn at_nearest_address(&self, address: &str) -> Option<&Vec<Sketched>> {
        let before = self
            .by_address
            .range::<str, _>((Bound::Unbounded, Bound::Included(address)))
            .next_back();
        let after = self
            .by_address
            .range::<str, _>((Bound::Excluded(address), Bound::Unbounded))
            .next();
        let shared = |other: &str| other.bytes().zip(address.bytes()).take_while(|(a, b)| a == b).count();
        // A tie goes to `before`, which is the address itself if that was recorded.
        let (nearest, candidates) = after.into_iter().chain(before).max_by_key(|(other, _)| shared(other))?;
        let is_same_origin = nearest.split('/').take(3).eq(address.split('/').take(3));
        is_same_origin.then_some(candidates)
    }
}

impl Stored {
    fn note(&mut self, key: blake3::Hash, exchange: &Exchange, is_usable: bool) {
        if !matches!(exchange.status(), 200..=303 | 307 | 308) {
            return;
        }
        let tag = exchange.header(Side::Response, "etag").map(tag_hash);
        self.latest.insert(
            key,
            is_usable.then_some(Version {
                exchange_id: exchange.id,
                tag,
            }),
        );
        if let Some(tag) = tag.filter(|_| is_usable) {
            self.by_tag.insert((key, tag), exchange.id);
        }
    }

    /// If the exchange is a 304, the id of the response that it declares to be still good.
    fn confirmed_by(&self, key: blake3::Hash, exchange: &Exchange) -> Option<u64> {
        if exchange.status() != 304 {
            return None;
        }
        let tags = [
            exchange.header(Side::Response, "etag"),
            exchange.header(Side::Request, "if-none-match"),
        ];
        let tags: Vec<u64> = tags.into_iter().flatten().map(tag_hash).collect();
        if let Some(exchange_id) = tags.iter().find_map(|tag| self.by_tag.get(&(key, *tag))) {
            return Some(*exchange_id);
        }
        let latest = (*self.latest.get(&key)?)?;
        let is_other_version = latest.tag.is_some() && !tags.is_empty();
        (!is_other_version).then_some(latest.exchange_id)
    }
}

/// Servers that compress a response make its tag weak, and often not that of the 304.
fn tag_hash(tag: &str) -> u64 {
    quick_hash(tag.trim().trim_start_matches("W/"))
}

/// A login challenge never reaches the page, and what an earlier replay missed was never answered.
fn is_recorded_request(exchange: &Exchange) -> bool {
    let is_challenge = matches!(exchange.status(), 401 | 407) && exchange.next_hop != 0;
    let was_missed = exchange.miss.as_ref().is_some_and(|miss| !miss.passed);
    let is_local_url = exchange.url().starts_with("data:") || exchange.url().starts_with("blob:");
    !exchange.browser_internal && !is_challenge && !was_missed && !is_local_url
}

/// How many hashes are in only one of two sketches.
fn distance(one: &[u32], other: &[u32]) -> usize {
    let shared = one.iter().filter(|hash| other.binary_search(hash).is_ok()).count();
    (one.len() + other.len()).saturating_sub(2 * shared)
}
