//! Choosing which changes a report has room for.

use std::collections::HashMap;

use proto::v1::happenings::Change;
use proto::v1::happenings::change::Kind;

const MOST_CHANGES: usize = 30;
/// A reader who is not told everything will look at the page anyway, and a sample is enough.
const SAMPLE_SIZE: usize = 15;
/// What has gone is seldom what a reader is after.
const MOST_REMOVED: usize = 5;
/// Changes that lie more lines apart than this are not of one list.
const WIDEST_GAP: usize = 5;

/// A change, and where its line is in its outline.
pub(super) struct Candidate {
    pub change: Change,
    pub position: usize,
    pub depth: usize,
}

fn without_digits(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit(), "")
}

impl Candidate {
    pub(super) fn is_urgent(&self) -> bool {
        matches!(self.change.kind(), Kind::Alert | Kind::Invalid)
    }

    /// Whether only a number in it has changed, as in a clock.
    fn is_tick(&self) -> bool {
        let old_text = self.change.old_text.as_deref();
        old_text.is_some_and(|old_text| without_digits(old_text) == without_digits(&self.change.text))
    }
}

/// Returns the changes that are kept, the most important first, and how many are not.
pub(super) fn choose(mut candidates: Vec<Candidate>) -> (Vec<Change>, usize) {
    let total = candidates.len();
    let mut removed = 0;
    candidates.retain(|candidate| {
        let is_removed = candidate.change.kind() == Kind::Removed;
        removed += usize::from(is_removed);
        !is_removed || removed <= MOST_REMOVED
    });
    if candidates.len() > MOST_CHANGES {
        let urgent = candidates.iter().filter(|candidate| candidate.is_urgent()).count();
        let urgent = urgent.min(MOST_CHANGES - SAMPLE_SIZE);
        let mut ranked: Vec<_> = ranks(&candidates).into_iter().zip(candidates).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        let ranked = ranked.into_iter().map(|(_, candidate)| candidate);
        let (first, others): (Vec<_>, Vec<_>) = ranked.partition(Candidate::is_urgent);
        candidates = first.into_iter().take(urgent).collect();
        candidates.extend(others.into_iter().take(SAMPLE_SIZE));
    }
    candidates.sort_by_key(|candidate| {
        let is_tick = candidate.is_tick();
        let is_removed = candidate.change.kind() == Kind::Removed;
        (is_removed, is_tick, candidate.change.kind, candidate.position)
    });
    let left_out = total - candidates.len();
    (candidates.into_iter().map(|kept| kept.change).collect(), left_out)
}

/// A change ranks by its distance from the ends of its series, so that one that stands alone is not drowned by a list.
fn ranks(candidates: &[Candidate]) -> Vec<usize> {
    let mut series: HashMap<_, Vec<usize>> = HashMap::new();
    let mut stretch = 0;
    for (at, candidate) in candidates.iter().enumerate() {
        if at > 0 && candidate.position.abs_diff(candidates[at - 1].position) > WIDEST_GAP {
            stretch += 1;
        }
        // All clocks are one series, wherever they are.
        let key = (candidate.change.kind, &candidate.change.role, candidate.depth, stretch);
        series
            .entry((!candidate.is_tick()).then_some(key))
            .or_default()
            .push(at);
    }
    let mut ranks = vec![0; candidates.len()];
    for (key, members) in series {
        let weight = if key.is_some() { 1 } else { 4 };
        for (index, &at) in members.iter().enumerate() {
            let from_end = members.len() - 1 - index;
            ranks[at] = weight * index.min(4 * from_end + 1);
        }
    }
    ranks
}
