//! Numbers distinct rows as they come.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// Numbers distinct values from zero, in the order in which they first appear.
pub struct Table<Row> {
    pub rows: Vec<Row>,
    /// Indexes into `rows`, so that no row is held twice.
    ids: HashTable<u32>,
}

impl<Row> Default for Table<Row> {
    fn default() -> Self {
        Table { rows: Vec::new(), ids: HashTable::new() }
    }
}

impl<Row: Eq + Hash> Table<Row> {
    pub fn id(&mut self, row: Row) -> u32 {
        let rows = &mut self.rows;
        let entry = self.ids.entry(
            FxBuildHasher.hash_one(&row),
            |&id| rows[id as usize] == row,
            |&id| FxBuildHasher.hash_one(&rows[id as usize]),
        );
        *entry
            .or_insert_with(|| {
                rows.push(row);
                rows.len() as u32 - 1
            })
            .get()
    }

    /// Only for rows that came by `id`.
    #[inline]
    pub fn find(&self, row: &Row) -> Option<u32> {
        self.ids.find(FxBuildHasher.hash_one(row), |&id| self.rows[id as usize] == *row).copied()
    }

    /// As `id`, for a node of a tree whose nodes all come this way. A root's `parent` is `u32::MAX`.
    ///
    /// Most nodes directly follow their parent. They are found there, and need no place in the index.
    #[inline]
    pub fn child_id(&mut self, parent: u32, node: Row) -> u32 {
        let next = parent.wrapping_add(1);
        if next as usize == self.rows.len() {
            self.rows.push(node);
        } else if self.rows.get(next as usize) != Some(&node) {
            return self.id(node);
        }
        next
    }

    pub fn into_rows(mut self) -> Vec<Row> {
        self.rows.shrink_to_fit();
        self.rows
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn nodes_get_the_same_ids_either_way(
            paths in prop::collection::vec(prop::collection::vec(0..3u8, 0..6), 0..40),
        ) {
            let (mut plain, mut tree) = (Table::default(), Table::default());
            for path in paths {
                let expected = path.iter().fold(u32::MAX, |parent, &name| plain.id((parent, name)));
                let found = path.iter().fold(u32::MAX, |parent, &name| tree.child_id(parent, (parent, name)));
                prop_assert_eq!(found, expected);
            }
            prop_assert_eq!(tree.rows, plain.rows);
        }
    }
}
