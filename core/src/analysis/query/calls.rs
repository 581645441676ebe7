//! A profile's stacks as a tree of functions.
//!
//! Invariant: nodes are in depth-first order, so node `n` and its descendants are `n..end[n]`.
//! Siblings may be the same function. Joining them is left to `tree`, which does it only for what
//! is on screen, so a transform is one pass without hashing.

use std::cell::OnceCell;
use std::rc::Rc;

use super::catalog::Func;
use crate::events::FoundBy;
use crate::profile::{Profile, StackId};
use crate::table::Table;

pub const ROOT: u32 = 0;
/// The node of a stack whose samples a transform has dropped.
pub const DROPPED: u32 = u32::MAX;

/// The bits of a node's or a box's flags. The first three hold for most of its weight.
pub mod flag {
    pub const INLINED: u8 = 1;
    pub const WAITING: u8 = 2;
    /// Guessed or stitched.
    pub const INFERRED: u8 = 4;
    /// Differs from the baseline by more than noise.
    pub const CHANGED: u8 = 8;
    pub const HAS_CHILDREN: u8 = 16;
    /// Beside `WAITING`, if most of the waiting is for a CPU.
    pub const PREEMPTED: u8 = 32;
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Call {
    pub parent: u32,
    pub function: Func,
    pub flags: u8,
}

/// A physical frame, and an index into its location's frames.
#[derive(Clone, Copy)]
pub struct Origin {
    pub stack: StackId,
    pub frame: u32,
}

pub struct Calls {
    pub nodes: Vec<Call>,
    pub end: Vec<u32>,
    /// In the tree before any transform: the node of each stack, and last that of the empty stack.
    of_stack: Rc<[u32]>,
    /// Where the samples of each node of that tree have gone. Empty if this is that tree.
    moved: Vec<u32>,
    /// A bit for each of `of_stack`. It stays in the processor's cache, as those two do not.
    kept: OnceCell<Vec<u64>>,
    ladder: OnceCell<Vec<Rung>>,
}

/// Lets a climb skip ahead, so that any ancestor is a logarithmic number of steps away.
#[derive(Clone, Copy, Default)]
struct Rung {
    depth: u32,
    jump: u32,
}

impl Calls {
    /// Calls that differ only in their addresses are one node.
    pub fn new(profile: &Profile, functions: &[Func]) -> Calls {
        let mut nodes = Table::default();
        for call in Calls::begin(Func::NO_FRAMES) {
            nodes.child_id(call.parent, call);
        }
        let mut of_stack = add_frames(profile, functions, |call, _| nodes.child_id(call.parent, call));
        let mut nodes = nodes.into_rows();
        sort(&mut nodes, &mut of_stack);
        Calls::from_sorted(nodes, of_stack.into(), Vec::new())
    }

    /// A node for each frame of each stack, and which frame that is.
    pub fn of_each_frame(profile: &Profile, functions: &[Func]) -> (Calls, Vec<Option<Origin>>) {
        let mut nodes = Calls::begin(Func::NO_FRAMES);
        let mut unsorted = vec![None; nodes.len()];
        let mut of_stack = add_frames(profile, functions, |call, origin| {
            nodes.push(call);
            unsorted.push(Some(origin));
            nodes.len() as u32 - 1
        });
        let mut origins = vec![None; nodes.len()];
        for (origin, position) in unsorted.into_iter().zip(sort(&mut nodes, &mut of_stack)) {
            origins[position as usize] = origin;
        }
        (Calls::from_sorted(nodes, of_stack.into(), Vec::new()), origins)
    }

    /// The node, under the root, for samples that have no other.
    pub const ORPHANS: u32 = 1;

    /// The root and the node for orphans, with which every tree begins.
    pub fn begin(orphans: Func) -> Vec<Call> {
        [Func::ROOT, orphans].map(|function| Call { parent: ROOT, function, flags: 0 }).into()
    }

    /// A tree of `nodes`, where `moved` says what became of each present node's samples.
    pub fn replaced(&self, mut nodes: Vec<Call>, mut moved: Vec<u32>) -> Calls {
        if !is_sorted(&nodes) {
            sort(&mut nodes, &mut moved);
        }
        if !self.moved.is_empty() {
            moved =
                self.moved.iter().map(|&node| moved.get(node as usize).copied().unwrap_or(DROPPED)).collect();
        }
        Calls::from_sorted(nodes, self.of_stack.clone(), moved)
    }

    fn from_sorted(mut nodes: Vec<Call>, of_stack: Rc<[u32]>, moved: Vec<u32>) -> Calls {
        nodes.shrink_to_fit();
        let mut end: Vec<u32> = (1..=nodes.len() as u32).collect();
        for (node, call) in nodes.iter().enumerate().rev() {
            end[call.parent as usize] = end[call.parent as usize].max(end[node]);
        }
        Calls { nodes, end, of_stack, moved, kept: OnceCell::new(), ladder: OnceCell::new() }
    }

    #[inline]
    pub fn node_of(&self, stack: StackId) -> Option<u32> {
        self.heir_of(self.of_stack[self.index_of(stack)])
    }

    /// Whether a stack has a node.
    #[inline]
    pub fn keeps(&self, stack: StackId) -> bool {
        let bits = |nodes: &[u32]| {
            nodes.iter().rfold(0, |bits, &node| bits << 1 | u64::from(self.heir_of(node).is_some()))
        };
        let (kept, index) =
            (self.kept.get_or_init(|| self.of_stack.chunks(64).map(bits).collect()), self.index_of(stack));
        kept[index / 64] >> (index % 64) & 1 == 1
    }

