//! The nodes of a tree that a search finds.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::tree::{NodeKey, TreeSpec, child_key, top_down_keys};
use crate::analysis::query::{Call, ROOT, Weighed};

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct MatchesRequest {
    pub tree: TreeSpec,
    pub after: NodeKey,
    pub backwards: bool,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Matches {
    /// The search is no regular expression although it should be, and was taken literally.
    pub invalid: bool,
    pub total: u64,
    /// Of the samples with a matching function.
    pub weight: u64,
    pub count: usize,
    /// The match that follows `after`, heaviest first and wrapping around, and its rank.
    pub key: Option<NodeKey>,
    pub index: usize,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct HiddenMatchesRequest {
    pub tree: TreeSpec,
    /// Collapsed rows.
    pub keys: FxHashSet<NodeKey>,
}

impl Analysis {
    /// Those of the nodes that have a match somewhere below them.
    pub fn hidden_matches(&self, HiddenMatchesRequest { tree, keys }: &HiddenMatchesRequest) -> Vec<NodeKey> {
        let (weighed, matches) = (self.main.weighed(&tree.query), self.search(&tree.search));
        let reaching = weighed.calls.reaching(&matches);
        let mut found = FxHashSet::default();
        if tree.inverted {
            for (leaf, _) in weighed.leaves() {
                let mut key = 0;
                for call in weighed.calls.path(leaf).take_while(|call| reaching[call.parent as usize]) {
                    key = child_key(key, self.catalog[call.function].hash);
                    found.extend(keys.get(&key));
                }
            }
        } else {
            let (calls, all_keys) = (&weighed.calls.nodes, top_down_keys(&weighed, &self.catalog));
            let mut is_above = vec![false; calls.len()];
            for (_, call) in weighed.live().filter(|(_, call)| matches[call.function.index()]) {
                let mut node = call.parent as usize;
                while !std::mem::replace(&mut is_above[node], true) {
                    found.extend(keys.get(&all_keys[node]));
                    node = calls[node].parent as usize;
                }
            }
        }
        found.into_iter().copied().collect()
    }

    pub fn matches(&self, request: &MatchesRequest) -> Matches {
        let (weighed, matches) = (self.main.weighed(&request.tree.query), self.search(&request.tree.search));
        let mut weight = 0_u64;
        let key = |call: &Call| matches[call.function.index()].then_some(0);
        weighed.outermost(1, key, |node, _| weight = weight.wrapping_add(weighed.total(node).weight));

        let nodes = self.matching_nodes(&weighed, &matches, request.tree.inverted);
        let ranks = || nodes.iter().map(|(&key, &weight)| (Reverse(weight), key));
        let current = nodes.get(&request.after).map(|&weight| (Reverse(weight), request.after));
        let next = if request.backwards {
            ranks().filter(|&rank| Some(rank) < current).max().or_else(|| ranks().max())
        } else {
            ranks().filter(|&rank| Some(rank) > current).min().or_else(|| ranks().min())
        };
        let index = ranks().filter(|&rank| Some(rank) < next).count();
        Matches {
            invalid: request.tree.search.is_invalid(),
            total: weighed.total(ROOT).weight,
            weight,
            count: nodes.len(),
            key: next.map(|(_, key)| key),
            index,
        }
    }

    /// Top-down, each function's outermost calls; inverted, the first match on each path.
    pub(super) fn matching_nodes(
        &self,
        weighed: &Weighed,
        matches: &[bool],
        inverted: bool,
    ) -> FxHashMap<NodeKey, u64> {
        let mut nodes = FxHashMap::<NodeKey, u64>::default();
        let mut add = |key, weight: u64| {
            let sum = nodes.entry(key).or_default();
            *sum = sum.wrapping_add(weight);
        };
        if inverted {
            let reaching = weighed.calls.reaching(matches);
            for (leaf, tally) in weighed.leaves().filter(|&(leaf, _)| reaching[leaf as usize]) {
                let mut key = 0;
                for call in weighed.calls.path(leaf) {
                    key = child_key(key, self.catalog[call.function].hash);
                    if matches[call.function.index()] {
                        break;
                    }
                }
                add(key, tally.weight);
            }
        } else {
            let keys = top_down_keys(weighed, &self.catalog);
            let function = |call: &Call| Some(call.function.index()).filter(|&index| matches[index]);
            weighed.outermost(matches.len(), function, |node, _| {
                add(keys[node as usize], weighed.total(node).weight)
            });
        }
        nodes
    }
}
