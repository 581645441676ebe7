//! A profile's stacks as a tree of functions, and what a selection of samples weighs in it.
//!
//! Invariant: nodes are in depth-first order, so node `n` and its descendants are `n..end[n]`.
//! Siblings may be the same function. Joining them is left to `tree`, which does it only for what
//! is on screen, so a transform is one pass without hashing.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::catalog::Func;
use super::query::Tally;
use crate::events::FoundBy;
use crate::profile::{Profile, Sample, StackId};

pub const ROOT: u32 = 0;
/// The node of a stack whose samples a transform has dropped.
pub const DROPPED: u32 = u32::MAX;

/// The bits of a node's or a box's flags.
pub mod flag {
    pub const INLINED: u8 = 1;
    pub const WAITING: u8 = 2;
    /// Guessed or stitched.
    pub const INFERRED: u8 = 4;
    /// Differs from the baseline by more than sampling error.
    pub const CHANGED: u8 = 8;
    pub const HAS_CHILDREN: u8 = 16;
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Call {
    pub parent: u32,
    pub function: Func,
    pub flags: u8,
}

pub struct Calls {
    pub nodes: Vec<Call>,
    pub end: Vec<u32>,
    /// The node of each stack's innermost function, and last that of the empty stack.
    of_stack: Vec<u32>,
    ladder: OnceCell<Vec<Rung>>,
}

/// Lets a climb skip ahead, so that any ancestor is a logarithmic number of steps away.
#[derive(Clone, Copy, Default)]
struct Rung {
    depth: u32,
    jump: u32,
}

impl Calls {
    pub fn new(profile: &Profile, functions: &[Func]) -> Calls {
        let mut nodes = Calls::begin(Func::NO_FRAMES);
        let mut known = FxHashMap::default();
        let mut of_stack: Vec<u32> = Vec::with_capacity(profile.stacks.len() + 1);
        for stack in &profile.stacks {
            let mut parent = of_stack.get(stack.parent.0 as usize).copied().unwrap_or(ROOT);
            let inferred = matches!(stack.found_by, FoundBy::Guess | FoundBy::Stitched);
            let mut flags = if inferred { flag::INFERRED } else { 0 };
            for frame in profile[stack.location].frames.iter().rev() {
                let call = Call { parent, function: functions[frame.function.0 as usize], flags };
                parent = *known.entry(call).or_insert_with(|| {
                    nodes.push(call);
                    nodes.len() as u32 - 1
                });
                flags |= flag::INLINED;
            }
            of_stack.push(parent);
        }
        drop(known);
        of_stack.push(Calls::ORPHANS);
        Calls::ordered(nodes, of_stack)
    }

    /// The node, under the root, for samples that have no other.
    pub const ORPHANS: u32 = 1;

    /// The root and the node for orphans, with which every tree begins.
    pub fn begin(orphans: Func) -> Vec<Call> {
        [Func::ROOT, orphans].map(|function| Call { parent: ROOT, function, flags: 0 }).into()
    }

    /// A tree of `nodes`, in which `moved` says where the samples of each present node go.
    pub fn replaced(&self, nodes: Vec<Call>, moved: impl Fn(u32) -> u32) -> Calls {
        let of_stack = self.of_stack.iter().map(|&node| if node == DROPPED { node } else { moved(node) });
        Calls::ordered(nodes, of_stack.collect())
    }

    fn ordered(nodes: Vec<Call>, mut of_stack: Vec<u32>) -> Calls {
        let (position, size) =
            depth_first(nodes.len(), |node| (node > 0).then(|| nodes[node].parent as usize));
        let mut sorted = nodes.clone();
        let mut end = vec![0; nodes.len()];
        for ((call, &at), size) in nodes.iter().zip(&position).zip(size) {
            sorted[at as usize] = Call { parent: position[call.parent as usize], ..*call };
            end[at as usize] = at + size;
        }
        of_stack
            .iter_mut()
            .filter(|node| **node != DROPPED)
            .for_each(|node| *node = position[*node as usize]);
        Calls { nodes: sorted, end, of_stack, ladder: OnceCell::new() }
    }

