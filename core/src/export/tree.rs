//! One event's stacks as a tree of names, which folded stacks list and a flame graph draws.
//!
//! The tree is never built. A walk down the profile's own stacks joins the frames that share a name.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem::replace;

use super::frames::{NO_FRAMES, function_names};
use crate::import::folded::WAITING;
use crate::profile::{FunctionId, Profile, StackId};

pub struct NameTree<'a> {
    /// In alphabetical order.
    pub names: Vec<Cow<'a, str>>,
    /// For each name, a function that has it; none for a run's label and other markers.
    pub functions: Vec<Option<FunctionId>>,
    profile: &'a Profile,
    name_of_function: Vec<u32>,
}

pub struct Node {
    pub name: u32,
    /// Zero for an outermost frame.
    pub depth: u32,
    /// The weight of the samples that end here, if any do.
    pub own: Option<u64>,
}

/// A frame that the walk has yet to visit.
#[derive(Clone, Copy)]
struct Pending {
    name: u32,
    depth: u32,
    kind: FrameKind,
}

#[derive(Clone, Copy)]
enum FrameKind {
    /// The frame is one of a stack node's, which has this many more inlined into it.
    Code { stack: StackId, inlined: usize },
    /// The frame is a marker, at which a sample ends.
    Marker { weight: u64 },
}

impl<'a> NameTree<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        NameTree::with_names(profile, function_names(profile))
    }

    /// Takes a name for each function.
    pub fn with_names(profile: &'a Profile, of_functions: Vec<Cow<'a, str>>) -> Self {
        let markers = profile.runs.iter().map(|run| run.label.as_str()).chain([WAITING, NO_FRAMES]);
        let mut names: Vec<_> = of_functions.iter().cloned().chain(markers.map(Cow::from)).collect();
        names.sort_unstable();
        names.dedup();
        let functions = vec![None; names.len()];
        let mut tree = NameTree { names, functions, profile, name_of_function: Vec::new() };
        for (name, id) in of_functions.iter().zip(0..) {
            let name = tree.id(name);
            tree.name_of_function.push(name);
            tree.functions[name as usize].get_or_insert(FunctionId(id));
        }
        tree
    }

    /// In depth-first order, with siblings in alphabetical order.
    pub fn nodes(&self, metric: u16) -> impl Iterator<Item = Node> {
        let profile = self.profile;
        let mut runs = BTreeMap::<&str, Vec<u32>>::new();
        for (sample, index) in profile.samples.iter().zip(0..).filter(|(sample, _)| sample.metric == metric) {
            runs.entry(&profile.run_of(sample.thread).label).or_default().push(index);
        }
        let markers = [WAITING, NO_FRAMES].map(|marker| self.id(marker));
        let mut walk = Walk { tree: self, markers, below: Below::new(profile), pending: Vec::new() };
        std::iter::from_fn(move || {
            if walk.pending.is_empty() {
                let (label, samples) = runs.pop_first()?;
                samples.into_iter().for_each(|sample| walk.below.add(sample));
                walk.push_below(StackId::EMPTY, u32::from(!label.is_empty()), &mut None);
                walk.sort_from(0);
                if !label.is_empty() {
                    return Some(Node { name: self.id(label), depth: 0, own: None });
                }
            }
            walk.step()
        })
    }

    fn id(&self, name: &str) -> u32 {
        self.names.partition_point(|other| **other < *name) as u32
    }
}

struct Walk<'a> {
    tree: &'a NameTree<'a>,
    /// The names of `WAITING` and `NO_FRAMES`.
    markers: [u32; 2],
    below: Below<'a>,
    /// The next to visit are last.
    pending: Vec<Pending>,
}

impl Walk<'_> {
    /// Replaces the next frames that share a name with their callees.
    fn step(&mut self) -> Option<Node> {
        let &Pending { name, depth, .. } = self.pending.last()?;
        let differs = |other: &Pending| (other.name, other.depth) != (name, depth);
        let joined = self.pending.iter().rposition(differs).map_or(0, |index| index + 1)..self.pending.len();
        let mut own = None;
        for index in joined.clone() {
            match self.pending[index].kind {
                FrameKind::Marker { weight } => add(&mut own, weight),
                FrameKind::Code { stack, inlined: 0 } => self.push_below(stack, depth + 1, &mut own),
                FrameKind::Code { stack, inlined } => self.push_frame(stack, inlined - 1, depth + 1),
            }
        }
        self.pending.drain(joined.clone());
        self.sort_from(joined.start);
        Some(Node { name, depth, own })
    }

    /// Adds to `own` the samples that end at `stack` without a marker.
    fn push_below(&mut self, stack: StackId, depth: u32, own: &mut Option<u64>) {
        let (profile, [waiting, no_frames]) = (self.tree.profile, self.markers);
        while let Some(item) = self.below.take(stack) {
            let sample = match item {
                Item::Callee(callee) => {
                    self.push_frame(callee, profile[profile[callee].location].frames.len() - 1, depth);
                    continue;
                }
                Item::Sample(index) => profile.samples[index],
            };
            let kind = FrameKind::Marker { weight: sample.weight };
            match sample.state {
                state if state.is_waiting() => self.pending.push(Pending { name: waiting, depth, kind }),
                _ if stack == StackId::EMPTY => self.pending.push(Pending { name: no_frames, depth, kind }),
                _ => add(own, sample.weight),
            }
        }
    }

    fn push_frame(&mut self, stack: StackId, inlined: usize, depth: u32) {
        let profile = self.tree.profile;
        let function = profile[profile[stack].location].frames[inlined].function;
        let name = self.tree.name_of_function[function.0 as usize];
        self.pending.push(Pending { name, depth, kind: FrameKind::Code { stack, inlined } });
    }

    fn sort_from(&mut self, first: usize) {
        self.pending[first..].sort_unstable_by_key(|frame| Reverse(frame.name));
    }
}

fn add(own: &mut Option<u64>, weight: u64) {
    *own = Some(own.unwrap_or(0).saturating_add(weight));
}

/// For each stack, a linked list of its samples, and of its callees that lead to samples.
struct Below<'a> {
    profile: &'a Profile,
    /// By stack, and last for the empty one.
    first: Vec<u32>,
    /// By item: the stacks, and then the samples.
    next: Vec<u32>,
}

enum Item {
    Callee(StackId),
    Sample(usize),
}

const END: u32 = u32::MAX;

impl<'a> Below<'a> {
    fn new(profile: &'a Profile) -> Self {
        let stacks = profile.stacks.len();
        Below { profile, first: vec![END; stacks + 1], next: vec![END; stacks + profile.samples.len()] }
    }

    fn add(&mut self, sample: u32) {
        let mut item = self.profile.stacks.len() as u32 + sample;
        let mut stack = self.profile.samples[sample as usize].stack;
        loop {
            let previous = replace(self.first_mut(stack), item);
            self.next[item as usize] = previous;
            // A stack that had something below it is in its caller's list already.
            if previous != END || stack == StackId::EMPTY {
                return;
            }
            (item, stack) = (stack.0, self.profile[stack].parent);
        }
    }

    fn take(&mut self, stack: StackId) -> Option<Item> {
        let item = *self.first_mut(stack);
        *self.first_mut(stack) = *self.next.get(item as usize)?;
        let sample = (item as usize).checked_sub(self.profile.stacks.len());
        Some(sample.map_or(Item::Callee(StackId(item)), Item::Sample))
    }

    fn first_mut(&mut self, stack: StackId) -> &mut u32 {
        &mut self.first[self.profile.stacks.len().min(stack.0 as usize)]
    }
}