    #[inline]
    fn index_of(&self, stack: StackId) -> usize {
        (stack.0 as usize).min(self.of_stack.len() - 1)
    }

    /// Where the samples of a node of the tree before any transform are now.
    pub fn heir_of(&self, node: u32) -> Option<u32> {
        Some(self.moved.get(node as usize).copied().unwrap_or(node)).filter(|&node| node != DROPPED)
    }

    pub fn children(&self, node: u32) -> impl Iterator<Item = u32> {
        let inside = move |child: u32| Some(child).filter(|&child| child < self.end[node as usize]);
        std::iter::successors(inside(node + 1), move |&child| inside(self.end[child as usize]))
    }

    /// A node and its callers, innermost first, without the root.
    pub fn path(&self, node: u32) -> impl Iterator<Item = &Call> {
        let call = |node: u32| (node != ROOT).then(|| &self.nodes[node as usize]);
        std::iter::successors(call(node), move |callee| call(callee.parent))
    }

    /// For each node, whether it or a caller is a chosen function.
    pub fn reaching(&self, chosen: &[bool]) -> Vec<bool> {
        let mut reaching = vec![false; self.nodes.len()];
        for (node, call) in self.nodes.iter().enumerate().skip(1) {
            reaching[node] = chosen[call.function.index()] || reaching[call.parent as usize];
        }
        reaching
    }

    /// The root's is zero.
    pub fn depth(&self, node: u32) -> u32 {
        self.ladder()[node as usize].depth
    }

    /// The node itself if it is no deeper than `depth`.
    pub fn ancestor_at(&self, mut node: u32, depth: u32) -> u32 {
        let ladder = self.ladder();
        while ladder[node as usize].depth > depth {
            let jump = ladder[node as usize].jump;
            node = if ladder[jump as usize].depth >= depth { jump } else { self.nodes[node as usize].parent };
        }
        node
    }

    fn ladder(&self) -> &[Rung] {
        self.ladder.get_or_init(|| {
            let mut ladder = vec![Rung::default(); self.nodes.len()];
            for (node, call) in self.nodes.iter().enumerate().skip(1) {
                let parent = ladder[call.parent as usize];
                let above = ladder[parent.jump as usize];
                let doubles = parent.depth - above.depth == above.depth - ladder[above.jump as usize].depth;
                ladder[node] =
                    Rung { depth: parent.depth + 1, jump: if doubles { above.jump } else { call.parent } };
            }
            ladder
        })
    }
}

/// Gives every frame to `add`, which returns its node. Returns the node of each stack, and last that of the
/// empty stack.
fn add_frames(profile: &Profile, functions: &[Func], mut add: impl FnMut(Call, Origin) -> u32) -> Vec<u32> {
    let mut of_stack: Vec<u32> = Vec::with_capacity(profile.stacks.len() + 1);
    for (stack, id) in profile.stacks.iter().zip(0..) {
        let mut parent = of_stack.get(stack.parent.0 as usize).copied().unwrap_or(ROOT);
        let inferred = matches!(stack.found_by, FoundBy::Guess | FoundBy::Stitched);
        let mut flags = if inferred { flag::INFERRED } else { 0 };
        for (index, frame) in profile[stack.location].frames.iter().enumerate().rev() {
            let call = Call { parent, function: functions[frame.function.0 as usize], flags };
            parent = add(call, Origin { stack: StackId(id), frame: index as u32 });
            flags |= flag::INLINED;
        }
        of_stack.push(parent);
    }
    of_stack.push(Calls::ORPHANS);
    of_stack
}

/// Whether each node's parent lies on the path to the node before it.
fn is_sorted(nodes: &[Call]) -> bool {
    nodes.iter().zip(0_u32..).skip(1).all(|(call, node)| {
        let mut open = node - 1;
        while open > call.parent {
            open = nodes[open as usize].parent;
        }
        open == call.parent
    })
}

/// Puts nodes in depth-first order, and renumbers the references to them. Returns where each one went.
fn sort(nodes: &mut Vec<Call>, references: &mut [u32]) -> Vec<u32> {
    let (position, _) = depth_first(nodes.len(), |node| (node > 0).then(|| nodes[node].parent as usize));
    let mut sorted = vec![nodes[0]; nodes.len()];
    for (call, &at) in nodes.iter().zip(&position) {
        sorted[at as usize] = Call { parent: position[call.parent as usize], ..*call };
    }
    *nodes = sorted;
    references.iter_mut().for_each(|node| *node = position.get(*node as usize).copied().unwrap_or(DROPPED));
    position
}

/// For a forest whose parents precede their children: each node's position in depth-first order,
/// and the size of its subtree.
pub fn depth_first(count: usize, parent: impl Fn(usize) -> Option<usize>) -> (Vec<u32>, Vec<u32>) {
    // Last in `size` is that of the whole forest, as if it had one more node for a root.
    let (mut position, mut size) = (vec![0; count], vec![1_u32; count + 1]);
    for node in (0..count).rev() {
        let parent = parent(node).unwrap_or(count);
        size[parent] += size[node];
        // For now: how far before the end of its parent's subtree the node is.
        position[node] = size[parent] - 1;
    }
    let forest = size.pop().unwrap_or(1) - 1;
    for node in 0..count {
        position[node] =
            parent(node).map_or(forest, |parent| position[parent] + size[parent]) - position[node];
    }
    (position, size)
}
