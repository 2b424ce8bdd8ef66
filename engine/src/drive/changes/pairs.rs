//! Telling which line of a new outline stands for which of the old one.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

use crate::drive::outline::Line;

/// When more elements than this have new words, a list has probably shifted its content through them.
const MOST_EDITED_IN_PLACE: usize = 8;
/// Up to this many new lines in the place of as few old ones are taken for their replacements.
const MOST_REPLACED: usize = 3;

pub(super) struct Pairs<'a> {
    before: &'a [&'a Line],
    after: &'a [&'a Line],
    /// For each new line, the index of its old one.
    pub old_of: Vec<Option<usize>>,
    /// For each old line, whether it has a new one.
    pub is_kept: Vec<bool>,
}

/// What a line says. One without words says only its role.
pub(super) fn saying(line: &Line) -> (&str, &str) {
    if line.has_words() {
        (&line.name, &line.text)
    } else {
        ("", &line.role)
    }
}

impl<'a> Pairs<'a> {
    /// Pairs the lines that say the same.
    pub(super) fn of_equals(before: &'a [&'a Line], after: &'a [&'a Line]) -> Self {
        let mut pairs = Self::none(before, after);
        pairs.pair_by(saying);
        pairs
    }

    /// Also pairs a line with what has become of it. The surest signs come first.
    pub(super) fn of_successors(before: &'a [&'a Line], after: &'a [&'a Line]) -> Self {
        let mut pairs = Self::none(before, after);
        pairs.pair_by(|line| (line.id, saying(line)));
        let edited = pairs.matches(|line| line.id);
        if edited.len() <= MOST_EDITED_IN_PLACE {
            pairs.join(edited);
        }
        pairs.pair_by(|line| (saying(line), &line.states));
        pairs.pair_by(|line| (saying(line), &line.role));
        pairs.pair_by(|line| line.id);
        pairs.pair_replacements();
        pairs
    }

    fn none(before: &'a [&'a Line], after: &'a [&'a Line]) -> Self {
        Self {
            before,
            after,
            old_of: vec![None; after.len()],
            is_kept: vec![false; before.len()],
        }
    }

    fn pair_by<K: Hash + Eq>(&mut self, key: impl Fn(&'a Line) -> K) {
        self.join(self.matches(key));
    }

    /// The old and new lines that are still single and have the same key, taken in order.
    fn matches<K: Hash + Eq>(&self, key: impl Fn(&'a Line) -> K) -> Vec<(usize, usize)> {
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        for old in (0..self.before.len()).filter(|old| !self.is_kept[*old]) {
            waiting.entry(key(self.before[old])).or_default().push_back(old);
        }
        let mut matches = Vec::new();
        for new in (0..self.after.len()).filter(|new| self.old_of[*new].is_none()) {
            if let Some(old) = waiting.get_mut(&key(self.after[new])).and_then(VecDeque::pop_front) {
                matches.push((old, new));
            }
        }
        matches
    }

    fn join(&mut self, matches: Vec<(usize, usize)>) {
        for (old, new) in matches {
            self.old_of[new] = Some(old);
            self.is_kept[old] = true;
        }
    }

    /// Pairs the new lines that follow a kept one with the old lines that followed it, if their roles are the same.
    fn pair_replacements(&mut self) {
        let mut matches = Vec::new();
        let mut new_start = 0;
        let mut old_start = 0;
        for run in self.old_of.chunk_by(|a, b| a.is_none() && b.is_none()) {
            if let Some(old) = run[0] {
                old_start = old + 1;
            } else if run.len() <= MOST_REPLACED {
                let gone = (old_start..self.before.len()).take_while(|old| !self.is_kept[*old]);
                let gone: Vec<usize> = gone.take(MOST_REPLACED + 1).collect();
                let is_alike = |(old, new): &(usize, usize)| self.before[*old].role == self.after[*new].role;
                if gone.len() <= MOST_REPLACED {
                    matches.extend(gone.into_iter().zip(new_start..new_start + run.len()).filter(is_alike));
                }
            }
            new_start += run.len();
        }
        self.join(matches);
    }

    /// The first new line that has overtaken another. Only lines with words of their own can tell.
    pub(super) fn first_moved(&self) -> Option<usize> {
        let mut counts: HashMap<_, usize> = HashMap::new();
        for line in self.before.iter().chain(self.after) {
            *counts.entry(saying(line)).or_default() += 1;
        }
        let mut first = None;
        let mut lowest_later = usize::MAX;
        for (new, line) in self.after.iter().enumerate().rev() {
            let Some(old) = self.old_of[new] else { continue };
            if line.has_words() && counts[&saying(line)] == 2 && saying(line) == saying(self.before[old]) {
                if old > lowest_later {
                    first = Some(new);
                }
                lowest_later = lowest_later.min(old);
            }
        }
        first
    }
}
