//! Stacks as a tree, so that the outer frames which samples share are stored once.

use super::{LocationId, StackId};
use crate::events::FoundBy;
use crate::table::Table;

/// The most frames that a stack may have.
pub const MAX_DEPTH: usize = 1 << 20;

/// Packed, since a profile holds more of these than samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, packed)]
pub struct StackNode {
    /// The caller; `StackId::EMPTY` for an outermost frame.
    pub parent: StackId,
    pub location: LocationId,
    pub found_by: FoundBy,
}

const _: () = assert!(size_of::<StackNode>() <= 9);

impl StackId {
    /// The stack with no frames.
    pub const EMPTY: StackId = StackId(u32::MAX);
}

/// Builds `Profile::stacks` without duplicates.
#[derive(Default)]
pub struct StackInterner(Table<StackNode>);

impl StackInterner {
    #[inline]
    pub fn intern(&mut self, node: StackNode) -> StackId {
        StackId(self.0.child_id(node.parent.0, node))
    }

    pub fn count(&self) -> usize {
        self.0.rows.len()
    }

    pub fn finish(self) -> Vec<StackNode> {
        self.0.into_rows()
    }
}
