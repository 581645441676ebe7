//! What the samples of one query weigh in a tree of calls.

use std::cell::OnceCell;
use std::rc::Rc;

use super::calls::{Call, Calls};
use super::catalog::Func;
use super::lookup::with_stacks;
use super::tally::{Cost, Tally};
use crate::profile::Sample;

/// Each column holds the sum over all nodes before each, so a subtree's is one subtraction.
pub struct Weighed {
    pub calls: Rc<Calls>,
    weight: Vec<u64>,
    samples: Vec<u32>,
    /// Empty if no sample waits.
    waiting: Vec<u64>,
    /// Empty if none waits for a CPU.
    preempted: Vec<u64>,
    functions: OnceCell<Vec<FunctionTally>>,
}

#[derive(Clone, Copy, Default)]
pub struct FunctionTally {
    pub own: Tally,
    pub total: Tally,
}

impl FunctionTally {
    pub fn cost(&self) -> Cost {
        Cost { own: self.own.weight, total: self.total.weight }
    }
}

impl Weighed {
    /// With `weights_are_samples`, each of `samples` stands for as many as it weighs.
    pub fn new(
        calls: Rc<Calls>,
        samples: impl Iterator<Item = Sample>,
        weights_are_samples: bool,
    ) -> Weighed {
        let mut weighed = Weighed::empty(calls.clone());
        let add = |sample: &Sample, node: Option<u32>| {
            let samples = if weights_are_samples { sample.weight as u32 } else { 1 };
            node.into_iter().for_each(|node| weighed.add(node, Tally { samples, ..Tally::of(sample) }));
        };
        with_stacks(samples, |stack| calls.node_of(stack), add);
        weighed.accumulated()
    }

    /// The same samples after transforms, without another pass over them. `self` has had none.
    pub fn reshaped(&self, calls: Rc<Calls>) -> Weighed {
        let tallies = self.leaves().filter_map(|(node, tally)| Some((calls.heir_of(node)?, tally)));
        Weighed::from_tallies(calls.clone(), tallies)
    }

    /// The samples that do not pass through a function.
    pub fn without(&self, function: Func) -> Weighed {
        let mut dropped_until = 0;
        let tallies = self.live().filter_map(|(node, call)| {
            if call.function == function {
                dropped_until = dropped_until.max(self.calls.end[node as usize]);
            }
            (node >= dropped_until).then(|| (node, self.own(node)))
        });
        Weighed::from_tallies(self.calls.clone(), tallies)
    }

    fn from_tallies(calls: Rc<Calls>, tallies: impl Iterator<Item = (u32, Tally)>) -> Weighed {
        let mut weighed = Weighed::empty(calls);
        tallies.for_each(|(node, tally)| weighed.add(node, tally));
        weighed.accumulated()
    }

    /// Until it is `accumulated`, each row holds only its own node's.
    fn empty(calls: Rc<Calls>) -> Weighed {
        let (rows, waiting, preempted) = (calls.nodes.len() + 1, Vec::new(), Vec::new());
        Weighed {
            calls,
            weight: vec![0; rows],
            samples: vec![0; rows],
            waiting,
            preempted,
            functions: OnceCell::new(),
        }
    }

    #[inline]
    fn add(&mut self, node: u32, tally: Tally) {
        let (row, rows) = (node as usize + 1, self.weight.len());
        self.weight[row] = self.weight[row].wrapping_add(tally.weight);
        self.samples[row] += tally.samples;
        for (column, part) in [(&mut self.waiting, tally.waiting), (&mut self.preempted, tally.preempted)] {
            if part > 0 {
                column.resize(rows, 0);
                column[row] = column[row].wrapping_add(part);
            }
        }
    }

    fn accumulated(mut self) -> Weighed {
        accumulate(&mut self.weight, u64::wrapping_add);
        accumulate(&mut self.samples, u32::wrapping_add);
        accumulate(&mut self.waiting, u64::wrapping_add);
        accumulate(&mut self.preempted, u64::wrapping_add);
        self
    }

    #[inline]
    pub fn own(&self, node: u32) -> Tally {
        self.between(node as usize, node as usize + 1)
    }

    #[inline]
    pub fn total(&self, node: u32) -> Tally {
        self.between(node as usize, self.calls.end[node as usize] as usize)
    }

    #[inline]
    fn between(&self, first: usize, end: usize) -> Tally {
        Tally {
            weight: self.weight[end].wrapping_sub(self.weight[first]),
            waiting: self.waiting.get(end).map_or(0, |sum| sum.wrapping_sub(self.waiting[first])),
            preempted: self.preempted.get(end).map_or(0, |sum| sum.wrapping_sub(self.preempted[first])),
            samples: self.samples[end] - self.samples[first],
        }
    }

    /// The nodes that have samples in or under them, in order and without the root.
    pub fn live(&self) -> impl Iterator<Item = (u32, &Call)> {
        let mut next = 1;
        std::iter::from_fn(move || {
            loop {
                let (node, call) = (next, self.calls.nodes.get(next as usize)?);
                let end = self.calls.end[node as usize];
                if self.samples[end as usize] > self.samples[node as usize] {
                    next += 1;
                    return Some((node, call));
                }
                next = end;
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
            // As `outermost` does it, but in the same pass as the own costs.
            let mut open_until = vec![0; count];
            for (node, call) in self.live() {
                let function = call.function.index();
                functions[function].own += self.own(node);
                if node >= open_until[function] {
                    open_until[function] = self.calls.end[node as usize];
                    functions[function].total += self.total(node);
                }
            }
            functions
        })
    }
}

fn accumulate<Number: Copy + Default>(column: &mut [Number], add: impl Fn(Number, Number) -> Number) {
    let mut sum = Number::default();
    for value in column {
        sum = add(sum, *value);
        *value = sum;
    }
}
