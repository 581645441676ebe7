//! A map that keeps to a budget by dropping what was used longest ago.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::clock::SECOND;

/// How often a recorder that stays on lets go of the tables of binaries. They take megabytes, and can be read again.
pub const TIDYING_INTERVAL: u64 = 50 * SECOND;

pub struct Recent<K, V> {
    entries: FxHashMap<K, Entry<V>>,
    budget: u64,
    spent: u64,
    uses: u64,
    uses_at_sweep: u64,
}

struct Entry<V> {
    value: V,
    cost: u64,
    last_use: u64,
}

impl<K: Copy + Eq + Hash, V> Recent<K, V> {
    pub fn new(budget: u64) -> Self {
        Recent { entries: FxHashMap::default(), budget, spent: 0, uses: 0, uses_at_sweep: 0 }
    }

    pub fn get(&mut self, key: &K) -> Option<&mut V> {
        let entry = self.entries.get_mut(key)?;
        self.uses += 1;
        entry.last_use = self.uses;
        Some(&mut entry.value)
    }

    /// Counts as a use.
    pub fn contains(&mut self, key: &K) -> bool {
        self.get(key).is_some()
    }

    pub fn insert(&mut self, key: K, value: V, cost: u64) -> &mut V {
        self.remove(key);
        while self.spent + cost > self.budget
            && let Some((&oldest, _)) = self.entries.iter().min_by_key(|(_, entry)| entry.last_use)
        {
            self.remove(oldest);
        }
        self.spent += cost;
        self.uses += 1;
        &mut self.entries.entry(key).or_insert(Entry { value, cost, last_use: self.uses }).value
    }

    /// Drops all that has not been used since the last sweep.
    pub fn sweep(&mut self) {
        let last_sweep = std::mem::replace(&mut self.uses_at_sweep, self.uses);
        self.entries.retain(|_, entry| entry.last_use > last_sweep);
        self.spent = self.entries.values().map(|entry| entry.cost).sum();
    }

    pub fn keys(&self) -> impl Iterator<Item = K> {
        self.entries.keys().copied()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.entries.values_mut().map(|entry| &mut entry.value)
    }

    fn remove(&mut self, key: K) {
        self.spent -= self.entries.remove(&key).map_or(0, |entry| entry.cost);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entry_used_longest_ago_makes_way() {
        let mut recent = Recent::new(10);
        recent.insert('a', (), 4);
        recent.insert('b', (), 4);
        recent.get(&'a');
        recent.insert('c', (), 4);
        assert_eq!(['a', 'b', 'c'].map(|key| recent.contains(&key)), [true, false, true]);
    }

    #[test]
    fn a_sweep_leaves_what_was_used_since_the_one_before() {
        let mut recent = Recent::new(2);
        recent.insert('a', (), 1);
        recent.insert('b', (), 1);
        recent.sweep();
        recent.get(&'b');
        recent.sweep();
        assert_eq!((Vec::from_iter(recent.keys()), recent.spent), (vec!['b'], 1));
    }
}
