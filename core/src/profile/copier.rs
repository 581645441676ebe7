//! Copies stacks out of a profile, visiting each node once.

use super::{Profile, StackId, StackNode};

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
