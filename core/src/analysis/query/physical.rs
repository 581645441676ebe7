//! Costs by what only the recorded stacks know: lines, addresses and modules.
//!
//! A query's transforms decide here which samples count, but leave their stacks whole.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::calls::depth_first;
use super::tally::Cost;
use crate::profile::{Profile, StackId, StackNode};

/// By `StackId`.
pub struct StackWeights(pub Vec<Cost>);

/// By `StackId`, how many samples have the stack as their whole or their outer part.
pub struct StackCounts(pub Vec<u32>);

/// By `StackId`: the position in depth-first order, and the size of the subtree.
pub struct StackOrder(Vec<u32>, Vec<u32>);

/// By `StackId`, whether the stack has a chosen location.
pub fn passing_through(profile: &Profile, chosen: &[bool]) -> Vec<bool> {
    let mut passes: Vec<bool> = Vec::with_capacity(profile.stacks.len());
    for node in &profile.stacks {
        passes.push(chosen[node.location.0 as usize] || passes.get(node.parent.0 as usize) == Some(&true));
    }
    passes
}

impl StackWeights {
    pub fn new(profile: &Profile, samples: impl Iterator<Item = (StackId, u64)>) -> StackWeights {
        let mut costs = vec![Cost::default(); profile.stacks.len()];
        for (stack, weight) in samples {
            if let Some(cost) = costs.get_mut(stack.0 as usize) {
                cost.own = cost.own.wrapping_add(weight);
            }
        }
        for (stack, node) in profile.stacks.iter().enumerate().rev() {
            let total = costs[stack].total.wrapping_add(costs[stack].own);
            costs[stack].total = total;
            if let Some(parent) = costs.get_mut(node.parent.0 as usize) {
                parent.total = parent.total.wrapping_add(total);
            }
        }
        StackWeights(costs)
    }

    /// With the samples that end in chosen locations ending at their nearest other caller.
    pub fn without(&self, profile: &Profile, chosen: &[bool]) -> StackWeights {
        let mut ends: Vec<StackId> = Vec::with_capacity(profile.stacks.len());
        for (node, stack) in profile.stacks.iter().zip(0..) {
            let caller = ends.get(node.parent.0 as usize).filter(|_| chosen[node.location.0 as usize]);
            ends.push(caller.copied().unwrap_or(StackId(stack)));
        }
        StackWeights::new(profile, ends.into_iter().zip(self.0.iter().map(|cost| cost.own)))
    }

    /// Only the samples that pass through a chosen location.
    pub fn through(&self, profile: &Profile, chosen: &[bool]) -> StackWeights {
        let passes = passing_through(profile, chosen);
        let stacks = self.0.iter().zip(0..).filter(|&(_, stack)| passes[stack as usize]);
        StackWeights::new(profile, stacks.map(|(cost, stack)| (StackId(stack), cost.own)))
    }
}

impl StackCounts {
    pub fn new(profile: &Profile, samples: impl Iterator<Item = StackId>) -> StackCounts {
        StackCounts::up_to(profile, samples, |_| false)
    }

    /// Counts a sample no further out than its innermost frame that `stops` it.
    pub fn up_to(
        profile: &Profile,
        samples: impl Iterator<Item = StackId>,
        stops: impl Fn(&StackNode) -> bool,
    ) -> StackCounts {
        let mut counts = StackCounts(vec![0; profile.stacks.len()]);
        samples.for_each(|stack| counts.add(stack, 1));
        for (stack, node) in profile.stacks.iter().enumerate().rev().filter(|(_, node)| !stops(node)) {
            counts.add(node.parent, counts.0[stack]);
        }
        counts
    }

    fn add(&mut self, stack: StackId, samples: u32) {
        if let Some(count) = self.0.get_mut(stack.0 as usize) {
            *count += samples;
        }
    }
}

pub trait StackCosts {
    fn cost(&self, stack: usize) -> Cost;
}

impl StackCosts for StackWeights {
    fn cost(&self, stack: usize) -> Cost {
        self.0[stack]
    }
}

impl StackCosts for StackCounts {
    /// Only the total is known.
    fn cost(&self, stack: usize) -> Cost {
        Cost { own: 0, total: self.0[stack].into() }
    }
}

impl StackOrder {
    pub fn new(profile: &Profile) -> StackOrder {
        let stacks = &profile.stacks;
        let parent = |stack: usize| Some(stacks[stack].parent.0 as usize).filter(|&parent| parent < stack);
        let (position, size) = depth_first(stacks.len(), parent);
        StackOrder(position, size)
    }

    /// See `Side::costs_by`.
    pub fn costs_by<Key, Keys>(
        &self,
        profile: &Profile,
        weights: &impl StackCosts,
        keys: impl Fn(&StackNode) -> Keys,
    ) -> Vec<(Key, Cost)>
    where
        Key: Copy + Hash + Ord,
        Keys: IntoIterator<Item = Key>,
    {
        let (stacks, StackOrder(position, size)) = (&profile.stacks, self);
        let mut frames = Vec::new();
        for (stack, node) in stacks.iter().enumerate().filter(|&(stack, _)| weights.cost(stack).total > 0) {
            frames.extend(keys(node).into_iter().map(|key| (position[stack], stack as u32, key)));
        }
        frames.sort_unstable_by_key(|&(position, ..)| position);
        // For each key: its cost, the end of the subtree that is already in its total, and its last frame.
        let mut sums = FxHashMap::<Key, (Cost, u32, Option<u32>)>::default();
        for (position, stack, key) in frames {
            let (cost, counted_until, last) = sums.entry(key).or_default();
            let weight = weights.cost(stack as usize);
            if last.replace(stack) != Some(stack) {
                cost.own = cost.own.wrapping_add(weight.own);
            }
            if position >= *counted_until {
                *counted_until = position + size[stack as usize];
                cost.total = cost.total.wrapping_add(weight.total);
            }
        }
        let mut costs: Vec<(Key, Cost)> = sums.into_iter().map(|(key, (cost, ..))| (key, cost)).collect();
        costs.sort_unstable_by_key(|&(key, _)| key);
        costs
    }
}
