//! URL patterns, in which `*` matches any span and everything else is literal.

use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::AhoCorasick;
use memchr::memmem;

pub const MOST_PATTERNS: usize = 10_000;
const LONGEST_PATTERN: usize = 8192;
/// Up to this many are simply tried in turn.
const FEW: usize = 8;
/// Bounds both the index and how many clues can end at one place of a URL.
const LONGEST_CLUE: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a pattern is empty")]
    Empty,
    #[error("a pattern is longer than {LONGEST_PATTERN} bytes")]
    TooLong,
    #[error("there are more than {MOST_PATTERNS} patterns")]
    TooMany,
}

#[derive(Clone, Debug, Default)]
pub struct Patterns {
    texts: Vec<Box<str>>,
    /// Finds the clues that a URL has, and gives for each the patterns that need it.
    clues: Option<(AhoCorasick, Vec<Vec<usize>>)>,
}

impl Patterns {
    pub fn new<S: AsRef<str>>(patterns: &[S]) -> Result<Self, Error> {
        if patterns.len() > MOST_PATTERNS {
            return Err(Error::TooMany);
        }
        let checked = patterns.iter().map(|pattern| match pattern.as_ref() {
            "" => Err(Error::Empty),
            long if long.len() > LONGEST_PATTERN => Err(Error::TooLong),
            pattern => Ok(pattern.into()),
        });
        let texts: Vec<Box<str>> = checked.collect::<Result<_, _>>()?;
        let clues = (texts.len() > FEW).then(|| index(&texts)).flatten();
        Ok(Self { texts, clues })
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    pub fn matches(&self, url: &str) -> bool {
        self.first_match(url).is_some()
    }

    /// The index of the first pattern that matches.
    pub fn first_match(&self, url: &str) -> Option<usize> {
        let fits = |&at: &usize| fits(&self.texts[at], url).is_some();
        let Some((finder, needing)) = &self.clues else {
            return (0..self.texts.len()).find(fits);
        };
        let found: BTreeSet<_> = finder.find_overlapping_iter(url).map(|found| found.pattern()).collect();
        found
            .into_iter()
            .filter_map(|clue| needing[clue].iter().copied().find(fits))
            .min()
    }

    /// The indexes of the first patterns that match, up to `most` of them.
    pub fn first_matches(&self, url: &str, most: usize) -> Vec<usize> {
        let fits = |&at: &usize| fits(&self.texts[at], url).is_some();
        let Some((finder, needing)) = &self.clues else {
            return (0..self.texts.len()).filter(fits).take(most).collect();
        };
        let found: BTreeSet<_> = finder.find_overlapping_iter(url).map(|found| found.pattern()).collect();
        let of_each_clue = found
            .into_iter()
            .flat_map(|clue| needing[clue].iter().copied().filter(fits).take(most));
        of_each_clue.collect::<BTreeSet<_>>().into_iter().take(most).collect()
    }
}

/// A pattern's clue is the end of its longest literal part, since starts are often alike.
fn index(texts: &[Box<str>]) -> Option<(AhoCorasick, Vec<Vec<usize>>)> {
    let mut needing = BTreeMap::<&[u8], Vec<usize>>::new();
    for (at, text) in texts.iter().enumerate() {
        let longest = text.split('*').max_by_key(|part| part.len())?.as_bytes();
        needing
            .entry(&longest[longest.len().saturating_sub(LONGEST_CLUE)..])
            .or_default()
            .push(at);
    }
    Some((AhoCorasick::new(needing.keys()).ok()?, needing.into_values().collect()))
}

/// Taking each part at its first place leaves the most for the rest, so nothing is tried twice.
fn fits(pattern: &str, url: &str) -> Option<()> {
    let mut parts = pattern.split('*');
    let rest = url.strip_prefix(parts.next()?)?;
    let Some(last) = parts.next_back() else {
        return rest.is_empty().then_some(());
    };
    let middle = rest.strip_suffix(last)?.as_bytes();
    parts
        .try_fold(middle, |rest, part| {
            Some(&rest[memmem::find(rest, part.as_bytes())? + part.len()..])
        })
        .map(drop)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn by_definition(pattern: &[u8], url: &[u8]) -> bool {
        match pattern.split_first() {
            None => url.is_empty(),
            Some((b'*', rest)) => (0..=url.len()).any(|skip| by_definition(rest, &url[skip..])),
            Some((byte, rest)) => url.first() == Some(byte) && by_definition(rest, &url[1..]),
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_the_star_is_special(pattern in r"[a/.?*\[\]{},\\!é]{1,6}", filler in r"[a/.?\[]{0,2}", other in r"[a/.?]{0,4}") {
            let patterns = Patterns::new(&[&pattern]).unwrap();
            prop_assert!(patterns.matches(&pattern.replace('*', &filler)));
            prop_assert_eq!(patterns.matches(&other), by_definition(pattern.as_bytes(), other.as_bytes()));
        }

        #[test]
        fn the_first_of_many_is_found(texts in prop::collection::vec("[abc*]{1,6}", 1..30), url in "[abc]{0,7}") {
            let first = texts.iter().position(|text| by_definition(text.as_bytes(), url.as_bytes()));
            prop_assert_eq!(Patterns::new(&texts).unwrap().first_match(&url), first);
            let all = (0..texts.len()).filter(|&at| by_definition(texts[at].as_bytes(), url.as_bytes()));
            prop_assert_eq!(Patterns::new(&texts).unwrap().first_matches(&url, 3), all.take(3).collect::<Vec<_>>());
        }
    }

    #[test]
    fn the_stated_limit_is_within_reach() {
        let texts: Vec<_> = (0..MOST_PATTERNS)
            .map(|n| format!("*://*.site{n}.test/*/{n}/*"))
            .collect();
        assert_eq!(
            Patterns::new(&texts)
                .unwrap()
                .first_match("https://a.site9999.test/x/9999/y"),
            Some(9999)
        );
    }
}
