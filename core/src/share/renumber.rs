//! Gives rows and stacks new numbers as they are copied out of a profile.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::profile::{Profile, StackId, StackNode};

/// Numbers distinct values from zero, in the order in which they first appear.
pub struct Table<T> {
    pub rows: Vec<T>,
    ids: FxHashMap<T, u32>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table { rows: Vec::new(), ids: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    pub fn id(&mut self, row: T) -> u32 {
        *self.ids.entry(row).or_insert_with_key(|row| {
            self.rows.push(row.clone());
            self.rows.len() as u32 - 1
        })
    }
}

/// Copies stacks into another tree, remembering where each node went.
pub struct StackCopier<'a> {
    profile: &'a Profile,
    copies: Vec<Option<u32>>,
    copied: Vec<StackId>,
    pending: Vec<StackId>,
}

impl<'a> StackCopier<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let copies = vec![None; profile.stacks.len()];
        StackCopier { profile, copies, copied: Vec::new(), pending: Vec::new() }
    }

    /// The copy of `stack` below `root`. `add` appends a node to a copy, outermost first.
    pub fn copy(&mut self, stack: StackId, root: u32, mut add: impl FnMut(u32, StackNode) -> u32) -> u32 {
        let mut next = stack;
        let mut copy = loop {
            match self.copies.get(next.0 as usize) {
                None => break root,
                Some(&Some(copy)) => break copy,
                Some(None) => self.pending.push(next),
            }
            next = self.profile[next].parent;
        };
        while let Some(id) = self.pending.pop() {
            copy = add(copy, self.profile[id]);
            self.copies[id.0 as usize] = Some(copy);
            self.copied.push(id);
        }
        copy
    }

    /// Starts on another tree, or another root.
    pub fn forget(&mut self) {
        for id in self.copied.drain(..) {
            self.copies[id.0 as usize] = None;
        }
    }
}
