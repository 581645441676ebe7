//! Stacks as a tree, so that the outer frames which samples share are stored once.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::{LocationId, StackId};
use crate::events::FoundBy;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StackNode {
    /// The caller; `StackId::EMPTY` for an outermost frame.
    pub parent: StackId,
    pub location: LocationId,
    pub found_by: FoundBy,
}

impl StackId {
    /// The stack with no frames.
    pub const EMPTY: StackId = StackId(u32::MAX);
}

/// Builds `Profile::stacks` without duplicates.
#[derive(Default)]
pub struct StackInterner {
    nodes: Vec<StackNode>,
    ids: HashTable<StackId>,
}

impl StackInterner {
    pub fn intern(&mut self, node: StackNode) -> StackId {
        let nodes = &mut self.nodes;
        let entry = self.ids.entry(
            FxBuildHasher.hash_one(node),
            |id| nodes[id.0 as usize] == node,
            |id| FxBuildHasher.hash_one(nodes[id.0 as usize]),
        );
        *entry
            .or_insert_with(|| {
                nodes.push(node);
                StackId(nodes.len() as u32 - 1)
            })
            .get()
    }

    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    pub fn finish(self) -> Vec<StackNode> {
        self.nodes
    }
}
