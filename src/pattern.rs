//! URL patterns, in which `*` matches any span and everything else is literal.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

const MOST_PATTERNS: usize = 10_000;
const LONGEST_PATTERN: usize = 8192;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a pattern is empty")]
    Empty,
    #[error("a pattern is longer than {LONGEST_PATTERN} bytes")]
    TooLong,
    #[error("there are more than {MOST_PATTERNS} patterns")]
    TooMany,
    #[error("the patterns are too large together")]
    TooLarge,
}

#[derive(Clone, Debug, Default)]
pub struct Patterns(GlobSet);

impl Patterns {
    pub fn new<S: AsRef<str>>(patterns: &[S]) -> Result<Self, Error> {
        if patterns.len() > MOST_PATTERNS {
            return Err(Error::TooMany);
        }
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let glob = match pattern.as_ref() {
                "" => return Err(Error::Empty),
                long if long.len() > LONGEST_PATTERN => return Err(Error::TooLong),
                pattern => glob(pattern),
            };
            set.add(GlobBuilder::new(&glob).backslash_escape(false).build().map_err(|_| Error::TooLarge)?);
        }
        set.build().map(Self).map_err(|_| Error::TooLarge)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, url: &str) -> bool {
        self.0.is_match(unpath(url))
    }

    /// The index of the first pattern that matches.
    pub fn first_match(&self, url: &str) -> Option<usize> {
        self.0.matches(unpath(url)).into_iter().min()
    }
}

/// globset takes its subject for a path, and would treat one that ends in `/` or `.` differently.
/// A closing mark on both sides keeps it from doing so.
const CLOSING: char = '\u{1}';

fn unpath(url: &str) -> String {
    format!("{url}{CLOSING}")
}

fn glob(pattern: &str) -> String {
    let mut glob = pattern.split('*').map(globset::escape).collect::<Vec<_>>().join("*");
    // Two stars have a meaning of their own there.
    while glob.contains("**") {
        glob = glob.replace("**", "*");
    }
    unpath(&glob)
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
    }
}
