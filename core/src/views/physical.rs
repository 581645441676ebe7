//! Costs by what only the recorded stacks know: lines, addresses and modules.
//!
//! A query's transforms decide here which samples count, but leave their stacks whole.

use std::hash::Hash;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::analysis::Side;
use super::calls::depth_first;
use super::query::{Cost, Query};
use crate::profile::{Profile, StackId, StackNode};

/// By `StackId`.
pub struct StackWeights(pub Vec<Cost>);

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

    /// Only the samples that pass through a chosen location.
    pub fn through(&self, profile: &Profile, chosen: &[bool]) -> StackWeights {
        let passes = passing_through(profile, chosen);
        let stacks = self.0.iter().zip(0..).filter(|&(_, stack)| passes[stack as usize]);
        StackWeights::new(profile, stacks.map(|(cost, stack)| (StackId(stack), cost.own)))
    }
}

impl Side {
    pub fn stack_weights(&self, query: &Query) -> Rc<StackWeights> {
        self.stack_weights.get(query.clone(), |query| {
            StackWeights::new(&self.profile, self.counted(query).map(|sample| (sample.stack, sample.weight)))
        })
    }

    /// What each key costs, given the keys of each frame, in order of the keys. A sample counts once
    /// for a key, however many of its frames have it.
    pub fn costs_by<Key, Keys>(
        &self,
        weights: &StackWeights,
        keys: impl Fn(&StackNode) -> Keys,
    ) -> Vec<(Key, Cost)>
    where
        Key: Copy + Hash + Ord,
        Keys: IntoIterator<Item = Key>,
    {
        let stacks = &self.profile.stacks;
        let StackOrder(position, size) = self.stack_order.get_or_init(|| {
            let parent =
                |stack: usize| Some(stacks[stack].parent.0 as usize).filter(|&parent| parent < stack);
            let (position, size) = depth_first(stacks.len(), parent);
            StackOrder(position, size)
        });
        let mut frames = Vec::new();
        for (stack, node) in stacks.iter().enumerate().filter(|&(stack, _)| weights.0[stack].total > 0) {
            frames.extend(keys(node).into_iter().map(|key| (position[stack], stack as u32, key)));
        }
        frames.sort_unstable_by_key(|&(position, ..)| position);
        // For each key: its cost, the end of the subtree that is already in its total, and its last frame.
        let mut sums = FxHashMap::<Key, (Cost, u32, Option<u32>)>::default();
        for (position, stack, key) in frames {
            let (cost, counted_until, last) = sums.entry(key).or_default();
            let weight = weights.0[stack as usize];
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