    pub fn node_of(&self, stack: StackId) -> Option<u32> {
        Some(self.of_stack[(stack.0 as usize).min(self.of_stack.len() - 1)]).filter(|&node| node != DROPPED)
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

/// A tree with the samples of one query in it.
pub struct Weighed {
    pub calls: Rc<Calls>,
    /// The samples of all nodes before each, so that a subtree's are one subtraction.
    before: Vec<Tally>,
    functions: OnceCell<Vec<FunctionTally>>,
}

#[derive(Clone, Copy, Default)]
pub struct FunctionTally {
    pub own: Tally,
    pub total: Tally,
}

impl Weighed {
    pub fn new(calls: Rc<Calls>, samples: impl Iterator<Item = Sample>) -> Weighed {
        let mut before = vec![Tally::default(); calls.nodes.len() + 1];
        for sample in samples {
            if let Some(node) = calls.node_of(sample.stack) {
                before[node as usize] += sample.into();
            }
        }
        let mut sum = Tally::default();
        for slot in &mut before {
            sum += std::mem::replace(slot, sum);
        }
        Weighed { calls, before, functions: OnceCell::new() }
    }

    pub fn own(&self, node: u32) -> Tally {
        self.before[node as usize + 1] - self.before[node as usize]
    }

    pub fn total(&self, node: u32) -> Tally {
        self.before[self.calls.end[node as usize] as usize] - self.before[node as usize]
    }

    /// The nodes that have samples in or under them, in order and without the root.
    pub fn live(&self) -> impl Iterator<Item = (u32, &Call)> {
        let mut next = 1;
        std::iter::from_fn(move || {
            loop {
                let (node, call) = (next, self.calls.nodes.get(next as usize)?);
                if self.total(node).samples > 0 {
                    next += 1;
                    return Some((node, call));
                }
                next = self.calls.end[node as usize];
            }
        })
    }

    /// The nodes at which samples end.
    pub fn leaves(&self) -> impl Iterator<Item = (u32, Tally)> {
        self.live().map(|(node, _)| (node, self.own(node))).filter(|(_, tally)| tally.samples > 0)
    }

    /// Visits the live nodes that have a key, except those under a node with the same key.
    /// Adding up their totals therefore counts a sample once, however deep its recursion.
    pub fn outermost(
        &self,
        keys: usize,
        key: impl Fn(&Call) -> Option<usize>,
        mut visit: impl FnMut(u32, usize),
    ) {
        let mut open_until = vec![0; keys];
        for (node, call) in self.live() {
            if let Some(key) = key(call).filter(|&key| node >= open_until[key]) {
                open_until[key] = self.calls.end[node as usize];
                visit(node, key);
            }
        }
    }

    /// By `Func`, of which there are `count`.
    pub fn functions(&self, count: usize) -> &[FunctionTally] {
        self.functions.get_or_init(|| {
            let mut functions = vec![FunctionTally::default(); count];
            let function = |call: &Call| Some(call.function.index());
            self.outermost(count, function, |node, function| functions[function].total += self.total(node));
            for (node, tally) in self.leaves() {
                functions[self.calls.nodes[node as usize].function.index()].own += tally;
            }
            functions
        })
    }
}

/// For a forest whose parents precede their children: each node's position in depth-first order,
/// and the size of its subtree.
pub fn depth_first(count: usize, parent: impl Fn(usize) -> Option<usize>) -> (Vec<u32>, Vec<u32>) {
    let mut size = vec![1_u32; count];
    for node in (0..count).rev() {
        if let Some(parent) = parent(node) {
            size[parent] += size[node];
        }
    }
    let mut position = vec![0; count];
    // Where each node's next child goes, and last where the next root does.
    let mut free = vec![0; count + 1];
    for node in 0..count {
        let slot = &mut free[parent(node).unwrap_or(count)];
        position[node] = *slot;
        *slot += size[node];
        free[node] = position[node] + 1;
    }
    (position, size)
}
