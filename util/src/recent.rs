//! A map that forgets its oldest entries.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;

/// Holds at least the `generation` keys that were inserted last, and at most twice as many.
///
/// Entries go into a young generation. When that is full it becomes the old one, and the one before is
/// forgotten. This costs less per entry than keeping an exact order of use.
pub struct RecentMap<K, V> {
    generation: usize,
    young: HashMap<K, V>,
    /// No key is in both generations.
    old: HashMap<K, V>,
}

impl<K: Hash + Eq, V> RecentMap<K, V> {
    pub fn new(generation: usize) -> Self {
        Self {
            generation,
            young: HashMap::new(),
            old: HashMap::new(),
        }
    }

    /// Makes `key` one of the newest, and returns the entries that were forgotten to make room for it.
    pub fn insert(&mut self, key: K, value: V) -> HashMap<K, V> {
        self.old.remove(&key);
        let mut forgotten = HashMap::new();
        if self.young.len() >= self.generation && !self.young.contains_key(&key) {
            forgotten = std::mem::replace(&mut self.old, std::mem::take(&mut self.young));
        }
        self.young.insert(key, value);
        forgotten
    }

    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.young.get(key).or_else(|| self.old.get(key))
    }

    pub fn get_mut<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.young.get_mut(key).or_else(|| self.old.get_mut(key))
    }

    pub fn remove<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.young.remove(key).or_else(|| self.old.remove(key))
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (K, V)> {
        self.old.drain().chain(self.young.drain())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_keeps_the_newest_and_reports_all_that_it_forgets(
            generation in 1..6usize,
            steps in prop::collection::vec((0..16u8, prop::bool::weighted(0.8)), 0..100),
        ) {
            let mut map = RecentMap::new(generation);
            // The value of each key is the step that inserted it.
            let mut expected = HashMap::new();
            for (step, (key, inserts)) in steps.into_iter().enumerate() {
                if inserts {
                    expected.insert(key, step);
                    for (forgotten, inserted) in map.insert(key, step) {
                        prop_assert!(step - inserted > generation);
                        prop_assert_eq!(expected.remove(&forgotten), Some(inserted));
                    }
                } else {
                    prop_assert_eq!(map.remove(&key), expected.remove(&key));
                }
                prop_assert!(expected.len() <= 2 * generation);
                for key in 0..16 {
                    prop_assert_eq!(map.get(&key), expected.get(&key));
                    prop_assert_eq!(map.get_mut(&key), expected.get_mut(&key));
                }
            }
            prop_assert_eq!(map.drain().collect::<HashMap<_, _>>(), expected);
        }
    }
}
